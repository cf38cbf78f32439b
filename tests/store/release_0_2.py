"""Run by release 0.2.0's own code, to write a data folder and its backup: DATA_DIR BACKUP_DIR [DATABASE_URL].

Prints each study and its follow-ups as that release's API gave them, by the name that the study has here.
"""

import json
import sys
from pathlib import Path

from screening.care.examining import record_examination

from screening.demo.pacs import StandInPacs
from screening.eye.clinical import Examination, EyeExamination, Tonometry
from screening.operations import backup
from screening.settings import Settings
from screening.store.tables import Study
from screening.web.api.records import StudyDetail
from screening.web.front_desk.records import FollowUp
from screening.web.worklist.queries import Sent
from tests.support import care
from tests.support.dicom import two_eyes
from tests.support.service import Clinic

STUDIES = {}


def visit(name, grade, patient, year=2026, signed=True, outcome=None, **decision):
    STUDIES[name] = care.visit(clinic, grade, PatientID=patient, StudyDate=f"{year}0101")
    if signed:
        care.decide(clinic, STUDIES[name], **decision)
    if outcome:
        care.arrange(clinic, clinic.study(STUDIES[name]).follow_up_id, outcome=outcome)


def without_a_fundus(name, patient, reported_first):
    angiograms = two_eyes(128, PatientID=patient, ImageType=["ORIGINAL", "PRIMARY", "", "FA"])
    STUDIES[name] = clinic.send(*angiograms)[0].study_id
    if reported_first:
        clinic.drain()
    with clinic.store.write() as session:
        examination = Examination(EyeExamination(pressure=45, tonometry=Tonometry.REBOUND))
        record_examination(session, STUDIES[name], examination, "Sample Photographer")


with StandInPacs() as pacs:
    data_dir, backup_dir, *url = sys.argv[1:]
    clinic = Clinic(Settings(data_dir=Path(data_dir), pacs=pacs.url, database_url=url[0] if url else None))

    visit("missed", "high", "1", outcome="did-not-attend")
    visit("discharged", "suspect", "2", outcome="no-glaucoma")
    visit("diagnosed", "high", "3", 2024, outcome="glaucoma")
    visit("after the diagnosis", "high", "3", action="rescreen", note="Known.")
    visit("referred", "high", "4", 2024)
    visit("referred again", "high", "4")
    care.arrange(clinic, clinic.study(STUDIES["referred again"]).follow_up_id)
    visit("48 mmHg", "low", "5", examination={"left": {"pressure": 48, "tonometry": "rebound"}})
    visit("wrong clock", "low", "6", 2000)
    visit("unread", "high", "7", signed=False)
    without_a_fundus("declined with a pressure", "8", reported_first=False)
    without_a_fundus("declined before its pressure", "9", reported_first=True)
    clinic.drain()

    backup.back_up(clinic.store, Path(backup_dir))
    with clinic.store.read() as session:
        given = {
            name: StudyDetail.of(study, Sent.NO).model_dump(mode="json")
            | {"follow_ups": [FollowUp.model_validate(each).model_dump(mode="json") for each in study.follow_ups]}
            for name, study in ((name, session.get_one(Study, each)) for name, each in STUDIES.items())
        }
    print(json.dumps(given))
