import socket

import pytest
from click.testing import CliRunner
from pydicom import uid

from screening.cli import main
from screening.demo.pacs import StandInPacs
from screening.network.tls import server_context
from screening.operations.doctor import examine
from screening.settings import Destination, Settings
from screening.workers.service import listening
from tests.support.dicom import two_eyes
from tests.support.fhir import capability_statement
from tests.support.peers import http_server
from tests.support.programs import free_port, wait_until


@pytest.fixture
def diagnose(tmp_path):
    def diagnose(**settings):
        usual = {"data_dir": tmp_path / "data", "dicom_port": 0, "web_port": 0}
        return {each.subject: f"{each.verdict}: {each.text}" for each in examine(Settings(**usual | settings))}

    return diagnose


def problems(found):
    return {subject: text for subject, text in found.items() if text.startswith("problem")}


def test_a_sound_set_up_has_no_problem_and_nothing_is_made_or_sent(diagnose, pacs, health_record, tmp_path):
    found = diagnose(pacs=pacs.url, hl7=health_record.url)
    assert not problems(found)
    assert found["To pacs"] == f"ok: {pacs.url} answers, and takes seg, sr, summary."
    assert found["To hl7"].startswith("ok")
    assert (pacs.stores, health_record.messages, list(tmp_path.iterdir())) == (0, [], [])


def test_a_silent_trial_and_a_loopback_listener_are_noted(diagnose):
    found = diagnose()
    assert found["Results"].startswith("note: No destination")
    assert "set dicom_host and allowed_senders" in found["Listener"]


def test_each_mistake_in_a_destination_is_named(diagnose, pacs):
    pacs.refused_classes = {uid.SegmentationStorage}
    own = free_port()
    with http_server(lambda request: (int(request.path.split("/")[1]), "text/html", b"")) as web:
        mistakes = {
            pacs.url: "does not take seg",
            pacs.url.replace("PACS", "PAKS"): "its AE title is not PAKS",
            pacs.url.replace("PACS@", ""): "needs an AE title",
            pacs.url.replace("dicom", "dicoms"): "write dicom://",
            f"dicom://PACS@127.0.0.1:{free_port()}": "Nothing is listening",
            f"mllp://127.0.0.1:{free_port()}": "Nothing is listening",
            f"http://127.0.0.1:{free_port()}": "Nothing is listening",
            f"dicom://PACS@localhost:{own}": "own listener",
            web.url.replace("http://", "dicom://PACS@"): "port",
            f"{web.url}/401": "user and password",
            f"{web.url}/404": "the part before /studies",
            f"{web.url}/200": "a web page",
            f"{web.url}/200".replace("http", "https"): "write http://",
        }
        destinations = tuple(Destination(name=str(index), url=url) for index, url in enumerate(mistakes))
        found = problems(diagnose(destinations=destinations, dicom_port=own, send_timeout_seconds=3))
    for destination, advice in zip(destinations, mistakes.values(), strict=True):
        assert advice in found[f"To {destination.name}"]


def test_an_untrusted_certificate_is_explained(diagnose, authority, own_certificate):
    with StandInPacs(tls=server_context(Settings(**own_certificate))) as pacs:
        assert "come from an authority in tls_ca" in diagnose(pacs=pacs.url)["To pacs"]
        assert not problems(diagnose(pacs=pacs.url, tls_ca=authority.certificate))


def test_a_pacs_need_not_be_an_archive_unless_it_is_named_as_one(diagnose, pacs):
    assert diagnose(pacs=pacs.url)["Archive"].startswith("note: Only `screening backfill` needs this")
    assert "C-FIND" in problems(diagnose(archive=pacs.url))["Archive"]


def test_what_would_stop_the_start_is_found(diagnose, tmp_path):
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        found = problems(diagnose(dicom_port=port, web_port=port, data_dir=tmp_path / "file/data"))
    assert found.keys() == {"Listener", "Worklist", "Data folder"}
    assert "allowed_senders" in problems(diagnose(dicom_host="0.0.0.0"))["Listener"]


def test_the_distributed_parts_are_tried_and_no_password_is_shown(diagnose, postgresql, redis):
    assert not problems(diagnose(database_url=postgresql.create_database(), broker_url=redis.url))
    away = f"127.0.0.1:{free_port()}"
    urls = {"database_url": f"postgresql://user:secret@{away}/name", "broker_url": f"redis://:secret@{away}/0"}
    found = problems(diagnose(**urls, triton_url=away))
    assert found.keys() == {"Database", "Redis", "Triton"}
    assert "secret" not in str(found)


def test_a_running_service_owns_its_port_and_its_troubles_show(diagnose, clinic, pacs):
    pacs.status = 0xC000
    clinic.screen(*two_eyes(200))
    assert "`screening status --problems`" in diagnose()["Service"]
    clinic.configure(dicom_port=0)
    with listening(clinic.store) as listener:
        found = wait_until(
            lambda: problems(found := diagnose(dicom_port=listener.port)).keys() == {"Service"} and found
        )
    assert "is open" in found["Listener"]
    assert "Nothing is running to analyse or report" in found["Service"]


def test_a_silent_trial_needs_nothing_to_deliver(diagnose, clinic):
    clinic.configure(dicom_port=0)
    with listening(clinic.store) as listener:
        found = wait_until(lambda: problems(diagnose(dicom_port=listener.port)).get("Service"))
    assert "Nothing is running to analyse or report. " in found


def test_the_exit_code_says_whether_there_is_a_problem(pacs):
    environment = {"SCREENING_DICOM_PORT": "0", "SCREENING_WEB_PORT": "0", "SCREENING_PACS": pacs.url}
    assert CliRunner().invoke(main, "doctor", env=environment).exit_code == 0
    pacs.stop()
    result = CliRunner().invoke(main, "doctor", env=environment)
    assert result.exit_code == 1
    assert f"problem  To pacs      Nothing is listening at 127.0.0.1:{pacs.port}" in result.stdout


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({}, "ok: "),
        ({"version": "3.0.2"}, "does not say that it speaks FHIR R4"),
        ({"interaction": "batch"}, "does not offer transactions."),
        ({"update_create": False}, "does not offer creating DiagnosticReport resources by PUT"),
        ({"mode": "client"}, "does not say what it can do"),
    ],
)
def test_a_fhir_server_is_asked_whether_it_takes_our_transactions(diagnose, changes, says):
    with http_server(lambda request: (200, "application/fhir+json", capability_statement(**changes))) as web:
        assert says in diagnose(destinations=(Destination(name="record", url=f"fhir+{web.url}"),))["To record"]


def test_a_bucket_and_the_adt_listener_are_tried(diagnose, minio):
    assert not problems(diagnose(bucket_url=minio.url, adt_port=0))
    found = problems(diagnose(bucket_url=f"{minio.url}s", adt_port=0, adt_senders=("10.0.0.300",)))
    assert ("NoSuchBucket" in found["Bucket"], "not like" in found["ADT"]) == (True, True)
