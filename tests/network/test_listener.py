import logging
import resource
import socket
import struct
import subprocess
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from pydicom import Dataset, uid
from pynetdicom import AE

from screening.dicom.files import split_meta
from screening.dicom.header import Kind
from screening.errors import ScreeningError, UnavailableError
from screening.network.dimse.storage_scp import MODALITY_WORKLIST, Listener
from screening.network.query_retrieve import FIND
from screening.network.sending import State
from screening.photographs import read_photograph
from screening.settings import Settings
from tests.support.dicom import as_jpeg, encode, photograph, sample_pixels, two_eyes
from tests.support.encodings import ENCODINGS, in_encoding
from tests.support.listening import (
    RELEASE,
    conversation,
    data_pdu,
    listening,
    proposal,
    split_pdus,
    statuses,
    store_command,
)
from tests.support.programs import is_listening, require_program, wait_until

PIXELS = sample_pixels(96)
FILE = encode(photograph(PIXELS))
DATA_SET = FILE[split_meta(FILE)[1] :]
ACCEPTED, REJECTED, RELEASED, ABORTED = 2, 3, 6, 7


@pytest.fixture
def inbox():
    with listening() as inbox:
        yield inbox


def test_a_study_arrives_whole_and_its_release_is_told(inbox):
    study = two_eyes(96)
    assert [outcome.state for outcome in inbox.send(*map(encode, study), ae_title="CAMERA")] == [State.TAKEN] * 2
    assert inbox.senders == ["CAMERA"] * 2
    assert inbox.releases == [[dataset.SOPInstanceUID for dataset in study]]


def test_every_encoding_arrives_byte_for_byte(inbox):
    for name in ENCODINGS:
        if not name.startswith("no meta"):
            file = in_encoding(name, PIXELS)
            assert statuses(inbox.talk(conversation(file))) == [0], name
            received = inbox.instances[-1].data
            assert received.endswith(file[split_meta(file)[1] :]), name
            assert np.array_equal(read_photograph(received).pixels, read_photograph(file).pixels), name


@pytest.mark.parametrize("options", ["-xy", "-xy +C -R", "-xy --max-send-pdu 4096 -aec ANYONE"])
def test_dcmtk_can_echo_and_store(inbox, tmp_path, options):
    (tmp_path / "a").write_bytes(encode(as_jpeg()))
    address = ["127.0.0.1", str(inbox.port)]
    subprocess.run([require_program("echoscu", "dcmtk"), *address], check=True)
    subprocess.run([require_program("storescu", "dcmtk"), *options.split(), *address, tmp_path / "a"], check=True)
    assert np.array_equal(read_photograph(inbox.instances[0].data).pixels, read_photograph(tmp_path / "a").pixels)


def test_the_senders_first_decodable_syntax_is_chosen_and_other_services_are_not_offered(inbox):
    camera = AE()
    camera.add_requested_context(uid.VLPhotographicImageStorage, [uid.MPEG4HP41, uid.RLELossless, uid.JPEG2000])
    camera.add_requested_context(uid.VideoPhotographicImageStorage, uid.MPEG4HP41)
    camera.add_requested_context(uid.SecondaryCaptureImageStorage, uid.MPEG4HP41)
    camera.add_requested_context("1.2.840.10008.1.20.1")
    camera.add_requested_context(*FIND)
    association = camera.associate("127.0.0.1", inbox.port)
    association.release()
    assert [each.transfer_syntax[0] for each in association.accepted_contexts] == [uid.RLELossless, uid.MPEG4HP41]
    assert [each.result for each in association.rejected_contexts] == [4, 3, 3]


@pytest.mark.parametrize("sop_class", [uid.OphthalmicTomographyImageStorage, "1.2.276.0.75.2.1"])
def test_another_modality_is_acknowledged_and_only_its_header_is_held(inbox, sop_class):
    file = encode(photograph(PIXELS, SOPClassUID=sop_class, PixelData=bytes(20_000_000)))
    assert statuses(inbox.talk(conversation(file))) == [0]
    assert inbox.instances[0].header.kind is Kind.OTHER_MODALITY
    assert len(inbox.instances[0].data) < 6_000_000


def test_fragments_may_be_packed_and_split_anyhow_and_may_be_empty(inbox):
    command = store_command()
    first, second = (
        data_pdu((1, command[:9]), (3, command[9:]), (0, DATA_SET[:7])),
        data_pdu((0, b""), (0, DATA_SET[7:]), (2, b"")),
    )
    assert statuses(inbox.talk(proposal() + first + second + RELEASE)) == [0]
    assert inbox.instances[0].data.endswith(DATA_SET)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (UnavailableError("The database is away."), 0xA700),
        (OSError(28, "No space left on device"), 0xA700),
        (KeyError("a bug"), 0xA700),
        (ScreeningError("No."), 0xC000),
    ],
)
def test_only_a_fault_of_the_instance_is_refused_for_good(inbox, fault, status):
    def fail():
        raise fault

    inbox.before_storing = fail
    assert statuses(inbox.talk(conversation(FILE))) == [status]
    assert inbox.releases == [[]]


def test_a_refusal_says_why_and_the_association_goes_on(inbox, caplog):
    outcomes = inbox.send(encode(photograph(PIXELS, Rows=9000, Columns=9000)), FILE)
    assert [outcome.state for outcome in outcomes] == [State.REFUSED, State.TAKEN]
    assert "64 megapixels" in caplog.text


def test_an_instance_broken_off_is_neither_stored_nor_released(inbox):
    assert [kind for kind, _ in inbox.talk(conversation(FILE)[:-2000])] == [ACCEPTED]
    assert inbox.instances == inbox.releases == []


def test_an_instance_cut_short_by_a_release_is_neither_stored_nor_acknowledged(inbox):
    heard = inbox.talk(proposal() + data_pdu((3, store_command()), (0, DATA_SET[:-2000])) + RELEASE)
    assert statuses(heard) == inbox.instances == inbox.releases == []


def test_a_photograph_past_the_limit_is_refused_and_never_held_whole(inbox, monkeypatch):
    for module in ("network.dimse.acceptor", "dicom.limits"):
        monkeypatch.setattr(f"screening.{module}.MAX_INSTANCE_BYTES", 2**20)
    said = conversation(encode(photograph(PIXELS, PixelData=bytes(40 * 2**20))))
    tracemalloc.start()
    try:
        assert statuses(inbox.talk(memoryview(said))) == [0xC000]
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_the_time_that_storing_takes_is_not_the_senders_silence():
    with listening(idle_seconds=1) as inbox:
        inbox.before_storing = lambda: inbox.instances or threading.Event().wait(1.2)
        assert [outcome.state for outcome in inbox.send(FILE, FILE)] == [State.TAKEN] * 2


def test_a_process_with_many_files_open_still_listens_and_sends(inbox):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    with ExitStack() as files:
        files.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1024):
            files.enter_context(socket.socket())
        assert inbox.send(FILE)[0].state is State.TAKEN


@pytest.mark.parametrize(
    ("fault", "status"), [(None, 0), (UnavailableError, 0xA700), (ScreeningError, 0xA900), (KeyError, 0xC000)]
)
def test_a_worklist_query_gets_the_handlers_answers_and_then_its_status(fault, status):
    def answer(query, title, address):
        query.PatientID = f"{title}@{address}"
        yield query
        if fault:
            raise fault("No.")

    camera, query = AE("CAMERA"), Dataset()
    camera.add_requested_context(MODALITY_WORKLIST)
    query.PatientID = ""
    with listening(on_worklist=answer) as inbox:
        association = camera.associate("127.0.0.1", inbox.port)
        (_, found), (final, _) = association.send_c_find(query, MODALITY_WORKLIST)
        association.release()
    assert (found.PatientID, final.Status) == ("CAMERA@127.0.0.1", status)


@pytest.mark.parametrize(
    "said",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack(">BxL", 1, 2**32 - 1),
        RELEASE,
        proposal() + proposal(),
        proposal() + struct.pack(">BxL", 4, 2**31),
        proposal() + data_pdu((2, b"data first")),
        proposal() + data_pdu((1, bytes(5000))),
        proposal() + data_pdu((3, store_command())) + RELEASE,
        proposal(*FIND) + data_pdu((3, store_command())),
    ],
    ids=range(9),
)
def test_a_breach_of_the_protocol_ends_only_that_association(inbox, said):
    assert inbox.talk(said)[-1][0] == ABORTED
    assert inbox.send(FILE)[0].state is State.TAKEN


@pytest.mark.parametrize(
    ("length", "answers"),
    [(0, []), (20, [ABORTED]), (len(proposal()), [ACCEPTED, ABORTED]), (-2000, [ACCEPTED, ABORTED])],
    ids=["silent", "slow", "idle", "stalled"],
)
def test_an_idle_sender_is_dropped(length, answers):
    said = conversation(FILE)[:length]
    with listening(idle_seconds=0.5) as inbox, inbox.connect() as connection:
        connection.sendall(said[: len(proposal())])
        heard = connection.recv(4096)
        if rest := said[len(proposal()) :]:
            connection.sendall(rest)
        heard += b"".join(iter(lambda: connection.recv(4096), b""))
    assert [kind for kind, _ in split_pdus(heard)] == answers
    assert inbox.instances == []


def test_past_the_limit_on_associations_a_sender_is_told_to_try_again():
    with listening(max_associations=1) as inbox:
        with inbox.connect() as first:
            first.sendall(proposal())
            assert first.recv(4096)[0] == ACCEPTED
            assert inbox.talk(proposal()) == [(REJECTED, bytes([0, 2, 3, 2]))]
        wait_until(lambda: inbox.send(FILE)[0].state is State.TAKEN)


def test_thirty_two_associations_are_served_at_once(inbox):
    inbox.before_storing = threading.Barrier(32, timeout=60).wait
    with ThreadPoolExecutor(32) as pool:
        assert list(map(statuses, pool.map(inbox.talk, [conversation(FILE)] * 32))) == [[0]] * 32


def test_large_instances_take_turns_and_all_arrive(inbox):
    said = conversation(encode(photograph(np.zeros((2400, 2400, 3), np.uint8))))
    with ThreadPoolExecutor(6) as pool:
        assert list(map(statuses, pool.map(inbox.talk, [said] * 6))) == [[0]] * 6


def test_stopping_finishes_the_instance_in_hand_and_ends_idle_associations(inbox, monkeypatch):
    monkeypatch.setattr("screening.network.server.GRACE_SECONDS", 0)
    storing, may_finish = threading.Event(), threading.Event()
    inbox.before_storing = lambda: (storing.set(), may_finish.wait(60))
    with ThreadPoolExecutor() as pool, inbox.connect() as idle:
        idle.sendall(proposal())
        assert idle.recv(4096)[0] == ACCEPTED
        outcomes = pool.submit(inbox.send, FILE)
        assert storing.wait(60)
        stopped = pool.submit(inbox.listener.stop)
        assert idle.recv(4096) == b""
        assert not is_listening(inbox.port)
        assert not stopped.done()
        may_finish.set()
        assert outcomes.result()[0].state is State.TAKEN


@pytest.mark.parametrize(
    ("allowed", "admitted"),
    [
        *((entry, True) for entry in ("CAMERA", "127.0.0.1", "127.0.0.0/8", "CAMERA@127.0.0.1", "CAMERA@localhost")),
        *((entry, False) for entry in ("OTHER", "127.0.0.2", "OTHER@127.0.0.1", "CAMERA@127.0.1.0/24")),
    ],
)
def test_only_allowed_senders_are_admitted(allowed, admitted):
    with listening(allowed_senders=("SPARE", allowed)) as inbox:
        (outcome,) = inbox.send(FILE, ae_title="CAMERA")
    assert len(inbox.instances) == admitted
    assert admitted or "Add the AE title CAMERA" in outcome.detail


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"dicom_host": "0.0.0.0"}, "allowed_senders"),
        *(({"allowed_senders": (entry,)}, "not like") for entry in ("10.0.0.300", "A@", "@10.0.0.1", "A@10.0.0.1/99")),
    ],
)
def test_unsafe_or_mistyped_settings_stop_the_start(settings, advice):
    with pytest.raises(ScreeningError, match=advice):
        Listener(Settings(**settings), print, print)


def test_a_port_in_use_is_named(inbox):
    with pytest.raises(ScreeningError, match=f"{inbox.port}: the port is in use"):
        Listener(Settings(dicom_port=inbox.port), print, print).start()


def test_nothing_about_the_patient_is_logged(inbox, caplog):
    caplog.set_level(logging.DEBUG, "screening")
    named = {"PatientName": "Findable^Name", "PatientID": "Findable"}
    inbox.send(encode(photograph(PIXELS, **named)), encode(photograph(PIXELS, StudyInstanceUID=None, **named)))
    assert "Study Instance UID" in caplog.text
    assert "Findable" not in caplog.text
