"""An evaluation by patient, and at other thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from screening.eye.study import grade_study
from screening.eye.terms import Floors, Grade
from screening.eye.thresholds import at_threshold
from screening.training.scoring import Score

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)


def with_patients(scores: Sequence[Score], floors: Floors) -> list[Score]:
    """Add each patient's outcome to the values of their first row. One visit's photographs are graded as one study.

    A patient has glaucoma if any row says so, and is healthy if every row does. An eye with no row is ignored.
    """
    rows = defaultdict(list)
    for index, score in enumerate(scores):
        if score.row.study:
            rows[score.row.study].append(index)
    added = list(scores)
    for indices in rows.values():
        own = [scores[index] for index in indices]
        diagnoses = {score.row.glaucoma for score in own}
        if True in diagnoses or diagnoses == {False}:
            values = {"patient_glaucoma": True in diagnoses, **_outcome(own, floors)}
            added[indices[0]] = replace(own[0], values=own[0].values | values)
    return added


def _outcome(own: list[Score], floors: Floors) -> dict[str, float]:
    # Every row was meant as a photograph, so a declined one leaves its eye unexamined.
    found = [replace(score.assessment, eye=score.row.eye or score.assessment.eye, unreadable=True) for score in own]
    study = grade_study(found, floors)
    flagged = study.grade in (Grade.SUSPECT, Grade.HIGH)
    cleared = not flagged and all(eye.grade is Grade.LOW for eye in study.eyes if eye.index is not None)
    return {"patient_flagged": flagged, "patient_cleared": cleared}


def regraded(scores: Sequence[Score], suspect_probability: float, floors: Floors) -> list[Score]:
    """Return the scores as they would be with another `suspect_probability`."""

    def again(score: Score) -> Score:
        found = at_threshold(score.assessment, suspect_probability, floors)
        return replace(score, assessment=found, values=score.values | {"referred": found.grade is not Grade.LOW})

    return with_patients(list(map(again, scores)), floors)
