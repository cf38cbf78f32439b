from typing import TYPE_CHECKING

import click

from screening.cli._confirming import asks_first, perform
from screening.cli._service import ROW_NUMBER, existing_store

if TYPE_CHECKING:
    from screening.store.database import Store

EXAMPLES = """\b
Examples:
  screening withdraw 823 824 --reason "Filed under the wrong patient."
  screening withdraw --list
"""


@click.command(epilog=EXAMPLES)
@click.argument("photographs", type=ROW_NUMBER, nargs=-1)
@click.option("--reason", default="", help="For the study's history.")
@click.option("--list", "only_list", is_flag=True, help="List every object that was taken back, and change nothing.")
@asks_first
def withdraw(photographs: tuple[int, ...], reason: str, only_list: bool, yes: bool, dry_run: bool) -> None:
    """Withdraw photographs, and take back the results that rest on them.

    Each destination that got such a result is sent a rejection note or an HL7 correction. This cannot be undone.
    PHOTOGRAPHS are numbers, as `screening status STUDY` shows them.
    """
    if bool(photographs) == only_list:
        raise click.UsageError("Name some photographs, or give --list.")

    from screening.patients import withdrawal
    from screening.patients.administration import AdministrativeChange

    def operation(change: AdministrativeChange) -> None:
        for photograph in dict.fromkeys(photographs):
            withdrawal.withdraw(change, photograph, reason)

    with existing_store() as store:
        list_removals(store, None if only_list else perform(store, operation, yes=yes, dry_run=dry_run).study_ids)


def list_removals(store: "Store", studies: set[int] | None) -> None:
    from screening.patients.removals import objects_to_remove
    from screening.reports.wording import printable

    with store.read() as session:
        removals = [each for each in objects_to_remove(session) if studies is None or each.study_id in studies]
    if not removals:
        click.echo("No PACS holds an object that was taken back.")
        return
    click.echo("If the PACS ignores rejection notes, remove these objects from it:")
    click.echo("destination\tkind\tstudy UID\tSOP instance UID\tpatient ID")
    for each in removals:
        click.echo(
            f"{each.destination}\t{each.kind}\t{each.study_uid}\t{each.uid}\t{printable(each.filed_as.patient_id)}"
        )
