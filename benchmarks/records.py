"""Filling a database with the rows that the pages read, as a programme of twelve sites would over time."""

import random
from datetime import timedelta

from sqlalchemy import insert, text

from screening.eye.study import grade_study
from screening.eye.terms import Action, Grade
from screening.pathway.recommending import for_grade
from screening.pathway.triage import place_of
from screening.programme.counting import AGE_BANDS
from screening.programme.drift import control_chart
from screening.programme.signals import SIGNALS, SignalSeries
from screening.settings import Site
from screening.store import patient_tables
from screening.store.patient_tables import Camera, Patient
from screening.store.programme_tables import SecondReading
from screening.store.quality_tables import CameraWatch, ProgrammeStudy, Stratum
from screening.store.search import folded_id, terms_of
from screening.store.tables import Delivery, Finding, FollowUp, Photograph, Review, Revision, Study, StudyTerm
from screening.store.terms import DeliveryState, FollowUpState, PhotographState, StudyState, now
from screening.store.watch_values import CameraObservation
from tests.support.assessments import assessment

A_DAY = 200
READERS = 10
SHARES = {Grade.HIGH: 4, Grade.SUSPECT: 10, Grade.UNGRADABLE: 6, Grade.LOW: 80}
SITES = tuple(Site(name=f"site{number}" if number else "main") for number in range(12))
NOW = now()


def fill(store, count):
    """No worker runs, so nothing is sent. Only the last hundred studies have photographs."""
    chance = random.Random(0)
    studies = [_study(number, NOW - timedelta(days=(count - number) / A_DAY), chance) for number in range(1, count + 1)]
    signed = [each for each in studies if each["signed_at"]]
    result = {"number": 1, "built": True, "verdict": grade_study([], store.settings.floors)}
    photographs = [
        {"id": each[f"{eye}_photograph_id"], "study_id": each["id"], "uid": f"{each['uid']}.{len(eye)}"}
        | {"state": PhotographState.ASSESSED, "eye": eye[0].upper()}
        for each in studies[-100:]
        for eye in ("right", "left")
    ]
    found = {eye: Finding.of(assessment("low", eye)) for eye in "RL"}
    cameras = sorted({(each["site"], each["camera"]) for each in studies})
    rows = {
        patient_tables.KnownSite: [{"name": site.name} for site in SITES[1:]],  # The first comes with the tables.
        Camera: [{"site": site, "name": name} for site, name in cameras],
        Patient: [
            _pick(each, "id", "site", "patient_id", "patient_name") | {"folded_id": folded_id(each["patient_id"])}
            for each in studies
        ],
        Study: studies,
        StudyTerm: [
            {"term": term, "study_id": each["id"]}
            for each in studies
            for term in terms_of(each["patient_name"], each["patient_id"], each["accession_number"])
        ],
        Photograph: photographs,
        Finding: [
            {"photograph_id": each["id"]}
            | _pick(vars(found[each["eye"]]), "assessment", "model_version", "grade", "eye")
            for each in photographs
        ],
        FollowUp: [_follow_up(each, chance) for each in signed],
        Review: [
            {"study_id": each["id"], "reader": "Reader"}
            | _pick(each, "id", "signed_at", "machine_grade", "grade", "action", "urgency")
            for each in signed
        ],
        Revision: [
            {"id": each["id"], "study_id": each["id"], "review_id": each["signed_at"] and each["id"], **result}
            for each in studies
        ],
        Delivery: [
            {"study_id": each["id"], "revision_id": each["id"], "destination": "pacs", "state": DeliveryState.SENT}
            for each in studies
        ],
        SecondReading: [{"study_id": each["id"]} for each in signed[::10]],
        ProgrammeStudy: [_counted(each, chance) for each in studies],
        CameraWatch: [
            {"camera_id": number, "site": site, "charts": _charts(chance)}
            for number, (site, _) in enumerate(cameras, 1)
        ],
    }
    with store.write() as session:
        for table, values in rows.items():
            session.connection().execute(insert(table), values)
    if not store.is_sqlite:  # What autovacuum does in a database that filled over time.
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))


def _pick(row, *names):
    return {name: row[name] for name in names}


def _study(number, at, chance):
    grade = chance.choices(list(SHARES), SHARES.values())[0]
    signed, site = chance.random() < 0.5, chance.randrange(len(SITES))
    family, given = (int(chance.paretovariate(0.3)) for _ in range(2))
    return {
        "id": number,
        "uid": f"2.25.{number}",
        "site": SITES[site].name,
        "person_id": number,
        "filed_under_id": number,
        "patient_name": f"Family{family}x^Given{given}x",
        "patient_id": f"P{number:07}",
        "accession_number": f"A-{number:08}",
        "camera": f"Camera {9 if number == 7 else 1 + site % 3}",
        "taken_at": at.replace(tzinfo=None),
        "received_at": at,
        "state": StudyState.SIGNED if signed else StudyState.UNREAD,
        "signed_at": at if signed else None,
        "action": for_grade(grade).action if signed else None,
        "urgency": for_grade(grade).urgency if signed else None,
        "place": None if signed else place_of(for_grade(grade).urgency, grade),
        "follow_up_id": number if signed else None,
        "revision": 1,
        "grade": grade,
        "machine_grade": grade,
        "rank": grade.rank,
        "right_cdr": chance.random(),
        "left_cdr": chance.random(),
        "right_photograph_id": 2 * number,
        "left_photograph_id": 2 * number + 1,
    }


def _follow_up(study, chance):
    """Rescreens are due after a year here, so that some are. Half of the rest are booked."""
    rescreen = study["action"] is Action.RESCREEN
    booked = study["signed_at"] if not rescreen and chance.random() < 0.5 else None
    return {
        "id": study["id"],
        "study_id": study["id"],
        "site": study["site"],
        "action": study["action"],
        "urgency_rank": study["urgency"].rank,
        "serves": (study["id"],),
        "booked_as": booked and study["urgency"],
        "due_on": study["signed_at"].date() + timedelta(365 if rescreen else 14),
        "state": FollowUpState.BOOKED if booked else FollowUpState.OPEN,
        "booked_at": booked,
        "handled_at": booked,
    }


def _counted(study, chance):
    """Every reader reads for every site, and every kind of patient comes to each, which makes the most groups."""
    signed, grade = bool(study["signed_at"]), study["grade"]
    return _pick(study, "site", "camera") | {
        "study_id": study["id"],
        "month": study["taken_at"].date().replace(day=1),
        "reader": f"Reader {chance.randrange(READERS)}" if signed else "",
        "age": chance.choice(list(AGE_BANDS.values())),
        "sex": chance.choice("FM"),
        "ethnic_group": f"Group {chance.randrange(6)}",
        "patients": 1,
        "photographs": 2,
        "agreed": int(signed),
        "minutes_to_read": chance.randrange(3000) if signed else None,
        "days_to_be_seen": chance.randrange(100) if signed and grade is Grade.HIGH else None,
        "diseased": grade is not Grade.LOW if signed else None,
        "stratum": chance.choice([Stratum.SAMPLED, Stratum.UNCHECKED]) if grade is Grade.LOW else Stratum.FLAGGED,
        "model_version": "1",
        "flagged_up_to": chance.randint(0, 10),
    }


def _charts(chance):
    days = [NOW.date() - timedelta(days) for days in range(175)]
    series = SignalSeries.of(
        [(1, day, [CameraObservation(2000, None, *(chance.random() for _ in range(8)))]) for day in days]
    )
    return {name: control_chart(name, series, series) for name in SIGNALS}
