"""Making a patient's rows agree with their plan. Everything that the pathway derives is written here, and only here."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import delete
from sqlalchemy.orm import Session

from screening.eye.dates import is_impossible
from screening.orders.bookings import keep_in_step
from screening.pathway.circumstances import circumstances_of_each
from screening.pathway.describing import describe
from screening.pathway.history import History
from screening.pathway.loading import Loaded, load
from screening.pathway.planning import NextStep, Plan, plan, policy_of
from screening.pathway.recommending import step_of
from screening.pathway.triage import attention_for
from screening.programme.counting import count_visits
from screening.settings import Settings
from screening.store.history import record
from screening.store.patient_tables import Patient
from screening.store.programme_tables import SecondReading
from screening.store.tables import FollowUp, Study
from screening.store.terms import Ending, now, today


@dataclass
class Changes:
    """What followed from a change: the follow-ups that were opened, closed or altered, and one-eye records removed."""

    follow_ups: list[FollowUp] = field(default_factory=list)
    no_longer_one_eyed: list[Patient] = field(default_factory=list)


def apply_plan(session: Session, settings: Settings, patient: Patient, changes: Changes) -> set[int]:
    """Plan a locked patient, and store what follows. Returns the studies that must now be graded again."""
    loaded = load(session, patient, afresh=True)
    if [study for study in loaded.studies.values() if _correct_the_date(study, patient)]:
        loaded = load(session, patient)
    history = loaded.history
    planned = plan(history, policy_of(settings), today())

    if patient.only_eye_review_id and not history.one_eye and not patient.merged_into_id:
        changes.no_longer_one_eyed.append(patient)
    patient.status, patient.only_eye_review_id = planned.status, history.one_eye.review_id if history.one_eye else None
    changes.follow_ups += _write_follow_ups(session, loaded, planned)
    keep_in_step(session, loaded.follow_ups.values())
    _write_studies(loaded)
    _drop_second_readings(session, history)
    count_visits(session, [loaded.studies[visit.id] for visit in history.visits])
    return set(_mark_outdated(loaded))


def _correct_the_date(study: Study, patient: Patient) -> bool:
    """Date a study by its arrival if its camera's time is impossible, and by the camera again once it no longer is."""
    camera_time, arrival = study.wrong_time or study.taken_at, study.received_at.astimezone().replace(tzinfo=None)
    wrong = is_impossible(camera_time, arrival, patient.birth_date or study.birth_date)
    if wrong == (study.wrong_time is not None):
        return False
    study.taken_at, study.wrong_time = (arrival, camera_time) if wrong else (camera_time, None)
    return True


def _write_follow_ups(session: Session, loaded: Loaded, planned: Plan) -> list[FollowUp]:
    """Close what has ended, and open or continue the next step. Returns the follow-ups that changed."""
    before = {each.id: _as_shown(each) for each in loaded.follow_ups.values()}
    for number, (state, ending) in planned.ended.items():
        row = loaded.follow_ups[number]
        row.state, row.ending, row.alert = state, ending, ""
    if planned.next_step:
        _write_next_step(session, loaded, planned.next_step)
    changed = [each for each in loaded.follow_ups.values() if _as_shown(each) != before.get(each.id)]
    for each in changed:
        each.version += each.id in before
        record(session, each.study_id, f"{describe(each)}.")
    return changed


def _write_next_step(session: Session, loaded: Loaded, step: NextStep) -> None:
    row = loaded.follow_ups[step.continues.id] if step.continues else FollowUp()
    serves = tuple(sorted(visit.id for visit in step.serves))
    news = [row.issued_at, *(visit.issued_at for visit in step.serves if not step.after)]
    if step.continues and (serves, step.step.urgency) != (row.serves, row.urgency):
        news.append(now())
    session.add(row)
    row.study, row.site, row.serves = loaded.studies[step.visit.id], step.visit.site, serves
    row.action, row.urgency_rank, row.due_on = step.step.action, step.step.urgency.rank, step.due_on
    row.after_id, row.issued_at = step.after.id if step.after else None, max(filter(None, news), default=None)
    row.state, row.ending, row.alert = step.state, None, step.alert
    session.flush()
    loaded.follow_ups[row.id] = row


def _as_shown(follow_up: FollowUp) -> tuple[object, ...]:
    return follow_up.state, follow_up.ending, follow_up.urgency_rank


def _write_studies(loaded: Loaded) -> None:
    """Copy to each study its place on the worklist, the step that its signature asks for, and that step's follow-up."""
    not_wanted = (Ending.SUPERSEDED, Ending.WITHDRAWN)
    rows = sorted(
        loaded.follow_ups.values(), key=lambda each: (each.ending not in not_wanted, not each.ending, each.id)
    )
    answers = {(study_id, each.action): each for each in rows if not each.after_id for study_id in each.serves}
    for visit in loaded.history.visits:
        study, attention, opinion = loaded.studies[visit.id], attention_for(visit), visit.decision
        step = step_of(opinion, visit.examination) if opinion else None
        answer = answers.get((visit.id, step.action)) if step else None
        study.place, study.alert = (attention.place, attention.alert) if attention else (None, "")
        study.action, study.urgency = (step.action, step.urgency) if step else (None, None)
        study.follow_up_id = answer.id if answer else None
        study.action_done_at = (answer.booked_at or (answer.handled_at if answer.outcome else None)) if answer else None


def _drop_second_readings(session: Session, history: History) -> None:
    """Forget the second readings of studies whose result was withdrawn. A new signature is sampled afresh."""
    if withdrawn := [visit.id for visit in history.visits if visit.second_opinion and visit.grade is None]:
        session.execute(delete(SecondReading).where(SecondReading.study_id.in_(withdrawn)))


def _mark_outdated(loaded: Loaded) -> Iterator[int]:
    """Mark for grading each study whose circumstances have changed since it was graded, and yield its number."""
    for study_id, known in circumstances_of_each(loaded.history).items():
        study = loaded.studies[study_id]
        if study.grade and not study.due_at and known != study.circumstances:
            study.due_at = now()
            yield study_id
