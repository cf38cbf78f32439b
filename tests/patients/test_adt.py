"""The hospital's corrections and merges, over a real socket."""

import logging
import socket
from datetime import date
from functools import partial

import pytest

from screening.errors import ScreeningError, UnavailableError
from screening.network.hl7 import mllp
from screening.network.hl7.listener import listening_for_hl7
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.patients.adt import apply
from screening.settings import Settings
from tests.support.care import ANN, BEN, newest_report
from tests.support.dicom import two_eyes

SIDE = 200


def adt(event, *segments, character_set=""):
    return "\r".join([f"MSH|^~\\&|PAS|HOSPITAL|||20260311||ADT^{event}|77|P|2.5.1||||||{character_set}", *segments])


def pid(identifiers="1^^^HOSPITAL^MR", name="Abara^Ann", born="19600301", sex="F"):
    return f"PID|1||{identifiers}||{name}||{born}|{sex}"


def exchange(port, *messages):
    """The fields of each acknowledgement's MSA."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        replies, answers = mllp.read_blocks(connection, 60), []
        for message in messages:
            mllp.write_block(connection, message if isinstance(message, bytes) else message.encode())
            answers.append(mllp.segments(next(replies))[1].decode().split("|")[1:])
    return answers


@pytest.fixture
def tell(clinic):
    """Sends messages to the clinic, runs every step, and gives the acknowledgements' codes."""
    clinic.configure(adt_port=0)

    def tell(*messages):
        answers = exchange(port, *messages)
        clinic.drain()
        return [code for code, *_ in answers]

    with listening_for_hl7(clinic.settings, partial(apply, clinic.store)) as port:
        yield tell


def test_a_correction_reaches_the_record_and_the_pacs_once(clinic, pacs, tell):
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    message = adt("A08", pid(name="Müller\\T\\Abara^Ann^^Jr^Dr", born="196003021200"), character_set="8859/1")
    assert tell(message.encode("latin-1")) == ["AA"]
    patient, stores = clinic.study(study_id).patient, pacs.stores
    assert (patient.patient_name, patient.birth_date) == ("Müller&Abara^Ann^^Dr^Jr", date(1960, 3, 2))
    assert (newest_report(pacs).PatientName, newest_report(pacs).PatientBirthDate) == (patient.patient_name, "19600302")
    assert (tell(message.encode("latin-1")), pacs.stores) == (["AA"], stores)


def test_what_corrects_nothing_of_ours_changes_nothing(clinic, tell):
    study_id = clinic.screen(*two_eyes(SIDE, **ANN))
    issued = clinic.screen(*two_eyes(SIDE, **ANN | {"PatientID": "5", "IssuerOfPatientID": "COUNTY"}))
    messages = [
        adt("A08", pid(name="ABARA^ANN^MARY^^MS", born="", sex="U")),
        adt("A08", pid(name='""', born='""')).replace("\r", "\r\n"),
        adt("A08", pid("2", "Other^Olga")),
        adt("A08", pid("1^^^STATE^SS~2^^^HOSPITAL^MR", born="19990101")),
        adt("A08", pid("5^^^HOSPITAL", born="19990101")),
        adt("A01", pid(born="19990101")),
        adt("A40", pid(), "MRG|2^^^HOSPITAL"),
    ]
    assert tell(*messages) == ["AA"] * len(messages)
    assert [clinic.study(each).revision for each in (study_id, issued)] == [1, 1]


def test_a_study_is_never_given_to_another_person_who_has_its_id(clinic, tell, caplog):
    caplog.set_level(logging.DEBUG, "screening")
    study_id = clinic.screen(*two_eyes(SIDE, **BEN))
    assert tell(adt("A08", pid())) == ["AE"]
    assert clinic.study(study_id).patient.patient_name == "Brandt^Ben"
    assert "was not applied" in clinic.history(study_id)
    assert "Abara" not in caplog.text + clinic.history(study_id)


@pytest.mark.parametrize("known", [True, False], ids=["both known", "the new ID is new to us"])
def test_a_merge_gives_one_history_however_often_it_is_told(clinic, tell, known):
    studies = [clinic.screen(*two_eyes(SIDE, **ANN | {"PatientID": each})) for each in ["TEMP", "1"][: 1 + known]]
    assert tell(*[adt("A40", pid(), "MRG|TEMP^^^HOSPITAL")] * 2) == ["AA", "AA"]
    studies.append(clinic.screen(*two_eyes(SIDE, **ANN)))
    assert {(each.id, each.patient_id) for each in (clinic.study(each).patient for each in studies)} == {(2, "1")}


def test_a_merge_into_an_id_that_is_someone_elses_here_is_left_to_a_person(clinic, tell):
    first, second = (clinic.screen(*two_eyes(SIDE, **who)) for who in (ANN | {"PatientID": "TEMP"}, BEN))
    assert tell(adt("A40", pid(), "MRG|TEMP")) == ["AE"]
    assert clinic.study(first).person_id != clinic.study(second).person_id


def test_bad_input_is_refused_and_the_connection_goes_on(tell):
    bad = [b"", b"MSH", b"hello", adt("A08"), adt("A08", "PID"), adt("A40", pid()), adt("A40", pid(), "MRG|")]
    bad.append(adt("A08", pid(name="Mü"), character_set="UNICODE UTF-8").encode("latin-1"))
    assert tell(*bad, adt("A08", pid())) == ["AE"] * len(bad) + ["AA"]


def test_a_message_is_asked_for_again_while_the_database_is_away():
    def away(message, address):
        raise UnavailableError("The database is not available.")

    with listening_for_hl7(Settings(adt_port=0), away) as port:
        assert exchange(port, adt("A08", pid()))[0][:2] == ["AR", "77"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"adt_senders": ("127.0.0.2",)}, adt("A08")), ({}, "x" * 2**21)],
    ids=["stranger", "huge"],
)
def test_a_stranger_or_a_message_past_the_limit_is_dropped(settings, message):
    heard = []
    with listening_for_hl7(Settings(adt_port=0, **settings), lambda *each: heard.append(each)) as port:  # noqa: SIM117
        with pytest.raises((StopIteration, ConnectionError)):
            exchange(port, message)
    assert heard == []


def test_it_is_not_opened_to_the_network_without_its_senders():
    with (
        pytest.raises(ScreeningError, match="adt_senders"),
        listening_for_hl7(Settings(adt_host="0.0.0.0", adt_port=0), print),
    ):
        pass


def test_it_can_require_tls_and_a_client_certificate(authority, own_certificate):
    own = own_certificate
    with listening_for_hl7(
        Settings(adt_port=0, adt_tls=True, adt_client_ca=authority.certificate, **own), print
    ) as port:
        peer, message = Peer.parse(f"mllps://127.0.0.1:{port}"), [adt("A01").encode()]
        states = [send(peer, message, Settings(tls_ca=authority.certificate, **shown))[0].state for shown in ({}, own)]
    assert states == [State.OUTAGE, State.TAKEN]
