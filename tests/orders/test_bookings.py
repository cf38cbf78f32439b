"""A retake or rescreen that is booked for a day is an order."""

from datetime import timedelta

from screening.operations.retention import tidy
from screening.patients.withdrawal import withdraw
from screening.store.clock import CLOCK
from tests.support.care import ANN, arrange, decide, visit
from tests.support.orders import all_orders, in_days, photograph, worklist


def retake(clinic, days):
    study_id = visit(clinic, "ungradable", **ANN)
    decide(clinic, study_id)
    arrange(clinic, 1, appointment_on=in_days(days))
    return study_id


def states(clinic):
    return [(each.order.scheduled_on, each.state) for each in all_orders(clinic)]


def test_the_order_follows_its_booking(either_clinic):
    clinic = either_clinic
    study_id = retake(clinic, days=0)
    assert states(clinic) == [(in_days(0), "booked")]
    arrange(clinic, 1, appointment_on=in_days(3))
    assert states(clinic) == [(in_days(3), "booked")]
    arrange(clinic, 1, booked=False)
    assert (states(clinic), worklist(clinic)) == ([(in_days(3), "cancelled")], [])
    arrange(clinic, 1, appointment_on=in_days(4))
    assert [(each.PatientID, each.PatientName) for each in worklist(clinic)] == [("1", "Abara^Ann")]
    decide(clinic, study_id, action="refer", note="The view will not improve.")
    arrange(clinic, 2, appointment_on=in_days(5))
    assert states(clinic) == [(in_days(4), "cancelled")]


def test_the_visit_answers_the_order_until_it_is_withdrawn(clinic, monkeypatch):
    first = retake(clinic, days=1)
    days_pass(monkeypatch, 1)
    second = photograph(clinic, worklist(clinic)[0])
    assert (states(clinic), clinic.study(first).follow_ups[0].ending) == ([(in_days(0), "photographed")], "visit")
    for each in clinic.study(second).photographs:
        clinic.act(withdraw, each.id)
    assert states(clinic) == [(in_days(0), "booked")]


def test_a_day_that_passes_with_no_photographs_is_one_missed_attendance(clinic, monkeypatch):
    def progress():
        tidy(clinic.store)
        (row,) = clinic.study(study_id).follow_ups
        return row.to_chase, row.missed

    study_id = retake(clinic, days=0)
    assert progress() == (False, 0)
    days_pass(monkeypatch, 1)
    assert progress() == progress() == (True, 1)
    assert states(clinic) == [(in_days(-1), "missed")]
    arrange(clinic, 1, appointment_on=in_days(7))
    assert (progress(), states(clinic)) == ((False, 1), [(in_days(7), "booked")])


def days_pass(monkeypatch, days):
    monkeypatch.setattr(CLOCK, "_error", -timedelta(days=days))
