import click

from screening.cli._confirming import asks_first, perform
from screening.cli._service import ROW_NUMBER, existing_store

EXAMPLES = """\b
Examples:
  screening resume
  screening resume 412 --drop
  screening resume --all
"""


@click.command(epilog=EXAMPLES)
@click.argument("studies", type=ROW_NUMBER, nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every study that is held.")
@click.option("--drop", is_flag=True, help="Do not send the pending results, as the destinations have later ones.")
@asks_first
def resume(studies: tuple[int, ...], everything: bool, drop: bool, yes: bool, dry_run: bool) -> None:
    """List the studies that are held after a restore, or let them go.

    Their results may have been withdrawn or overruled after the backup was made. Look each up in the PACS first.
    """
    if (studies and everything) or (drop and not (studies or everything)):
        raise click.UsageError("Name some studies, or give --all.")

    from screening.operations import resuming
    from screening.reports.wording import printable

    with existing_store() as store:
        if studies or everything:
            perform(store, lambda change: resuming.resume(change, studies, send=not drop), yes=yes, dry_run=dry_run)
            return
        with store.read() as session:
            click.echo("\n".join(map(printable, resuming.describe_held(session))) or "Nothing is held after a restore.")
