"""Verifying files: a whole store or backup for `doctor`, and a camera's instances for storage commitment."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from screening.store.database import Store
from screening.store.files import Files
from screening.store.tables import FILE_COLUMNS, Photograph, Result, Revision

Track = Callable[[list[str]], Iterable[str]]
"""Wraps the names of files, to show progress."""


class Damage(NamedTuple):
    """A file that is missing or damaged, and what it holds."""

    study_id: int
    what: str
    name: str


def file_names(rows: Connection) -> list[str]:
    """List every file that the database refers to."""
    named = (rows.scalars(select(column).where(column.is_not(None))) for column in FILE_COLUMNS)
    return sorted({str(name) for names in named for name in names})


def find_damage(rows: Connection, files: Files, track: Track = iter) -> list[Damage]:
    """Read every file, and list the damaged ones. A file whose row was changed meanwhile is not listed."""
    found = []
    for name in (name for name in track(file_names(rows)) if not files.is_sound(name)):
        for study_id, number in rows.execute(select(Photograph.study_id, Photograph.id).filter_by(file=name)):
            found.append(Damage(study_id, f"photograph {number}, which its sender can send again", name))
        for study_id in rows.scalars(select(Photograph.study_id).filter_by(close_up_file=name)):
            found.append(Damage(study_id, f"a close-up, which `screening rerun {study_id}` makes again", name))
        for study_id, kind in rows.execute(
            select(Revision.study_id, Result.kind).join(Result).where(Result.file == name)
        ):
            found.append(Damage(study_id, f"its {kind.upper()}, which is built again if it is to be sent", name))
    return sorted(found)


def safe_among(store: Store, uids: Collection[str]) -> set[str]:
    """Return the UIDs, among these, of the instances whose pixels are kept. Each file is verified now."""
    with store.read() as session:
        kept = session.execute(
            select(Photograph.uid, Photograph.file).where(Photograph.uid.in_(uids), Photograph.has_pixels)
        ).all()
    # A camera may have used one UID for two pictures, and which it means is not known.
    return {uid for uid, _ in kept} - {uid for uid, file in kept if not store.files.is_sound(str(file))}
