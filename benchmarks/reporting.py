"""Whether reports scale with the cores: one process clears a backlog of them, and then one for each core does."""

import os
import time

from benchmarks.figures import Figure
from benchmarks.processes import cpu_seconds
from screening.demo.pacs import StandInPacs
from screening.settings import Settings
from screening.store.overview import read_overview
from tests.support.programs import wait_until
from tests.support.servers import Postgresql
from tests.support.service import Clinic, Role

# For each process.
WARM_UP, TIMED = 15, 60


def figures(photographs, folder):
    cores = len(os.sched_getaffinity(0))
    with Postgresql(durable=True) as server, StandInPacs() as pacs:
        for name, url in (("SQLite", None), ("PostgreSQL", server.create_database())):
            settings, rates = {"data_dir": folder / name, "pacs": pacs.url, "database_url": url}, []
            for processes in (1, cores):
                rate, cost = _clear_a_backlog(photographs, folder, settings, processes)
                rates.append(rate)
                yield Figure(f"{name}, report_workers = {processes}: two-eye studies a second", rate, "/s")
                yield Figure("  CPU for a study", 1000 * cost, "ms")
            yield Figure(f"{name}: {cores} processes over one", rates[1] / rates[0], "times", at_least=0.75 * cores)


def _clear_a_backlog(photographs, folder, settings, processes):
    """Returns the studies a second, and the CPU seconds for each."""
    clinic = Clinic(Settings(**settings))
    with clinic.store:
        for study in photographs.studies((WARM_UP + TIMED) * processes):
            clinic.send(*study)
        clinic.run("analyse")

    def waiting():
        return next(lane.waiting for lane in read_overview(clinic.settings).lanes if lane.name == "report")

    worker = Role(folder / "worker", "worker", "--step", "report", report_workers=processes, **settings)
    worker.start(wait=False)
    try:
        wait_until(lambda: read_overview(clinic.settings).running["report"] == processes)
        wait_until(lambda: waiting() <= TIMED * processes)
        count, start, cpu = waiting(), time.perf_counter(), cpu_seconds(worker.process.pid)
        wait_until(lambda: not waiting())
        return count / (time.perf_counter() - start), (cpu_seconds(worker.process.pid) - cpu) / count
    finally:
        worker.stop()
