"""The whole service, from C-STORE to the default objects in a PACS, under each runner."""

import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from io import BytesIO

from pydicom import dcmread, uid

from benchmarks.figures import Figure
from benchmarks.processes import confine, cpu_seconds, resident_bytes
from screening.demo.pacs import StandInPacs
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.settings import MAIN_SITE, Settings
from screening.store import jobs
from screening.store.database import Store
from screening.store.patient_tables import Patient
from screening.store.tables import Photograph, Study
from screening.store.terms import Step, now
from tests.support.servers import Postgresql, Redis
from tests.support.service import Role
from tests.support.triton import Triton, export_repository

BURST, SENDERS, IDLE_STUDIES = 50, 4, 20
BACKLOG_PHOTOGRAPHS = 10_000
PATIENCE_SECONDS = 300


class Clinic:
    """A camera and a PACS around a running service. A study is back once its summary, which is sent last, has come."""

    def __init__(self, photographs, pacs):
        self.photographs, self.listener = photographs, None
        self.changed = threading.Condition()
        self.summaries = []
        pacs.on_store = self._on_store

    def _on_store(self, event):
        if event.request.AffectedSOPClassUID == uid.SecondaryCaptureImageStorage:
            study = event.dataset.StudyInstanceUID
            with self.changed:
                self.summaries.append(study)
                self.changed.notify_all()

    def wait_for(self, condition):
        with self.changed:
            assert self.changed.wait_for(condition, PATIENCE_SECONDS), "the results did not come back"

    def wait_for_more(self, count):
        total = len(self.summaries) + count
        self.wait_for(lambda: len(self.summaries) >= total)

    def send(self, study):
        outcomes = send(Peer.parse(self.listener), study, Settings())
        assert all(outcome.state is State.TAKEN for outcome in outcomes), outcomes

    def rate(self, count=BURST):
        """Photographs a second, from the first C-STORE of a burst to its last result."""
        studies, total = self.photographs.studies(count), len(self.summaries) + count
        start = time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as cameras:
            list(cameras.map(self.send, studies))
        self.wait_for(lambda: len(self.summaries) >= total)
        return 2 * count / (time.perf_counter() - start)

    def delay(self):
        """Seconds from letting go of one study to having all its results."""
        (study,) = self.photographs.studies(1)
        study_uid = dcmread(BytesIO(study[0]), stop_before_pixels=True).StudyInstanceUID
        self.send(study)
        start = time.perf_counter()
        self.wait_for(lambda: study_uid in self.summaries)
        return time.perf_counter() - start


def runner_figures(photographs, baseline, folder):
    cores = sorted(os.sched_getaffinity(0))
    with embedded(photographs, folder / "embedded") as (clinic, pid):
        start = cpu_seconds(pid)
        rate = clinic.rate()
        cost = (cpu_seconds(pid) - start) / (2 * BURST)
        yield Figure("serve: CPU for a photograph, C-STORE to delivery", 1000 * cost, "ms", 1000 * baseline / 40)
        yield Figure("serve: the baseline over that", baseline / cost, "times", at_least=40)
        yield Figure(f"serve: photographs a second on {len(cores)} cores", rate, "/s")
        yield Figure("serve: resident memory after that load", resident_bytes(pid) / 1e9, "GB", at_most=0.7)
        delays = [clinic.delay() for _ in range(IDLE_STUDIES)]
        slow = statistics.quantiles(delays, n=20, method="inclusive")[-1]
        yield Figure("serve: release to results in the PACS, idle, 95th percentile", slow, "s", at_most=2)
        yield from _backlog_figures(clinic, pid, Settings(data_dir=folder / "embedded/data"))

    with distributed(photographs, folder / "distributed") as (clinic, triton, settings):
        before = triton.batches()
        shared = clinic.rate()
        yield Figure("Triton: mean batch in that burst", _mean(triton.batches() - before), "")
        yield from backlog_batches(clinic, triton, settings)
        yield Figure(f"Celery and Triton: photographs a second on {len(cores)} cores", shared, "/s")
        yield Figure("Celery and Triton: that, as a share of serve's", 100 * shared / rate, "%", at_least=80)
        if len(cores) > 1:
            confine(cores[:1])
            alone = clinic.rate(BURST // 2)
            confine(cores)
            yield Figure(
                f"Celery and Triton: {len(cores)} cores over one", shared / alone, "times", None, 0.85 * len(cores)
            )


def backlog_batches(clinic, triton, settings):
    """Triton's batches, by its own statistics, while one worker clears a backlog."""
    before, total = triton.batches(), len(clinic.summaries) + 2 * BURST
    _add_backfill(settings, clinic.photographs, 2 * BURST)
    clinic.wait_for(lambda: len(clinic.summaries) >= total)
    batches = triton.batches() - before
    yield Figure("Triton: mean batch with a backlog", _mean(batches), "", at_least=8)
    for least, most in ((1, 1), (2, 7), (8, 15), (16, 32)):
        yield Figure(f"  Batches of {least} to {most}", sum(batches[size] for size in range(least, most + 1)), "")


def _mean(batches):
    return sum(size * count for size, count in batches.items()) / batches.total()


def _backlog_figures(clinic, pid, settings):
    def cost(studies):
        clinic.wait_for_more(2)
        start = cpu_seconds(pid)
        clinic.wait_for_more(studies)
        return (cpu_seconds(pid) - start) / studies

    timed, total = BURST // 2, len(clinic.summaries) + BURST
    _add_backfill(settings, clinic.photographs, BURST)
    short = cost(timed)
    clinic.wait_for(lambda: len(clinic.summaries) >= total)
    _add_backfill(settings, clinic.photographs, BACKLOG_PHOTOGRAPHS // 2)
    behind = f"{BACKLOG_PHOTOGRAPHS:,} waiting"
    yield Figure(f"serve: CPU for a photograph with {behind}, over {2 * BURST}", cost(timed) / short, "times", 1.1)
    yield Figure(
        f"serve: a live study's delay with {behind}, worst of 5", max(clinic.delay() for _ in range(5)), "s", 5
    )


def _add_backfill(settings, photographs, count):
    """Add rows as the listener would leave them. They share one study's files, to spare ten gigabytes."""
    with Store(settings) as store:
        files = [store.files.write(content) for content in photographs.studies(1)[0]]
        studies = [Study(uid=uid.generate_uid(), site=MAIN_SITE, backfill=True, due_at=now()) for _ in range(count)]
        for study in studies:
            study.patient = study.filed_under = Patient(site=MAIN_SITE)
            study.photographs = [Photograph(uid=uid.generate_uid(), file=file) for file in files]
        with store.write() as session:
            session.add_all(studies)
            session.flush()
            for study in studies:
                for photograph in study.photographs:
                    jobs.queue(session, Step.ANALYSE, photograph.id, study)


@contextmanager
def embedded(photographs, folder):
    with StandInPacs() as pacs, Role(folder, "serve", data_dir=folder / "data", pacs=pacs.url) as serve:
        yield warmed(photographs, pacs, serve), serve.process.pid


@contextmanager
def distributed(photographs, folder):
    folder.mkdir()
    with ExitStack() as running:
        triton = Triton(folder / "models", folder)
        database, pacs = running.enter_context(Postgresql(durable=True)), running.enter_context(StandInPacs())
        redis = running.enter_context(Redis(folder))
        export_repository(triton.repository)
        settings = {"data_dir": folder / "data", "pacs": pacs.url, "database_url": database.create_database()}
        settings |= {"broker_url": redis.url, "triton_url": running.enter_context(triton).url}
        listener, _ = (running.enter_context(Role(folder / role, role, **settings)) for role in ("listen", "worker"))
        yield warmed(photographs, pacs, listener), triton, Settings(**settings)


def warmed(photographs, pacs, listener):
    clinic = Clinic(photographs, pacs)
    clinic.listener = listener.url
    clinic.rate(4)
    return clinic
