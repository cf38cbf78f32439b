"""A reader's corrections to a study, and the signature that makes them a revision."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal
from unicodedata import category

from sqlalchemy.orm import Session

from screening.errors import ScreeningError, StaleError
from screening.eye import corrections
from screening.eye.assessment import Assessment
from screening.eye.clinical import NO_OTHER_KEYS, Examination
from screening.eye.outline import NerveHead
from screening.eye.reasons import Code, because
from screening.eye.study import Circumstances, StudyVerdict, grade_study, overrule
from screening.eye.terms import Action, Eye, Floors, Grade, Urgency, WithdrawalCause
from screening.pathway import recommending
from screening.pathway.changing import changing_study
from screening.pathway.circumstances import is_under_care, standing_finding
from screening.pathway.history import History
from screening.pathway.loading import history_of
from screening.pathway.recommending import Recommendation
from screening.reading.revisions import add_revision, offered_findings, results_resting_on, take_back, verdict_on
from screening.reading.second_reading import after_first_reading
from screening.settings import ResultKind, Settings
from screening.store.history import record
from screening.store.tables import Finding, Review, Revision, Study
from screening.store.terms import StudyState, now

SIGNABLE = (StudyState.UNREAD, StudyState.SIGNED, StudyState.CLOSED)
READERS_GRADES = (Grade.HIGH, Grade.SUSPECT, Grade.UNGRADABLE, Grade.LOW)
LONGEST_NOTE = 2000


@dataclass(frozen=True)
class Correction:
    """Changes to one photograph. What is left out stays as it is. Outlines are in the photograph's own pixels.

    A `rejected` photograph counts as ungradable, and none of its figures is published. False undoes that.
    """

    __pydantic_config__: ClassVar = NO_OTHER_KEYS

    photograph: int
    eye: Eye | None = None
    nerve_head: NerveHead | None = None
    rejected: bool | None = None


@dataclass(frozen=True)
class Draft:
    """Changes to the revision that the reader saw. `eyes` records which eyes the patient has.

    `examination` replaces the study's pressures, fields, family history and other findings.
    `second_look` says whether the reader was shown one. If it is given and is no longer so, the draft is refused.
    """

    __pydantic_config__: ClassVar = NO_OTHER_KEYS

    revision: int
    corrections: tuple[Correction, ...] = ()
    eyes: Literal["both", "R", "L"] | None = None
    examination: Examination | None = None
    second_look: bool | None = None


@dataclass(frozen=True)
class Decision(Draft):
    """A draft to sign. With no `grade` the reader agrees. With no `action` or `urgency` the default one is taken."""

    grade: Grade | None = None
    action: Action | None = None
    note: str = ""
    urgency: Urgency | None = None


@dataclass(frozen=True)
class Signer:
    """A reader: the name that reports print, and the user whose it is."""

    name: str
    user_id: int | None = None


@dataclass(frozen=True)
class Proposal:
    """What a draft comes to. `assessments` are by photograph id, in the order that the verdict refers to."""

    assessments: dict[int, Assessment]
    circumstances: Circumstances
    verdict: StudyVerdict

    @classmethod
    def of(cls, assessments: dict[int, Assessment], circumstances: Circumstances, floors: Floors) -> "Proposal":
        return cls(assessments, circumstances, grade_study(list(assessments.values()), floors, circumstances))


def propose(session: Session, study: Study, draft: Draft, floors: Floors) -> Proposal:
    """Measure and grade a draft. Nothing is stored."""
    if study.state not in SIGNABLE:
        raise StaleError(f"The study is {study.state}, so it has no result to sign.")
    revision = study.revisions[-1]
    if study.examination != study.circumstances.examination:
        raise StaleError("A pressure or the like was recorded since you opened the study. Look at it again.")
    if draft.revision != revision.number:
        cause = f"{revision.review.reader} signed the study" if revision.review else "The study has changed"
        raise StaleError(f"{cause} since you opened it. Look at it again before you sign.")
    if draft.second_look not in (None, study.second_look is not None):
        raise StaleError("The study has been graded again since you opened it. Look at it again before you sign.")

    findings = {finding.photograph_id: finding for finding in offered_findings(study)}
    assessments = {photograph: finding.assessment for photograph, finding in findings.items()}
    for correction in draft.corrections:
        if (finding := findings.pop(correction.photograph, None)) is None:
            raise ScreeningError(f"Photograph {correction.photograph} is not in this revision, or is corrected twice.")
        assessments[correction.photograph] = _corrected(finding, correction, floors)
    only_eye = {None: study.only_eye, "both": None, "R": Eye.RIGHT, "L": Eye.LEFT}[draft.eyes]
    known = replace(study.circumstances, only_eye=only_eye, examination=draft.examination or study.examination)
    return Proposal.of(assessments, known, floors)


def default_steps(history: History, study: Study, proposal: Proposal) -> dict[Grade, Recommendation]:
    """Give the step that each grade takes if the reader names none."""
    visit = replace(history.visit(study.id), examination=proposal.circumstances.examination)
    signed = study.signed_revision.circumstances.examination if study.signed_revision else visit.examination
    return {
        grade: recommending.default_step(history, visit, grade, proposal.verdict, signed) for grade in READERS_GRADES
    }


def steps_on_offer(history: History) -> list[Recommendation]:
    """List the steps that a reader may choose, the most urgent first. No one under hospital care is recalled."""
    left_out = (
        recommending.RESCREEN if is_under_care(standing_finding(history.arrangements)) else recommending.HOSPITAL_CARE
    )
    return [step for step in reversed(recommending.POSSIBLE) if step != left_out]


def sign(session: Session, settings: Settings, study_id: int, decision: Decision, signer: Signer) -> Revision:
    """Check a decision and add its signed revision. The report step then builds and sends its objects."""
    with changing_study(session, study_id) as study:
        proposal, history = propose(session, study, decision, settings.floors), history_of(session, study.patient)
        grade = decision.grade or proposal.verdict.grade
        check_note(decision.note)
        _check_grade(study, decision, proposal, held=history.visit(study.id).held)
        _check_explained(study, decision, proposal)
        decision = with_step(history, study, proposal, replace(decision, grade=grade))
        _check_step_explained(study, decision, default_steps(history, study, proposal)[grade])
        if grade is Grade.UNGRADABLE and _distrusts_the_figures(proposal):
            proposal = _all_rejected(proposal, settings.floors)
        return add_signature(session, settings, study, proposal, decision, signer)


def add_signature(
    session: Session, settings: Settings, study: Study, proposal: Proposal, decision: Decision, signer: Signer
) -> Revision:
    """Record a decision that names its grade, action and urgency, with no checks. Call it within `changing_study`."""
    assert decision.grade
    verdict = overrule(proposal.verdict, decision.grade, proposal.circumstances.examination)
    before = study.signed_revision and study.signed_revision.review
    if before and (before.grade, study.action, study.urgency) != (decision.grade, decision.action, decision.urgency):
        day = f"{before.signed_at.astimezone():%Y-%m-%d}"
        amends = because(Code.AMENDS, grade=before.grade.label.lower(), action=_standing_step(study).label, day=day)
        verdict = replace(verdict, reason_codes=(*verdict.reason_codes, amends))
    if study.second_look:
        study.machine_grade = verdict_on(offered_findings(study), settings.floors, study.circumstances).grade
    only_eye = proposal.circumstances.only_eye
    review = Review(
        study_id=study.id,
        user_id=signer.user_id,
        reader=signer.name,
        signed_at=now(),
        machine_grade=study.machine_grade,
        grade=verdict.grade,
        action=decision.action,
        urgency=decision.urgency,
        note=decision.note.strip(),
        eyes=None if only_eye is study.only_eye else only_eye or "both",
    )
    if review.eyes:
        has = f"only a {only_eye.label} eye" if only_eye else "both eyes"
        record(session, study.id, f"The patient was recorded as having {has}.", signer.name)
    findings = _record_corrections(session, study, proposal.assessments, signer.name)
    revision = add_revision(session, study, verdict, findings, proposal.circumstances, review)
    record(session, study.id, f"Revision {revision.number}: signed as {verdict.grade.label.lower()}.", signer.name)
    study.examination, study.circumstances = proposal.circumstances.examination, proposal.circumstances
    study.second_look = None
    after_first_reading(session, settings, study, signer.user_id)
    return revision


def _standing_step(study: Study) -> Recommendation:
    return Recommendation(study.action or Action.RESCREEN, study.urgency or Urgency.ROUTINE)


def with_step(history: History, study: Study, proposal: Proposal, decision: Decision) -> Decision:
    """Complete a decision's action and urgency from the defaults for its grade."""
    assert decision.grade
    default, on_offer = default_steps(history, study, proposal)[decision.grade], steps_on_offer(history)
    action = decision.action or default.action
    usual = default if action is default.action else recommending.for_grade(decision.grade)
    step = Recommendation(action, decision.urgency or (usual.urgency if action is usual.action else Urgency.ROUTINE))
    # Which of these two is possible depends on whether the patient is under hospital care.
    if step == recommending.RESCREEN or (step == recommending.HOSPITAL_CARE and not decision.action):
        step = on_offer[-1]
    if step not in on_offer:
        raise ScreeningError(f"The next step is one of: {', '.join(each.label for each in on_offer)}.")
    return replace(decision, action=step.action, urgency=step.urgency)


def _check_step_explained(study: Study, decision: Decision, default: Recommendation) -> None:
    """Refuse a step that is less urgent than the default, or than the one that stands, unless a new note says why."""
    assert decision.action and decision.urgency
    step, grade = Recommendation(decision.action, decision.urgency), decision.grade
    before = study.signed_revision and study.signed_revision.review
    if decision.note.strip() not in ("", before.note if before else ""):
        return
    needed = max(default, _standing_step(study) if before else default, key=lambda each: each.weight)
    if step.weight >= needed.weight:
        return
    note = "a new note" if before else "a note"
    if grade is Grade.HIGH and step.action is not Action.REFER:
        raise ScreeningError(f"Add {note} that says why a high-risk patient is not referred.")
    raise ScreeningError(f"Add {note} that says why you chose {step.label} in place of {needed.label}.")


def _corrected(finding: Finding, correction: Correction, floors: Floors) -> Assessment:
    photograph, assessment = finding.photograph, finding.assessment
    if assessment.rejected and correction.rejected is False:
        restored = [each.assessment for each in photograph.findings if not each.assessment.rejected][-1]
        changed_eye = assessment.eye is not None and assessment.eye is not restored.eye
        assessment = (
            corrections.with_eye(restored, assessment.eye, photograph.spacing)
            if assessment.eye and changed_eye
            else restored
        )
    if correction.eye:
        assessment = corrections.with_eye(assessment, correction.eye, photograph.spacing)
    if correction.rejected:
        return corrections.rejected(assessment) if assessment.meant_as_photograph else assessment
    if correction.nerve_head and correction.nerve_head != assessment.nerve_head:
        if not (photograph.width and photograph.height):
            raise ScreeningError(f"Photograph {photograph.id} could not be read, so it cannot be outlined.")
        if not photograph.has_pixels:
            raise ScreeningError(f"Photograph {photograph.id} is no longer kept, so its outlines cannot be corrected.")
        nerve_head = corrections.checked(correction.nerve_head, photograph.width, photograph.height)
        machine = [earlier for earlier in photograph.findings if not earlier.reader][-1]
        assessment = corrections.with_outlines(assessment, nerve_head, machine.grade, photograph.spacing, floors)
    return assessment


def _distrusts_the_figures(proposal: Proposal) -> bool:
    """Whether calling this ungradable can only mean that its photographs mislead, and not that an eye is unseen."""
    flagged = any(found.grade in (Grade.HIGH, Grade.SUSPECT) for found in proposal.assessments.values())
    unseen = any(eye.grade is Grade.UNGRADABLE for eye in proposal.verdict.eyes)
    return proposal.verdict.grade.graded and (flagged or not unseen)


def _all_rejected(proposal: Proposal, floors: Floors) -> Proposal:
    """Reject every measured photograph, for a reader who calls a graded study ungradable and does not say which."""
    rejected = {id: corrections.rejected(found) for id, found in proposal.assessments.items() if found.measures}
    return Proposal.of(proposal.assessments | rejected, proposal.circumstances, floors)


def check_note(note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise ScreeningError(f"The note is longer than {LONGEST_NOTE} characters.")
    if any(category(letter) in ("Cc", "Cs") for letter in note if letter not in "\r\n\t"):
        raise ScreeningError("The note has a control character, which a report cannot hold.")


def _check_grade(study: Study, decision: Decision, proposal: Proposal, *, held: bool) -> None:
    grade = decision.grade or proposal.verdict.grade
    if grade not in READERS_GRADES:
        raise ScreeningError(f"A reader's grade is one of {', '.join(READERS_GRADES)}.")
    if not decision.grade and study.signed_grade not in (None, grade):
        raise ScreeningError(f"The study was last signed as {study.signed_grade}. Name the grade that you mean.")
    if grade is not Grade.LOW:
        return
    if held:
        raise ScreeningError(
            "A photograph that may belong to this study is held, so the study cannot be low risk. "
            "Ask an administrator to accept or withdraw it."
        )
    meant = [found for found in proposal.assessments.values() if found.meant_as_photograph]
    for eye in proposal.verdict.eyes:
        if eye.eye is None or proposal.circumstances.only_eye not in (None, eye.eye):
            continue
        if eye.index is None:
            raise ScreeningError(
                f"{eye.label}: there is no photograph, so the study cannot be low risk. "
                "Set which eye each photograph shows, or record that the patient has one eye."
            )
        own = [found for found in meant if found.eye is eye.eye]
        if all(found.unreadable for found in own):
            raise ScreeningError(f"{eye.label}: no photograph could be read, so the study cannot be low risk.")
        if all(found.unreadable or found.rejected for found in own):
            raise ScreeningError(
                f"{eye.label}: its photographs are rejected, so the study cannot be low risk. "
                "Use one after all, or sign the study as ungradable."
            )
        if eye.in_doubt:
            raise ScreeningError(
                f"{eye.label}: its photograph may show the other eye, so the study cannot be low risk. "
                "Set which eye it shows."
            )


def _check_explained(study: Study, decision: Decision, proposal: Proposal) -> None:
    """Refuse a change of grade that no note explains."""
    offered, note = proposal.verdict.grade, decision.note.strip()
    grade = decision.grade or offered
    before = study.signed_revision and study.signed_revision.review
    if before and grade is not before.grade and note in ("", before.note):
        raise ScreeningError(f"The study was last signed as {before.grade}. Add a new note that says why that changes.")
    stands = before is not None and grade is before.grade and grade.rank <= offered.rank
    if grade is not offered and not stands and not note:
        raise ScreeningError("Add a note that says why you changed the grade.")


def _record_corrections(
    session: Session, study: Study, assessments: Mapping[int, Assessment], reader: str
) -> list[Finding]:
    """Store the assessments that differ from the revision's, and take back what a rejected photograph gave."""
    findings, rejected = [], set()
    for finding in offered_findings(study):
        before, after = finding.assessment, assessments[finding.photograph_id]
        findings.append(finding if after == before else Finding.of(after, reader))
        if after != before:
            finding.photograph.findings.append(findings[-1])
            for change in _changes(before, after):
                record(session, study.id, f"Photograph {finding.photograph_id} {change}.", reader)
        if after.rejected and before.measures:
            rejected.add(finding.photograph_id)
    if rejected:
        measured = [
            revision
            for revision in study.revisions
            if any(each.photograph_id in rejected and each.vertical_cdr is not None for each in revision.findings)
        ]
        results = [
            each for each in results_resting_on(study, measured, rejected) if each.kind is not ResultKind.PHOTOGRAPH
        ]
        take_back(session, study, measured, results, WithdrawalCause.REJECTED)
    return findings


def _changes(before: Assessment, after: Assessment) -> list[str]:
    changes = []
    if after.rejected != before.rejected:
        changes.append("was rejected" if after.rejected else "is no longer rejected")
    if after.eye and not after.rejected and (after.eye, after.eye_in_doubt) != (before.eye, before.eye_in_doubt):
        changes.append(f"was set as the {after.eye.label} eye")
    if after.measures and after.corrected and after.nerve_head != before.nerve_head:
        cdr = f"{after.measures.vertical_cdr:.2f}"
        was = f"from {before.measures.vertical_cdr:.2f} to" if before.measures else "of"
        changes.append(f"was outlined by the reader, with a vertical CDR {was} {cdr}")
    return changes
