"""Run by release 0.1.0's own code, to write a data folder and its backup: DATA_DIR BACKUP_DIR [DATABASE_URL].

Prints each study as that release's API gave it, by the name that it has here.
"""

import copy
import json
import sys
from pathlib import Path

from screening.dicom.standin import StandInPacs

from screening.eye.terms import Action, Grade
from screening.pipeline import review, withdrawal
from screening.settings import Settings
from screening.store import backup
from screening.store.tables import Study
from screening.web import front_desk, records, worklist
from tests.support.assessments import assess_as
from tests.support.dicom import two_eyes
from tests.support.service import Clinic

STUDIES = {}


def visit(name, grade, patient, eyes=slice(None), side=128, **attributes):
    clinic.assess = assess_as(grade)
    datasets = two_eyes(side, **{"PatientID": patient, "PatientName": f"Family{patient}^Given"} | attributes)[eyes]
    STUDIES[name] = clinic.screen(*datasets)
    return datasets


def sign(name, **decision):
    decision = review.Decision(clinic.study(STUDIES[name]).revision, **decision)
    with clinic.store.write() as session:
        review.sign(session, STUDIES[name], decision, "Sample Reader", clinic.settings.floors)
    clinic.drain()


def withdraw(name):
    withdrawal.withdraw(clinic.store, clinic.study(STUDIES[name]).photographs[0].id, "administrator")
    clinic.drain()


with StandInPacs() as pacs:
    data_dir, backup_dir, *url = sys.argv[1:]
    clinic = Clinic(Settings(data_dir=Path(data_dir), pacs=pacs.url, database_url=url[0] if url else None))
    left = slice(1, None)

    visit("booked", "high", "1")
    sign("booked", action=Action.REFER)
    with clinic.store.write() as session:
        front_desk.mark(session, STUDIES["booked"], 2, True, "Sample Desk")
    visit("ticked off", "low", "10")
    sign("ticked off", action=Action.RESCREEN)
    with clinic.store.write() as session:
        front_desk.mark(session, STUDIES["ticked off"], 2, True, "Sample Desk")
    visit("amended", "low", "2")
    sign("amended", action=Action.RESCREEN)
    sign("amended", grade=Grade.HIGH, note="A notch. No action was named.")
    visit("to retake", "ungradable", "3", StudyDate="20260101")
    sign("to retake", action=Action.RETAKE)
    visit("came back", "low", "3")
    visit("withdrawn", "high", "4", left, side=130)
    sign("withdrawn", action=Action.REFER)
    withdraw("withdrawn")

    (stray,) = copy.deepcopy(visit("contradicted", "low", "5")[left])
    stray.PatientID = "6"
    STUDIES["held"] = clinic.screen(stray)

    visit("one eye", "low", "7", left)
    sign("one eye", eyes="L")
    visit("one eye again", "low", "7", left)
    visit("another under that ID", "low", "7", left, PatientName="Other^Person", PatientSex="M")
    visit("one eye, withdrawn", "low", "8", left)
    sign("one eye, withdrawn", eyes="L")
    visit("on a withdrawn record", "low", "8", left)
    withdraw("one eye, withdrawn")
    visit("child", "low", "9", PatientBirthDate="20210101")

    backup.back_up(clinic.store, Path(backup_dir))
    with clinic.store.read() as session:
        rows = {name: session.get_one(Study, each) for name, each in STUDIES.items()}
        given = {
            name: records.StudyDetail.of(row, worklist.Sent.NO).model_dump(mode="json") for name, row in rows.items()
        }
    print(json.dumps(given))
