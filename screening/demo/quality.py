"""Half a year of made-up history for the demo's Programme pages, from three cameras of which one has drifted.

Screening this many studies would take minutes, so only the rows that those pages read are written. The studies
that they name do not exist, so no list, count or search shows them.
"""

import math
import random
from dataclasses import replace
from datetime import date, timedelta

from sqlalchemy import insert

from screening.eye.reasons import Code
from screening.eye.terms import Eye
from screening.eye.thresholds import ON_OFFER
from screening.programme.cameras import enrol_camera
from screening.programme.counting import AGE_BANDS
from screening.programme.watching import WEEKS, watch_cameras
from screening.programme.weights import weights_of
from screening.settings.sites import MAIN_SITE
from screening.store.database import Store
from screening.store.quality_tables import ObservedPhotograph, ProgrammeStudy, Stratum, WeightsInUse
from screening.store.terms import today
from screening.store.watch_values import CameraObservation

# Each camera's picture width, and the disc's share of its pictures' height.
CAMERAS = {"Made-up camera A": (2576, 0.17), "Made-up camera B": (2048, 0.19), "Made-up camera C": (2576, 0.17)}
DRIFTED, DRIFTED_DAYS = "Made-up camera C", 12
STUDIES_A_DAY = 4
# The numbers of the demo's real studies and photographs never reach this.
FIRST_NUMBER = 1_000_000


def add_history(store: Store) -> None:
    chance, weights = random.Random(0), weights_of(store.settings)
    days = [today() - timedelta(days) for days in range(7 * (WEEKS - 1), -1, -1)]
    visits = [(day, camera) for day in days for camera in list(CAMERAS) * STUDIES_A_DAY]
    counted, observed = [], []
    for study_id, (day, camera) in enumerate(visits, FIRST_NUMBER):
        diseased = chance.random() < 0.07
        eyes = [_photograph(chance, weights, camera, day, diseased) for _ in Eye]
        row = {"study_id": study_id, "site": MAIN_SITE, "camera": camera, "model_version": weights.model_version}
        counted.append(row | _figures(chance, day, eyes, diseased))
        observed += [
            row | {"photograph_id": number, "day": day, "observation": eye}
            for number, eye in enumerate(eyes, len(eyes) * study_id)
        ]
    with store.write() as session:
        for camera in CAMERAS:
            enrol_camera(session, MAIN_SITE, camera, "")
    with store.engine.connect() as connection:
        connection.detach()  # The service must never be given a connection that checks no references.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        connection.execute(insert(ProgrammeStudy), counted)
        connection.execute(insert(ObservedPhotograph), observed)
        connection.commit()
    watch_cameras(store)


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
