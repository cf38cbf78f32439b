"""The service as programs: `serve`, and listeners with Celery workers."""

import base64
import json
import re
import shutil
import signal
from contextlib import ExitStack
from functools import partial

import httpx2
import pytest

from screening.errors import ScreeningError
from screening.models.weights import weights_file
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.settings import Settings
from screening.store.overview import read_overview
from tests.support import assessors
from tests.support.dicom import as_jpeg, encode, sample_pixels, two_eyes
from tests.support.programs import is_listening, wait_until
from tests.support.servers import children_of, is_running
from tests.support.service import IDENTIFIERS, Role, identifiers_in, screening

SIDE = 320
TREACHEROUS = "tests.support.assessors:treacherous"


def store_at(role, datasets):
    return [outcome.state for outcome in send(Peer.parse(role.url), [encode(each) for each in datasets], Settings())]


def with_left_eye(width, **attributes):
    right = two_eyes(SIDE, **attributes)[0]
    return [right, as_jpeg(sample_pixels(width), StudyInstanceUID=right.StudyInstanceUID, **attributes)]


def count_reports(datasets):
    return sum(dataset.Modality == "SR" for dataset in datasets)


@pytest.fixture(params=["embedded", "celery"])
def runner(request, tmp_path, pacs):
    """The settings of each runner in turn."""
    settings = {"data_dir": tmp_path / "data", "pacs": pacs.url, "log_level": "debug"}
    if request.param == "celery":
        settings["database_url"] = request.getfixturevalue("postgresql").create_database()
        settings["broker_url"] = request.getfixturevalue("redis").url
    return settings


def test_photographs_that_crash_hang_or_fail_are_set_aside_and_no_other_suffers(tmp_path, runner, pacs):
    limits = {"max_attempts": 2, "lease_seconds": 2, "step_timeout_seconds": 5, "max_retry_seconds": 1, "workers": 2}
    widths = (assessors.CRASHES, assessors.HANGS, assessors.RAISES, SIDE)
    datasets = [each for width in widths for each in with_left_eye(width, **IDENTIFIERS)]
    with Role(tmp_path, "serve", assessor=TREACHEROUS, **runner, **limits) as serve:
        assert store_at(serve, datasets) == [State.TAKEN] * 8
        reports = [each for each in pacs.wait_for(lambda held: count_reports(held) == 4, 240) if each.Modality == "SR"]
        metrics = httpx2.get(f"http://127.0.0.1:{serve.web_port}/metrics", trust_env=False).text

    assert read_overview(Settings(**runner)).photographs == {"assessed": 5, "failed": 3}
    assert sum("Incomplete: 1 of 2" in str(report.to_json()) for report in reports) == 3
    assert 'screening_photographs{state="failed"} 3' in metrics
    assert identifiers_in(serve.log.read_text() + metrics, datasets) == []


def test_sigterm_finishes_what_is_in_hand_and_the_next_start_does_the_rest(tmp_path, runner, pacs):
    lingering = runner["data_dir"] / "lingering"
    with Role(tmp_path, "serve", assessor=TREACHEROUS, **runner) as serve:
        store_at(serve, with_left_eye(assessors.LINGERS))
        wait_until(lingering.exists)
        children = children_of(serve.process.pid)
        serve.process.send_signal(signal.SIGTERM)
        wait_until(lambda: read_overview(Settings(**runner)).running.keys() == {"analyse"})
        lingering.unlink()
        assert serve.process.wait(60) == 0
        wait_until(lambda: not any(map(is_running, children)))
        assert read_overview(Settings(**runner)).photographs == {"assessed": 2}

        serve.start()
        pacs.wait_for(lambda held: len(held) == 4)
    lines = [json.loads(line) for line in serve.log.read_text().splitlines() if line.startswith("{")]
    assert [line for line in lines if line["level"] not in ("debug", "info")] == []


def test_several_processes_build_reports_and_each_study_is_sent_once(tmp_path, pacs):
    settings = {"data_dir": tmp_path / "data", "pacs": pacs.url, "report_workers": 2}
    with Role(tmp_path, "serve", assessor=TREACHEROUS, **settings) as serve:
        wait_until(lambda: read_running(settings).get("report") == 2)
        store_at(serve, [eye for _ in range(6) for eye in two_eyes(SIDE)])
        pacs.wait_for(lambda held: len(held) == 4 * 6)
    assert pacs.stores == 4 * 6


def test_workers_do_not_outlive_a_killed_parent(tmp_path):
    with Role(tmp_path, "worker", assessor=TREACHEROUS, data_dir=tmp_path / "data") as worker:
        children = children_of(worker.process.pid)
        worker.process.kill()
        assert wait_until(lambda: children and not any(map(is_running, children)))


def test_several_listeners_and_workers_share_the_work_and_redis_sees_no_patient(tmp_path, postgresql, redis, pacs):
    settings = {"data_dir": tmp_path / "data", "pacs": pacs.url, "broker_url": redis.url}
    # With the sweep off, only Celery's tasks can do the work.
    settings |= {"database_url": postgresql.create_database(), "sweep_seconds": 1e6, "report_workers": 1}
    studies, commands = [], []

    def every_step_got_a_task_for_every_study():
        """A task is sent from a thread, so it may come after another has done its job."""
        commands.extend(commands_seen(monitor, redis))
        lanes = [f"LPUSH screening.{lane} " for lane in ("analyse", "report", "deliver")]
        return all(sum(each.startswith(lane) for each in commands) >= len(studies) for lane in lanes)

    def both_workers_have_analysed():
        """Either may win every job of a short run, so studies keep coming until each has had one."""
        studies.append(two_eyes(SIDE, **IDENTIFIERS))
        assert [store_at(role, [eye]) for role, eye in zip(roles, studies[-1], strict=False)] == [[State.TAKEN]] * 2
        return len(studies) >= 12 and all("analyse: low" in role.log.read_text() for role in roles[2:])

    with ExitStack() as stack:
        monitor = stack.enter_context(redis.client().monitor())
        kinds = ["listen", "listen", "worker", "worker"]
        roles = [Role(tmp_path / str(n), kind, assessor=TREACHEROUS, **settings) for n, kind in enumerate(kinds)]
        for role in roles:
            stack.callback(role.start(wait=False).stop)
        wait_until(lambda: read_running(settings) == dict.fromkeys(["listen", "analyse", "report", "deliver"], 2), 240)
        assert screening("health", "worker", **settings).returncode == 0
        with redis.client() as client:
            wait_until(lambda: client.info()["blocked_clients"] == 6, what="every Celery worker to listen")
        wait_until(both_workers_have_analysed)
        pacs.wait_for(lambda held: len(held) == 4 * len(studies))
        wait_until(every_step_got_a_task_for_every_study)

        redis.kill()
        with redis.start().client() as client:
            wait_until(lambda: client.info()["blocked_clients"] == 6, what="every Celery worker to listen again")

    assert pacs.stores == 4 * len(studies)
    bodies = [body_of(each) for each in commands if each.startswith("LPUSH screening.")]
    assert {tuple(body[0]) for body in bodies} == {(), ("pacs",)}
    assert identifiers_in(repr((commands, bodies)), [eye for study in studies for eye in study]) == []


def read_running(settings):
    try:
        return read_overview(Settings(**settings)).running
    except ScreeningError:
        return {}


def commands_seen(monitor, redis):
    with redis.client() as client:
        client.echo("end")
    return list(iter(lambda: monitor.next_command()["command"], "ECHO end"))


def body_of(command):
    return json.loads(base64.b64decode(re.search(r'"body": "([^"]*)"', command)[1]))


def test_while_the_database_is_away_senders_are_asked_to_try_again(tmp_path, postgresql):
    datasets = two_eyes(SIDE)
    with Role(tmp_path, "listen", data_dir=tmp_path / "data", database_url=postgresql.create_database()) as listener:
        postgresql.kill()
        try:
            assert store_at(listener, datasets) == [State.OUTAGE] * 2
            assert list((tmp_path / "data").glob("files/*/*/*")) == []
        finally:
            postgresql.start()
        assert store_at(listener, datasets) == [State.TAKEN] * 2


def test_a_mistyped_destination_stops_the_service_with_its_cause(tmp_path):
    stopped = screening("serve", pacs="dicom://pacs.example", dicom_port=0, web_port=0)
    assert stopped.returncode == 1
    assert "destination pacs" in stopped.stderr
    assert "Traceback" not in stopped.stderr


def test_serve_is_not_ready_while_its_networks_cannot_be_loaded(tmp_path):
    (weights := tmp_path / "weights").mkdir()
    (weights / "mapnet.safetensors").write_bytes(b"cut short")
    settings = {"data_dir": tmp_path / "data", "weights": weights}
    with Role(tmp_path, "serve", **settings) as serve:
        wait_until(lambda: is_listening(serve.web_port))
        ready = partial(httpx2.get, f"http://127.0.0.1:{serve.web_port}/ready", trust_env=False, timeout=60)
        wait_until(lambda: "networks cannot be loaded" in ready().text)
        assert ready().status_code == 503
        assert "mapnet.safetensors is damaged" in screening("status", **settings).stdout
        shutil.copy(weights_file(None, "mapnet"), weights)
        wait_until(lambda: ready().status_code == 200)
