"""Celery, Redis and PostgreSQL with a thousand studies stored and with a million, with the networks stubbed out.

It shows which part's CPU time limits the rate, and whether `/metrics` and `status` slow down as the tables grow.
"""

import time
from contextlib import ExitStack

from sqlalchemy import Integer, func, select

from benchmarks.figures import Figure
from benchmarks.processes import cpu_seconds
from benchmarks.runners import warmed
from screening.demo.pacs import StandInPacs
from screening.operations.metrics import exposition
from screening.settings import Settings
from screening.store import counts, schema
from screening.store.database import Store
from screening.store.overview import read_overview, read_processes
from screening.store.tables import Study
from tests.support.programs import wait_until
from tests.support.servers import Postgresql, Redis
from tests.support.service import Role

FEW, MANY = 1_000, 1_000_000
BURST = 60
COPIED = ("patients", "studies", "photographs", "revisions", "deliveries")
# Columns that are indexed and differ for each study.
DISTINCT = ("uid", "patient_id", "folded_id", "accession_number", "file", "close_up_file")
SPACING = 10**4


def figures(photographs, folder):
    with ExitStack() as running:
        database, pacs = running.enter_context(Postgresql(durable=True)), running.enter_context(StandInPacs())
        redis = running.enter_context(Redis(folder))
        settings = {"data_dir": folder / "data", "pacs": pacs.url, "database_url": database.create_database()}
        settings |= {"broker_url": redis.url, "report_workers": 1}
        listener = running.enter_context(Role(folder / "listen", "listen", **settings))
        running.enter_context(Role(folder / "worker", "worker", assessor="tests.support.assessors:steady", **settings))
        store = running.enter_context(Store(Settings(**settings)))
        clinic = warmed(photographs, pacs, listener)
        parts = {process.role: process.pid for process in read_processes(store.settings)}
        parts |= {"PostgreSQL": database.process.pid, "Redis": redis.process.pid}

        reads = {"/metrics": lambda: exposition(store), "status": lambda: read_overview(store.settings)}
        first = {}
        for stored in (FEW, MANY):
            wait_until(lambda: not any(lane.waiting for lane in read_overview(store.settings).lanes))
            fill(store, stored)
            before = {part: cpu_seconds(pid) for part, pid in parts.items()}
            yield Figure(f"{stored:,} stored: two-eye studies a second", clinic.rate(BURST) / 2, "/s")
            for part, pid in parts.items():
                yield Figure(f"  CPU for a study: {part}", 1000 * (cpu_seconds(pid) - before[part]) / BURST, "ms")
            for name, read in reads.items():
                seconds = min(_seconds(read) for _ in range(100))
                yield Figure(
                    f"  {name}, best of 100", 1000 * seconds, "ms", at_most=2000 * first.setdefault(name, seconds)
                )


def fill(store, total):
    """Copy the first study's rows in the main tables, until there are so many studies."""
    with store.write() as session:
        sql = session.connection().exec_driver_sql
        wanted = total - session.scalar(select(func.count()).select_from(Study))
        # This turns off the foreign keys' checks and the counting, and the indexes are quicker made afterwards.
        sql("SET LOCAL session_replication_role = replica; SET LOCAL maintenance_work_mem = '500MB'")
        for table in (schema.metadata.tables[name] for name in COPIED):
            for index in table.indexes:
                index.drop(session.connection())
            names = ", ".join(f'"{column.name}"' for column in table.columns)
            values = ", ".join(_copied(column) for column in table.columns)
            first = "study_id = 1" if "study_id" in table.columns else "id = 1"
            numbers = f"generate_series({total + 1}, {total + wanted}) AS n"
            sql(f"INSERT INTO {table.name} ({names}) SELECT {values} FROM {table.name}, {numbers} WHERE {first}")
            for index in table.indexes:
                index.create(session.connection())
        counts.start_counting(session.connection())
    with store.read() as session:
        session.connection().exec_driver_sql("VACUUM ANALYZE")
        session.connection().exec_driver_sql("CHECKPOINT")


def _copied(column):
    name = f'"{column.name}"'
    if isinstance(column.type, Integer) and (column.primary_key or column.foreign_keys):
        return f"{name} + CAST(n AS bigint) * {SPACING}"
    return f"md5({name} || n)" if column.name in DISTINCT else name


def _seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
