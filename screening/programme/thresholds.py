"""A camera's own threshold for `suspect`: what each one on offer would have done, and setting one."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.eye.assessment import Assessment
from screening.eye.photograph import DecodedPhotograph
from screening.eye.terms import Floors
from screening.eye.thresholds import ON_OFFER, at_threshold
from screening.programme.estimates import Estimate
from screening.programme.weights import weights_in_use
from screening.store.patient_tables import Camera
from screening.store.quality_tables import ProgrammeStudy

# With fewer, a sensitivity's interval is wider than any difference between two thresholds.
FEWEST_DISEASED, FEWEST_HEALTHY = 30, 100

Assess = Callable[[DecodedPhotograph], Assessment]


@dataclass(frozen=True)
class Trial:
    """What one threshold would have done, over a camera's patients whose diagnosis is known."""

    threshold: float
    flagged: Estimate
    missed: Estimate
    false_alarms: Estimate


@dataclass(frozen=True)
class Trials:
    """`in_force` is the camera's own threshold if `is_own`, and otherwise the service's, once a worker has started."""

    model_version: str
    diseased: int
    healthy: int
    enough: bool
    trials: list[Trial]
    in_force: float | None
    is_own: bool


def for_camera(assess: Assess, camera: Camera | None, floors: Floors) -> Assess:
    """Grade by the camera's own threshold, if it has one for these weights."""

    def assess_there(picture: DecodedPhotograph) -> Assessment:
        found = assess(picture)
        threshold = _own_threshold(camera, found.model_version) if camera else None
        return at_threshold(found, threshold, floors) if threshold else found

    return assess_there


def try_thresholds(session: Session, camera: Camera) -> Trials:
    """Try each threshold on offer, on the camera's patients whom the weights in use graded."""
    row, weights = ProgrammeStudy, weights_in_use(session)
    own = row.site == camera.site, row.camera == camera.name
    latest = select(row.model_version).where(*own, row.model_version > "").order_by(row.study_id.desc()).limit(1)
    version = weights.model_version if weights else session.scalar(latest) or ""
    cases = session.execute(
        select(row.diseased, row.flagged_up_to, func.count())
        .where(*own, row.model_version == version)
        .where(row.stratum.is_not(None), row.diseased.is_not(None), row.flagged_up_to.is_not(None))
        .group_by(row.diseased, row.flagged_up_to)
    ).all()

    def flagged(diseased: bool, index: int) -> int:
        return sum(count for truth, up_to, count in cases if truth == diseased and (up_to or 0) > index)

    diseased, healthy = flagged(True, -1), flagged(False, -1)
    trials = [
        Trial(
            threshold,
            flagged=Estimate.share(flagged(True, index) + flagged(False, index), diseased + healthy),
            missed=Estimate.share(diseased - flagged(True, index), diseased),
            false_alarms=Estimate.share(flagged(False, index), healthy),
        )
        for index, threshold in enumerate(ON_OFFER)
    ]
    enough, its_own = diseased >= FEWEST_DISEASED and healthy >= FEWEST_HEALTHY, _own_threshold(camera, version)
    in_force = its_own or (weights.suspect_probability if weights else None)
    return Trials(version, diseased, healthy, enough, trials, in_force, its_own is not None)


def set_threshold(session: Session, camera: Camera, threshold: float | None) -> None:
    """Give a camera its own threshold for new photographs or, with None, take it away."""
    tried = try_thresholds(session, camera)
    if threshold is not None and threshold not in ON_OFFER:
        raise ScreeningError(f"A camera's threshold is one of {', '.join(map(str, ON_OFFER))}.")
    if threshold is not None and not tried.enough:
        raise ScreeningError(
            f"Too few cases: this camera has {tried.diseased} patients with disease and {tried.healthy} without, "
            f"and a threshold needs {FEWEST_DISEASED} and {FEWEST_HEALTHY}."
        )
    camera.suspect_probability, camera.model_version = threshold, None if threshold is None else tried.model_version


def _own_threshold(camera: Camera, model_version: str) -> float | None:
    return camera.suspect_probability if camera.model_version == model_version else None
