import click

from screening.cli._confirming import asks_first, perform
from screening.cli._service import ROW_NUMBER, existing_store
from screening.cli.withdraw import list_removals

EXAMPLES = """\b
Examples:
  screening accept 825
  screening accept 825 --keep-both
"""


@click.command(epilog=EXAMPLES)
@click.argument("photograph", type=ROW_NUMBER)
@click.option("--keep-both", is_flag=True, help="Two real patients share UIDs: touch nothing of the other's.")
@asks_first
def accept(photograph: int, keep_both: bool, yes: bool, dry_run: bool) -> None:
    """Accept a held photograph as the correct copy.

    The photographs held with it are accepted too, and whatever has their instance UIDs is withdrawn. PHOTOGRAPH is a
    number, as `screening status --problems` shows it.
    """
    from screening.patients import withdrawal

    with existing_store() as store:
        change = perform(
            store, lambda change: withdrawal.accept(change, photograph, keep_both), yes=yes, dry_run=dry_run
        )
        list_removals(store, change.study_ids)
