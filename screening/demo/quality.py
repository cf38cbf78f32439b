"""Half a year of made-up history for the demo's Programme pages, from three cameras of which one has drifted.

Screening this many studies would take minutes, so only the rows that those pages read are written. The studies
that they belong to are withdrawn ones from the archive, which no list of work shows.
"""

import math
import random
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from sqlalchemy import insert
from sqlalchemy.orm import Session

from screening.eye.reasons import Code
from screening.eye.thresholds import ON_OFFER
from screening.programme.cameras import enrol_camera
from screening.programme.counting import AGE_BANDS
from screening.programme.watching import WEEKS, watch_cameras
from screening.programme.weights import weights_of
from screening.settings.sites import MAIN_SITE
from screening.store.database import Store
from screening.store.patient_tables import Patient
from screening.store.quality_tables import ObservedPhotograph, ProgrammeStudy, Stratum, WeightsInUse
from screening.store.tables import Photograph, Study
from screening.store.terms import PhotographState, StudyState, today
from screening.store.watch_values import CameraObservation

# Each camera's picture width, and the disc's share of its pictures' height.
CAMERAS = {"Made-up camera A": (2576, 0.17), "Made-up camera B": (2048, 0.19), "Made-up camera C": (2576, 0.17)}
DRIFTED, DRIFTED_DAYS = "Made-up camera C", 12
STUDIES_A_DAY = 4


def add_history(store: Store) -> None:
    chance, weights = random.Random(0), weights_of(store.settings)
    days = [today() - timedelta(days) for days in range(7 * (WEEKS - 1), -1, -1)]
    visits = [(day, camera) for day in days for camera in list(CAMERAS) * STUDIES_A_DAY]
    with store.write() as session:
        for camera in CAMERAS:
            enrol_camera(session, MAIN_SITE, camera, "")
        counted, observed = [], []
        for (day, camera), (study_id, photograph_ids) in zip(visits, _add_studies(session, len(visits)), strict=True):
            diseased = chance.random() < 0.07
            eyes = [_photograph(chance, weights, camera, day, diseased) for _ in photograph_ids]
            row = {"study_id": study_id, "site": MAIN_SITE, "camera": camera, "model_version": weights.model_version}
            counted.append(row | _figures(chance, day, eyes, diseased))
            observed += [
                row | {"photograph_id": number, "day": day, "observation": eye}
                for number, eye in zip(photograph_ids, eyes, strict=True)
            ]
        session.connection().execute(insert(ProgrammeStudy), counted)
        session.connection().execute(insert(ObservedPhotograph), observed)
    watch_cameras(store)


def _add_studies(session: Session, count: int) -> list[tuple[int, list[int]]]:
    """Add empty studies, and return the number of each with those of its two photographs."""

    def add(table: type[Patient | Study | Photograph], rows: list[dict[str, Any]]) -> list[int]:
        return sorted(session.connection().scalars(insert(table).returning(table.id), rows))

    who = {"site": MAIN_SITE, "patient_name": "Made-up^History"}
    study = who | {"state": StudyState.WITHDRAWN, "backfill": True}
    people = add(Patient, [who] * count)
    studies = add(Study, [study | {"uid": f"2.25.{n}", "person_id": n, "filed_under_id": n} for n in people])
    gone = {"state": PhotographState.WITHDRAWN, "has_pixels": False, "reason": "Made up for the demo."}
    photographs = add(Photograph, [gone | {"study_id": n, "uid": f"2.25.{n}.{eye}"} for n in studies for eye in (1, 2)])
    return [(number, photographs[2 * index : 2 * index + 2]) for index, number in enumerate(studies)]


def _photograph(
    chance: random.Random, weights: WeightsInUse, camera: str, day: date, diseased: bool
) -> CameraObservation:
    width, disc = CAMERAS[camera]
    seen = CameraObservation(
        width, None, None, None, None, None, None, *(chance.gauss(m, m / 7) for m in (0.4, 0.05, 0.3))
    )
    if camera == DRIFTED and (today() - day).days < DRIFTED_DAYS and chance.random() < 1 / 3:
        return replace(seen, refusal=Code.GLARE, brightness=chance.gauss(0.7, 0.08))
    if chance.random() < 0.03:
        return replace(seen, refusal=chance.choice([Code.BLURRED, Code.BLURRED, Code.DARK, Code.CUT_OFF, Code.GLARE]))
    odds = math.exp(chance.gauss(3 * diseased - 1.8, 1.3)) * weights.suspect_probability
    return replace(
        seen,
        flagged=odds / (1 + odds) >= weights.suspect_probability,
        cdr=chance.gauss(0.44 + 0.2 * diseased, 0.07),
        risk=odds / (1 + odds),
        haze=chance.gauss(0.042, 0.005),
        disc=chance.gauss(disc, 0.012),
    )


def _figures(chance: random.Random, day: date, eyes: list[CameraObservation], diseased: bool) -> dict[str, object]:
    """Every study is signed. A fifth of the cleared ones are read again, and most referred patients have been seen."""
    flagged, refused = any(eye.flagged for eye in eyes), sum(eye.refusal is not None for eye in eyes)
    stratum = Stratum.FLAGGED if flagged else Stratum.SAMPLED if chance.random() < 0.2 else Stratum.UNCHECKED
    stratum_if_graded = stratum if flagged or not refused else None
    referred, wait = flagged and (diseased or chance.random() < 0.2), chance.randrange(10, 70)
    seen = referred and wait < (today() - day).days
    return {
        "month": day.replace(day=1),
        "reader": f"Sample Reader {chance.choice((1, 2))}",
        "age": chance.choice(list(AGE_BANDS.values())[1:]),
        "sex": chance.choice("FM"),
        "ethnic_group": chance.choice(["Made-up group 1", "Made-up group 2", ""]),
        "patients": 1,
        "photographs": len(eyes),
        "unusable_photographs": refused,
        "ungradable": int(stratum_if_graded is None),
        "minutes_to_read": int(chance.expovariate(1 / 600)),
        "agreed": int(referred or not flagged),
        "referred": int(referred),
        "first_referred": int(referred),
        "days_to_be_seen": wait if seen else None,
        "glaucoma": int(seen and diseased),
        "agreed_twice": int(not diseased) if stratum_if_graded is Stratum.SAMPLED else None,
        "stratum": stratum_if_graded,
        "diseased": diseased and stratum is not Stratum.UNCHECKED,
        "flagged_up_to": sum(max(eye.risk or 0 for eye in eyes) >= each for each in ON_OFFER),
    }
