"""How long a camera's Modality Worklist query takes with 100,000 orders stored and 200 due today.

Each time is a median. The lookup is the service's own part: finding the orders, auditing the query and building the
answers. The whole query is a run of DCMTK's findscu, from its start to its end, against a listener in this process.
The day with no orders shows how much of that is findscu's start-up and the association.
"""

import statistics
import subprocess
import time
from datetime import timedelta

from pydicom import Dataset
from sqlalchemy import insert

from benchmarks.figures import Figure
from screening.orders.modality_worklist import answer_query
from screening.orders.placing import enrol_site
from screening.settings import Settings
from screening.store.database import Store
from screening.store.order_tables import Order
from screening.store.patient_tables import Patient
from screening.store.terms import today
from screening.workers.service import listening
from tests.support.programs import require_program
from tests.support.servers import Postgresql

ORDERS, A_DAY, DAYS_AHEAD, REPEATS = 100_000, 200, 30, 9
TARGET_MILLISECONDS = 100
KEYS = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyInstanceUID")
STEP_KEYS = (
    "Modality",
    "ScheduledProcedureStepStartDate",
    "ScheduledProcedureStepStartTime",
    "ScheduledProcedureStepID",
)


def figures(folder):
    yield from _figures("SQLite", Settings(data_dir=folder / "sqlite", dicom_port=0))
    with Postgresql(durable=True) as server:
        settings = Settings(data_dir=folder / "postgresql", database_url=server.create_database(), dicom_port=0)
        yield from _figures("PostgreSQL", settings)


def _figures(database, settings):
    queries = {
        "today's 200": ({}, {"ScheduledProcedureStepStartDate": f"{today():%Y%m%d}", "Modality": "OP"}, A_DAY),
        "a day with no orders": ({}, {"ScheduledProcedureStepStartDate": "20000101"}, 0),
        "one patient, by ID": ({"PatientID": "P321"}, {}, 1),
        "one patient, by name": ({"PatientName": "family321x*"}, {}, 1),
    }
    with Store(settings) as store:
        _fill(store)
        with listening(store) as listener:
            for name, (keys, step_keys, count) in queries.items():
                keys, step_keys = dict.fromkeys(KEYS, "") | keys, dict.fromkeys(STEP_KEYS, "") | step_keys
                assert len(_look_up(store, keys, step_keys)) == count
                lookup, whole = _median(_look_up, store, keys, step_keys), _median(_findscu, listener, keys, step_keys)
                yield Figure(f"{database}: {name}, the lookup", lookup, "ms", at_most=TARGET_MILLISECONDS)
                yield Figure(f"{database}: {name}, the whole query", whole, "ms", at_most=TARGET_MILLISECONDS)


def _fill(store):
    numbers = range(1, ORDERS + 1)
    patients = [{"id": n, "site": "main", "patient_id": f"P{n}", "patient_name": f"Family{n}x^Given"} for n in numbers]
    orders = [
        {"site": "main", "person_id": n, "accession_number": f"A{n}", "study_uid": f"2.25.{n}"}
        | {"scheduled_on": today() + timedelta(days=DAYS_AHEAD - (n - 1) // A_DAY)}
        for n in numbers
    ]
    with store.write() as session:
        enrol_site(session, "main")
        session.execute(insert(Patient), patients)
        session.execute(insert(Order), orders)
        if not store.is_sqlite:
            session.connection().exec_driver_sql("ANALYZE")


def _look_up(store, keys, step_keys):
    query, step = Dataset(), Dataset()
    query.update(keys)
    step.update(step_keys)
    query.ScheduledProcedureStepSequence = [step]
    return list(answer_query(store, query, "CAMERA"))


def _findscu(listener, keys, step_keys):
    keys = keys | {f"ScheduledProcedureStepSequence[0].{keyword}": value for keyword, value in step_keys.items()}
    options = [part for keyword, value in keys.items() for part in ("-k", f"{keyword}={value}")]
    command = [require_program("findscu", "dcmtk"), "-q", "-W", "127.0.0.1", str(listener.port), *options]
    subprocess.run(command, check=True)


def _median(run, *arguments):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        run(*arguments)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)
