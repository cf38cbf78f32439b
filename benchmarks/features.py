"""What the record's pages and changes cost, at a usual size and at ten or a hundred times that.

The times are CPU time, of the site and its client together, on SQLite, so they hold on a busy machine too.
"""

import time
from datetime import date, timedelta
from functools import partial
from statistics import median

from sqlalchemy import MetaData, insert, select

from benchmarks import records
from benchmarks.figures import Figure
from screening.demo.pacs import StandInPacs
from screening.pathway.letters.printing import MOST_LETTERS, Choice, Printing
from screening.pipeline.building import study_result
from screening.settings import Settings
from screening.store import counts, schema
from screening.store.audit import Actor
from screening.store.database import Store, open_engine
from screening.web.server import WebServer
from tests.support.care import api, decide, visit
from tests.support.minio import Minio
from tests.support.service import Clinic
from tests.support.web import signed_in

# Studies stored, and one patient's visits.
SIZES = ((1_000, 5), (100_000, 50))
PAGES = (
    "/actions",
    "/api/follow-ups",
    "/camera",
    "/programme",
    "/api/programme",
    "/second-reading",
    "/letters",
    "/operations",
    "/audit",
    "/metrics",
)
BUCKET_STUDIES = 10


def figures(photographs, folder):
    for stored, visits in SIZES:
        with StandInPacs() as pacs:
            settings = Settings(data_dir=folder / str(stored), pacs=pacs.url, web_port=0, sites=records.SITES)
            clinic = Clinic(settings)
            with clinic.store, WebServer(clinic.store) as site:
                records.fill(clinic.store, stored)
                with clinic.store.write() as session:  # As a running service's heartbeats would have.
                    counts.fold(session.connection())
                yield Figure(f"{stored:,} studies: the upgrade from release 0.1", _upgrade(clinic.store, folder), "s")
                yield from _pages(site)
                yield from _patient(clinic, site, visits)
    yield from _returning_patient(folder)
    yield from _letters(folder)
    yield from _files(photographs, folder)


def cpu(name, action):
    start = time.process_time()
    action()
    return Figure(f"  {name}", 1000 * (time.process_time() - start), "ms")


def _pages(site):
    browser = signed_in(site, "admin", "administrator")
    for path in PAGES:
        browser.get(path).raise_for_status()
        yield cpu(path, lambda path=path: browser.get(path))
    for path in ("/api/studies.csv", "/api/studies.xlsx"):
        yield cpu(path, lambda path=path: browser.get(f"{path}?state=all", timeout=900).raise_for_status())


def _patient(clinic, site, visits):
    def screen(number, patient_id="1"):
        day = date.today() - timedelta(days=100 * (visits - number))  # noqa: DTZ011
        return visit(clinic, "low", PatientID=patient_id, StudyDate=f"{day:%Y%m%d}", StudyID=str(number))

    def ask(client, method, path, **options):
        return lambda: client.request(method, path, timeout=900, **options).raise_for_status()

    for number in range(visits - 1):
        decide(clinic, study_id := screen(number), action="rescreen")
    clinic.drain()
    yield cpu(f"Screening visit {visits} of one patient, without the networks", lambda: screen(visits))
    person, other = (clinic.study(each).person_id for each in (study_id, screen(0, "2")))
    browser, program = signed_in(site, "admin", "administrator"), api(site, "admin", "administrator")
    for name, path in (("page", f"/patients/{person}"), ("visit's page", f"/studies/{study_id}")):
        browser.get(path)
        yield cpu(f"Their {name}", ask(browser, "GET", path))
    yield cpu("Their record as JSON", ask(program, "GET", record := f"/api/patients/{person}"))
    yield cpu("Signing", ask(program, "POST", f"/api/studies/{study_id + 1}/review", json={"revision": 1}))
    yield cpu("Merging them", ask(program, "POST", f"/api/patients/{other}/merge", json={"other": person}))
    yield cpu("Undoing that", ask(program, "POST", f"{record}/unmerge"))
    renamed = {"patient_id": "1", "issuer": "", "patient_name": "A^B", "birth_date": None, "sex": ""}
    yield cpu("Correcting their name", ask(program, "PUT", record, json=renamed))
    yield cpu("Sending every result again", clinic.drain)
    yield cpu("Erasing them", ask(program, "DELETE", record))


def _returning_patient(folder):
    """Screen and sign 52 visits of one patient, and the first visits of five others, without the networks."""

    def screen(patient_id, number):
        day = date(2003, 1, 1) + timedelta(days=100 * number)
        start = time.process_time()
        decide(clinic, visit(clinic, "low", PatientID=patient_id, StudyDate=f"{day:%Y%m%d}"))
        clinic.drain()
        return 1000 * (time.process_time() - start)

    clinic = Clinic(Settings(data_dir=folder / "returning"))
    with clinic.store:
        last = median([screen("1", number) for number in range(52)][-5:])
        first = median(screen(f"other {number}", 0) for number in range(5))
    yield Figure("A patient's first visit, with no destination", first, "ms")
    yield Figure("Their 50th, as a multiple of that", last / first, "", at_most=2)


def _letters(folder):
    """Print one follow-up's letters as often as a batch may hold."""
    clinic = Clinic(Settings(data_dir=folder / "letters"))
    with clinic.store:
        for number, (grade, name) in enumerate((("low", "result letters"), ("high", "referrals")), 1):
            decide(clinic, visit(clinic, grade, PatientID=grade))
            printing = Printing(clinic.store, [number] * MOST_LETTERS, Choice(), partial(study_result, clinic.store))
            yield cpu(f"{MOST_LETTERS} {name}", lambda job=printing: (list(job), job.finish("Desk", Actor("desk", ""))))


def _upgrade(store, folder):
    """Put the same rows in the first release's tables, and time their migration."""
    from alembic import command

    settings = Settings(data_dir=folder / f"{store.settings.data_dir.name}-released")
    engine, released = open_engine(settings), MetaData()
    with engine.begin() as target, store.read() as session:
        target.exec_driver_sql("BEGIN")
        command.upgrade(schema.alembic_config(target), "0001")
        released.reflect(target)
        for name in ("studies", "study_terms", "revisions", "reviews", "deliveries"):
            source = MetaData()
            source.reflect(session.connection(), only=[name])
            rows = session.execute(select(source.tables[name])).mappings()
            gone = (
                {"patient_key": str(row.get("id")), "revision_id": row.get("id"), "tried": True, **row} for row in rows
            )
            columns = released.tables[name].columns.keys()
            target.execute(insert(released.tables[name]), [{key: row.get(key) for key in columns} for row in gone])
    engine.dispose()
    start = time.process_time()
    Store(settings).close()
    return time.process_time() - start


def _files(photographs, folder):
    with StandInPacs() as pacs, Minio(folder / "minio") as minio:
        for name, bucket_url in (("folder", None), ("bucket", minio.url)):
            clinic = Clinic(Settings(data_dir=folder / name, pacs=pacs.url, bucket_url=bucket_url))
            first, *studies = photographs.studies(1 + BUCKET_STUDIES)
            with clinic.store:
                clinic.screen(*first)
                start = time.process_time()
                for study in studies:
                    clinic.screen(*study)
                milliseconds = 1000 * (time.process_time() - start) / BUCKET_STUDIES
            yield Figure(f"A study through a {name}, without the networks", milliseconds, "ms")
