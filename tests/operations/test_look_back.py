import json
import threading
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from pydicom import Dataset

from screening.network.dicomweb import multipart
from screening.operations.backfill import backfilling
from screening.operations.backup import back_up, restore
from screening.operations.look_back import look_back
from screening.operations.resuming import resume
from screening.operations.study_status import service_problems
from screening.patients.erasure import erase
from screening.settings import Settings
from screening.store.terms import today
from tests.support.care import ANN, BEN
from tests.support.dicom import encode, two_eyes
from tests.support.orthanc import Orthanc, isolated
from tests.support.peers import http_server
from tests.support.programs import free_port, wait_until
from tests.support.service import Clinic, Role


def taken(days_ago=0, **attributes):
    right, left = two_eyes(200, StudyDate=f"{today() - timedelta(days=days_ago):%Y%m%d}", **attributes)
    left.SeriesInstanceUID = left.SOPInstanceUID
    return right, left


@pytest.fixture
def archive(clinic):
    """A DICOMweb archive of `studies`, each photograph in a series of its own. It counts what is `fetched`."""

    def listing(datasets, *keywords):
        found = [Dataset({each[k].tag: each[k] for k in (*keywords, "Modality")}).to_json_dict() for each in datasets]
        return 200, multipart.DICOM_JSON, json.dumps(found).encode()

    def answer(request):
        url = urlsplit(request.path)
        parts, held = url.path.split("/")[2:], [each for study in server.studies for each in study]
        if not parts:
            day = parse_qs(url.query)["StudyDate"][0]
            return listing(
                [each for each in held if each.StudyDate == day], "StudyInstanceUID", "PatientID", "PatientBirthDate"
            )
        if len(parts) == 2:
            return listing([each for each in held if each.StudyInstanceUID == parts[0]], "SeriesInstanceUID")
        server.fetched += 1
        return server.status, *multipart.join(encode(next(each for each in held if each.SeriesInstanceUID == parts[2])))

    with http_server(answer) as server:
        server.studies, server.fetched, server.status = [], 0, 200
        clinic.configure(archive=server.url)
        yield server


def search(clinic):
    look_back(clinic.store, threading.Event())
    clinic.drain()


def reported(pacs):
    return sorted(each.PatientID for each in pacs.datasets if each.Modality == "SR")


def test_only_what_never_came_whole_is_fetched_and_only_once(clinic, pacs, archive):
    came, half, dropped = (taken(PatientID=each) for each in ("CAME", "HALF", "DROPPED"))
    archive.studies = [came, half, dropped, taken(1, PatientID="BEFORE THE FIRST SEARCH")]
    clinic.send(*came, half[0])
    search(clinic)
    search(clinic)
    assert (reported(pacs), archive.fetched) == (["CAME", "DROPPED", "HALF"], 4)
    assert [(study.backfill, study.grade) for study in map(clinic.study, (1, 2, 3))] == [(False, "low")] * 3


def test_it_goes_back_over_a_whole_absence(clinic, pacs, archive, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr("screening.operations.look_back.today", lambda: today() - timedelta(days=10))
        search(clinic)
    archive.studies = [taken(9)]
    search(clinic)
    assert len(reported(pacs)) == 1


def test_an_erased_patient_is_not_fetched_again_but_for_a_later_visit(clinic, archive):
    archive.studies = [taken(**ANN), taken(400, **ANN), taken(400, **BEN), taken(-1, **ANN)]
    clinic.screen(*archive.studies[0])
    with backfilling(clinic.store, ["OP"]) as backfiller:
        begun = archive.studies[1][0].StudyInstanceUID
        assert begun in backfiller.studies_of(today() - timedelta(days=400))
        clinic.act(erase, 1)
        backfiller.fetch(begun, False)
        search(clinic)
        listed = [uid for ago in (0, 400, -1) for uid in backfiller.studies_of(today() - timedelta(days=ago))]
    assert (archive.fetched, listed) == (0, [study[0].StudyInstanceUID for study in archive.studies[2:]])


def test_a_study_that_cannot_be_fetched_shows_until_it_is(clinic, pacs, archive):
    archive.studies = [taken()]
    for archive.status, problems in ((500, 1), (200, 0)):
        search(clinic)
        with clinic.store.read() as session:
            assert len(list(service_problems(session, clinic.settings))) == problems
    assert len(reported(pacs)) == 1


def test_what_it_finds_after_a_restore_is_held_since_it_may_have_been_reported(clinic, pacs, archive, tmp_path):
    search(clinic)
    back_up(clinic.store, tmp_path / "backup")
    settings = Settings(data_dir=tmp_path / "restored", pacs=pacs.url, archive=archive.url)
    restore(tmp_path / "backup", settings)
    restored = Clinic(settings)
    with restored.store:
        for name in ("LOST WITH THE DISK", "NEW"):
            archive.studies.append(taken(PatientID=name))
            search(restored)
        assert reported(pacs) == ["NEW"]
        restored.act(resume, [])
        restored.drain()
    assert len(reported(pacs)) == 2


@isolated
def test_what_orthanc_took_in_while_the_service_was_down_is_screened_when_it_starts(tmp_path):
    port = free_port()
    with Orthanc(tmp_path / "orthanc", DicomModalities={"screening": ["SCREENING", "127.0.0.1", port]}) as orthanc:
        orthanc.store(*map(encode, taken()))
        settings = {"data_dir": tmp_path / "data", "pacs": orthanc.url, "archive": orthanc.url, "dicom_port": port}
        serve = Role(tmp_path / "serve", "serve", assessor="tests.support.assessors:steady", **settings)
        serve.port = port
        with serve:
            wait_until(lambda: orthanc.count == 2 + 4, 180)
