"""The database's list of destinations: adding those in the settings, and renaming or retiring one."""

import logging

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.network.peer import Peer
from screening.patients.administration import AdministrativeChange, name_study
from screening.settings import Destination, Settings
from screening.store import jobs
from screening.store.database import Store, lock_deliveries, lock_names
from screening.store.deliveries import IS_PENDING, drop
from screening.store.peer_tables import KnownDestination
from screening.store.tables import Delivery
from screening.store.terms import now
from screening.store.work_tables import Heartbeat, Job, Outage

log = logging.getLogger(__name__)


def enrol(store: Store) -> None:
    """Record the destinations in the settings.

    If a new name has the address of a known destination that no worker serves, that destination is renamed.
    """
    settings = store.settings
    with store.write() as session:
        lock_names(session, "destinations")
        known = {each.name: each for each in session.scalars(select(KnownDestination))}
        served = _served(session)
        elsewhere = {name: each for name, each in known.items() if not (each.retired or _is_set(settings, name))}
        for new in (_as_known(each, settings) for each in settings.all_destinations):
            same = [name for name, each in elsewhere.items() if each.address == new.address and name not in served]
            if new.name not in known and len(same) == 1:
                log.info("The destination %s is now called %s", elsewhere.pop(same[0]).name, new.name)
                _rename(session, same[0], new.name)
            session.merge(new)
    for name in elsewhere.keys() - served:
        log.warning("Results are pending for %s, which these settings lack. See `screening destination`", name)


def unserved(session: Session, settings: Settings, by_any_role: bool = False) -> list[str]:
    """Name the known destinations that these settings lack. With `by_any_role`, leave out any that a worker serves."""
    known = select(KnownDestination.name).where(~KnownDestination.retired)
    names = session.scalars(known.union(select(Delivery.destination).where(IS_PENDING))).all()
    served = _served(session) if by_any_role else set()
    return sorted(name for name in names if not _is_set(settings, name) and name not in served)


def rename(change: AdministrativeChange, old: str, new: str) -> None:
    """Move the sent and pending deliveries of an earlier name to a destination in the settings."""
    _require_unserved(change, old)
    if not _is_set(change.settings, new):
        raise ScreeningError(f"No destination is called {new} in these settings. Set it first.")
    destination = next(each for each in change.settings.all_destinations if each.name == new)
    sample = change.session.scalar(select(Delivery).filter_by(destination=old).limit(1))
    if sample and not destination.takes(sample.items[0].result.kind):
        raise ScreeningError(f"{new} does not speak the protocol that {old} did.")
    pending = _rename(change.session, old, new)
    change.effects.append(f"Renamed: {old} to {new}, with the pending results of {pending:,} studies.")
    change.audit("renamed a destination", None, f"{old} to {new}")


def retire(change: AdministrativeChange, name: str) -> None:
    """Drop a destination's pending deliveries, including rejection notes, and queue no more for it."""
    _require_unserved(change, name)
    for study_id in _studies_pending(change.session, name):
        study = lock_deliveries(change.session, study_id)
        for delivery in change.session.scalars(
            select(Delivery).filter_by(study_id=study_id, destination=name).where(IS_PENDING)
        ):
            drop(change.session, delivery, "The destination was retired.")
            change.effects.append(
                f"Never to be sent to {name}: {delivery.revision.title.lower()} of {name_study(study)}."
            )
    _close_lane(change.session, name)
    change.session.merge(KnownDestination(name=name, retired=True))
    change.effects.append(f"Retired: {name}. It gets no more results or withdrawals.")
    change.audit("retired a destination", None, name)


def _rename(session: Session, old: str, new: str) -> int:
    studies = [lock_deliveries(session, each) for each in _studies_pending(session, old)]
    session.execute(update(Delivery).filter_by(destination=old).values(destination=new))
    session.execute(delete(KnownDestination).filter_by(name=old))
    _close_lane(session, old)
    for study in studies:
        jobs.queue(session, jobs.delivery_lane(new), study.id, study)
    return len(studies)


def _close_lane(session: Session, name: str) -> None:
    for table in (Job, Outage):
        session.execute(delete(table).filter_by(lane=jobs.delivery_lane(name)))


def _studies_pending(session: Session, name: str) -> list[int]:
    return sorted(set(session.scalars(select(Delivery.study_id).filter_by(destination=name).where(IS_PENDING))))


def _require_unserved(change: AdministrativeChange, name: str) -> None:
    lock_names(change.session, "destinations")
    if _is_set(change.settings, name):
        raise ScreeningError(f"{name} is in these settings. Take it out of every role's, and restart them, first.")
    known = change.session.get(KnownDestination, name)
    if not (known or change.session.scalar(select(Delivery.id).filter_by(destination=name).limit(1))):
        raise ScreeningError(f"The record knows no destination {name}. `screening destination` lists them.")


def _served(session: Session) -> set[str]:
    beats = session.scalars(select(Heartbeat.lanes).where(Heartbeat.expires_at > now()))
    return {jobs.destination_of(lane) for lanes in beats for lane in lanes.split()}


def _is_set(settings: Settings, name: str) -> bool:
    return any(each.name == name for each in settings.all_destinations)


def _as_known(destination: Destination, settings: Settings) -> KnownDestination:
    try:
        address = str(Peer.of(destination))
    except ScreeningError as error:
        raise ScreeningError(f"Check the settings of the destination {destination.name}. {error}") from error
    sites = tuple(site.name for site in settings.sites if destination.name in site.sends_to)
    return KnownDestination(
        name=destination.name,
        address=address,
        kinds=destination.kinds,
        signed_only=destination.signed_only,
        sites=sites or None,
        retired=False,
    )
