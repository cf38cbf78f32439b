"""Keeping the programme's counts: each change to a study takes out what it added before, and adds what it does now."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.eye.reasons import Code
from screening.eye.terms import Action, Grade
from screening.eye.thresholds import thresholds_that_flag
from screening.store.database import upsert
from screening.store.programme_tables import AMOUNTS, CELL, Contribution, ProgrammeCount, SecondReading, StudyCount
from screening.store.tables import Revision, Study
from screening.store.terms import FollowUpOutcome, StudyState

# A patient who comes back within this time, as for a retake, is the same patient screened.
ONE_EPISODE = timedelta(days=182)
LONGEST_WAIT_MINUTES = 365 * 24 * 60
DISEASED = {
    FollowUpOutcome.GLAUCOMA: True,
    FollowUpOutcome.SUSPECT: True,
    FollowUpOutcome.NO_GLAUCOMA: False,
    FollowUpOutcome.OTHER_DISEASE: False,
}


def count_visits(session: Session, visits: Sequence[Study]) -> None:
    """Count a locked patient's visits as they now stand. Old studies from the archive are no part of the programme."""
    ids = [study.id for study in visits]
    rows = {row.study_id: row for row in session.scalars(select(StudyCount).where(StudyCount.study_id.in_(ids)))}
    twice = {row.study_id: row for row in session.scalars(select(SecondReading).where(SecondReading.study_id.in_(ids)))}
    changes, before = [], None
    for study in visits:
        row = rows.get(study.id) or StudyCount(study_id=study.id)
        session.add(row)
        counted = study.screened and not study.backfill
        if counted and row.revision != study.revision:
            _note_machines_result(row, study)
        first = before is None or study.taken_at - before.taken_at > ONE_EPISODE
        now = _contribution(study, row, first, twice.get(study.id)) if counted else None
        if now != row.contribution:
            changes += [(each, sign) for each, sign in ((row.contribution, -1), (now, 1)) if each]
        row.contribution, row.diseased, row.pending = now, _diseased(study) if counted else None, False
        before = study if counted else before
    _add(session, changes)


def _contribution(study: Study, row: StudyCount, first: bool, twice: SecondReading | None) -> Contribution:
    amounts = {"studies": 1, "patients": first, "ungradable": study.grade is Grade.UNGRADABLE}
    amounts |= {"photographs": row.photographs, "unusable_photographs": row.unusable_photographs}
    review = study.signed_revision.review if study.signed_at and study.signed_revision else None
    if review:
        first_read = min(each.review.signed_at for each in study.revisions if each.review)
        minutes = min(max((first_read - study.received_at) // timedelta(minutes=1), 0), LONGEST_WAIT_MINUTES)
        amounts |= {
            "signed": 1,
            "agreed": review.grade is review.machine_grade,
            "referred": study.action is Action.REFER,
        }
        amounts |= {"minutes_to_read": minutes, "minutes_to_read_squared": minutes**2}
    if (seen := study.seen) and seen.outcome_on:
        days = max((seen.outcome_on - seen.opened_at.astimezone().date()).days, 0)
        amounts |= {"seen": 1, "glaucoma": seen.outcome is FollowUpOutcome.GLAUCOMA}
        amounts |= {"days_to_be_seen": days, "days_to_be_seen_squared": days**2}
    if twice and twice.grade:
        amounts |= {"read_twice": 1, "agreed_twice": twice.grade is twice.first_grade}
    # The reader who was checked is the first, also where a third has signed since.
    reader = next((each.review.reader for each in study.revisions if each.review and not each.withdrawn), "")
    cell = study.taken_at.date().replace(day=1), study.site, study.camera, reader
    return Contribution(*cell, {name: int(amount) for name, amount in amounts.items() if amount})


def _note_machines_result(row: StudyCount, study: Study) -> None:
    """Note what the machine made of the photographs, before any reader corrected them."""
    newest: Revision = study.revisions[-1]
    found = [
        next(each.assessment for each in reversed(finding.photograph.findings) if not each.reader)
        for finding in newest.findings
    ]
    machines = next(each for each in reversed(study.revisions) if each.verdict and not each.review)
    assert machines.verdict
    standing = [machines.findings[eye.index].assessment for eye in machines.verdict.eyes if eye.index is not None]
    row.revision, row.site, row.camera = study.revision, study.site, study.camera
    row.photographs, row.unusable_photographs = len(found), sum(not each.grade.graded for each in found)
    row.model_version = max(each.model_version for each in found)
    gradable = study.machine_grade is not None and study.machine_grade.graded
    codes = {reason.code for reason in machines.verdict.reason_codes}
    row.flagged_up_to = thresholds_that_flag(standing, codes) if gradable and Code.UNCODED not in codes else None


def _diseased(study: Study) -> bool | None:
    """Say whether the patient should have been flagged: by the hospital's word or, failing that, the reader's."""
    if (seen := study.seen) and seen.outcome:
        return DISEASED[seen.outcome]
    signed = study.signed_grade if study.state is StudyState.SIGNED else None
    return signed is not Grade.LOW if signed and signed.graded else None


def _add(session: Session, changes: list[tuple[Contribution, int]]) -> None:
    rows = [
        {name: getattr(each, name) for name in CELL} | {name: sign * each.amounts.get(name, 0) for name in AMOUNTS}
        for each, sign in changes
    ]
    if rows:
        new = upsert(session, ProgrammeCount)
        sums = {name: getattr(ProgrammeCount, name) + new.excluded[name] for name in AMOUNTS}
        # In one order, so that two transactions never wait on each other's rows.
        rows.sort(key=lambda row: [row[name] for name in CELL])
        session.connection().execute(new.on_conflict_do_update(index_elements=CELL, set_=sums), rows)
