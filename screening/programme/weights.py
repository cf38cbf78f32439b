"""Which weights the workers use, and the audit of each change."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.analysis.analyzer import thresholds_of, version_of
from screening.settings import Settings
from screening.store import audit
from screening.store.database import Store, lock_names
from screening.store.quality_tables import WeightsInUse

CHANGED = "changed the weights in use"


def weights_in_use(session: Session) -> WeightsInUse | None:
    """Return the weights that the last analysis worker to start loaded, or None if none has."""
    return session.scalar(select(WeightsInUse).order_by(WeightsInUse.id.desc()).limit(1))


def weights_of(settings: Settings) -> WeightsInUse:
    """Describe the weights that these settings name, without loading the networks."""
    thresholds = thresholds_of(settings)
    return WeightsInUse(
        model_version=version_of(settings),
        suspect_probability=thresholds.suspect_probability,
        high_probability=thresholds.high_probability,
    )


def note_weights(store: Store, loaded: WeightsInUse) -> None:
    """Record the weights and thresholds that a worker has loaded, if they differ from those before."""
    with store.write() as session:
        lock_names(session, "weights in use")
        before = weights_in_use(session)
        if before is None or before.description != loaded.description:
            session.add(loaded)
            detail = f"From {before.description} to {loaded.description}" if before else f"To {loaded.description}"
            audit.record(session, audit.SERVICE, CHANGED, detail=detail)
