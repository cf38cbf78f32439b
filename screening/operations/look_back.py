"""Searching the archive's last few days for studies that never came, and screening them as live work.

A PACS's routing rule may drop what arrives while the service is down.
"""

import logging
import threading
from datetime import date, timedelta

from sqlalchemy import delete, select, update

from screening.errors import ScreeningError, UnavailableError
from screening.network.query_retrieve import FetchError
from screening.operations.backfill import Fetcher, days, fetching
from screening.store.database import Store, upsert
from screening.store.peer_tables import LookBack, RestoreHold, SeenInArchive, digest_of
from screening.store.tables import Study
from screening.store.terms import today

SECONDS = 600
# After a longer absence, older days are left to `screening backfill`.
MOST_DAYS = 31

log = logging.getLogger(__name__)


def look_back(store: Store, stopping: threading.Event) -> None:
    """Search once. Several listeners may search at the same time, because an instance that comes twice is ignored."""

    def wait(seconds: float) -> None:
        if stopping.wait(seconds):
            raise UnavailableError("The service is stopping.")

    day = today()
    with store.write() as session:
        if not (progress := session.scalar(select(LookBack).order_by(LookBack.first_day))):
            session.add(progress := LookBack(first_day=day, complete_on=day, after_restore=False))
        # A clock that was ahead may have stored days that are still in the future.
        progress.first_day, progress.complete_on = min(progress.first_day, day), min(progress.complete_on, day)
        since = progress.complete_on - timedelta(days=store.settings.look_back_days)
        since = max(since, progress.first_day, day - timedelta(days=MOST_DAYS))
        session.execute(delete(SeenInArchive).where(SeenInArchive.day < day - timedelta(days=MOST_DAYS)))
    problems = []
    try:
        with fetching(store, store.settings.look_back_modalities, wait) as fetcher:
            for each in days(since, day):
                for study_uid in _unseen(store, fetcher.studies_of(each)):
                    wait(0)
                    try:
                        _fetch_if_missing(store, fetcher, study_uid, each, progress.after_restore)
                    except FetchError as error:
                        problems.append(f"A study of {each} could not be fetched. {error}")
    except ScreeningError as error:
        problems.append(str(error))
    if stopping.is_set():
        return
    if problems:
        log.warning("Looking back in the archive: %s", problems[-1])
    outcome = {"problem": problems[-1]} if problems else {"problem": "", "complete_on": day, "after_restore": False}
    with store.write() as session:
        session.execute(update(LookBack).values(outcome))


def _unseen(store: Store, study_uids: list[str]) -> list[str]:
    digests = {uid: digest_of(uid) for uid in study_uids}
    with store.read() as session:
        seen = set(session.scalars(select(SeenInArchive.digest).where(SeenInArchive.digest.in_(digests.values()))))
    return [uid for uid in study_uids if digests[uid] not in seen]


def _fetch_if_missing(store: Store, fetcher: Fetcher, study_uid: str, day: date, after_restore: bool) -> None:
    """Fetch a study that is not here, or of which only the first photograph came before the service went down."""
    with store.read() as session:
        here = session.scalars(select(Study).filter_by(uid=study_uid)).all()
        photographs = [each for study in here for each in study.photographs]
        partial = len(photographs) == 1 and photographs[0].counts and not (here[0].signed_at or here[0].backfill)
    if (partial or not here) and (series := fetcher.series_of(study_uid)):
        if after_restore:
            with store.write() as session:
                session.execute(upsert(session, RestoreHold).values(study_uid=study_uid).on_conflict_do_nothing())
        fetcher.fetch(study_uid, series)
        log.info("Fetched from the archive a study that had not come whole")
    elif not here:
        # Its photographs may be yet to come.
        return
    with store.write() as session:
        session.execute(
            upsert(session, SeenInArchive).values(digest=digest_of(study_uid), day=day).on_conflict_do_nothing()
        )
