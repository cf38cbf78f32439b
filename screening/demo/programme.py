"""Filling every page of the demo with sample patients, whose pictures are the sample or are altered from it."""

import threading
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlalchemy import select

from screening.demo import camera
from screening.demo.clinic import Clinic
from screening.dicom.ophthalmic import StudyIdentity
from screening.eye.clinical import Examination, EyeExamination, OtherFinding, Tonometry
from screening.eye.terms import Action, Grade
from screening.pathway.follow_ups import Progress, record_progress
from screening.reading.examining import record_examination
from screening.reading.second_reading import read_again
from screening.reading.signing import Decision, Signer, sign
from screening.samples.altered import Variant
from screening.store.database import Store, lock_register
from screening.store.programme_tables import SecondReading
from screening.store.tables import Backfill, Study
from screening.store.terms import FollowUpOutcome, Role, today
from screening.web.auth.accounts import add_user

MADE_UP = "Made up for the demo."
# Each visit's patient number, and how many days ago it was.
VISITS = {
    "from the archive": (12, 2000),
    "due a rescreen": (3, 740),
    "smaller cup": (4, 300),
    "seen at the hospital": (5, 90),
    "booked": (6, 40),
    "referred": (7, 2),
    "disputed": (8, 1),
    "in doubt": (8, 0),
    "held": (9, 0),
    "grown cup": (4, 0),
    "raised pressure": (10, 0),
    "blurred": (11, 0),
}
# How the right and the left eye look, where either is altered.
LOOKS = {
    "booked": (Variant.NOTCHED, Variant.NORMAL),
    "referred": (Variant.CUPPED, Variant.CUPPED),
    "grown cup": (Variant.NORMAL, Variant.NOTCHED),
    "blurred": (Variant.NORMAL, Variant.BLURRED),
}


def fill(clinic: Clinic, folder: Path, stopping: threading.Event) -> None:
    """Send the visits, and do to each what a photographer, two readers and the front desk might."""
    store, visits = clinic.store, _visits()
    with store.write() as session:
        session.add(Backfill(study_uid=visits["from the archive"].study_uid))
        users = [add_user(session, f"reader{n}", f"Sample Reader {n}", Role.READER) for n in (1, 2)]
        session.flush()
        first, second = (Signer(user.full_name, user.id) for user in users)
    studies = [camera.sample_study(folder, visit, *LOOKS.get(name, ())) for name, visit in visits.items()]
    clinic.screen([file for study in studies for file in study], stopping)
    with store.read() as session:
        named = select(Study.id).order_by(Study.id)
        ids = {
            name: session.scalars(named.filter_by(uid=visit.study_uid)).first() or 0 for name, visit in visits.items()
        }

    _read(store, ids, first)
    with store.write() as session:
        lock_register(session)
        raised = EyeExamination(28, Tonometry.APPLANATION), EyeExamination(19, Tonometry.APPLANATION)
        record_examination(session, ids["raised pressure"], Examination(*raised, True), "Sample Photographer")
        for name, outcome in (("booked", None), ("seen at the hospital", FollowUpOutcome.OTHER_DISEASE)):
            follow_up, day = session.get_one(Study, ids[name]).follow_ups[-1], today() + timedelta(0 if outcome else 30)
            record_progress(session, follow_up.id, follow_up.version, Progress(True, day, outcome), "Sample Desk")
        reading = session.scalars(select(SecondReading).filter_by(study_id=ids["disputed"])).one()
        read_again(
            session, reading.id, reading.study.revisions[-1].id, Grade.SUSPECT, MADE_UP, users[1].id, second.name
        )
    clinic.screen([], stopping)


def _visits() -> dict[str, StudyIdentity]:
    visits, altered = {}, {VISITS[name][0] for name in LOOKS}
    for name, (number, days) in VISITS.items():
        visit = camera.sample_visit(number, altered=number in altered)
        born = today().replace(year=today().year - 45 - 3 * number, day=1)
        demographics = replace(visit.demographics, birth_date=born, sex="FM"[(number + (name == "in doubt")) % 2])
        visits[name] = replace(visit, demographics=demographics, began_at=visit.began_at - timedelta(days))
    visits["held"] = replace(visits["held"], study_uid=visits["in doubt"].study_uid)
    return visits


def _read(store: Store, ids: dict[str, int], reader: Signer) -> None:
    macula = Examination(left=EyeExamination(other_findings=(OtherFinding.MACULAR_DISEASE,)))
    decisions = {
        "due a rescreen": Decision(0),
        "smaller cup": Decision(0),
        "seen at the hospital": Decision(0, examination=macula, action=Action.REFER, note=MADE_UP),
        "booked": Decision(0, grade=Grade.SUSPECT, note=MADE_UP),
        "referred": Decision(0, grade=Grade.HIGH, note=MADE_UP),
        "disputed": Decision(0, grade=Grade.LOW, note=MADE_UP),
        "blurred": Decision(0),
    }
    for name, decision in decisions.items():
        with store.write() as session:
            study = session.get_one(Study, ids[name])
            sign(session, store.settings, study.id, replace(decision, revision=study.revision), reader)
