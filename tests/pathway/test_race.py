"""Arrivals, corrections, merges, signatures and bookings at once, on PostgreSQL."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from sqlalchemy import select

from screening.errors import ScreeningError, UnavailableError
from screening.patients.correcting import correct, merge, unmerge
from screening.settings import Settings
from screening.store.database import lock_patients
from screening.store.patient_tables import Patient
from screening.store.tables import FollowUp, Study
from tests.support.care import ANN, arrange, decide, visit
from tests.support.dicom import two_eyes
from tests.support.service import Clinic

PEOPLE = [ANN | {"PatientID": str(number)} for number in (1, 2, 3)]
ROUNDS = 15


def test_nothing_deadlocks_and_each_patient_ends_with_one_next_step(tmp_path, postgresql):
    clinic = Clinic(Settings(data_dir=tmp_path, database_url=postgresql.create_database(migrated=True)))
    years = itertools.count(2002)
    for person in PEOPLE:
        decide(clinic, visit(clinic, "high", **person))

    def arrive(chance):
        clinic.send(*two_eyes(64, StudyDate=f"{next(years)}0101", **chance.choice(PEOPLE)))

    def rename(chance):
        with clinic.store.read() as session:
            patient = session.get_one(Patient, chance.randint(1, 3))
        clinic.act(correct, patient.id, replace(patient.demographics, patient_name=f"Abara^Ann^{chance.choice('ABC')}"))

    def join_and_part(chance):
        first, second = chance.sample(range(1, 4), 2)
        clinic.act(merge, first, second)
        clinic.act(unmerge, first)

    def keep_doing(action):
        chance = random.Random(action.__name__)
        for _ in range(ROUNDS):
            with suppress(ScreeningError):
                try:
                    action(chance)
                except UnavailableError as error:  # which is how a deadlock shows
                    raise AssertionError(error) from error

    def sign(chance):
        decide(clinic, chance.randint(1, 3), note=f"Note {chance.random()}.")

    def book(chance):
        arrange(clinic, chance.randint(1, 3), booked=chance.random() < 0.5)

    def work(_):
        clinic.run("analyse", "report")

    actions = arrive, rename, join_and_part, sign, book, work
    with clinic.store, ThreadPoolExecutor(len(actions)) as threads:
        list(threads.map(keep_doing, actions))
        with clinic.store.read() as session:
            live = select(Study.person_id).join(Study.follow_ups).where(FollowUp.ending.is_(None))
            assert sorted(session.scalars(live)) == [1, 2, 3]
            assert len(session.scalars(select(Study.id)).all()) == len(PEOPLE) + ROUNDS
    assert "deadlock" not in postgresql.log.read_text()


def test_two_patients_cannot_be_locked_without_the_register(clinic):
    for person in PEOPLE[:2]:
        clinic.send(*two_eyes(64, **person))
    with pytest.raises(RuntimeError, match="lock the register"), clinic.store.write() as session:
        lock_patients(session, 1, 2)
