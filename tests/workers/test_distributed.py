"""The distributed set-up with every real part: storescu, Redis, Celery, Triton, PostgreSQL and Orthanc."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psycopg
import pytest

from benchmarks.unreliable import Relay
from screening.analysis.analyzer import Analyzer
from screening.models.embedded import EmbeddedRunner
from screening.models.triton import LARGEST_BATCH, TritonRunner
from screening.models.weights import CALIBRATION, SHIPPED, model_version, read_sizes, weights_file
from screening.photographs import read_photograph
from screening.samples import LEFT_EYE
from screening.settings import Settings
from screening.store.overview import read_overview
from tests.support.dicom import encode, sample_pixels, two_eyes
from tests.support.orthanc import Orthanc, isolated
from tests.support.programs import require_program, wait_until
from tests.support.reports import vertical_cdrs
from tests.support.service import IDENTIFIERS, Role, identifiers_in


def storescu(role, datasets, folder):
    paths = [folder / f"{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
    for path, dataset in zip(paths, datasets, strict=True):
        path.write_bytes(encode(dataset))
    command = [require_program("storescu", "dcmtk"), "-aec", "SCREENING", "--propose-jpeg8", "--required"]
    subprocess.run([*command, "127.0.0.1", str(role.port), *paths], check=True)


def findings(datasets):
    """The SR's ratios, and each eye's disc and cup in pixels."""
    (report,) = [dataset for dataset in datasets if dataset.Modality == "SR"]
    segmentations = [dataset for dataset in datasets if dataset.Modality == "SEG"]
    areas = {
        each.SourceImageSequence[0].ReferencedSOPInstanceUID: each.pixel_array.sum((1, 2)) for each in segmentations
    }
    return vertical_cdrs(report), [int(area) for source in sorted(areas) for area in areas[source]]


def outage_of_analysis(settings):
    return read_overview(Settings(**settings)).lanes[0].outage


def active_jobs(settings):
    with psycopg.connect(settings["database_url"]) as database:
        return database.execute("SELECT count(token) FROM jobs WHERE lane = 'analyse'").fetchone()[0]


def assert_that_each_thread_gets_its_own_answers(triton):
    """Together they ask more than one batch holds. Each answer must be nearest to its own picture's."""
    side = read_sizes(weights_file(None, "inspector"), "inspector").pixels
    turns = [np.roll(sample_pixels(side), 3 * shift, 1) for shift in range(LARGEST_BATCH + 4)]
    wanted = np.array(EmbeddedRunner(None, ["inspector"])([("inspector", each) for each in turns]))
    runner = TritonRunner(triton.url, ["inspector"], model_version(None))
    with ThreadPoolExecutor(6) as pool:
        asked = [[("inspector", each) for each in some] for some in np.array_split(turns, 6)]
        found = np.concatenate(list(pool.map(runner, asked)))
    assert [np.abs(wanted - each).sum((1, 2)).argmin() for each in found] == list(range(len(turns)))


@isolated
def test_it_finds_what_the_embedded_runner_does_even_after_triton_is_killed(tmp_path, triton, postgresql, redis, pacs):
    sample = read_photograph(LEFT_EYE)
    here, there = (Analyzer(Settings(triton_url=url)).assess(sample) for url in (None, triton.url))
    assert (there.grade, there.model_version) == (here.grade, here.model_version)
    assert there.nerve_head.cup.array == pytest.approx(here.nerve_head.cup.array, abs=0.1)

    study = two_eyes(**IDENTIFIERS)
    with Role(tmp_path / "serve", "serve", data_dir=tmp_path / "embedded", pacs=pacs.url) as serve:
        storescu(serve, study, tmp_path)
        expected_cdrs, expected_areas = findings(pacs.wait_for(lambda held: len(held) == 4, 300))

    with ExitStack() as stack:
        orthanc = stack.enter_context(Orthanc(tmp_path / "orthanc"))
        settings = {"data_dir": tmp_path / "data", "pacs": orthanc.url, "max_attempts": 1, "max_retry_seconds": 1}
        settings |= {"database_url": postgresql.create_database(), "broker_url": redis.url}
        tap = stack.enter_context(Relay(triton.grpc_port, heard=bytearray()))
        settings["triton_url"] = f"127.0.0.1:{tap.port}"
        listener = stack.enter_context(Role(tmp_path / "listen", "listen", **settings))

        (tmp_path / "other").mkdir()
        (tmp_path / "other" / CALIBRATION).write_bytes((SHIPPED / CALIBRATION).read_bytes() + b"\n")
        stranger = Role(tmp_path / "stranger", "worker", "--step", "analyse", weights=tmp_path / "other", **settings)
        stack.callback(stranger.start(wait=False).stop)
        assert "does not serve" in wait_until(lambda: outage_of_analysis(settings))
        stranger.stop()

        stack.enter_context(Role(tmp_path / "worker", "worker", **settings))
        triton.kill()
        storescu(listener, study, tmp_path)
        assert "Triton" in wait_until(lambda: outage_of_analysis(settings))
        triton.start()
        wait_until(lambda: orthanc.count == 4)
        cdrs, areas = findings(orthanc.datasets)

        # Stopped, Triton answers nothing, so one worker shows how many photographs it keeps in flight.
        os.killpg(triton.process.pid, signal.SIGSTOP)
        try:
            storescu(listener, [eye for _ in range(5) for eye in two_eyes(320)], tmp_path)
            wait_until(lambda: active_jobs(settings) == 10, what="ten photographs in flight")
        finally:
            os.killpg(triton.process.pid, signal.SIGCONT)
        wait_until(lambda: read_overview(Settings(**settings)).photographs == {"assessed": 12})
        assert max(triton.batches()) >= 4
    assert_that_each_thread_gets_its_own_answers(triton)

    assert len(tap.heard) > 500_000
    assert identifiers_in(tap.heard.decode("latin-1"), study) == []
    assert (len(cdrs), len(areas)) == (2, 4)
    assert cdrs == pytest.approx(expected_cdrs, abs=0.01)
    assert areas == pytest.approx(expected_areas, rel=0.02)
