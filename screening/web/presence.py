"""Recording which study each reader has open, so that two readers are not sent to the same one."""

from collections import defaultdict
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.store.access_tables import User
from screening.store.database import upsert
from screening.store.reading_tables import Presence
from screening.store.terms import now

# The page renews it every 15 seconds.
LASTS = timedelta(seconds=45)


def note_open(session: Session, user: User, study_id: int) -> None:
    """Record that the reader has this study open, and so no other."""
    here = {"study_id": study_id, "seen_at": now()}
    insert = upsert(session, Presence).values(user_id=user.id, **here)
    session.execute(insert.on_conflict_do_update(index_elements=[Presence.user_id], set_=here))


def open_elsewhere(session: Session, user: User) -> dict[int, list[str]]:
    """Return the full names of the other readers who have a study open, by the study's number."""
    present = select(Presence.study_id, User.full_name).join(User).where(Presence.seen_at > now() - LASTS)
    readers = defaultdict(list)
    for study_id, name in session.execute(present.where(User.id != user.id).order_by(User.full_name)):
        readers[study_id].append(name)
    return dict(readers)
