import json
import socket
import threading
from io import BytesIO

import numpy as np
import pytest
from pydicom import uid

from screening.dicom.files import parse
from screening.errors import ScreeningError, UnavailableError
from screening.network.dicomweb.stow import store_instances
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.settings import Settings
from tests.support.dicom import as_jpeg, encode, photograph, sample_pixels
from tests.support.peers import acknowledgement, http_server
from tests.support.programs import free_port

TAKEN, REFUSED, FAILED, OUTAGE = State
PIXELS = sample_pixels(96)
PLAIN = encode(photograph(PIXELS))
DEFLATED = encode(photograph(PIXELS, uid.DeflatedExplicitVRLittleEndian, SOPClassUID=uid.SegmentationStorage))
JPEG = encode(as_jpeg(PIXELS, SOPClassUID=uid.SecondaryCaptureImageStorage))
MESSAGE = "MSH|^~\\&|SCREENING||||20260310||ORU^R01|42|P|2.5.1\rPID|1||1||Müller\r".encode()
JSON = "application/dicom+json"


def states(url, *payloads, token=None, **settings):
    return [outcome.state for outcome in send(Peer.parse(url, token), payloads, Settings(**settings))]


def syntaxes(pacs):
    return [dataset.file_meta.TransferSyntaxUID for dataset in pacs.datasets]


def test_a_study_goes_over_one_association_as_it_is_encoded(pacs):
    assert states(pacs.url, PLAIN, DEFLATED, JPEG) == [TAKEN] * 3
    assert syntaxes(pacs) == [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.JPEGBaseline8Bit]
    assert pacs.associations == 1


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_pacs_that_takes_only_a_plain_syntax_gets_the_same_objects_in_it(pacs, syntax):
    pacs.syntaxes = [syntax]
    assert states(pacs.url, PLAIN, DEFLATED, JPEG) == [TAKEN] * 3
    assert syntaxes(pacs) == [syntax] * 3
    for sent, held in zip((PLAIN, DEFLATED, JPEG), pacs.datasets, strict=True):
        assert held.SOPInstanceUID == parse(sent).dataset.SOPInstanceUID
        assert np.abs(held.pixel_array.astype(int) - PIXELS).mean() < 3


def test_a_pacs_that_refuses_one_class_still_gets_the_others(pacs):
    pacs.refused_classes = {uid.SegmentationStorage}
    refusal, taken = send(Peer.parse(pacs.url), [DEFLATED, PLAIN], Settings())
    assert (refusal.state, taken.state) == (REFUSED, TAKEN)
    assert "does not take Segmentation Storage" in refusal.detail
    assert states(pacs.url, DEFLATED) == [REFUSED]


@pytest.mark.parametrize(
    ("status", "state"),
    [
        *((status, TAKEN) for status in (0xB000, 0x0111, 0xB00E)),
        *((status, REFUSED) for status in (0xA900, 0xA770, 0xA778, 0xA77B)),
        *((status, OUTAGE) for status in (0xA700, 0xA76F, 0xA77C, 0xA7FF, 0x0213)),
        (0x0110, FAILED),
    ],
)
def test_a_status_tells_an_outage_from_a_refusal(pacs, status, state):
    pacs.status = status
    assert states(pacs.url, PLAIN) == [state]


def test_a_pacs_that_aborts_on_one_object_gets_the_rest_over_a_new_association(pacs):
    pacs.on_store = lambda event: (
        event.assoc.abort() if event.context.abstract_syntax == uid.SegmentationStorage else None
    )
    assert states(pacs.url, PLAIN, DEFLATED, JPEG) == [TAKEN, FAILED, TAKEN]
    assert pacs.associations == 2


def test_a_pacs_that_hangs_on_an_object_has_failed_on_it(pacs):
    over = threading.Event()
    pacs.on_store = lambda event: over.wait(60) and None
    assert states(pacs.url, PLAIN, JPEG, send_timeout_seconds=0.5) == [FAILED] * 2
    over.set()


def test_a_wrong_ae_title_is_an_outage_that_names_the_cure(pacs):
    (outcome,) = send(Peer.parse(pacs.url.replace("PACS", "PAKS")), [PLAIN], Settings())
    assert outcome.state is OUTAGE
    assert "its AE title is not PAKS" in outcome.detail


def test_a_damaged_object_does_not_hold_up_the_rest(pacs):
    assert states(pacs.url, JPEG[:300], PLAIN) == [REFUSED, TAKEN]


@pytest.mark.parametrize("start", ["dicom://PACS@", "http://", "mllp://"])
def test_a_peer_that_is_away_or_silent_is_an_outage(start):
    assert states(f"{start}127.0.0.1:{free_port()}", PLAIN, PLAIN) == [OUTAGE] * 2
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{start}127.0.0.1:{silent.getsockname()[1]}"
        assert states(url, PLAIN, PLAIN, send_timeout_seconds=0.3) == [OUTAGE] * 2


def stow_server(on_instance):
    def answer(request):
        assert request.path == "/dicom-web/studies"
        stored = store_instances(request.headers["Content-Type"], BytesIO(request.body), on_instance)
        return stored.status, JSON, json.dumps(stored.body).encode()

    return http_server(answer)


def test_stow_sends_the_very_bytes_and_uncompresses_only_when_refused():
    held = []

    def keep(instance):
        if parse(instance.data).transfer_syntax != uid.ExplicitVRLittleEndian:
            raise ScreeningError("Nothing compressed.")
        held.append(instance.data)

    with stow_server(keep) as server:
        assert states(f"{server.url}/dicom-web/", PLAIN, DEFLATED, JPEG) == [TAKEN] * 3
    assert held[0] == PLAIN
    assert held[1].endswith(PIXELS.tobytes())


@pytest.mark.parametrize(("fault", "state"), [(ScreeningError, REFUSED), (UnavailableError, OUTAGE)])
def test_stow_reads_each_objects_failure(fault, state):
    def keep(instance):
        if instance.data != PLAIN:
            raise fault("No.")

    with stow_server(keep) as server:
        assert states(f"{server.url}/dicom-web", JPEG, PLAIN) == [state, TAKEN]


def failure(reason):
    return json.dumps({"00081198": {"vr": "SQ", "Value": [{"00081197": {"vr": "US", "Value": [reason]}}]}}).encode()


@pytest.mark.parametrize(
    ("response", "state"),
    [
        ((200, JSON, b""), TAKEN),
        ((202, JSON, b'{"00081198": {"vr": "SQ"}}'), TAKEN),
        ((200, JSON, failure(0x0122)), REFUSED),
        ((409, JSON, failure(0x0111)), TAKEN),
        ((409, JSON, failure(0xA700)), OUTAGE),
        ((200, "text/html", b"<h1>Sign in</h1>"), OUTAGE),
        *(((status, "text/plain", b"No"), REFUSED) for status in (400, 409, 413, 415)),
        *(((status, "text/plain", b"No"), OUTAGE) for status in (302, 401, 404, 429, 502, 503)),
        ((500, "text/plain", b"No"), FAILED),
        ((409, JSON, failure(45070)), TAKEN),
    ],
)
def test_an_http_answer_tells_an_outage_from_a_refusal(response, state):
    with http_server(lambda request: response) as server:
        assert states(server.url, PLAIN) == [state]


def test_a_server_that_drops_one_object_gets_the_others():
    def answer(request):
        if uid.SegmentationStorage.encode() in request.body:
            raise ConnectionResetError
        return 200, JSON, b""

    with http_server(answer) as server:
        server.handle_error = lambda *_: None
        assert states(server.url, DEFLATED, PLAIN) == [FAILED, TAKEN]


@pytest.mark.parametrize(("asked", "seconds"), [("120", 120), ("Fri, 31 Dec 2100 23:59:59 GMT", 600)])
def test_a_server_that_asks_us_to_wait_is_sent_nothing_more(asked, seconds):
    seen = []
    with http_server(lambda request: seen.append(1) or (429, JSON, b"", ("Retry-After", asked))) as server:
        outcomes = send(Peer.parse(server.url), [DEFLATED, PLAIN], Settings())
    assert ([(each.state, each.retry_after) for each in outcomes], seen) == ([(OUTAGE, seconds)] * 2, [1])


def test_oauth_tokens_are_kept_and_renewed_when_old_or_turned_down():
    grants, life = [], [3600]

    def issue(request):
        grants.append((request.path, request.headers["Authorization"], request.body))
        return 200, JSON, json.dumps({"access_token": f"t{len(grants)}", "expires_in": life[0]}).encode()

    def answer(request):
        return 200 if request.headers["Authorization"] == f"Bearer t{len(grants)}" else 401, JSON, b""

    with http_server(issue) as login, http_server(answer) as server:
        peer = Peer.parse(server.url, None, login.url.replace("//", "//me:s3cr3t@") + "/token/", "dicom")

        def sent():
            return send(peer, [PLAIN], Settings())[0].state, len(grants)

        assert [sent(), sent()] == [(TAKEN, 1)] * 2
        assert grants == [("/token/", "Basic bWU6czNjcjN0", b"grant_type=client_credentials&scope=dicom")]
        grants.append("revoked")
        life[0] = 1e-6
        assert sent() == (TAKEN, 3)
        assert sent() == (TAKEN, 4)
    assert "s3cr3t" not in repr(peer)


def test_a_wrong_client_secret_is_an_outage_that_says_so():
    with http_server(lambda request: (401, JSON, b'{"error": "invalid_client"}')) as server:
        peer = Peer.parse(server.url, None, server.url.replace("//", "//me:s3cr3t@") + "/token")
        (outcome,) = send(peer, [PLAIN], Settings())
    assert (outcome.state, "gave no token" in outcome.detail, "s3cr3t" in outcome.detail) == (OUTAGE, True, False)


def test_credentials_are_sent_and_never_shown(monkeypatch):
    seen = []
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    with http_server(lambda request: seen.append(request.headers["Authorization"]) or (401, JSON, b"")) as server:
        peers = Peer.parse(server.url.replace("//", "//user:s%40cret@")), Peer.parse(server.url, "s@cret")
        shown = [(send(peer, [PLAIN], Settings()), peer, str(peer)) for peer in peers]
    assert seen == ["Basic dXNlcjpzQGNyZXQ=", "Bearer s@cret"]
    assert "cret" not in repr(shown)


@pytest.mark.parametrize(
    ("code", "state"), [("AA", TAKEN), ("CA", TAKEN), *((code, FAILED) for code in ("AR", "CE", "AE", "CR"))]
)
def test_an_hl7_message_is_taken_only_when_accepted(health_record, code, state):
    health_record.reply = lambda message: acknowledgement(message, code)
    assert states(health_record.url, MESSAGE) == [state]
    assert health_record.messages == [MESSAGE]


ACK = acknowledgement(MESSAGE)


@pytest.mark.parametrize(
    "reply",
    [
        ACK.replace(b"\r", b"\r\n"),
        ACK.replace(b"\r", b"\n"),
        ACK.replace(b"\x0b", b"\x0b\n"),
        b"\r\n" + ACK,
        b"\x0b\x06\x1c\r" + ACK,
        b"\x0b\x06\x1c\r",
        ACK.replace(b"|AA|", b"|AA^|"),
        ACK.replace(b"|AA|42", b"|AA^Accepted^HL70008|42^|Thanks"),
        ACK.replace(b"|42", b""),
        ACK.replace(b"|", b"#"),
        ACK[:-1],
    ],
)
def test_an_acknowledgement_counts_as_receivers_really_write_it(health_record, reply):
    health_record.reply = lambda message: reply
    assert states(health_record.url, MESSAGE, send_timeout_seconds=2) == [TAKEN]


def test_a_commit_block_does_not_hide_the_rejection_behind_it(health_record):
    health_record.reply = lambda message: b"\x0b\x06\x1c\r" + acknowledgement(message, "AR")
    assert states(health_record.url, MESSAGE) == [FAILED]


@pytest.mark.parametrize(
    "reply",
    [
        acknowledgement(MESSAGE.replace(b"|42|", b"|41|")),
        b"\x0bthanks\x1c\r",
        b"\x0b\x1c\r",
        b"OK\x1c\r",
        b"\x0bMSH\x1c\r",
    ],
)
def test_anything_but_this_messages_acknowledgement_is_an_outage(health_record, reply):
    health_record.reply = lambda message: reply
    assert states(health_record.url, MESSAGE) == [OUTAGE]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("DICOM://My%20Pacs@Host", "dicom://My Pacs@host:104"),
        ("dicoms://PACS@[::1]", "dicoms://PACS@[::1]:2762"),
        (" https://user:secret@host/dicom-web/studies/ ", "https://host:443/dicom-web"),
    ],
)
def test_urls_are_read_as_people_write_them(url, shown):
    assert str(Peer.parse(url)) == shown


@pytest.mark.parametrize(
    "url", ["host:104", "dicom://host:104", "dicom://PACS@host:port", "dicom://PACS@:104", f"dicom://{'A' * 17}@host"]
)
def test_a_url_that_cannot_work_is_refused_with_an_example(url):
    with pytest.raises(ScreeningError, match=r"host:(104|port)"):
        Peer.parse(url)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_the_stand_in_pacs_stops_cleanly_with_a_silent_connection_open(pacs):
    with socket.create_connection(("127.0.0.1", pacs.port), 60) as silent:
        assert states(pacs.url, PLAIN) == [TAKEN]
        pacs.stop()
        assert silent.recv(1) == b""
    assert states(pacs.url, PLAIN) == [OUTAGE]
    assert states(pacs.start().url, PLAIN) == [TAKEN]
