"""What an administrator sees and does: the commands, the metrics and the log."""

import json
import logging
import subprocess
import sys

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families
from pydicom import uid

from screening.cli import main
from screening.logs import Formatter
from screening.operations.health import problems
from screening.operations.metrics import exposition
from screening.operations.study_status import explain_status
from screening.pipeline import timings
from screening.settings import Destination
from screening.store.database import Store
from screening.store.overview import read_overview, read_processes
from screening.store.tables import Study
from screening.workers.heartbeat import HeartbeatThread
from screening.workers.service import listening
from tests.support.dicom import two_eyes
from tests.support.hl7_feed import adt, exchange, pid
from tests.support.programs import free_port, wait_until
from tests.support.web import audited, signed_in

SIDE = 320


def command(clinic, *arguments, status=0):
    settings = clinic.settings
    environment = {"SCREENING_DATA_DIR": str(settings.data_dir), "SCREENING_PACS": settings.pacs}
    result = CliRunner().invoke(
        main, [*map(str, arguments)], env=environment | {"SCREENING_DATABASE_URL": settings.database_url}
    )
    assert result.exit_code == status, result.output
    return result.output


def samples(clinic):
    timings.flush(clinic.store)
    families = text_string_to_metric_families(exposition(clinic.store).decode())
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def test_status_follows_a_study_and_says_what_holds_it_up(either_clinic, pacs):
    clinic = either_clinic
    clinic.send(two_eyes(SIDE, AccessionNumber="ACC-77")[0])
    assert "waiting for analysis: 1. No worker is running" in command(clinic, "status", "ACC-77")
    clinic.run("analyse")
    assert "for more photographs" in command(clinic, "status", "acc77")
    pacs.stop()
    clinic.drain()
    assert "waiting to go to pacs. " in command(clinic, "status", "SAMPLE-1")
    assert f"127.0.0.1:{pacs.port}" in command(clinic, "status").partition("deliver.pacs is held up since")[2]
    pacs.start()
    clinic.drain()
    assert "Revision 1 was sent to pacs" in command(clinic, "status", 1)
    assert json.loads(command(clinic, "status", "--json"))["deliveries"] == {"pacs": {"sent": 1}}
    assert "Nothing was received" in command(clinic, "status", "ACC-78", status=1)


def test_status_says_why_nothing_is_owed(clinic, pacs):
    clinic.configure(pacs=None, destinations=(Destination(name="letters", url=pacs.url, signed_only=True),))
    study_id = clinic.screen(*two_eyes(SIDE))
    assert "No destination was set" in command(clinic, "status", study_id)
    with clinic.store.read() as session:
        said = explain_status(session, session.get(Study, study_id), clinic.settings, read_overview(clinic.settings))
    assert said == ["Only signed results go to letters, and no reader has signed this one."]


def test_problems_are_listed_with_the_commands_that_cure_them(clinic, pacs):
    pacs.refused_classes = {uid.SegmentationStorage}
    datasets = two_eyes(SIDE)
    clinic.screen(*datasets)
    datasets[0].PatientID = "SAMPLE-2"
    clinic.send(datasets[0])
    assert "Held, failed, set aside or refused: 2" in command(clinic, "status")
    listed = command(clinic, "status", "--problems")
    assert "`screening retry 1`" in listed
    assert "`screening accept 3`" in listed

    pacs.refused_classes = set()
    assert "Queued again: 1" in command(clinic, "retry", "--all")
    clinic.drain()
    removals = command(clinic, "accept", 3)
    kept = [each for each in pacs.datasets if each.SOPInstanceUID not in removals]
    assert [each.SourceImageSequence[0].ReferencedSOPInstanceUID for each in kept] == [datasets[1].SOPInstanceUID]
    assert "Withdrawn: photograph 3" in command(clinic, "withdraw", 3, "--reason", "A test.")
    assert "Nothing is held" in command(clinic, "status", "--problems")
    assert "no study 9" in command(clinic, "retry", 9, status=1)


def test_backup_restore_and_rerun_by_command(clinic, tmp_path):
    clinic.screen(*two_eyes(SIDE))
    command(clinic, "backup", tmp_path / "backup")
    clinic.configure(data_dir=tmp_path / "elsewhere")
    assert "has not run with the data folder" in command(clinic, "rerun", 1, status=1)
    command(clinic, "restore", tmp_path / "backup")
    assert "behind live work: 2" in command(clinic, "rerun", 1)
    command(clinic, "status", 1)
    with Store(clinic.settings) as restored:
        actions = [action for _, action, _ in audited(restored)]
    assert actions == ["backed up", "restored a backup", "analysed again", "listed"]


def test_status_imports_nothing_heavy(clinic):
    heavy = "{'torch', 'onnxruntime', 'cv2', 'highdicom', 'fastapi'} & set(sys.modules)"
    script = f"import sys; from screening.cli import main; main(['status'], standalone_mode=False); print({heavy})"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("Running")
    assert printed.endswith("set()\n")


def test_health_follows_the_heartbeat_and_readiness_the_disk(clinic):
    command(clinic, "health", "listen", status=1)
    with HeartbeatThread(clinic.store, "listen"):
        wait_until(lambda: read_processes(clinic.settings))
        command(clinic, "health", "listen")
    command(clinic, "health", "listen", status=1)
    assert problems(clinic.store) == []
    clinic.configure(min_free_megabytes=1e12)
    assert "nearly full" in problems(clinic.store)[0]


def test_the_metrics_have_queue_age_step_times_and_outcomes(either_clinic):
    clinic = either_clinic
    before = samples(clinic)
    clinic.screen(*two_eyes(SIDE))
    clinic.send(two_eyes(SIDE)[0])
    after = samples(clinic)
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert grown["screening_steps_total", "receive", "stored"] == 3
    assert grown["screening_steps_total", "analyse", "low"] == grown["screening_step_seconds_count", "analyse"] == 2
    assert grown["screening_step_seconds_sum", "report"] > 0
    assert after["screening_queue_jobs", "analyse"] == 1
    assert after["screening_queue_age_seconds", "analyse"] > after["screening_queue_age_seconds", "report"] == 0


@pytest.mark.parametrize("as_json", [True, False])
def test_the_log_quotes_neither_an_exception_nor_another_library(caplog, as_json):
    name = "Quillon"
    try:
        raise KeyError(name)
    except KeyError:
        logging.getLogger("screening.test").exception("failed", extra={"study": 7})
    logging.getLogger("other").warning("about %s", name, extra={"patient": name})
    ours, theirs = (Formatter(as_json).format(record) for record in caplog.records)
    assert name not in ours + theirs
    assert "KeyError at operations/test_operating.py" in ours
    assert (json.loads(ours)["study"] == 7) if as_json else ("study=7" in ours)


def test_an_administrator_is_told_of_refused_hl7_messages(either_site, either_clinic):
    clinic, port = either_clinic, free_port()
    clinic.configure(adt_port=port, dicom_port=0)
    assert "HL7" not in command(clinic, "status")
    with listening(clinic.store):
        answers = exchange(port, b"hello", adt("A08", pid()), adt("A40", pid()))
    assert [code for code, *_ in answers] == ["AE", "AA", "AE"]
    page = signed_in(either_site, "boss", "administrator").get("/operations").text
    for shown in (page, command(clinic, "status"), command(clinic, "status", "--problems")):
        assert "HL7 messages refused in the last 7 days: 2. The latest came from 127.0.0.1" in shown
        assert "An A40 needs a patient" in shown
