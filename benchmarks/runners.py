"""The whole service, from C-STORE to the default objects in a PACS, under each runner."""

import statistics
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BytesIO
from operator import sub

import psutil
from pydicom import dcmread, uid
from sqlalchemy import func, select

from benchmarks.figures import Figure
from benchmarks.processes import cpu_seconds, family, own_cpu_seconds, resident_bytes
from screening.demo.pacs import StandInPacs
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.settings import MAIN_SITE, Settings
from screening.store import jobs
from screening.store.database import Store
from screening.store.overview import read_processes
from screening.store.patient_tables import Patient
from screening.store.tables import Finding, Photograph, Study
from screening.store.terms import Step, now
from tests.support.programs import wait_until
from tests.support.servers import Postgresql, Redis
from tests.support.service import Role
from tests.support.triton import Triton, export_repository

BURST, SENDERS, IDLE_STUDIES = 50, 4, 20
GOAL = 20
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


def serve_figures(photographs, baseline, folder):
    with embedded(photographs, folder / "embedded") as (clinic, pid, settings):
        rate, costs = burst(clinic, _roles(settings))
        cost = sum(costs.values())
        yield Figure("CPU for a photograph, C-STORE to delivery", cost, "ms", 1000 * baseline / GOAL)
        yield from _breakdown(costs)
        yield Figure("The baseline over that", 1000 * baseline / cost, "times", at_least=GOAL)
        yield Figure("Photographs a second", rate, "/s")
        yield Figure("Resident memory after that load", resident_bytes(pid) / 1e9, "GB", at_most=0.9)
        delays = [clinic.delay() for _ in range(IDLE_STUDIES)]
        slow = statistics.quantiles(delays, n=20, method="inclusive")[-1]
        yield Figure("Release to results in the PACS, idle, 95th percentile", slow, "s", at_most=1)


def backlog_figures(photographs, folder):
    with embedded(photographs, folder / "embedded") as running:
        yield from _backlog_figures(*running)


def distributed_figures(photographs, folder):
    with embedded(photographs, folder / "embedded") as (clinic, _, settings):
        alone, costs = burst(clinic, _roles(settings))
        yield Figure("serve: photographs a second", alone, "/s")
        yield from _breakdown(costs)
    with distributed(photographs, folder / "distributed") as (clinic, triton, settings, servers):
        before = triton.batches()
        rate, costs = burst(clinic, _roles(settings) | servers)
        yield Figure("Distributed: photographs a second", rate, "/s")
        yield from _breakdown(costs)
        yield Figure("That, as a share of serve's", 100 * rate / alone, "%", at_least=70)
        yield Figure("Triton: mean batch in that burst", _mean(triton.batches() - before), "")
        yield from backlog_batches(clinic, triton, settings)


def burst(clinic, parts):
    """Send a burst. Returns photographs a second, and each part's CPU milliseconds for one photograph."""

    def used():
        return {name: sum(map(own_cpu_seconds, processes())) for name, processes in parts.items()}

    before = used()
    rate = clinic.rate()
    return rate, {name: 1000 * (seconds - before[name]) / (2 * BURST) for name, seconds in used().items()}


def _roles(settings):
    """Give, for each role, a function that lists its processes. `serve` listens and serves the web in one."""
    wait_until(lambda: {"listen", *Step} <= {each.role for each in read_processes(settings)})
    roles = defaultdict(list)
    for each in read_processes(settings):
        if each.role != "web":
            roles[each.role].append(psutil.Process(each.pid))
    return {role: processes.copy for role, processes in roles.items()}


def _breakdown(costs):
    return (Figure(f"  CPU for a photograph: {part}", cost, "ms") for part, cost in costs.items())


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
    (analyser,) = _roles(settings)[Step.ANALYSE]()

    def used():
        with Store(settings) as store, store.read() as session:
            analysed = session.scalar(select(func.count(Finding.id)))
        return cpu_seconds(pid), own_cpu_seconds(analyser), analysed

    def cost(studies):
        """Analysis runs ahead of the reports, so its time is shared among the photographs that it analysed."""
        clinic.wait_for_more(2)
        before = used()
        clinic.wait_for_more(studies)
        whole, analysing, analysed = map(sub, used(), before)
        return analysing / analysed + (whole - analysing) / (2 * studies)

    timed, total = BURST // 2, len(clinic.summaries) + BURST
    _add_backfill(settings, clinic.photographs, BURST)
    short = cost(timed)
    clinic.wait_for(lambda: len(clinic.summaries) >= total)
    _add_backfill(settings, clinic.photographs, BACKLOG_PHOTOGRAPHS // 2)
    behind = f"{BACKLOG_PHOTOGRAPHS:,} waiting"
    yield Figure(f"CPU for a photograph with {behind}, over {2 * BURST}", cost(timed) / short, "times", 1.1)
    yield Figure(f"A live study's delay with {behind}, worst of 5", max(clinic.delay() for _ in range(5)), "s", 5)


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
        yield warmed(photographs, pacs, serve), serve.process.pid, Settings(data_dir=folder / "data")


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
        servers = {"Triton": triton, "PostgreSQL": database, "Redis": redis}
        processes = {name: partial(family, server.process.pid) for name, server in servers.items()}
        yield warmed(photographs, pacs, listener), triton, Settings(**settings), processes


def warmed(photographs, pacs, listener):
    clinic = Clinic(photographs, pacs)
    clinic.listener = listener.url
    clinic.rate(4)
    return clinic
