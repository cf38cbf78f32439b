import subprocess
from contextlib import suppress

import pytest
from kombu.exceptions import OperationalError

from screening.demo.pacs import StandInPacs
from screening.errors import ScreeningError
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.network.tls import server_context
from screening.operations.doctor import CheckStatus, examine
from screening.settings import Settings
from screening.workers.celery_app import make_app
from tests.support.certificates import Authority
from tests.support.dicom import encode, photograph, sample_pixels
from tests.support.listening import listening
from tests.support.peers import http_server, mllp_receiver
from tests.support.programs import require_program, wait_until
from tests.support.servers import Redis

FILE = encode(photograph(sample_pixels(320)))
MESSAGE = b"MSH|^~\\&|SCREENING||||20260310||ORU^R01|42|P|2.5.1\r"
PEERS = {
    "C-STORE": (lambda tls: StandInPacs(tls=tls), FILE),
    "STOW-RS": (lambda tls: http_server(lambda request: (200, "application/dicom+json", b"{}"), tls), FILE),
    "MLLP": (mllp_receiver, MESSAGE),
}


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority.create(tmp_path_factory.mktemp("stranger"), "stranger")


def test_the_listener_takes_tls_only_and_a_stalled_handshake_holds_up_no_one(authority, own_certificate):
    with listening(dicom_tls=True, **own_certificate) as inbox, inbox.connect():
        assert inbox.send(FILE)[0].state is State.OUTAGE
        assert inbox.send(FILE, scheme="dicoms", tls_ca=authority.certificate)[0].state is State.TAKEN
    assert len(inbox.instances) == 1


def test_the_listener_can_require_a_client_certificate(authority, own_certificate, stranger):
    with listening(dicom_tls=True, dicom_client_ca=authority.certificate, **own_certificate) as inbox:
        outcomes = [
            inbox.send(FILE, scheme="dicoms", tls_ca=authority.certificate, **certificate)[0].state
            for certificate in ({}, stranger.issue("camera"), own_certificate)
        ]
    assert outcomes == [State.OUTAGE, State.OUTAGE, State.TAKEN]


def test_dcmtk_stores_over_tls(authority, own_certificate, tmp_path):
    (tmp_path / "file").write_bytes(FILE)
    tls = ["+tls", own_certificate["tls_key"], own_certificate["tls_certificate"], "+cf", authority.certificate]
    with listening(dicom_tls=True, dicom_client_ca=authority.certificate, **own_certificate) as inbox:
        command = [require_program("storescu", "dcmtk"), *tls, "127.0.0.1", str(inbox.port), tmp_path / "file"]
        subprocess.run(command, check=True)
    assert len(inbox.instances) == 1


def test_tls_to_a_plain_listener_is_explained_in_the_log(authority, caplog):
    with listening() as inbox:
        assert inbox.send(FILE, scheme="dicoms", tls_ca=authority.certificate)[0].state is State.OUTAGE
        wait_until(lambda: "it speaks TLS and we do not" in caplog.text)


@pytest.mark.parametrize("protocol", PEERS)
def test_results_go_only_to_a_trusted_peer_of_the_right_name(protocol, authority, own_certificate, stranger):
    start, payload = PEERS[protocol]
    wary = Settings(dicom_tls=True, dicom_client_ca=authority.certificate, **own_certificate)
    with start(server_context(wary)) as peer:

        def state(url, trusted):
            return send(Peer.parse(url), [payload], Settings(tls_ca=trusted.certificate, **own_certificate))[0].state

        assert state(peer.url, stranger) is State.OUTAGE
        assert state(peer.url.replace("127.0.0.1", "localhost"), authority) is State.OUTAGE
        assert state(peer.url, authority) is State.TAKEN


def test_a_missing_or_mismatched_key_is_named(authority, own_certificate, tmp_path):
    for key, cause in ((tmp_path / "absent", "cannot be read"), (authority.key, "match its certificate")):
        with pytest.raises(ScreeningError, match=f"tls_key.*{cause}"):
            server_context(Settings(dicom_tls=True, **own_certificate | {"tls_key": key}))


def test_tls_ca_adds_to_the_systems_authorities(authority, own_certificate, stranger, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))
    with mllp_receiver(server_context(Settings(**own_certificate))) as peer:
        (outcome,) = send(Peer.parse(peer.url), [MESSAGE], Settings(tls_ca=stranger.certificate))
    assert outcome.state is State.TAKEN


def test_celery_and_doctor_reach_only_a_trusted_redis_of_the_right_name(authority, own_certificate, stranger, tmp_path):
    redis = Redis(tmp_path)
    redis.command += ["--port", "0", "--tls-port", str(redis.port), "--tls-auth-clients", "no"]
    redis.command += [
        "--tls-cert-file",
        own_certificate["tls_certificate"],
        "--tls-key-file",
        own_certificate["tls_key"],
    ]

    def reached(host, trusted):
        settings = Settings(broker_url=f"rediss://{host}:{redis.port}/0", tls_ca=trusted and trusted.certificate)
        by_doctor = next(each.verdict is CheckStatus.OK for each in examine(settings) if each.subject == "Redis")
        with suppress(OperationalError), make_app(lambda: settings, {}).connection_for_write() as connection:
            return by_doctor, connection.ensure_connection(max_retries=0).connected
        return by_doctor, False

    with redis:
        assert reached("127.0.0.1", authority) == (True, True)
        assert {reached("127.0.0.1", None), reached("127.0.0.1", stranger), reached("localhost", authority)} == {
            (False, False)
        }
