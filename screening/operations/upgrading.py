"""Bringing the files of release 0.1.0 up to date, which takes too long for a migration. Nothing else may be running."""

from dataclasses import dataclass, field

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from screening.dicom.bounds import UnreadableError
from screening.dicom.files import parse
from screening.dicom.header import Demographics
from screening.dicom.instance import read_header
from screening.operations.integrity import Track, file_names
from screening.patients.identity import one_sitting
from screening.store.database import Store
from screening.store.files import DamagedFileError, checksum_in
from screening.store.history import record
from screening.store.tables import FILE_COLUMNS, Photograph


@dataclass
class Upgraded:
    """How many files were given a checksum, and a sentence on each photograph that may be another person's."""

    files: int = 0
    doubts: list[str] = field(default_factory=list)


def files_without_checksum(store: Store) -> list[str]:
    with store.read() as session:
        return [name for name in file_names(session.connection()) if not checksum_in(name)]


def upgrade_files(store: Store, track: Track = iter) -> Upgraded:
    """Store again, with a checksum, each file that has none, and note the details that each photograph came with."""
    names, upgraded = files_without_checksum(store), Upgraded()
    for name in track(names) if names else ():
        try:
            content = store.files.read(name)
        except DamagedFileError:
            continue
        checked = store.files.write(content)
        with store.write() as session:
            for photograph in session.scalars(select(Photograph).filter_by(file=name, sent_as=None)):
                upgraded.doubts += _note_details(session, photograph, content)
            for column in FILE_COLUMNS:
                session.execute(update(column.class_).where(column == name).values({column: checked}))
        store.files.remove([name])
        upgraded.files += 1
    return upgraded


def _note_details(session: Session, photograph: Photograph, content: bytes) -> list[str]:
    """Store the demographics that a photograph came with, and report them if they are not its study's patient's.

    Release 0.1.0 put two people into one study if they shared its UID, and had the same ID or none.
    """
    try:
        photograph.sent_as = Demographics.of(read_header(parse(content)))
    except UnreadableError:
        return []
    if not photograph.counts or one_sitting(photograph.study.demographics, photograph.sent_as):
        return []
    doubt = (
        f"Photograph {photograph.id} names another person than its study does. "
        f"If that is so, run `screening withdraw {photograph.id}` and send it again."
    )
    record(session, photograph.study_id, doubt)
    return [f"Study {photograph.study_id}: {doubt}"]
