"""Writing the programme's one row for each study, from the patient's record as it now stands."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from screening.eye.dates import age_on
from screening.eye.reasons import Code
from screening.eye.terms import Action, Grade
from screening.eye.thresholds import thresholds_that_flag
from screening.pathway.loading import visits_of
from screening.programme.diagnosis import Opinions, ReferenceStandard, references
from screening.store.database import Store
from screening.store.order_tables import Order
from screening.store.programme_tables import SecondReading
from screening.store.quality_tables import ProgrammeStudy, Stratum
from screening.store.tables import FollowUp, Review, Study
from screening.store.terms import FollowUpOutcome, ReadingState

# A patient who comes back within this time, as for a retake, is the same patient screened.
ONE_EPISODE = timedelta(days=182)
LONGEST_WAIT_MINUTES = 365 * 24 * 60
AGE_BANDS = {0: "Under 40", 40: "40 to 49", 50: "50 to 59", 60: "60 to 69", 70: "70 to 79", 80: "80 and over"}

# These run at every change to a patient, so they are built once.
_theirs = Study.person_id == bindparam("person_id")
_ROWS = select(ProgrammeStudy).join(Study).where(_theirs)
_SECOND_READINGS = select(SecondReading).join(Study).where(_theirs, SecondReading.grade.is_not(None))
_OUTCOMES = select(FollowUp).join(FollowUp.study).where(_theirs, FollowUp.outcome.is_not(None)).order_by(FollowUp.id)
_ETHNIC_GROUP = (
    select(Order.ethnic_group)
    .where(Order.person_id.in_(select(Study.filed_under_id).where(_theirs)), Order.ethnic_group != "")
    .order_by(Order.id.desc())
    .limit(1)
)


@dataclass(frozen=True)
class Checks:
    """A patient's finished second readings, and their referrals that a hospital saw, by the study that led to each."""

    read_again: Mapping[int, SecondReading]
    seen: Mapping[int, FollowUp]

    @classmethod
    def of(cls, session: Session, person_id: int) -> Self:
        readings, ended = (session.scalars(each, {"person_id": person_id}) for each in (_SECOND_READINGS, _OUTCOMES))
        seen = {each.study_id: each for each in ended if each.outcome and each.outcome.seen}
        return cls({each.study_id: each for each in readings}, seen)

    def references(self, visits: Sequence[Study]) -> list[ReferenceStandard | None]:
        return references([self._opinions(study) for study in visits])

    def _opinions(self, study: Study) -> Opinions:
        second, seen = self.read_again.get(study.id), self.seen.get(study.id)
        grades = study.signed_grade, second.grade if second and second.state is not ReadingState.SETTLED else None
        return Opinions(study.taken_at.date(), tuple(filter(None, grades)), seen.outcome if seen else None)


def count_visits(session: Session, visits: Sequence[Study]) -> None:
    """Rewrite the rows of a locked patient's visits, which come oldest first.

    Old studies from the archive are no part of the programme, and have no row.
    """
    if not any(study.revision for study in visits):
        return
    whose, checks = {"person_id": visits[0].person_id}, Checks.of(session, visits[0].person_id)
    rows = {row.study_id: row for row in session.scalars(_ROWS, whose)}
    photographed_as = next((study.ethnic_group for study in reversed(visits) if study.ethnic_group), None)
    ethnic_group = " ".join((photographed_as or session.scalar(_ETHNIC_GROUP, whose) or "").split())
    before, graded_in_episode = None, False
    for study, reference in zip(visits, checks.references(visits), strict=True):
        if not study.screened or study.backfill:
            if study.id in rows:
                session.delete(rows[study.id])
            continue
        row, second = rows.get(study.id) or ProgrammeStudy(study_id=study.id), checks.read_again.get(study.id)
        if row.revision != study.revision:
            _note_machines_result(row, study)
            _note_signatures(row, study)
        first = before is None or study.taken_at - before.taken_at > ONE_EPISODE
        stratum = _stratum(row.machine_grade, reference, second) if first or not graded_in_episode else None
        graded_in_episode, before = stratum is not None or (graded_in_episode and not first), study
        values = _of_the_visit(study) | _of_the_outcome(checks.seen.get(study.id))
        values |= {"patients": int(first), "ethnic_group": ethnic_group.capitalize(), "stratum": stratum}
        values["diseased"] = None if reference is None else reference.diseased
        values["agreed_twice"] = int(second.grade is second.first_grade) if second else None
        for name, value in values.items():
            if getattr(row, name) != value:  # A row that is not touched costs the flush nothing.
                setattr(row, name, value)
        session.add(row)


def diagnosed_visits(store: Store, study_ids: Collection[int]) -> Iterator[tuple[Study, ReferenceStandard | None]]:
    """Yield these studies, each with its reference diagnosis. One patient's come together, oldest first."""
    wanted = set(study_ids)
    with store.read() as session:
        people = {person for study, person in session.execute(select(Study.id, Study.person_id)) if study in wanted}
    for person_id in sorted(people):
        with store.read() as session:
            visits = visits_of(session, person_id)
            found = zip(visits, Checks.of(session, person_id).references(visits), strict=True)
            yield from ((study, reference) for study, reference in found if study.id in wanted)


def _signatures(study: Study) -> list[Review]:
    return [revision.review for revision in study.revisions if revision.review and not revision.withdrawn]


def _note_machines_result(row: ProgrammeStudy, study: Study) -> None:
    """Note what the machine made of the photographs, before any reader corrected them."""
    found = [
        next(each for each in reversed(finding.photograph.findings) if not each.reader)
        for finding in study.revisions[-1].findings
    ]
    row.revision, row.photographs = study.revision, len(found)
    row.unusable_photographs = sum(not each.grade.graded for each in found)

    # What counts is the first grade that a reader checked, so that analysing the study again cannot undo a miss.
    checked = next((review for review in _signatures(study) if review.machine_grade.graded), None)
    row.machine_grade = checked.machine_grade if checked else study.machine_grade
    end = next((at for at, each in enumerate(study.revisions) if checked and each.review is checked), None)
    machines = next(each for each in reversed(study.revisions[:end]) if each.verdict and not each.review)
    assert machines.verdict
    current = [machines.findings[eye.index].assessment for eye in machines.verdict.eyes if eye.index is not None]
    codes = {reason.code for reason in machines.verdict.reason_codes}
    row.model_version = max(each.model_version for each in machines.findings)
    row.flagged_up_to = None if Code.UNCODED in codes else thresholds_that_flag(current, codes)


def _note_signatures(row: ProgrammeStudy, study: Study) -> None:
    """Note a study's signatures. A reader's figures use the first, so that an amendment cannot change them."""
    row.reader, row.minutes_to_read, row.agreed, row.first_referred, row.referred = "", None, 0, 0, 0
    if signatures := _signatures(study):
        first, last = signatures[0], signatures[-1]
        minutes = (first.signed_at - study.received_at) // timedelta(minutes=1)
        row.reader, row.minutes_to_read = first.reader, min(max(minutes, 0), LONGEST_WAIT_MINUTES)
        row.agreed = int(first.grade is first.machine_grade)
        row.first_referred, row.referred = int(first.action is Action.REFER), int(last.action is Action.REFER)


def _of_the_visit(study: Study) -> dict[str, object]:
    day = study.taken_at.date()
    age = age_on(day, study.birth_date) if study.birth_date else -1
    return {
        "month": day.replace(day=1),
        "site": study.site,
        "camera": study.camera,
        "age": ("", *AGE_BANDS.values())[bisect_right(list(AGE_BANDS), age)],
        "sex": study.sex,
        "ungradable": int(study.grade is Grade.UNGRADABLE),
    }


def _of_the_outcome(seen: FollowUp | None) -> dict[str, object]:
    if seen is None or seen.outcome_on is None:
        return {"days_to_be_seen": None, "glaucoma": 0}
    days = (seen.outcome_on - seen.opened_at.astimezone().date()).days
    return {"days_to_be_seen": max(days, 0), "glaucoma": int(seen.outcome is FollowUpOutcome.GLAUCOMA)}


def _stratum(
    machines: Grade | None, reference: ReferenceStandard | None, second: SecondReading | None
) -> Stratum | None:
    if machines is not Grade.LOW:
        return Stratum.FLAGGED if machines and machines.graded else None
    if reference and second and second.first_grade is Grade.LOW:
        return Stratum.SAMPLED
    return Stratum.FOUND if reference and (reference.diseased or reference.by == "hospital") else Stratum.UNCHECKED
