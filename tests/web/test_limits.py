"""No client can use up the files or the memory that the others need."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import psutil
import pytest

from screening.dicom.limits import MEBIBYTE
from screening.network.dicomweb import multipart
from screening.network.hl7.listener import MAX_CONNECTIONS
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.settings import Settings
from screening.web import connections
from tests.support.dicom import encode, picture_bytes, two_eyes
from tests.support.hl7_feed import adt, exchange, pid
from tests.support.programs import free_port, is_listening, wait_until
from tests.support.service import Role
from tests.support.web import serving, token_for


def connect(url, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", httpx2.URL(url).port), 60, (source, 0))


def heard_until_closed(connection):
    heard = b""
    with suppress(ConnectionError):
        while more := connection.recv(65536):
            heard += more
    return heard


@pytest.mark.parametrize("said", [b"", b"GET / HT", b"GET /health HTTP/1.1\r\nHost: a\r\n\r\nGET"], ids=range(3))
def test_a_connection_that_does_not_finish_a_requests_head_is_dropped(clinic, monkeypatch, said):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.5)
    with serving(clinic) as site, connect(site.url) as connection:
        connection.sendall(said)
        assert heard_until_closed(connection).count(b"HTTP/1.1") == said.count(b"HTTP/1.1")


def test_a_body_that_falls_silent_gets_408(clinic):
    clinic.configure(idle_seconds=0.3)
    with serving(clinic) as site, connect(site.url) as connection:
        token = token_for(site.store, "boss", "administrator")
        head = f"POST /dicom-web/studies HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\nContent-Length: 9"
        connection.sendall(f"{head}\r\n\r\n--".encode())
        assert heard_until_closed(connection).startswith(b"HTTP/1.1 408")


def test_a_crowd_that_never_starts_tls_loses_its_own_connections(clinic, authority, own_certificate, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 5)
    clinic.configure(web_tls=True, **own_certificate)
    trust = ssl.create_default_context(cafile=authority.certificate)
    with serving(clinic) as site, ExitStack() as stack:
        reader = stack.enter_context(connect(site.url))
        crowd = [stack.enter_context(connect(site.url, "127.0.0.2")) for _ in range(20)]
        assert heard_until_closed(crowd[0]) == b""
        with trust.wrap_socket(reader, server_hostname="127.0.0.1") as secure:
            secure.sendall(b"GET /sign-in HTTP/1.1\r\nHost: a\r\n\r\n")
            assert secure.recv(4096).startswith(b"HTTP/1.1 200")


@contextmanager
def capped_service(clinic, folder, **settings):
    """`screening serve` with systemd's default limit on files, and caps on its memory and CPU time, and its process."""
    port = free_port()
    settings |= {"data_dir": clinic.settings.data_dir, "web_port": port, "pacs": clinic.settings.pacs}
    with Role(folder, "serve", assessor="tests.support.assessors:steady", **settings) as role:
        wait_until(lambda: is_listening(port))
        process = psutil.Process(role.process.pid)
        process.rlimit(psutil.RLIMIT_NOFILE, (1024, 1024))
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 1024 * MEBIBYTE,) * 2)
        process.rlimit(psutil.RLIMIT_CPU, (int(sum(process.cpu_times()[:2])) + 60,) * 2)
        role.url_of_web = f"http://127.0.0.1:{port}"
        yield role, process


def peak_memory(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


@pytest.mark.usefixtures("pacs")
def test_neither_silent_connections_nor_large_uploads_stop_the_cameras(clinic, tmp_path):
    ours, files = psutil.Process(), psutil.Process().rlimit(psutil.RLIMIT_NOFILE)
    token = token_for(clinic.store, "boss", "administrator")
    with capped_service(clinic, tmp_path / "serve") as (role, process), ExitStack() as stack:
        ours.rlimit(psutil.RLIMIT_NOFILE, (max(files[0], 4096), files[1]))
        stack.callback(ours.rlimit, psutil.RLIMIT_NOFILE, files)
        for _ in range(1100):
            stack.enter_context(connect(role.url_of_web))
        assert httpx2.get(f"{role.url_of_web}/sign-in", trust_env=False, timeout=60).status_code == 200
        assert send(Peer.parse(role.url), [encode(two_eyes(64)[0])], Settings())[0].state is State.TAKEN
        assert role.log.read_text().count("too many connections") == 1

        def upload(_):
            content_type, body = multipart.join(bytes(20 * MEBIBYTE))
            last_boundary = body.rindex(b"\r\n--") + 2
            headers = {"Authorization": f"Bearer {token}", "Content-Type": content_type}
            parts = [body[:last_boundary]] * 4 + [body]
            url = f"{role.url_of_web}/dicom-web/studies"
            return httpx2.post(url, content=iter(parts), headers=headers, trust_env=False, timeout=120).status_code

        before = peak_memory(process)
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(upload, range(6))) == [409] * 6
        assert peak_memory(process) - before < 200 * MEBIBYTE


def test_hl7_and_pictures_past_their_limits_are_refused_within_the_caps(clinic, tmp_path):
    """They share a test because starting the service costs more than all of them."""
    port, headers = free_port(), {"Authorization": f"Bearer {token_for(clinic.store, 'boss', 'administrator')}"}
    with capped_service(clinic, tmp_path / "serve", adt_port=port) as (role, process), ExitStack() as stack:
        web = stack.enter_context(httpx2.Client(base_url=role.url_of_web, headers=headers, trust_env=False, timeout=60))
        wait_until(lambda: is_listening(port))
        before = peak_memory(process)

        for _ in range(4 * MAX_CONNECTIONS):
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
        wait_until(lambda: role.log.read_text().count("Closed the quietest") >= 3 * MAX_CONNECTIONS)
        assert exchange(port, adt("A01"))[0][0] == "AA"

        ((code, _, comment),) = exchange(port, adt("A08", pid() + "|^~&" * 200_000))
        assert (code, "limit" in comment) == ("AE", True)
        wait_until(lambda: 'screening_steps_total{outcome="AE",step="hl7"} 1.0' in web.get("/metrics").text)

        strip = picture_bytes(np.full((16, 70_000, 3), (200, 90, 40), np.uint8), "PNG")
        details = {"patient_id": "1", "patient_name": "Sample^Patient", "birth_date": "1960-03-01"}
        answer = web.post("/api/uploads", data=details, files={"left": ("strip.png", strip)})
        assert (answer.status_code, "70000 by 16 pixels" in answer.text) == (422, True)
        assert peak_memory(process) - before < 200 * MEBIBYTE
