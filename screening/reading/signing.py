"""Checking a reader's decision, and recording it as a signed revision."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.eye import corrections
from screening.eye.assessment import Assessment
from screening.eye.reasons import Code, because
from screening.eye.study import overrule
from screening.eye.terms import READERS_GRADES, Action, Floors, Grade, Urgency, WithdrawalCause
from screening.pathway import recommending
from screening.pathway.changing import changing_study
from screening.pathway.circumstances import is_under_care, last_hospital_finding
from screening.pathway.history import History
from screening.pathway.loading import history_of
from screening.pathway.recommending import Recommendation
from screening.reading import changes
from screening.reading.deciding import Choices, LastSignature, check_grade, check_note, why_not_low
from screening.reading.proposing import Draft, Proposal, propose
from screening.reading.revisions import add_revision, offered_findings, results_resting_on, take_back, verdict_on
from screening.reading.second_reading import after_first_reading
from screening.settings import ResultKind, Settings
from screening.store.history import record
from screening.store.tables import Finding, Review, Revision, Study
from screening.store.terms import now


@dataclass(frozen=True)
class Decision(Draft):
    """A draft to sign. With no `grade` the reader agrees. With no `action` or `urgency` the default one is taken."""

    grade: Grade | None = None
    action: Action | None = None
    note: str = ""
    urgency: Urgency | None = None


@dataclass(frozen=True)
class Signer:
    """A reader who signs: the name to print on reports, and the number of their account."""

    name: str
    user_id: int | None = None


def default_steps(history: History, study: Study, proposal: Proposal) -> dict[Grade, Recommendation]:
    """Give the step that each grade takes if the reader names none."""
    visit = replace(history.visit(study.id), examination=proposal.circumstances.examination)
    signed = study.signed_revision.circumstances.examination if study.signed_revision else visit.examination
    steps = {
        grade: recommending.default_step(history, visit, grade, proposal.verdict, signed) for grade in READERS_GRADES
    }
    # A signed rescreen is no longer on offer once the patient is under hospital care, nor the other way round.
    on_offer = steps_on_offer(history)
    return {grade: step if step in on_offer else on_offer[-1] for grade, step in steps.items()}


def steps_on_offer(history: History) -> list[Recommendation]:
    """List the steps that a reader may choose, the most urgent first. No one under hospital care is recalled."""
    left_out = (
        recommending.RESCREEN
        if is_under_care(last_hospital_finding(history.arrangements))
        else recommending.HOSPITAL_CARE
    )
    return [step for step in reversed(recommending.POSSIBLE) if step != left_out]


def choices_for(history: History, study: Study, proposal: Proposal, user_id: int | None, floors: Floors) -> Choices:
    """Gather what the rules on grades and notes need to know about a reader's draft."""
    visit, signed, last = history.visit(study.id), study.signed_revision, None
    if signed and (review := signed.review):
        last = LastSignature(
            reader=review.reader,
            grade=review.grade,
            step=_signed_step(study),
            note=review.note,
            offered=verdict_on(signed.findings, floors, signed.circumstances).grade,
            is_own=review.user_id == user_id,
            is_outdated=study.reopened or study.second_look is not None,
            disputed_as=visit.second_opinion.grade if visit.disputed and visit.second_opinion else None,
        )
    shown = {finding.photograph_id: finding.assessment for finding in offered_findings(study)}
    return Choices(
        offered=proposal.verdict.grade,
        default_steps=default_steps(history, study, proposal),
        steps=tuple(steps_on_offer(history)),
        last=last,
        changes_findings=(proposal.assessments, proposal.circumstances) != (shown, study.circumstances),
    )


def sign(session: Session, settings: Settings, study_id: int, decision: Decision, signer: Signer) -> Revision:
    """Check a decision and add its signed revision. The report step then builds and sends its objects."""
    with changing_study(session, study_id) as study:
        proposal, history = propose(session, study, decision, settings.floors), history_of(session, study.patient)
        grade = decision.grade or proposal.verdict.grade
        check_note(decision.note)
        _check_grade(study, decision.grade, proposal, held=history.visit(study.id).held)
        decision = _with_step(history, study, proposal, replace(decision, grade=grade))
        assert decision.action and decision.urgency
        choices = choices_for(history, study, proposal, signer.user_id, settings.floors)
        if missing := choices.missing_note(grade, Recommendation(decision.action, decision.urgency), decision.note):
            raise ScreeningError(missing.request)
        if grade is Grade.UNGRADABLE and _distrusts_the_figures(proposal):
            proposal = _all_rejected(proposal, settings.floors)
        return _add_signature(session, settings, study, proposal, decision, signer)


def _add_signature(
    session: Session, settings: Settings, study: Study, proposal: Proposal, decision: Decision, signer: Signer
) -> Revision:
    """Record a decision that names its grade, action and urgency, with no checks. Call it within `changing_study`."""
    assert decision.grade
    verdict = overrule(proposal.verdict, decision.grade, proposal.circumstances.examination)
    before = study.signed_revision and study.signed_revision.review
    if before and (before.grade, study.action, study.urgency) != (decision.grade, decision.action, decision.urgency):
        day = f"{before.signed_at.astimezone():%Y-%m-%d}"
        amends = because(Code.AMENDS, grade=before.grade.label.lower(), action=_signed_step(study).label, day=day)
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
    for change in changes.of_examination(study.examination, proposal.circumstances.examination):
        record(session, study.id, change, signer.name)
    findings = _record_corrections(session, study, proposal.assessments, signer.name)
    revision = add_revision(session, study, verdict, findings, proposal.circumstances, review)
    record(session, study.id, f"Revision {revision.number}: signed as {verdict.grade.label.lower()}.", signer.name)
    study.examination, study.circumstances = proposal.circumstances.examination, proposal.circumstances
    study.second_look = None
    after_first_reading(session, settings, study, signer.user_id)
    return revision


def _signed_step(study: Study) -> Recommendation:
    return Recommendation(study.action or Action.RESCREEN, study.urgency or Urgency.ROUTINE)


def _with_step(history: History, study: Study, proposal: Proposal, decision: Decision) -> Decision:
    """Complete a decision's action and urgency from the defaults for its grade."""
    assert decision.grade
    default, on_offer = default_steps(history, study, proposal)[decision.grade], steps_on_offer(history)
    action = decision.action or default.action
    usual = default if action is default.action else recommending.for_grade(decision.grade)
    step = Recommendation(action, decision.urgency or (usual.urgency if action is usual.action else Urgency.ROUTINE))
    # A patient under hospital care stays there in place of a rescreen.
    if step == recommending.RESCREEN:
        step = on_offer[-1]
    if step not in on_offer:
        raise ScreeningError(f"The next step is one of: {', '.join(each.label for each in on_offer)}.")
    return replace(decision, action=step.action, urgency=step.urgency)


def _distrusts_the_figures(proposal: Proposal) -> bool:
    """Return whether a reader who signs "ungradable" must mean that the measures are wrong.

    The other possible meaning is that an eye was not seen, and the measures of the other eye are then kept.
    """
    flagged = any(found.grade.flagged for found in proposal.assessments.values())
    unseen = any(eye.grade is Grade.UNGRADABLE for eye in proposal.verdict.eyes)
    return proposal.verdict.grade.graded and (flagged or not unseen)


def _all_rejected(proposal: Proposal, floors: Floors) -> Proposal:
    """Reject every measured photograph, for a reader who calls a graded study ungradable and does not say which."""
    rejected = {id: corrections.rejected(found) for id, found in proposal.assessments.items() if found.measures}
    return Proposal.of(proposal.assessments | rejected, proposal.circumstances, floors)


def _check_grade(study: Study, named: Grade | None, proposal: Proposal, *, held: bool) -> None:
    grade = named or proposal.verdict.grade
    check_grade(grade)
    if not named and study.signed_grade not in (None, grade):
        raise ScreeningError(f"The study was last signed as {study.signed_grade}. Name the grade that you mean.")
    known = replace(proposal.circumstances, held=held)
    if grade is Grade.LOW and (cause := why_not_low(proposal.assessments.values(), proposal.verdict, known)):
        raise ScreeningError(cause)


def _record_corrections(
    session: Session, study: Study, assessments: Mapping[int, Assessment], reader: str
) -> list[Finding]:
    """Store the assessments that the reader changed, and withdraw the published figures of any rejected photograph."""
    findings, rejected = [], set()
    for finding in offered_findings(study):
        before, after = finding.assessment, assessments[finding.photograph_id]
        findings.append(finding if after == before else Finding.of(after, reader))
        if after != before:
            finding.photograph.findings.append(findings[-1])
            for change in changes.of_photograph(finding.photograph_id, before, after):
                record(session, study.id, change, reader)
        if before.measures and not after.measures:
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
