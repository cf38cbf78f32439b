"""Removing files that the database no longer refers to, even if the process stops just after the commit.

The transaction that drops the rows also lists their files in `pending_removals`. The next caller of `remove_files`
removes whatever is still listed.
"""

from collections.abc import Iterable

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from screening.store.database import Store
from screening.store.work_tables import PendingRemoval

BATCH = 500


def schedule(session: Session, files: Iterable[str | None], *, journal: bool = False) -> None:
    """List files to remove after the commit. With `journal`, the database's journal is to be emptied too."""
    session.add_all(PendingRemoval(file=name) for name in set(filter(None, files)))
    if journal:
        session.add(PendingRemoval(file=None))


def remove_files(store: Store) -> None:
    """Remove every file that is listed."""
    listed = select(PendingRemoval.id, PendingRemoval.file).where(PendingRemoval.file.is_not(None)).limit(BATCH)
    while True:
        with store.read() as session:
            rows = session.execute(listed).all()
        if not rows:
            return
        store.files.remove(row.file for row in rows)
        _done(store, [row.id for row in rows])


def empty_journal(store: Store) -> bool:
    """Empty the journal if an erasure asked for that. Return False if a long read, such as a backup, prevents it."""
    with store.read() as session:
        asked = session.scalars(select(PendingRemoval.id).filter_by(file=None)).all()
    if asked:
        if not store.empty_journal():
            return False
        _done(store, asked)
    return True


def _done(store: Store, ids: Iterable[int]) -> None:
    with store.write() as session:
        session.execute(delete(PendingRemoval).where(PendingRemoval.id.in_(ids)))
