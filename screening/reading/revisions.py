"""Adding revisions to a study. Call each function within `pathway.changing`.

A revision is stored at once, so the worklist shows it. The report step builds its objects afterwards.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.orm import Session

from screening.eye.progression import CHANGES, ComparableCdr
from screening.eye.reasons import Reason
from screening.eye.study import Circumstances, StudyVerdict, comparable_cdrs, grade_study, uphold
from screening.eye.terms import Eye, Floors, Grade, WithdrawalCause
from screening.pathway.circumstances import circumstances_of_each
from screening.pathway.loading import history_of
from screening.pathway.triage import in_brief
from screening.settings.peers import MESSAGES, ResultKind
from screening.store.deliveries import drop
from screening.store.history import record
from screening.store.tables import Finding, Result, Review, Revision, Study
from screening.store.terms import UNDELIVERED, StudyState


def add_machine_revision(session: Session, study: Study, floors: Floors) -> None:
    """Grade the study, and add a revision if the result is new.

    If its signature is still valid, no unsigned revision is added. The signed result is sent again if a later revision
    had replaced it, and a graver finding puts the study back on the worklist for a second look.
    """
    study.due_at = study.released_at = study.second_look = None
    if not (findings := current_findings(study)):
        return
    known = study.circumstances = circumstances_of_each(history_of(session, study.patient))[study.id]
    verdict = verdict_on(findings, floors, known)
    newest, signed = study.revisions[-1] if study.revisions else None, study.signed_revision
    if signed and _signature_holds(signed, findings, known, floors):
        if newest is not signed:
            issue_again(session, study, signed)
        study.second_look = _second_look(signed, findings, verdict, floors)
        if study.second_look:
            text = f"It now looks {verdict.grade.label.lower()}. The signed result stands until a reader decides."
            record(session, study.id, text)
        return
    unsigned = newest is not None and not newest.is_withdrawal and not newest.review
    same = newest and _meant(newest.findings) == _meant(findings) and _regraded(newest, floors) == verdict
    if unsigned and same and not is_understated(study, floors):
        return
    study.machine_grade = verdict.grade
    reopens = " It reopens the signed study." if study.state is StudyState.SIGNED else ""
    revision = add_revision(session, study, uphold(verdict, study.signed_grade), findings, known)
    record(
        session, study.id, f"Revision {revision.number}: {revision.grade and revision.grade.label.lower()}.{reopens}"
    )


def is_understated(study: Study, floors: Floors) -> bool:
    """Return whether today's rules give a study that awaits a reader, or was declined, a graver grade than it has."""
    if study.state not in (StudyState.UNREAD, StudyState.DECLINED) or study.grade is None:
        return False
    return _regraded(study.revisions[-1], floors).grade.rank < study.grade.rank


def current_findings(study: Study) -> list[Finding]:
    """List the newest finding of each photograph that the study's result should rest on."""
    findings = [photograph.finding for photograph in study.photographs if photograph.counts and photograph.finding]
    return _meant(findings) or findings


def offered_findings(study: Study) -> list[Finding]:
    """List what a reader sees and signs: the findings of the newest revision or, for a second look, any newer ones."""
    if not study.second_look:
        return study.revisions[-1].findings
    return [each.photograph.finding or each for each in study.revisions[-1].findings]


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
    """Add a result: the machine's or, with a review, a reader's."""
    if verdict.grade is Grade.DECLINED:
        _take_back_every_result(session, study)
    _take_back_wrong_eyes(session, study, findings)
    if review:
        study.state = StudyState.SIGNED
    else:
        study.state = StudyState.DECLINED if verdict.grade is Grade.DECLINED else StudyState.UNREAD
    facts = {"verdict": verdict, "findings": list(findings), "circumstances": circumstances, "review": review}
    return _append(session, study, Revision(grade=verdict.grade, **facts))


def take_back(
    session: Session, study: Study, revisions: Sequence[Revision], results: Sequence[Result], cause: WithdrawalCause
) -> None:
    """Drop the pending deliveries of some revisions, and add a withdrawal of these results."""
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
    """List these photographs' SEGs, and the other objects of these revisions. Other photographs' SEGs are left out."""
    return [
        result
        for revision in study.revisions
        for result in revision.results
        if result.rejected_by is None
        and (result.photograph_id in photograph_ids or (result.photograph_id is None and revision in revisions))
    ]


def verdict_on(findings: Sequence[Finding], floors: Floors, circumstances: Circumstances) -> StudyVerdict:
    return grade_study([finding.assessment for finding in findings], floors, circumstances)


def copy_result(study: Study) -> None:
    """Copy to the study's own row what the lists show of its newest revision and its current signature."""
    newest, review = study.revisions[-1], study.signed_revision and study.signed_revision.review
    verdict, findings = newest.verdict, newest.findings
    study.revision, study.brief_reason = newest.number, in_brief(verdict) if verdict else ""
    study.grade, study.rank = (verdict.grade, verdict.grade.rank) if verdict else (None, len(Grade))
    study.signed_grade, study.signed_at = (review.grade, review.signed_at) if review else (None, None)
    chosen = {eye.eye: findings[eye.index] for eye in (verdict.eyes if verdict else ()) if eye.index is not None}
    right, left = chosen.get(Eye.RIGHT), chosen.get(Eye.LEFT)
    study.right_photograph_id, study.right_cdr = (right.photograph_id, right.vertical_cdr) if right else (None, None)
    study.left_photograph_id, study.left_cdr = (left.photograph_id, left.vertical_cdr) if left else (None, None)
    sure = comparable_cdrs([finding.assessment for finding in findings])
    study.comparable_cdrs = tuple(ComparableCdr(eye, cdr, findings[i].photograph_id) for eye, (i, cdr) in sure.items())


def _take_back_every_result(session: Session, study: Study) -> None:
    """Take back what was said of a study that is now declined. Nothing is sent for it that could replace them."""
    graded = [each for each in study.revisions if each.grade not in (None, Grade.DECLINED)]
    results = results_resting_on(study, graded, {each.id for each in study.photographs})
    results = [each for each in results if each.kind is not ResultKind.PHOTOGRAPH]
    if results or not all(each.built for each in graded):
        take_back(session, study, graded, results, WithdrawalCause.NOTHING_LEFT)


def _take_back_wrong_eyes(session: Session, study: Study, findings: Sequence[Finding]) -> None:
    """Take back the objects that give a photograph as the other eye than these findings do, whoever changed it."""
    other_eye = {each.photograph.id: each.eye.other for each in findings if each.eye}
    named: dict[Revision, set[int]] = {}
    for revision in study.revisions:
        if wrong := {
            each.photograph_id
            for each in revision.findings
            if each.eye and each.eye is other_eye.get(each.photograph_id)
        }:
            named[revision] = wrong
    results = [
        result
        for revision, wrong in named.items()
        for result in revision.results
        if result.rejected_by is None
        and result.photograph_id in (None, *wrong)
        and result.kind not in MESSAGES
        and not result.is_only_copy
    ]
    if results or not all(revision.built for revision in named):
        take_back(session, study, list(named), results, WithdrawalCause.WRONG_EYE)


def _append(session: Session, study: Study, revision: Revision) -> Revision:
    revision.number, revision.filed_as, revision.built = study.revision + 1, study.demographics, False
    study.revisions.append(revision)
    session.flush()
    copy_result(study)
    return revision


def _signature_holds(signed: Revision, findings: Sequence[Finding], known: Circumstances, floors: Floors) -> bool:
    """Return whether a signature is still valid.

    It is not valid if the photographs or the examination have changed, or if something that it relied on was withdrawn.
    New weights and news from other visits never make it invalid, though they may call for a second look.
    """
    saw = signed.circumstances
    if _photographs(signed.findings) != _photographs(findings) or saw.examination != known.examination:
        return False
    still = replace(
        saw,
        held=known.held,
        misfiled_as=known.misfiled_as,
        only_eye=known.only_eye if saw.only_eye else None,
        age=None if saw.age is None else known.age,
    )
    offered, now_offered = _regraded(signed, floors), verdict_on(signed.findings, floors, still)
    if now_offered.grade is not offered.grade or (known.held and signed.grade is Grade.LOW):
        return False
    cited = {each.photograph for each in saw.earlier if each.eye in _changed_eyes(offered)}
    compared = {each.photograph for each in known.earlier}
    diagnosis_stands = not saw.diagnosis or (known.diagnosis and known.diagnosis.finding) == saw.diagnosis.finding
    return diagnosis_stands and (not cited or bool(cited & compared))


def _second_look(signed: Revision, findings: Sequence[Finding], verdict: StudyVerdict, floors: Floors) -> Grade | None:
    """Give the grade at which a reader should see a signed study again, if it shows something new and grave."""
    assert signed.grade
    offered = _regraded(signed, floors)
    saw, now_found = ([each.assessment for each in _meant(some)] for some in (signed.findings, findings))
    graver = verdict.grade.rank < signed.grade.rank and (saw != now_found or verdict.grade.rank < offered.grade.rank)
    readable_now = sum(each.unreadable for each in now_found) < sum(each.unreadable for each in saw)
    if graver or readable_now or _changed_eyes(verdict) - _changed_eyes(offered):
        return min(verdict.grade, signed.grade, key=lambda grade: grade.rank)
    return None


def _changed_eyes(verdict: StudyVerdict) -> set[str | None]:
    return {reason.eye for reason in verdict.reason_codes if reason.code in CHANGES}


def _regraded(revision: Revision, floors: Floors) -> StudyVerdict:
    return verdict_on(revision.findings, floors, revision.circumstances)


def _photographs(findings: Sequence[Finding]) -> set[int]:
    return {finding.photograph_id for finding in _meant(findings)}


def _meant(findings: Sequence[Finding]) -> list[Finding]:
    """Leave out an angiogram or the like, which is no part of its study's result."""
    return [finding for finding in findings if finding.assessment.meant_as_photograph]
