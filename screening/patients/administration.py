"""An administrator's change to the record: one transaction that says what it touches, and can be a dry run."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.errors import StaleError
from screening.pathway.applying import Changes
from screening.pathway.changing import changing_records
from screening.pathway.describing import describe
from screening.reports.wording import person
from screening.settings import Settings
from screening.store import history, removals
from screening.store.audit import Actor
from screening.store.database import Store
from screening.store.files import DamagedFileError, Files
from screening.store.tables import Photograph, Study
from screening.store.terms import Ending


@dataclass
class AdministrativeChange:
    """One change in the making. Without `files`, as in a dry run, it writes none.

    `effects` name patients, so they are shown to whoever acts and are never stored or logged.
    """

    session: Session
    settings: Settings
    actor: Actor
    files: Files | None = None
    effects: list[str] = field(default_factory=list)
    study_ids: set[int] = field(default_factory=set)
    unwanted_files: list[str | None] = field(default_factory=list)
    erases: bool = False

    @property
    def digest(self) -> str:
        """Stands for the effects, so that a page can ask for exactly what it showed."""
        return hashlib.sha256("\n".join(self.effects).encode()).hexdigest()

    def note(self, study: Study, text: str) -> None:
        """Add a line to a study's history."""
        self.study_ids.add(study.id)
        history.record(self.session, study.id, text, self.actor.full_name or self.actor.name)

    def audit(self, action: str, study_id: int | None, detail: str = "") -> None:
        self.actor.did(self.session, action, study_id, detail)

    def rewrite(self, name: str, operation: Callable[[bytes], bytes]) -> str:
        """Store a changed copy of a file, and give its name. The old one is removed afterwards, even if damaged."""
        self.unwanted_files.append(name)
        with suppress(DamagedFileError):
            return self.files.write(operation(self.files.read(name))) if self.files else name
        return name

    def add_consequences(self, changes: Changes) -> None:
        """Count among the effects what the pathway made of the change."""
        self.effects += [f"{describe(each)}, for {name_study(each.study)}." for each in changes.follow_ups]
        self.effects += [
            f"Tell the patient: the letter printed on {printed.astimezone().date()} for study {each.study_id} is void."
            for each in changes.follow_ups
            if each.ending is Ending.WITHDRAWN and (printed := each.result_letter_at)
        ]
        self.effects += [
            f"Removed: the record that {name(each.demographics)} has one eye." for each in changes.no_longer_one_eyed
        ]


class _DryRunError(Exception):
    """Rolls a dry run back."""


@contextmanager
def administrative_change(
    store: Store, actor: Actor, *, dry_run: bool = False, expected: str | None = None
) -> Iterator[AdministrativeChange]:
    """Open a change. A dry run is rolled back, and so is a change whose digest is not the `expected` one."""
    with suppress(_DryRunError):
        with store.write() as session:
            change = AdministrativeChange(session, store.settings, actor, None if dry_run else store.files)
            with changing_records(session) as changes:
                yield change
            change.add_consequences(changes)
            if dry_run:
                raise _DryRunError
            if expected not in (None, change.digest):
                raise StaleError("The record has changed since you were shown what this would do. Look at it again.")
            if change.unwanted_files:
                store.files.check()
            removals.schedule(session, change.unwanted_files, journal=change.erases)
        if change.unwanted_files or change.erases:
            removals.remove_files(store)
        if change.erases and not removals.empty_journal(store):
            change.effects.append(
                "Still to do: a backup or another long read is using the database's journal, which holds the erased "
                "rows. The service empties it within an hour of that ending."
            )


def name(demographics: Demographics) -> str:
    facts = [f"ID {demographics.patient_id}" if demographics.patient_id else "no ID"]
    facts += filter(None, (f"born {demographics.birth_date}" if demographics.birth_date else "", demographics.sex))
    return f"{person(demographics.patient_name)} ({', '.join(facts)})"


def name_study(study: Study) -> str:
    return f"study {study.id} of {name(study.demographics)}"


def name_photograph(photograph: Photograph) -> str:
    eye = f" ({photograph.eye.label} eye)" if photograph.eye else ""
    return f"photograph {photograph.id}{eye} in {name_study(photograph.study)}"
