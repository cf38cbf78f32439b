"""The tables about other systems: the destinations of results, and what was seen in the archive."""

import hashlib
from collections.abc import Iterable
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from screening.dicom.header import Demographics
from screening.settings import ResultKind
from screening.store.columns import Flag, Json, Table, Words
from screening.store.search import folded_id


class KnownDestination(Table):
    """A destination that was in the settings of any process. Every result is queued for it until it is retired."""

    __tablename__ = "destinations"

    name: Mapped[str] = mapped_column(primary_key=True)
    address: Mapped[Words]  # its URL, without credentials
    kinds: Mapped[frozenset[ResultKind] | None] = mapped_column(Json(frozenset[ResultKind]))
    signed_only: Mapped[Flag]
    sites: Mapped[tuple[str, ...] | None] = mapped_column(Json(tuple[str, ...]))  # none if it serves them all
    retired: Mapped[Flag]


class RestoreHold(Table):
    """A study for which nothing is sent until an administrator has resumed it, since the backup may be out of date."""

    __tablename__ = "restore_holds"

    study_uid: Mapped[str] = mapped_column(primary_key=True)


class LookBack(Table):
    """The progress of the search of the archive for studies that never arrived. It has at most one row."""

    __tablename__ = "look_back"

    first_day: Mapped[date] = mapped_column(primary_key=True)
    complete_on: Mapped[date]  # the day of the last search that fetched everything
    after_restore: Mapped[Flag]  # set until the next complete search, whose studies may have been reported
    problem: Mapped[Words]  # why the last search did not fetch everything


class SeenInArchive(Table):
    """A study that the search of the archive need not fetch.

    Only its UID's digest is kept, so it can outlast erasure.
    """

    __tablename__ = "seen_in_archive"

    digest: Mapped[str] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(index=True)


class Erased(Table):
    """The digest of an erased study's UID or patient's ID, so that neither is fetched from the archive again."""

    __tablename__ = "erased"

    digest: Mapped[str] = mapped_column(primary_key=True)
    day: Mapped[date]

    @staticmethod
    def digests_of(study_uids: Iterable[str], patients: Iterable[Demographics]) -> set[str]:
        """List the digests to store. Each ID has one with the birth date, and one for a study that gives none."""
        named = [each for each in patients if each.patient_id]
        births = ((folded_id(each.patient_id), born) for each in named for born in (each.birth_date, "any"))
        return {*map(digest_of, study_uids), *(digest_of(*each) for each in births)}

    @classmethod
    def covers(cls, session: Session, study_uid: str, patient: Demographics, day: date) -> bool:
        """Return whether this study was erased, or its patient was erased on or after the study's day."""
        births = (patient.birth_date, None) if patient.birth_date else ("any",)
        # Release 0.2.0 stored the digest of an ID as it was spelt.
        spellings = patient.patient_id, folded_id(patient.patient_id)
        theirs = cls.digest.in_([digest_of(each, born) for each in spellings for born in births]) & (cls.day >= day)
        return bool(session.scalar(select(cls.digest).where((cls.digest == digest_of(study_uid)) | theirs).limit(1)))


def digest_of(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()
