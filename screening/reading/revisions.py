"""When a study gets a new revision, and what it says. Each function needs the study to be locked.

A revision is a row at once, so the worklist shows it. The report step then builds its objects.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from screening.eye.reasons import Code, Reason
from screening.eye.study import Circumstances, StudyVerdict, grade_study, uphold
from screening.eye.terms import Eye, Floors, Grade, WithdrawalCause
from screening.reading.circumstances import circumstances_of
from screening.store import jobs
from screening.store.deliveries import drop
from screening.store.history import record
from screening.store.tables import Finding, Result, Review, Revision, Study
from screening.store.terms import UNDELIVERED, PhotographState, Step, StudyState, now

# Time for a sender that opens one association for each photograph to open the next.
AFTER_RELEASE = timedelta(seconds=0.25)


def schedule_report(session: Session, study: Study) -> None:
    """Queue, move or cancel the study's report job, to match its state. Call it after any change."""
    if any(not revision.built for revision in study.revisions):
        jobs.queue(session, Step.REPORT, study.id, study)
    elif due_at := machine_revision_due(study):
        jobs.queue(session, Step.REPORT, study.id, study, due_at)
    else:
        jobs.cancel(session, Step.REPORT, study.id)


def grade_again(session: Session, study: Study) -> None:
    """Have a study's grade looked at again, since its circumstances have changed."""
    if study.screened:
        study.due_at = study.due_at or now()
        schedule_report(session, study)


def machine_revision_due(study: Study) -> datetime | None:
    """Say when to grade the study: never while a photograph has no outcome, or when there is nothing new."""
    if study.due_at is None or any(photograph.state is PhotographState.WAITING for photograph in study.photographs):
        return None
    if study.released_at and _has_every_eye(study):
        return min(study.due_at, study.released_at + AFTER_RELEASE)
    return study.due_at


def add_machine_revision(session: Session, study: Study, floors: Floors) -> None:
    """Grade the study as it stands, unless that would say nothing new. A signature that holds again is issued again."""
    study.due_at = study.released_at = None
    if findings := _meant(_findings(study)) or _findings(study):
        known = circumstances_of(session, study)
        _revise(session, study, findings, known, floors)
        # Also where they changed nothing, or they would seem new each time that the patient is reconciled.
        study.only_eye, study.earlier = known.only_eye, known.earlier
        # The page compares with these, and a reader's outlines are graded by them, so they must be this patient's.
        newest = study.revisions[-1]
        newest.circumstances = replace(newest.circumstances, earlier=known.earlier, age=known.age)


def _revise(session: Session, study: Study, findings: list[Finding], known: Circumstances, floors: Floors) -> None:
    verdict = verdict_on(findings, floors, known)
    newest, signed = study.revisions[-1] if study.revisions else None, study.signed_revision
    if signed and _rests_on(signed, findings) and _signature_holds(signed, verdict, known, floors):
        if newest is not signed:
            issue_again(session, study, signed)
        return
    unsigned = newest is not None and not newest.is_withdrawal and not newest.review
    if newest and unsigned and _rests_on(newest, findings) and _regraded(newest, floors) == verdict:
        return
    study.machine_grade = verdict.grade
    reopens = " It reopens the signed study." if study.state is StudyState.SIGNED else ""
    revision = add_revision(session, study, uphold(verdict, study.signed_grade), findings, known)
    record(
        session, study.id, f"Revision {revision.number}: {revision.grade and revision.grade.label.lower()}.{reopens}"
    )


def issue_again(session: Session, study: Study, earlier: Revision, *more: Reason) -> None:
    """Make an earlier revision the newest, with its signature and under the study's details as they now are."""
    assert earlier.verdict
    verdict = replace(earlier.verdict, reason_codes=tuple(dict.fromkeys((*earlier.verdict.reason_codes, *more))))
    if earlier.review:
        study.machine_grade = earlier.review.machine_grade
    revision = add_revision(session, study, verdict, earlier.findings, earlier.circumstances, earlier.review)
    record(session, study.id, f"Revision {revision.number} issues revision {earlier.number} again.")


def add_revision(
    session: Session,
    study: Study,
    verdict: StudyVerdict,
    findings: Sequence[Finding],
    circumstances: Circumstances,
    review: Review | None = None,
) -> Revision:
    """Add a result, and copy to the study what the worklist shows of it."""
    if review:
        study.state, study.signed_grade, study.signed_at = StudyState.SIGNED, review.grade, review.signed_at
    else:
        study.state = StudyState.DECLINED if verdict.grade is Grade.DECLINED else StudyState.UNREAD
    study.only_eye, study.earlier = circumstances.only_eye, circumstances.earlier
    facts = {"verdict": verdict, "findings": list(findings), "circumstances": circumstances, "review": review}
    return _append(session, study, Revision(grade=verdict.grade, **facts))


def take_back(
    session: Session, study: Study, revisions: Sequence[Revision], results: Sequence[Result], cause: WithdrawalCause
) -> None:
    """Stop what is still owed of some revisions, and add a withdrawal of the objects that they have made."""
    withdrawal = _append(session, study, Revision(cause=cause))
    for revision in revisions:
        revision.built = True
    for result in results:
        result.rejected_by = withdrawal.number
    for delivery in study.deliveries:
        if delivery.revision in revisions and delivery.state in UNDELIVERED:
            drop(session, delivery, "It was withdrawn.")
    numbers = ", ".join(
        map(str, sorted({each.number for each in (*revisions, *(result.revision for result in results))}))
    )
    record(session, study.id, f"Withdrawal {withdrawal.number} takes back results of revision {numbers}.")


def results_resting_on(study: Study, revisions: Sequence[Revision], photograph_ids: set[int]) -> list[Result]:
    """List these photographs' SEGs, and the other objects of these revisions. The other photographs' SEGs stand."""
    return [
        result
        for revision in study.revisions
        for result in revision.results
        if result.rejected_by is None
        and (result.photograph_id in photograph_ids or (result.photograph_id is None and revision in revisions))
    ]


def verdict_on(findings: Sequence[Finding], floors: Floors, circumstances: Circumstances) -> StudyVerdict:
    return grade_study([finding.assessment for finding in findings], floors, circumstances)


def _append(session: Session, study: Study, revision: Revision) -> Revision:
    verdict, findings = revision.verdict, revision.findings
    study.revision += 1
    study.grade, study.rank = (verdict.grade, verdict.grade.rank) if verdict else (None, len(Grade))
    chosen = {eye.eye: findings[eye.index] for eye in (verdict.eyes if verdict else ()) if eye.index is not None}
    right, left = chosen.get(Eye.RIGHT), chosen.get(Eye.LEFT)
    study.right_photograph_id, study.right_cdr = (right.photograph.id, right.vertical_cdr) if right else (None, None)
    study.left_photograph_id, study.left_cdr = (left.photograph.id, left.vertical_cdr) if left else (None, None)
    revision.number, revision.filed_as, revision.built = study.revision, study.details, False
    study.revisions.append(revision)
    session.flush()
    return revision


def _signature_holds(signed: Revision, verdict: StudyVerdict, known: Circumstances, floors: Floors) -> bool:
    """Whether the circumstances leave unchanged the grade that the reader was offered, and what else was said."""
    offered = _regraded(signed, floors)
    grown = [[reason for reason in each.reason_codes if reason.code is Code.CUP_GROWN] for each in (offered, verdict)]
    unchanged = (offered.grade, grown[0], signed.circumstances.examination) == (
        verdict.grade,
        grown[1],
        known.examination,
    )
    return unchanged and not (known.held and signed.grade is Grade.LOW)


def _regraded(revision: Revision, floors: Floors) -> StudyVerdict:
    return verdict_on(revision.findings, floors, revision.circumstances)


def _rests_on(revision: Revision, findings: Sequence[Finding]) -> bool:
    return _meant(revision.findings) == _meant(findings)


def _findings(study: Study) -> list[Finding]:
    return [photograph.finding for photograph in study.photographs if photograph.counts and photograph.finding]


def _meant(findings: Sequence[Finding]) -> list[Finding]:
    """Leave out an angiogram or the like, which is no part of its study's result."""
    return [finding for finding in findings if finding.assessment.meant_as_photograph]


def _has_every_eye(study: Study) -> bool:
    eyes = {finding.eye for finding in _meant(_findings(study)) if not finding.assessment.eye_in_doubt}
    return eyes >= ({study.only_eye} if study.only_eye else set(Eye))
