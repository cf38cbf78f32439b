"""The grades of each eye and of the whole study, with their reasons."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING

from screening.eye.clinical import Examination
from screening.eye.grades import Criterion, as_shown
from screening.eye.progression import EarlierCdr, changes
from screening.eye.reasons import CAVEATS, EYE_NAMES, Code, Explained, Reason, Side, because
from screening.eye.terms import Eye, Floors, Grade

if TYPE_CHECKING:
    from screening.eye.assessment import Assessment

ADULT_AGE = 18
HAZY, CLEARER = 0.05, 0.85
"""A photograph is hazy if its expected error is at least HAZY. Another is clearer if it has CLEARER times as much."""


@dataclass(frozen=True)
class Diagnosis:
    """What the hospital found when it saw the patient, and whether it keeps them under its care."""

    finding: str
    day: date
    under_care: bool

    @property
    def reason(self) -> Reason:
        code = Code.UNDER_HOSPITAL_CARE if self.under_care else Code.DISCHARGED
        return because(code, finding=self.finding, day=str(self.day))


@dataclass(frozen=True)
class Circumstances:
    """What bears on a study's grade besides its photographs.

    `only_eye` is the eye of a patient who is recorded as having one. `held` says that a photograph which may belong to
    the study awaits an administrator. `earlier` are the measures that this visit's are compared with.
    `misfiled_as` is the grave grade that a reader gave one of its pictures in a study that it was withdrawn from.
    `wrong_date` is the impossible date that the camera's clock gave. `diagnosis` is from an earlier visit's referral.
    """

    only_eye: Eye | None = None
    held: bool = False
    age: int | None = None
    earlier: tuple[EarlierCdr, ...] = ()
    examination: Examination = field(default_factory=Examination)
    misfiled_as: Grade | None = None
    wrong_date: date | None = None
    diagnosis: Diagnosis | None = None


@dataclass(frozen=True)
class EyeVerdict(Explained):
    """One eye's grade. `index` is that of the assessment which stands for it, or None if it was not photographed.

    The eye is `in_doubt` when it was graded only from photographs that may show the other one.
    """

    eye: Eye | None
    grade: Grade
    reasons: tuple[str, ...] = field(init=False, default=())
    reason_codes: tuple[Reason, ...] = ()
    index: int | None = None
    in_doubt: bool = False

    @property
    def side(self) -> Side:
        return self.eye.value if self.eye else "unknown"

    @property
    def label(self) -> str:
        return EYE_NAMES[self.side]


@dataclass(frozen=True)
class StudyVerdict(Explained):
    """A study's grade. `eyes` are the right, the left and, if some photographs name neither, one for those.

    A study is `incomplete` when one of its photographs is held, or could not be read or analysed.
    """

    grade: Grade
    reasons: tuple[str, ...] = field(init=False, default=())
    reason_codes: tuple[Reason, ...] = ()
    eyes: tuple[EyeVerdict, ...] = ()
    asymmetry: float | None = None
    incomplete: bool = False


def grade_study(
    assessments: Sequence["Assessment"], floors: Floors, circumstances: Circumstances | None = None
) -> StudyVerdict:
    """Grade a study by its worse eye. It is low only when everything that should be seen was seen, and is low."""
    known = circumstances or Circumstances()
    meant = {i: found for i, found in enumerate(assessments) if found.meant_as_photograph}
    eyes = _grade_eyes(meant)
    examined = list(known.examination.criteria())
    # A patient who was examined came to be screened. A cloudy cornea can give both a high pressure and no fundus.
    if not meant and not examined:
        causes = dict.fromkeys(reason for found in assessments for reason in found.reason_codes)
        return StudyVerdict(Grade.DECLINED, (because(Code.NO_PHOTOGRAPH), *causes), tuple(eyes))

    cdrs = {eye: cdr for eye, (_, cdr) in comparable_cdrs(assessments).items()}
    asymmetry = as_shown(abs(cdrs[Eye.RIGHT] - cdrs[Eye.LEFT])) if len(cdrs) == len(Eye) else None
    changed = list(changes(cdrs, known.earlier, floors.cdr_rise))
    criteria = [criterion for eye in eyes for criterion in _eye_criteria(eye, known.only_eye)]
    if asymmetry is not None and asymmetry >= floors.asymmetry:
        criteria.append((Grade.SUSPECT, because(Code.ASYMMETRY, difference=asymmetry)))
    criteria += [*changed, *_circumstantial_criteria(known), *examined]
    criteria.sort(key=lambda criterion: criterion[0].rank)
    eyes = [_with_signs(eye, changed + examined) for eye in eyes]

    contradicted = [(Code.NO_CUPPING, reason.eye) for _, reason in changed]
    reasons = [reason for _, reason in criteria if (reason.code, reason.eye) not in contradicted]
    if known.only_eye:
        reasons.append(because(Code.ONE_EYE, side=known.only_eye.label))
    reasons += _history_reasons(known)
    if unread := sum(found.unreadable for found in meant.values()):
        reasons.append(because(Code.INCOMPLETE, unread=unread, photographs=len(meant)))
    verdict = StudyVerdict(criteria[0][0], tuple(reasons), tuple(eyes), asymmetry, incomplete=unread > 0 or known.held)
    return _with_caveat(verdict, known.examination)


def overrule(verdict: StudyVerdict, grade: Grade, examination: Examination | None = None) -> StudyVerdict:
    """Give the study a reader's grade. As a study takes its worse eye, no eye is left worse than that grade."""
    if grade is verdict.grade:
        return verdict
    changed = because(Code.OVERRULED, before=verdict.grade.label.lower(), after=grade.label.lower())
    eyes = [
        replace(eye, grade=grade, reason_codes=(changed,))
        if eye.index is not None and eye.grade.rank < grade.rank
        else eye
        for eye in verdict.eyes
    ]
    examination = examination or Examination()
    recorded = [reason for _, reason in examination.criteria()]
    found = " ".join(str(reason) for reason in verdict.reasons_except(*CAVEATS) if reason not in recorded)
    reasons = (changed, *recorded, because(Code.BEFORE_OVERRULING, findings=found))
    return _with_caveat(replace(verdict, grade=grade, reason_codes=reasons, eyes=tuple(eyes)), examination)


def uphold(verdict: StudyVerdict, signed: Grade | None) -> StudyVerdict:
    """Keep a signed high or suspect grade if the machine's new one is milder. A signed `ungradable` is not kept."""
    if not (signed and signed.flagged) or signed.rank >= verdict.grade.rank:
        return verdict
    stands = because(Code.SIGNED_GRADE_STANDS, grade=signed.label.lower())
    return replace(verdict, grade=signed, reason_codes=(stands, *verdict.reason_codes))


def _with_caveat(verdict: StudyVerdict, examination: Examination) -> StudyVerdict:
    low = Grade.LOW in (verdict.grade, *(eye.grade for eye in verdict.eyes))
    return replace(verdict, reason_codes=(*verdict.reason_codes, examination.caveat())) if low else verdict


def severity(found: "Assessment") -> tuple[bool, int, bool, float, float]:
    """Return a sort key for an eye's photographs. The gravest gradable one comes first, and of equals the clearest."""
    cdr = found.measures.vertical_cdr if found.measures else 0
    return not found.grade.graded, found.grade.rank, not found.corrected, found.expected_error or 0, -cdr


def _retaken(found: "Assessment", others: Iterable["Assessment"]) -> bool:
    """Return whether this hazy photograph was graded suspect, and a clearer one of the same eye replaces it."""
    error = found.expected_error or 0
    if found.grade is not Grade.SUSPECT or error < HAZY or found.corrected or found.eye_in_doubt or not found.eye:
        return False
    return any(
        other.expected_error is not None and other.expected_error <= CLEARER * error
        for other in others
        if other.eye is found.eye and other.grade.graded and not other.eye_in_doubt
    )


def _grade_eyes(meant: dict[int, "Assessment"]) -> list[EyeVerdict]:
    """Grade each eye, from the photographs that are surely of it if it has any.

    One whose eye is in doubt then counts as of an unknown eye, if it is graver than both, so it still raises the study.
    """
    sure = {found.eye for found in meant.values() if found.grade.graded and not found.eye_in_doubt}
    displaced = {index: found for index, found in meant.items() if found.eye_in_doubt and found.eye in sure}
    kept = {index: found for index, found in meant.items() if index not in displaced}
    eyes = [_grade_eye(eye, {index: found for index, found in kept.items() if found.eye is eye}) for eye in Eye]
    gravest = min(eye.grade.rank for eye in eyes)
    unknown = {index: found for index, found in kept.items() if not found.eye}
    unknown |= {index: found for index, found in displaced.items() if found.grade.rank < gravest}
    return [*eyes, _grade_eye(None, unknown)] if unknown else eyes


def _grade_eye(eye: Eye | None, own: dict[int, "Assessment"]) -> EyeVerdict:
    if not own:
        return EyeVerdict(eye, Grade.UNGRADABLE, (because(Code.EYE_MISSING),))
    index = min(own, key=lambda index: (_retaken(own[index], own.values()), severity(own[index])))
    chosen = own[index]
    reasons = chosen.reasons_except(Code.LOW_CAVEAT)
    if not chosen.grade.graded:
        return EyeVerdict(eye, Grade.UNGRADABLE, reasons, index)
    if chosen.grade is Grade.LOW and any(found.grade is Grade.SUSPECT for found in own.values()):
        reasons += (because(Code.CLEARER_STANDS),)
    in_doubt = eye is not None and all(found.eye_in_doubt for found in own.values() if found.grade.graded)
    return EyeVerdict(eye, chosen.grade, reasons, index, in_doubt)


def _with_signs(eye: EyeVerdict, criteria: Iterable[Criterion]) -> EyeVerdict:
    """Make an eye with a low photograph suspect, if something besides that photograph points to it."""
    signs = tuple(replace(why, eye=None) for grade, why in criteria if grade is Grade.SUSPECT and why.eye == eye.side)
    return replace(eye, grade=Grade.SUSPECT, reason_codes=signs) if signs and eye.grade is Grade.LOW else eye


def _eye_criteria(eye: EyeVerdict, only_eye: Eye | None) -> Iterator[Criterion]:
    """List the criteria that an eye meets.

    Any photograph can raise the study's grade, but a missing eye counts only if the patient has that eye.
    """
    needed = eye.eye is not None and only_eye in (None, eye.eye)
    if needed or eye.index is not None:
        grade = eye.grade if needed or eye.grade.graded else Grade.LOW
        yield from ((grade, replace(reason, eye=eye.side)) for reason in eye.reason_codes)
    if needed and eye.in_doubt:
        yield Grade.UNGRADABLE, Reason(Code.EYE_UNCONFIRMED, eye=eye.side)


def _circumstantial_criteria(known: Circumstances) -> Iterator[Criterion]:
    if known.misfiled_as:
        yield Grade.SUSPECT, because(Code.FLAGGED_WHILE_MISFILED, grade=known.misfiled_as.label.lower())
    if known.held:
        yield Grade.UNGRADABLE, because(Code.HELD)
    if known.age is not None and known.age < ADULT_AGE:
        yield Grade.UNGRADABLE, because(Code.CHILD, age=max(known.age, 0))


def _history_reasons(known: Circumstances) -> Iterator[Reason]:
    if known.diagnosis:
        yield known.diagnosis.reason
    if known.wrong_date:
        yield because(Code.WRONG_CLOCK, day=str(known.wrong_date))


def comparable_cdrs(assessments: Sequence["Assessment"]) -> dict[Eye, tuple[int, float]]:
    """Give the index of each eye's assessment and its vertical CDR, from photographs whose eye is not in doubt.

    Only these are compared, with the other eye's and with those of other visits.
    """
    sure = [
        (index, found)
        for index, found in enumerate(assessments)
        if not found.eye_in_doubt and not _retaken(found, assessments)
    ]
    sure.sort(key=lambda each: severity(each[1]), reverse=True)
    return {found.eye: (i, as_shown(found.measures.vertical_cdr)) for i, found in sure if found.measures and found.eye}
