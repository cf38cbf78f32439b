"""Archives that cap, page or break off their answers. test_orthanc.py has a real one."""

import json
from contextlib import contextmanager
from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest
from pydicom import Dataset
from pynetdicom import AE, evt

from screening.errors import ScreeningError
from screening.network.dicomweb import multipart
from screening.network.peer import Peer
from screening.network.query_retrieve import FIND, MOVE, FetchError, open_archive
from screening.settings import Settings
from tests.support.peers import http_server

DAY = date(2025, 2, 1)
STUDIES = {f"1.2.{index}": f"{8 + index // 30:02}{index % 30 * 2:02}59" for index in range(230)}


def archive_at(url, on_file=print):
    return open_archive(Peer.parse(url), Settings(), on_file)


@contextmanager
def dimse_archive(cap, status_when_capped=0, matches_time=True):
    def find(event):
        assert event.identifier.StudyDate == "20250201"
        first, _, last = event.identifier.StudyTime.partition("-") if matches_time else ("", "", "")
        matches = [(uid, time) for uid, time in STUDIES.items() if first <= time <= (last or "24")]
        for uid, time in matches[:cap]:
            answer = Dataset()
            answer.StudyInstanceUID, answer.StudyTime = uid, time
            yield 0xFF00, answer
        yield status_when_capped * (len(matches) > cap), None

    ae = AE()
    ae.add_supported_context(*FIND)
    ae.add_supported_context(*MOVE)
    handlers = [(evt.EVT_C_FIND, find), (evt.EVT_C_MOVE, lambda event: iter([(None, None)]))]
    server = ae.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
    try:
        with archive_at(f"dicom://PACS@127.0.0.1:{server.server_address[1]}") as archive:
            yield archive
    finally:
        ae.shutdown()


@pytest.mark.parametrize(
    "habits", [{"cap": 100}, {"cap": 40, "status_when_capped": 0xA700}, {"cap": 1000, "matches_time": False}]
)
def test_a_days_studies_are_all_found_whatever_the_archives_cap(habits):
    with dimse_archive(**habits) as archive:
        assert archive.find_studies(DAY, "OP").keys() == STUDIES.keys()


def test_a_list_that_cannot_be_completed_is_an_error():
    with dimse_archive(40, 0xA700, matches_time=False) as archive, pytest.raises(ScreeningError, match="Raise its"):
        archive.find_studies(DAY, "OP")


def test_an_archive_that_does_not_know_us_is_told_what_to_learn():
    with dimse_archive(1) as archive, pytest.raises(ScreeningError, match="must know SCREENING at the listener's"):
        archive.fetch("1.2", ["1.2.3"])


def test_a_pacs_that_only_stores_is_no_archive(pacs):
    with archive_at(pacs.url) as archive, pytest.raises(ScreeningError, match="does not offer Study Root"):
        archive.find_studies(DAY, "OP")


def qido(cap, pages=True):
    def answer(request):
        query = parse_qs(urlsplit(request.path).query)
        start = int(query["offset"][0]) * pages
        page = [{"0020000D": {"vr": "UI", "Value": [uid]}} for uid in list(STUDIES)[start : start + cap]]
        more = [("Warning", "299 qido: There are additional results that can be requested")] * (cap < 100)
        return (200, multipart.DICOM_JSON, json.dumps(page).encode(), *more) if page else (204, "text/plain", b"")

    return http_server(answer)


@pytest.mark.parametrize(("cap", "pages"), [(100, True), (7, True), (1000, False)])
def test_a_search_is_paged_to_its_end(cap, pages):
    with qido(cap, pages) as server, archive_at(server.url) as archive:
        assert archive.find_studies(DAY, "OP").keys() == STUDIES.keys()


@pytest.mark.parametrize("cap", [100, 25])
def test_a_server_that_caps_its_answer_and_ignores_the_offset_is_an_error(cap):
    with (
        qido(cap, pages=False) as server,
        archive_at(server.url) as archive,
        pytest.raises(ScreeningError, match="same page"),
    ):
        archive.find_studies(DAY, "OP")


@pytest.mark.parametrize(("status", "length"), [(200, -20), (206, None), (404, 0)])
def test_a_series_that_does_not_come_whole_is_an_error(status, length):
    content_type, body = multipart.join(b"file" * 100)
    with http_server(lambda request: (status, content_type, body[:length])) as server:  # noqa: SIM117
        with archive_at(server.url, len) as archive, pytest.raises(FetchError):
            archive.fetch("1.2", ["1.2.3"])


def test_a_uid_stays_one_segment_of_the_path():
    paths, files = [], []
    with http_server(lambda request: paths.append(request.path) or (200, *multipart.join(b"file"))) as server:  # noqa: SIM117
        with archive_at(f"{server.url}/web", files.append) as archive:
            archive.fetch("../../other?", ["1.2"])
            with pytest.raises(FetchError):
                archive.fetch("..", ["1.2"])
    assert (paths, files) == (["/web/studies/..%2F..%2Fother%3F/series/1.2"], [b"file"])


def test_a_busy_archive_is_waited_for_as_long_as_it_asks():
    waits, files = [], []
    answers = [
        (429, "text/plain", b"", ("Retry-After", "7")),
        (503, "text/plain", b""),
        (200, *multipart.join(b"file")),
    ]
    with http_server(lambda request: answers.pop(0)) as server:  # noqa: SIM117
        with open_archive(Peer.parse(server.url), Settings(), files.append, waits.append) as archive:
            archive.fetch("1.2", ["1.2.3"])
    assert (waits, files) == ([7, 2], [b"file"])
