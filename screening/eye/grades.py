"""The grades of a photograph, an eye and a study, each with its reasons."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from screening.eye.terms import LOW_CAVEAT, Eye, Floors, Grade, Thresholds

if TYPE_CHECKING:
    from screening.eye.assessment import Assessment
    from screening.eye.measures import Measures

Finding = tuple[Grade, str]
"""A sentence, and the least grade that it calls for."""


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class EyeVerdict:
    """`index` is that of the assessment which stands for the eye, or None if the eye was not photographed.

    The eye is `in_doubt` when it was graded only from photographs that may show the other one.
    """

    eye: Eye | None
    grade: Grade
    reasons: tuple[str, ...]
    index: int | None
    in_doubt: bool = False

    @property
    def label(self) -> str:
        return f"{self.eye.label.capitalize()} eye" if self.eye else "Unknown eye"


@dataclass(frozen=True)
class StudyVerdict:
    """`eyes` are the right, the left and, if some photographs name neither, one for those.

    A study is `incomplete` when one of its photographs could not be read or analysed.
    """

    grade: Grade
    reasons: tuple[str, ...]
    eyes: tuple[EyeVerdict, ...]
    asymmetry: float | None = None
    incomplete: bool = False


def as_risk(probability: float) -> str:
    """An estimate is never certain, so it never reads 0% or 100%."""
    return "under 1%" if probability < 0.005 else f"{min(probability, 0.99):.0%}"


def grade_photograph(
    measures: "Measures", probability: float, disagreement: float, thresholds: Thresholds, floors: Floors
) -> Verdict:
    """The risk sets the grade, and the measures and the networks' disagreement can only raise it."""
    return judge(_network_findings(probability, disagreement, thresholds), measures, floors)


def judge(findings: Iterable[Finding], measures: "Measures", floors: Floors) -> Verdict:
    """Add what the measures call for to other findings, and put the gravest first."""
    raising = sorted([*findings, *_floor_findings(measures, floors)], key=lambda finding: finding[0].rank)
    notches = [f"The {notch.sector} rim may be notched at {notch.clock_hour} o'clock." for notch in measures.notches]
    if raising:
        return Verdict(raising[0][0], (*(sentence for _, sentence in raising), *notches))
    normal = f"No glaucomatous cupping was found: the vertical cup-to-disc ratio is {measures.vertical_cdr:.2f}."
    return Verdict(Grade.LOW, (normal, *notches, LOW_CAVEAT))


def _network_findings(probability: float, disagreement: float, thresholds: Thresholds) -> Iterator[Finding]:
    risk = f"estimated risk {as_risk(probability)}"
    if probability >= thresholds.high_probability:
        yield Grade.HIGH, f"The disc looks glaucomatous ({risk})."
    elif not probability < thresholds.suspect_probability:  # Written so that NaN is never low.
        yield Grade.SUSPECT, f"The disc looks suspicious for glaucoma ({risk})."
    if disagreement > 0 and disagreement >= thresholds.disagreement:
        yield Grade.SUSPECT, "The two networks disagree on the outlines, so the measures are uncertain."


def _floor_findings(measures: "Measures", floors: Floors) -> Iterator[Finding]:
    cdr, rim = measures.vertical_cdr, measures.polar_rim
    if cdr >= floors.high_cdr:
        yield Grade.HIGH, f"The vertical cup-to-disc ratio is {cdr:.2f} ({floors.high_cdr:g} or more)."
    elif cdr > floors.suspect_cdr:
        shown = f"{cdr:.2f}" if round(cdr, 2) > floors.suspect_cdr else f"{cdr:g}"
        yield Grade.SUSPECT, f"The vertical cup-to-disc ratio is {shown} (above {floors.suspect_cdr:g})."
    if rim == 0:
        yield Grade.HIGH, "The cup reaches the disc's edge at a pole, leaving no rim."
    elif rim <= floors.polar_rim:
        yield Grade.SUSPECT, f"The rim at a pole is thin: {rim:.2f} of the disc's diameter."


def grade_study(assessments: Sequence["Assessment"], floors: Floors, only_eye: Eye | None = None) -> StudyVerdict:
    """`only_eye` is the eye of a patient who is recorded as having one."""
    meant = {i: found for i, found in enumerate(assessments) if found.meant_as_photograph}
    eyes = [_grade_eye(eye, meant) for eye in (*Eye, None) if eye or any(not found.eye for found in meant.values())]
    if not meant:
        reasons = dict.fromkeys(reason for found in assessments for reason in found.reasons)
        return StudyVerdict(Grade.DECLINED, ("The study has no colour fundus photograph.", *reasons), tuple(eyes))

    asymmetry = _asymmetry(meant)
    findings = [finding for eye in eyes for finding in _eye_findings(eye, only_eye)]
    if asymmetry is not None and asymmetry >= floors.asymmetry:
        findings.append((Grade.SUSPECT, f"The two eyes' vertical cup-to-disc ratios differ by {asymmetry:.2f}."))
    findings.sort(key=lambda finding: finding[0].rank)

    sentences = [sentence for _, sentence in findings]
    if only_eye:
        sentences.append(f"The patient is recorded as having only a {only_eye.label} eye.")
    if unread := sum(found.unreadable for found in meant.values()):
        sentences.append(f"Incomplete: {unread} of {len(meant)} photographs could not be analysed.")
    return _study(findings[0][0], sentences, eyes, asymmetry, incomplete=unread > 0)


def overrule(verdict: StudyVerdict, grade: Grade) -> StudyVerdict:
    """A reader's grade for the study. As a study takes its worse eye, no eye is left worse than that grade."""
    if grade is verdict.grade:
        return verdict
    changed = f"The reader changed the grade from {verdict.grade.label.lower()} to {grade.label.lower()}."
    eyes = [
        replace(eye, grade=grade, reasons=(changed,)) if eye.index is not None and eye.grade.rank < grade.rank else eye
        for eye in verdict.eyes
    ]
    before = " ".join(reason for reason in verdict.reasons if reason != LOW_CAVEAT)
    return _study(
        grade, [changed, f"The findings before that change: {before}"], eyes, verdict.asymmetry, verdict.incomplete
    )


def _study(
    grade: Grade, reasons: list[str], eyes: list[EyeVerdict], asymmetry: float | None, incomplete: bool
) -> StudyVerdict:
    caveat = [LOW_CAVEAT] if Grade.LOW in (grade, *(eye.grade for eye in eyes)) else []
    return StudyVerdict(grade, (*reasons, *caveat), tuple(eyes), asymmetry, incomplete)


def _severity(found: "Assessment") -> tuple[bool, int, bool, float]:
    """Sorts the photograph that stands for an eye first: the worst gradable one, and then the largest cup."""
    cdr = found.measures.vertical_cdr if found.measures else 0
    return not found.grade.graded, found.grade.rank, not found.corrected, -cdr


def _grade_eye(eye: Eye | None, meant: dict[int, "Assessment"]) -> EyeVerdict:
    own = {index: found for index, found in meant.items() if found.eye is eye}
    if not own:
        return EyeVerdict(eye, Grade.UNGRADABLE, ("No photograph was received.",), None)
    index = min(own, key=lambda index: _severity(own[index]))
    chosen = own[index]
    reasons = tuple(reason for reason in chosen.reasons if reason != LOW_CAVEAT)
    if not chosen.grade.graded:
        return EyeVerdict(eye, Grade.UNGRADABLE, reasons, index)
    in_doubt = all(found.eye_in_doubt for found in own.values() if found.grade.graded)
    return EyeVerdict(eye, chosen.grade, reasons, index, in_doubt)


def _eye_findings(eye: EyeVerdict, only_eye: Eye | None) -> Iterator[Finding]:
    """Any photograph can raise the study, but only an eye that the patient has can hold it back from low."""
    needed = eye.eye is not None and only_eye in (None, eye.eye)
    if needed or eye.grade.graded:
        yield from ((eye.grade, f"{eye.label}: {reason}") for reason in eye.reasons or (eye.grade.meaning + ".",))
    elif eye.index is not None:
        yield from ((Grade.LOW, f"{eye.label}: {reason}") for reason in eye.reasons)
    if needed and eye.in_doubt:
        yield Grade.UNGRADABLE, f"{eye.label}: Its photograph may show the other eye. Confirm the eye, or retake it."


def _asymmetry(meant: dict[int, "Assessment"]) -> float | None:
    sure = sorted((found for found in meant.values() if not found.eye_in_doubt), key=_severity, reverse=True)
    cdr = {found.eye: found.measures.vertical_cdr for found in sure if found.measures}
    return round(abs(cdr[Eye.RIGHT] - cdr[Eye.LEFT]), 4) if cdr.keys() >= set(Eye) else None
