"""Orders from the hospital's HL7 feed, over a real socket."""

import random
from datetime import UTC, date, datetime, time

import pytest
from sqlalchemy import func, select

from screening.dicom.contact import Contact
from screening.dicom.order_reference import OrderReference, Procedure
from screening.errors import ScreeningError
from screening.network.hl7.message import Message
from screening.orders import feed
from screening.settings.sites import Site
from screening.store.contacts import contact_of
from screening.store.patient_tables import Patient
from tests.support.care import ANN, visit
from tests.support.hl7_feed import adt, message, pid
from tests.support.orders import all_orders, in_days, orm, segment, worklist

BEN = pid("2^^^HOSPITAL^MR", "Brandt^Ben", "19471120", "M")
CODE = "92250^Fundus photography^C4"


def contact(clinic, person_id=1):
    with clinic.store.read() as session:
        return contact_of(session, session.get(Patient, person_id))


@pytest.mark.parametrize(
    "sent",
    [
        message(
            "ORM^O01",
            pid(),
            "ORC|NW|P1^EHR|F1^RIS",
            segment("OBR", _4=CODE, _18="A1", _19="RP1", _20="S1", _27="^^^203003110930"),
            "ZDS|1.2.3^RIS^Application^DICOM",
        ),
        message(
            "OMG^O19",
            pid(),
            "ORC|NW",
            segment("TQ1", _7="20300311093000"),
            segment("OBR", _2="P1^EHR", _3="F1^RIS", _4=CODE, _18="A1", _19="RP1", _20="S1", _24="OP"),
            "ZDS|1.2.3",
        ),
        message(
            "OMI^O23",
            pid(),
            "ORC|NW|P1^EHR|F1^RIS",
            segment("TQ1", _7=f"{datetime(2030, 3, 11, 9, 30).astimezone().astimezone(UTC):%Y%m%d%H%M%z}"),
            segment("OBR", _4=CODE),
            "IPC|A1|RP1|1.2.3|S1|OP",
        ),
    ],
    ids=["ORM", "OMG", "OMI"],
)
def test_each_kind_of_order_is_stored_once_with_its_numbers(clinic, tell, sent):
    assert tell(sent, sent) == ["AA", "AA"]
    (listed,) = all_orders(clinic)
    procedure = Procedure("92250", "C4", "Fundus photography")
    assert listed.order.reference == OrderReference("A1", "P1", "EHR", "F1", "RIS", "RP1", "S1", "1.2.3", procedure)
    assert (listed.order.scheduled_on, listed.order.scheduled_time) == (date(2030, 3, 11), time(9, 30))
    assert (listed.demographics.patient_id, listed.demographics.patient_name) == ("1", "Abara^Ann")


def test_an_order_is_changed_and_cancelled_and_a_late_repeat_undoes_neither(clinic, tell):
    def state():
        (listed,) = all_orders(clinic)
        return listed.order.reference, listed.order.scheduled_on, listed.order.scheduled_time, listed.order.cancelled

    assert tell(orm()) == ["AA"]
    numbers, *_ = state()
    assert tell(orm("XO", days=2, at=""), orm()) == ["AA", "AA"]
    assert state() == (numbers, in_days(2), None, False)
    assert tell(message("ORM^O01", "ORC|CA|P1"), orm(), orm("XO", days=None)) == ["AA"] * 3
    assert state() == (numbers, in_days(2), None, True)
    assert worklist(clinic) == []


def test_an_order_with_two_procedures_keeps_both_and_cancels_either(clinic, tell):
    assert tell(orm(_18="A1"), orm(_18="A2"), orm("CA", _18="A1")) == ["AA"] * 3
    assert [each.AccessionNumber for each in worklist(clinic)] == ["A2"]


def test_an_order_that_is_passed_on_with_its_accession_number_is_still_one_order(clinic, tell):
    assert tell(orm(), orm(_18="A1"), orm()) == ["AA"] * 3
    assert [each.AccessionNumber for each in worklist(clinic)] == ["A1"]


def test_a_damaged_message_is_applied_or_refused_and_never_trips_the_service(clinic):
    chance = random.Random(7)
    home = pid(address="12 High Street^^Newtown")
    samples = [orm(control, patient=home, extra=["PV1||O|EYE", "PD1||||G^Lee"], _18="A1") for control in ("NW", "XO")]
    samples += [orm() + "\rIPC|A2|RP|1.2|S|OP", adt("A40", pid("2"), "MRG|1"), adt("A08", home)]
    refused = 0
    for _ in range(400):
        damaged = bytearray(chance.choice(samples).encode())
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 3)] = chance.choices(b'|^~\\&\r\0"9X \xff', k=chance.randint(0, 2))
        try:
            feed.apply(clinic.store, Message(bytes(damaged)), "127.0.0.1")
        except ScreeningError:
            refused += 1
    assert 0 < refused < 400


def test_only_our_orders_are_kept_and_the_others_leave_no_trace(clinic, tell):
    others = [orm(_24="CT"), orm("XO", _24="CT"), orm("CA"), message("ORM^O01", pid(), "ORC|NW|P9", "RXO|123")]
    assert tell(*others) == ["AA"] * 4
    with clinic.store.read() as session:
        assert session.scalar(select(func.count(Patient.id))) == 0
    assert tell(orm(placer="none", _24=""), orm(placer="moved"), orm("XO", "moved", _24="CT")) == ["AA"] * 3
    clinic.configure(order_codes=("FUNDUS",))
    assert tell(orm(placer="by modality"), orm(placer="by code", _4="FUNDUS", _24="XC")) == ["AA", "AA"]
    assert [each.order.placer_number for each in all_orders(clinic) if not each.order.cancelled] == ["none", "by code"]


def test_an_order_never_passes_to_another_patient(clinic, tell):
    taken = [orm(control, patient=BEN) for control in ("NW", "XO", "CA")] + [orm(placer="P2", patient=BEN, _18="A1")]
    assert tell(orm(_18="A1"), *taken) == ["AA"] + ["AE"] * 4
    assert [(each.demographics.patient_id, each.state) for each in all_orders(clinic)] == [("1", "booked")]


def test_an_order_joins_the_patients_history_unless_its_demographics_are_someone_elses(clinic, tell):
    study = clinic.study(visit(clinic, "low", **ANN))
    assert tell(orm(), orm(placer="P2", patient=pid(name="Brandt^Ben", born="19471120", sex="M"))) == ["AA", "AA"]
    assert [each.person_id == study.person_id for each in all_orders(clinic)] == [True, False]
    assert clinic.study(study.id).patient.patient_name == "Abara^Ann"


def test_the_camera_gets_the_demographics_and_the_id_that_adt_has_given_since(clinic, tell):
    corrected = pid("7^^^HOSPITAL", "Okafor^Ann")
    sent = [orm(), adt("A08", pid(name="Okafor^Ann")), adt("A40", corrected, "MRG|1^^^HOSPITAL")]
    assert tell(*sent, orm("XO", patient=corrected, at="1100")) == ["AA"] * 4
    (item,) = worklist(clinic, PatientID="7", IssuerOfPatientID="")
    assert (item.PatientName, item.IssuerOfPatientID) == ("Okafor^Ann", "HOSPITAL")
    assert worklist(clinic, PatientID="1") == []


def test_a_message_names_its_site_unless_its_feed_belongs_to_one(clinic, tell):
    clinic.configure(sites=(Site(name="north"), Site(name="south")))
    tell(orm(placer="1", extra=["PV1||O|EYE^^^NORTH"]), orm(placer="2", to="south"), orm(placer="3", to="elsewhere"))
    tell(orm("XO", "1", extra=["PV1||O|EYE"], at="1000"))
    clinic.configure(sites=(Site(name="north", senders=("127.0.0.1",)), Site(name="south")))
    tell(orm(placer="4", to="south"), orm("CA", "2"))
    assert [each.order.site for each in all_orders(clinic)] == ["north", "south", "main", "north"]
    assert not any(each.order.cancelled for each in all_orders(clinic))


def test_a_message_with_a_bad_order_stores_none_of_its_orders(clinic, tell):
    bad = [orm(placer=""), orm(at="9:30"), orm(_18="A" * 17), orm(placer="P" * 65), orm(patient="PID|1")]
    bad += [message("ORM^O01", pid()), orm() + "\rORC|NW|P2\rOBR|1\rZDS|not a UID"]
    assert tell(*bad) == ["AE"] * len(bad)
    assert all_orders(clinic) == []


def test_the_address_and_the_doctor_come_from_an_order_and_then_from_adt(clinic, tell):
    home = pid(address="Born Road^^Oldtown^^^^BDL~12 High Street^Flat 2^Newtown^^NT1 2AB^^H")
    assert tell(orm(patient=home, extra=["PD1|||The Surgery|G1^Patel^Priya^^^Dr"])) == ["AA"]
    address = ("12 High Street", "Flat 2", "Newtown", "NT1 2AB")
    assert contact(clinic) == Contact(address, "Dr Priya Patel")
    assert tell(adt("A31", pid(), segment("ROL", _2="AD", _3="PP", _4="G2^Lee^Sam", _11="1 Mill Lane^^Newtown"))) == [
        "AA"
    ]
    assert contact(clinic) == Contact(address, "Sam Lee", ("1 Mill Lane", "Newtown"))
    assert tell(adt("A08", pid(address="3 Low Road"), "PD1||||G3^Roe")) == ["AA"]
    assert contact(clinic) == Contact(("3 Low Road",), "Roe")


@pytest.mark.parametrize(
    ("segments", "kept"),
    [
        ([pid(address='""')], Contact((), "Sam Lee", ("1 Mill Lane",))),
        ([pid(address='""^""^""^^""^^H')], Contact((), "Sam Lee", ("1 Mill Lane",))),
        ([pid(), 'PD1||||""'], Contact(("3 Low Road",))),
        ([pid(), 'ROL||UP|PP|""'], Contact(("3 Low Road",))),
        ([pid(), "ROL||DE|PP|G2^Lee^Sam"], Contact(("3 Low Road",))),
        ([pid(), "ROL||DE|PP|G2^Lee^Sam", "ROL||AD|PP|G3^Roe"], Contact(("3 Low Road",), "Roe")),
        ([pid(), "ROL||DE|AT|G4^Kay"], Contact(("3 Low Road",), "Sam Lee", ("1 Mill Lane",))),
        ([pid(), segment("ROL", _3="PP", _4="G2^Lee^Sam", _11='""')], Contact(("3 Low Road",), "Sam Lee")),
        ([pid(address='""^^^^^^BDL'), "PD1||||"], Contact(("3 Low Road",), "Sam Lee", ("1 Mill Lane",))),
    ],
)
def test_a_null_removes_an_address_or_a_doctor_and_a_blank_does_not(clinic, tell, segments, kept):
    doctor = segment("ROL", _3="PP", _4="G2^Lee^Sam", _11="1 Mill Lane")
    assert tell(orm(patient=pid(address="3 Low Road"), extra=[doctor]), adt("A08", *segments)) == ["AA", "AA"]
    assert contact(clinic) == kept
