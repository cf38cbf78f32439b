from datetime import datetime
from typing import Any

import click

from screening.cli._confirming import asks_first, perform
from screening.cli._service import ROW_NUMBER, actor, existing_store

EXAMPLES = """\b
Examples:
  screening patient find 0012345
  screening patient correct 41 --birth-date 1958-02-14
  screening patient merge 57 41
  screening patient erase 41
"""


@click.group(epilog=EXAMPLES)
def patient() -> None:
    """Find, correct, merge and erase patients' records. RECORD is a number, as `find` shows it."""


@patient.command()
@click.argument("patient_id", required=False)
def find(patient_id: str | None) -> None:
    """List the records with this patient ID or, with none, those whose identity is in doubt."""
    from sqlalchemy import select

    from screening.pathway.loading import visits_of
    from screening.patients.administration import name
    from screening.patients.matching import has_id
    from screening.reports.wording import printable
    from screening.store import audit
    from screening.store.patient_tables import Patient

    wanted = has_id(patient_id.strip()) if patient_id else Patient.in_doubt
    with existing_store() as store, store.write() as session:
        found = session.scalars(select(Patient).where(wanted).order_by(Patient.patient_id, Patient.id)).all()
        for record in found:
            studies = [study.id for study in visits_of(session, record.id)]
            state = (
                f"merged into {record.survivor.id}" if record.merged_into else f"studies {str(studies)[1:-1] or 'none'}"
            )
            click.echo(
                printable(f"Record {record.id}: {name(record.demographics)}; {state}{'; in doubt' * record.in_doubt}")
            )
            for study in studies:
                audit.record(session, actor(), "found a patient", study)
    if not found:
        click.echo("No record has that ID." if patient_id else "No record is in doubt.")


@patient.command()
@click.argument("record", type=ROW_NUMBER)
@click.option("--id", "patient_id", help="The patient ID.")
@click.option("--issuer", help="The issuer of the ID.")
@click.option("--name", "patient_name", help="As in DICOM: Family^Given.")
@click.option("--birth-date", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD")
@click.option("--sex", type=click.Choice(["F", "M", "O"]))
@asks_first
def correct(record: int, birth_date: datetime | None, yes: bool, dry_run: bool, **texts: Any) -> None:
    """Correct a patient's details. Results that went out under the old ones are withdrawn and sent again."""
    from dataclasses import replace

    from screening.patients import correcting
    from screening.patients.administration import AdministrativeChange
    from screening.store.database import lock_patients

    given: dict[str, Any] = texts | {"birth_date": birth_date and birth_date.date()}

    def operation(change: AdministrativeChange) -> None:
        (known,) = lock_patients(change.session, record)
        correcting.correct(
            change, record, replace(known.demographics, **{k: v for k, v in given.items() if v is not None})
        )

    with existing_store() as store:
        perform(store, operation, yes=yes, dry_run=dry_run)


@patient.command()
@click.argument("record", type=ROW_NUMBER)
@click.argument("into", type=ROW_NUMBER)
@asks_first
def merge(record: int, into: int, yes: bool, dry_run: bool) -> None:
    """Merge RECORD into the record INTO, as one person's."""
    from screening.patients import correcting

    with existing_store() as store:
        perform(store, lambda change: correcting.merge(change, record, into), yes=yes, dry_run=dry_run)


@patient.command()
@click.argument("record", type=ROW_NUMBER)
@asks_first
def unmerge(record: int, yes: bool, dry_run: bool) -> None:
    """Separate RECORD from the one that it was merged into."""
    from screening.patients import correcting

    with existing_store() as store:
        perform(store, lambda change: correcting.unmerge(change, record), yes=yes, dry_run=dry_run)


@patient.command("keep-apart")
@click.argument("record", type=ROW_NUMBER)
@click.argument("other", type=ROW_NUMBER)
@asks_first
def keep_apart(record: int, other: int, yes: bool, dry_run: bool) -> None:
    """Record that two records under one ID are two people."""
    from screening.patients import correcting

    with existing_store() as store:
        perform(store, lambda change: correcting.keep_apart(change, record, other), yes=yes, dry_run=dry_run)


@patient.command()
@click.argument("record", type=ROW_NUMBER)
@asks_first
def erase(record: int, yes: bool, dry_run: bool) -> None:
    """Erase everything of a patient's from this service, and list what other systems hold. This cannot be undone."""
    from screening.patients import erasure

    with existing_store() as store:
        perform(store, lambda change: erasure.erase(change, record), yes=yes, dry_run=dry_run, must_ask=True)
