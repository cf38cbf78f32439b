"""The one function that decides a patient's status and their next step. It needs no database."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache

from screening.eye.study import Diagnosis
from screening.eye.terms import Action, Grade
from screening.pathway.circumstances import diagnosis_of, is_under_care, last_hospital_finding
from screening.pathway.history import Arrangement, History, Opinion, Visit
from screening.pathway.recommending import (
    EMERGENCY_REFERRAL,
    HOSPITAL_CARE,
    RESCREEN,
    RETAKE,
    ROUTINE_REFERRAL,
    URGENT_REFERRAL,
    URGENT_RETAKE,
    Recommendation,
    for_grade,
    for_pressure,
    most_urgent,
    step_of,
)
from screening.settings import Settings
from screening.store.terms import Absence, Ending, FollowUpOutcome, FollowUpState, PatientStatus

Policy = Callable[[str, Recommendation], timedelta]
"""Gives how long a site allows for a step."""

_STATUS = {
    Action.REFER: PatientStatus.REFERRED,
    Action.RETAKE: PatientStatus.RETAKE,
    Action.RESCREEN: PatientStatus.RESCREEN,
}


@dataclass(frozen=True)
class Need:
    """A step that one visit asks for, or the rescreen that comes `after` a follow-up has ended."""

    step: Recommendation
    due_on: date
    visit: Visit
    after: Arrangement | None = None


@dataclass(frozen=True)
class NextStep:
    """The one thing that is to be arranged for a patient.

    It is filed under `visit`, and answers the visits that it `serves`, the gravest first. It `continues` a follow-up
    that exists already, or else needs a new one.
    """

    step: Recommendation
    due_on: date
    visit: Visit
    serves: tuple[Visit, ...]
    after: Arrangement | None
    continues: Arrangement | None

    @property
    def booked_too_late(self) -> bool:
        """Whether it has become more urgent since it was booked, and its appointment is not known to be in time."""
        booking = self.continues
        if booking is None or not booking.booked or booking.booked_as is None:
            return False
        in_time = booking.appointment_on is not None and booking.appointment_on <= self.due_on
        return self.step.urgency.rank < booking.booked_as.rank and not in_time

    @property
    def alert(self) -> str:
        """What the front desk must know before they act on it."""
        if any(visit.held for visit in self.serves):
            return "The photographs may be another patient's. An administrator must decide."
        return "It is more urgent than when it was booked. Bring the appointment forward." * self.booked_too_late

    @property
    def state(self) -> FollowUpState:
        booked = self.continues is not None and self.continues.booked and not self.booked_too_late
        return FollowUpState.BOOKED if booked else FollowUpState.OPEN


@dataclass(frozen=True)
class Plan:
    """What follows from a history. `ended` gives the state of every follow-up but the next step, by its number."""

    status: PatientStatus
    next_step: NextStep | None
    ended: Mapping[int, tuple[FollowUpState, Ending]]
    diagnosis: Diagnosis | None


def policy_of(settings: Settings) -> Policy:
    @cache
    def allowed(site: str, step: Recommendation) -> timedelta:
        there = settings.at(site)
        days = {
            EMERGENCY_REFERRAL: there.emergency_referral_days,
            URGENT_REFERRAL: there.urgent_referral_days,
            ROUTINE_REFERRAL: there.referral_days,
            URGENT_RETAKE: there.urgent_retake_days,
            RETAKE: there.retake_days,
            RESCREEN: there.rescreen_days,
        }
        return timedelta(days[step])

    return allowed


def plan(history: History, policy: Policy, today: date) -> Plan:
    """Decide a patient's status and their one next step, and what becomes of each of their other follow-ups."""
    finding, absence = last_hospital_finding(history.arrangements), _absence(history)
    needs = [] if absence else [*_needs_of_visits(history, policy), *_needs_after_endings(history, policy)]
    if is_under_care(finding):
        needs = [need for need in needs if need.step != RESCREEN]
    if step := _next_step(history, needs):
        step = _not_postponed(step)

    if absence:
        status = PatientStatus(absence)
    elif step:
        status = _STATUS[step.step.action]
    elif is_under_care(finding):
        status = PatientStatus.HOSPITAL_CARE
    else:
        status = PatientStatus.TO_READ if any(each.screened for each in history.visits) else PatientStatus.NOT_SCREENED
    others = [each for each in history.arrangements if not step or each is not step.continues]
    ended = {each.id: _end(history, each, absence is not None, today) for each in others}
    return Plan(status, step, ended, diagnosis_of(finding))


def _absence(history: History) -> Absence | None:
    """Say why the patient has left the programme. That lapses if they come to be photographed again."""
    if (departure := history.departure) is None:
        return None
    recorded_at, day = departure.recorded_at, departure.recorded_at.astimezone().date()
    live = (visit for visit in history.visits if visit.screened and not visit.from_archive)
    return None if any(each.arrived_at > recorded_at and each.day >= day for each in live) else departure.absence


def _needs_of_visits(history: History, policy: Policy) -> Iterator[Need]:
    """List what each signed or closed visit asks for, unless that has been done."""
    finished = [each for each in history.arrangements if each.finished]
    for visit in history.visits:
        if (opinion := visit.decision) is None:
            continue
        step = step_of(opinion, visit.examination)
        if step == HOSPITAL_CARE:
            # The diagnosis that the reader relied on may have been taken back since.
            seen = any(each.seen for each in finished)
            step = RESCREEN if seen else most_urgent(for_grade(opinion.grade), for_pressure(visit.examination))
        answered = any(_answers(each, visit, opinion, step) for each in finished)
        if not answered and not _came_back(history, visit, step.action):
            start = visit.day if step == RESCREEN else opinion.asked_on
            yield Need(step, start + policy(visit.site, step), visit)


def _answers(finished: Arrangement, visit: Visit, opinion: Opinion, step: Recommendation) -> bool:
    """Return whether a finished follow-up did what a signature asks, or the hospital has seen the patient since."""
    if finished.predates(visit):
        return False
    if finished.seen and finished.outcome_on and opinion.asked_on < finished.outcome_on:
        return True
    if finished.action is Action.REFER and step == RETAKE and finished.outcome_on:  # The referral took its place.
        return opinion.asked_on <= finished.outcome_on and not finished.ended_before(visit)
    soon_enough = opinion.urgency is None or step.urgency.rank >= finished.urgency.rank
    return visit.id in finished.serves and finished.action is step.action and soon_enough


def _came_back(history: History, visit: Visit, action: Action) -> bool:
    """Return whether a later visit has done a retake or a rescreen. It must repeat any pressure that was raised."""
    later = (other for other in reversed(history.visits) if other.follows(visit))
    return action is not Action.REFER and any(
        other.examination.repeats_raised_pressures(visit.examination) for other in later
    )


def _needs_after_endings(history: History, policy: Policy) -> Iterator[Need]:
    """List a rescreen for each follow-up that has finished, unless the patient has been screened since."""
    for ended in history.arrangements:
        if ended.finished and (day := ended.outcome_on):
            served, visit = history.served_by(ended), history.visit(ended.visit_id)
            if not any(ended.ended_before(other) and all(map(other.follows, served)) for other in history.visits):
                yield Need(RESCREEN, day + policy(visit.site, RESCREEN), visit, ended)


def _next_step(history: History, needs: Sequence[Need]) -> NextStep | None:
    """Make one step of everything that is needed: a referral, or else a retake, or else the newest rescreen."""
    if referrals := [need for need in needs if need.step.action is Action.REFER]:
        return _referral(history, [*referrals, *(need for need in needs if need.step == URGENT_RETAKE)])
    if retakes := [need for need in needs if need.step.action is Action.RETAKE]:
        need = min(retakes, key=lambda need: (need.step.urgency.rank, need.due_on, need.visit.order))
    elif needs:
        need = max(needs, key=lambda need: (need.due_on, need.after.id if need.after else 0, need.visit.order))
    else:
        return None
    wanted = need.step.action, need.visit.id, need.after.id if need.after else None
    row = _best([each for each in history.arrangements if (each.action, each.visit_id, each.after_id) == wanted])
    return NextStep(need.step, need.due_on, need.visit, (need.visit,), need.after, row)


def _referral(history: History, needs: Sequence[Need]) -> NextStep:
    """Make one referral of every visit that asks for one. It is as urgent, and due as soon, as any of them."""
    step = most_urgent(*(need.step for need in needs))
    gravest_first = sorted(needs, key=_gravity, reverse=True)
    visits = {need.visit.id: need.visit for need in gravest_first}
    referrals = [each for each in history.arrangements if each.action is Action.REFER]
    row = _best([each for each in referrals if not each.dropped or each.visit_id in visits])
    # It moves to the front desk of the gravest and latest visit, unless another has begun to arrange it.
    filed_under, begun = gravest_first[0].visit, row is not None and (row.booked or row.written)
    if row and row.visit_id in visits and (begun or visits[row.visit_id].site == filed_under.site):
        filed_under = visits[row.visit_id]
    return NextStep(step, min(need.due_on for need in needs), filed_under, tuple(visits.values()), None, row)


def _not_postponed(step: NextStep) -> NextStep:
    """Keep the due date that a follow-up already has, if only a longer time in the site's settings would postpone it.

    It may fall due later if it has lost one of its visits, or if a reader has asked for another step at one of them.
    """
    row = step.continues
    if row is None or row.due_on is None or step.step.urgency.rank > row.urgency.rank:
        return step
    if row.dropped and step.after:  # The outcome that it follows was recorded again, perhaps with another date.
        return step
    kept = [visit for visit in step.serves if visit.id in row.serves]
    asked = [at for visit in kept if visit.opinion and (at := visit.opinion.asked_at)]
    asked_anew = step.step != RESCREEN and any(row.issued_at and at > row.issued_at for at in asked)
    return step if asked_anew or len(kept) < len(row.serves) else replace(step, due_on=min(step.due_on, row.due_on))


def _gravity(need: Need) -> tuple[object, ...]:
    grade = need.visit.opinion.grade if need.visit.opinion else Grade.LOW
    return need.step.action is Action.REFER, need.step.weight, -grade.rank, need.visit.order


def _best(candidates: Sequence[Arrangement]) -> Arrangement | None:
    """Choose which follow-up to continue: of those that can be, the one for which most has been arranged."""
    usable = [each for each in candidates if not each.finished and each.outcome is not FollowUpOutcome.CANCELLED]
    return min(
        usable,
        key=lambda each: (
            each.dropped is not None,
            not each.booked,
            each.appointment_on or date.max,
            -each.missed,
            not each.written,
            each.id,
        ),
        default=None,
    )


def _end(history: History, follow_up: Arrangement, absent: bool, today: date) -> tuple[FollowUpState, Ending]:
    """Give the state and the ending of a follow-up that is not the next step.

    One that is under way must be cancelled.
    """
    if follow_up.finished or follow_up.outcome is FollowUpOutcome.CANCELLED:
        return FollowUpState.CLOSED, Ending.OUTCOME
    if follow_up.dropped:
        return FollowUpState.CLOSED, follow_up.dropped
    visit = history.visit(follow_up.visit_id)
    if absent:
        ending = Ending.ABSENT
    elif visit.decision is None and follow_up.after_id is None:
        ending = Ending.WITHDRAWN
    else:
        ending = Ending.VISIT if _came_back(history, visit, follow_up.action) else Ending.SUPERSEDED
    return FollowUpState.TO_CANCEL if _is_under_way(follow_up, ending, today) else FollowUpState.CLOSED, ending


def _is_under_way(follow_up: Arrangement, ending: Ending, today: date) -> bool:
    """Return whether the hospital or the patient may still act on a follow-up that is no longer wanted."""
    if follow_up.action is Action.REFER:
        return follow_up.booked or (follow_up.written and follow_up.outcome is None)
    day = follow_up.appointment_on
    if ending is Ending.VISIT:  # That visit was the appointment, unless the patient came early.
        return follow_up.booked and day is not None and day > today
    return follow_up.booked and (day is None or day >= today)
