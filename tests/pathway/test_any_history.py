"""Whatever happens to a patient, in whatever order, the plan keeps them on the pathway. No database is used."""

import itertools
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from screening.eye.clinical import Examination, EyeExamination, OtherFinding, Tonometry
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import Action, Floors, Grade
from screening.pathway.history import Arrangement, Departure, History, Opinion, SecondOpinion, Visit
from screening.pathway.letters.rules import Letter, letters_for
from screening.pathway.planning import plan, policy_of
from screening.pathway.recommending import POSSIBLE, default_step, step_of
from screening.pathway.triage import attention_for
from screening.settings import Settings
from screening.store.terms import Absence, Ending, FollowUpOutcome, FollowUpState, ReadingState, StudyState
from tests.support.assessments import assessment

POLICY = policy_of(Settings())
GRADES = (Grade.HIGH, Grade.SUSPECT, Grade.UNGRADABLE, Grade.LOW)
EXAMINATIONS = [
    Examination(),
    Examination(EyeExamination(15, Tonometry.REBOUND)),
    Examination(EyeExamination(26, Tonometry.AIR_PUFF)),
    Examination(EyeExamination(35, Tonometry.AIR_PUFF)),
    Examination(EyeExamination(33, Tonometry.APPLANATION)),
    Examination(EyeExamination(48, Tonometry.AIR_PUFF)),
    Examination(EyeExamination(other_findings=(OtherFinding.DIABETIC_RETINOPATHY,))),
]
VERDICTS = {
    (grade, examination): grade_study(eyes, Floors(), Circumstances(examination=examination))
    for grade in GRADES
    for eyes in [[assessment(grade, eye) for eye in "RL"]]
    for examination in EXAMINATIONS
}
WHICH = range(3)


class Patient:
    """A history that grows by events. After each, its follow-ups are made to agree with the plan."""

    def __init__(self):
        self.history, self.today, self.verdicts = History(), date(2030, 1, 1), {}
        self.plan = plan(self.history, POLICY, self.today)

    def happen(self, event):
        name, *arguments = event
        getattr(self, name)(*arguments)
        self.plan = plan(self.history, POLICY, self.today)
        rows = {each.id: each for each in self.history.arrangements}
        for number, (state, ending) in self.plan.ended.items():
            dropped = state is FollowUpState.CLOSED and ending is not Ending.OUTCOME
            rows[number] = replace(rows[number], dropped=ending if dropped else None)
        if step := self.plan.next_step:
            facts = {"action": step.step.action, "urgency": step.step.urgency, "visit_id": step.visit.id}
            facts |= {"serves": tuple(each.id for each in step.serves), "after_id": step.after and step.after.id}
            row = step.continues or Arrangement(len(rows) + 1, **facts)
            rows[row.id] = replace(row, dropped=None, **facts)
        before, self.history = self.summary, replace(self.history, arrangements=tuple(rows.values()))
        self.plan = plan(self.history, POLICY, self.today)
        assert self.summary == before, "Storing a plan must not change it."

    @property
    def summary(self):
        step = self.plan.next_step
        return self.plan.status, step and (step.step, step.due_on, {each.id for each in step.serves})

    @property
    def now(self):
        return datetime.combine(self.today, time(12), UTC)

    # Events. One that cannot happen to the patient as they are does nothing.

    def arrive(self, grade, examination, days_ago):
        self.today += timedelta(1)
        number, verdict = len(self.history.visits) + 1, VERDICTS[grade, examination]
        taken_at = datetime.combine(self.today - timedelta(days_ago), time(9))
        visit = Visit(number, taken_at, self.now, StudyState.UNREAD, verdict.grade, verdict.grade)
        self.verdicts[number] = verdict
        self.history = replace(self.history, visits=(*self.history.visits, replace(visit, examination=examination)))

    def wait(self, days):
        self.today += timedelta(days)

    def sign(self, which):
        """Agree with the grade and name no step, which needs no note."""
        if visit := self.pick(which):
            step = default_step(self.history, visit, visit.grade, self.verdicts[visit.id], visit.examination)
            self.sign_with_a_note(which, visit.grade, step)

    def sign_with_a_note(self, which, grade, step):
        if visit := self.pick(which):
            same = visit.opinion and step_of(visit.opinion, visit.examination) == step
            opinion = Opinion(grade, step.action, step.urgency, visit.opinion.asked_on if same else self.today)
            self.change(visit, state=StudyState.SIGNED, grade=grade, opinion=opinion, second_look=None)

    def close_unread(self, which):
        if (visit := self.pick(which)) and visit.grade is Grade.LOW and not visit.opinion:
            self.change(visit, state=StudyState.CLOSED)

    def read_again(self, which, grade):
        if (visit := self.pick(which)) and visit.decision:
            state = {None: ReadingState.WAITING, visit.grade: ReadingState.AGREED}.get(grade, ReadingState.DISPUTED)
            self.change(visit, second_opinion=SecondOpinion(state, grade))

    def rerun(self, which):
        if (visit := self.pick(which)) and visit.opinion:
            self.change(visit, second_look=Grade.HIGH)

    def hold(self, which):
        if visit := self.pick(which):
            self.change(visit, held=not visit.held)

    def withdraw(self, which):
        if visit := self.pick(which):
            self.change(visit, state=StudyState.WITHDRAWN, grade=None, opinion=None, second_opinion=None, held=False)

    def book(self, days):
        if step := self.plan.next_step:
            self.record(booked_as=step.step.urgency, appointment_on=self.today + timedelta(days), outcome=None)

    def not_seen(self, outcome):
        self.record(outcome=outcome, outcome_on=self.today)

    def close_with_a_reason(self):
        self.record(outcome=FollowUpOutcome.DECLINED, outcome_on=self.today, closed_unseen=True)

    def seen(self, outcome):
        if self.plan.status == "referred":
            self.record(outcome=outcome, outcome_on=self.today)

    def undo_an_outcome(self):
        if ended := [each for each in self.history.arrangements if each.outcome]:
            self.record(ended[-1], outcome=None, outcome_on=None, closed_unseen=False)

    def leave(self, absence):
        self.history = replace(self.history, departure=absence and Departure(absence, self.now))

    def pick(self, which):
        """A visit that is not withdrawn, counted back from the last to arrive."""
        visits = sorted(self.history.visits, key=lambda visit: -visit.id)
        visit = visits[which % len(visits)] if visits else None
        return visit if visit and visit.grade else None

    def change(self, visit, **facts):
        visits = tuple(replace(each, **facts) if each is visit else each for each in self.history.visits)
        self.history = replace(self.history, visits=visits)

    def record(self, row=None, **facts):
        facts["recorded_at"] = self.now
        row = row or (self.plan.next_step and self.plan.next_step.continues)
        rows = tuple(replace(each, **facts) if each is row else each for each in self.history.arrangements)
        self.history = replace(self.history, arrangements=rows)


def events(name, *choices):
    return [(name, *each) for each in itertools.product(*choices)]


ARRIVALS = events("arrive", GRADES, EXAMINATIONS[:1] * 6 + EXAMINATIONS, (0, 0, 0, 400))
# Facts about one visit, which say nothing of any other.
ABOUT_A_VISIT = [
    events("sign_with_a_note", WHICH, GRADES, POSSIBLE),
    events("close_unread", WHICH) + events("rerun", WHICH) + events("hold", WHICH) + events("withdraw", WHICH),
    events("read_again", WHICH, (None, *GRADES)),
]
KINDS = [
    *[ARRIVALS] * 3,
    *[events("sign", (0, 0, 1, 2))] * 4,
    *ABOUT_A_VISIT,
    events("book", (1, 200)) + events("wait", (10, 800)),
    events("not_seen", [each for each in FollowUpOutcome if not each.seen]) + events("close_with_a_reason"),
    *[events("seen", [each for each in FollowUpOutcome if each.seen])] * 2,
    events("leave", (None, *Absence)) + [("undo_an_outcome",)] * 4,
]
# These carry out a step, take back its ground, or are a person's decision that is on record.
MAY_EASE_A_STEP = {"sign_with_a_note", "close_with_a_reason", "seen", "undo_an_outcome", "leave", "withdraw"}


def draw(kinds, chance):
    return chance.choice(chance.choice(kinds))


def check_one_next_step(patient):
    history, planned = patient.history, patient.plan
    waiting_for_a_reader = any(visit.state == "unread" and attention_for(visit) for visit in history.visits)
    given_by_a_person = {
        "hospital-care": any(each.outcome in ("glaucoma", "suspect") for each in history.arrangements),
        **{absence: history.departure and history.departure.absence is absence for absence in Absence},
    }
    if planned.next_step:
        assert set(planned.ended) == {each.id for each in history.arrangements} - {planned.next_step.continues.id}
    elif any(visit.screened for visit in history.visits):
        assert waiting_for_a_reader if planned.status == "to-read" else given_by_a_person[planned.status]
    assert all(state in ("closed", "to-cancel") for state, _ in planned.ended.values())


def check_no_less_urgent(before, patient, event):
    after = patient.plan.next_step
    if not before or event[0] in MAY_EASE_A_STEP or before.step.action is Action.RESCREEN:
        return
    retakes = [visit for visit in before.serves if visit.opinion.action is not Action.REFER]
    if event[0] == "arrive" and any(later.follows(each) for each in retakes for later in patient.history.visits):
        return
    assert after and after.step.weight >= before.step.weight
    assert after.step != before.step or after.due_on <= before.due_on


def check_no_false_comfort(patient):
    history, step = patient.history, patient.plan.next_step
    if step and Letter.LOW in letters_for(history, step, patient.today).printable:
        assert patient.plan.status != "referred"
        assert not (patient.plan.diagnosis and patient.plan.diagnosis.under_care)
        for visit in history.visits:
            assert visit.state != "unread" or visit.grade is Grade.LOW
            assert not (visit.held or (visit.second_look and visit.opinion))
            assert not visit.second_opinion or visit.second_opinion.state is ReadingState.AGREED


def check_any_order(patient, chance):
    """Record one fact about each of the last visits, in two orders."""
    count = min(len(patient.history.visits), len(WHICH))
    facts = [(name, which, *rest) for which in range(count) for name, _, *rest in [draw(ABOUT_A_VISIT, chance)]]
    other = Patient()
    vars(other).update(vars(patient))
    other.history = replace(other.history, arrangements=other.history.arrangements[::-1])
    for each, order in ((patient, facts), (other, facts[::-1])):
        for fact in order:
            each.happen(fact)
    assert patient.summary == other.summary


@settings(max_examples=5000, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True), st.integers(1, 16))
def test_no_patient_falls_out_of_the_pathway(chance, length):
    patient = Patient()
    for event in [chance.choice(ARRIVALS), *(draw(KINDS, chance) for _ in range(length))]:
        before = patient.plan.next_step
        patient.happen(event)
        check_one_next_step(patient)
        check_no_less_urgent(before, patient, event)
        check_no_false_comfort(patient)
    check_any_order(patient, chance)
