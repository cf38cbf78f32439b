import click

from screening.cli._confirming import asks_first, perform
from screening.cli._service import existing_store

EXAMPLES = """\b
Examples:
  screening destination
  screening destination rename pacs archive
  screening destination retire letters
"""


@click.group(epilog=EXAMPLES, invoke_without_command=True)
@click.pass_context
def destination(context: click.Context) -> None:
    """List the destinations that the record knows, or rename or retire one.

    Once a role has started with a destination, every result is queued for it until it is retired.
    """
    if context.invoked_subcommand:
        return

    from screening.network.peer import Peer
    from screening.operations.destinations import unserved

    with existing_store() as store, store.read() as session:
        lines = [f"{each.name}: {Peer.of(each)}" for each in store.settings.all_destinations]
        cure = "not in these settings. Unless another role serves it, set it again, rename it or retire it."
        lines += [f"{name}: {cure}" for name in unserved(session, store.settings)]
    click.echo("\n".join(lines) or "There is no destination.")


@destination.command()
@click.argument("old")
@click.argument("new")
@asks_first
def rename(old: str, new: str, yes: bool, dry_run: bool) -> None:
    """Move OLD's sent and pending results to NEW."""
    from screening.operations import destinations

    with existing_store() as store:
        perform(store, lambda change: destinations.rename(change, old, new), yes=yes, dry_run=dry_run)


@destination.command()
@click.argument("name")
@asks_first
def retire(name: str, yes: bool, dry_run: bool) -> None:
    """Drop a destination's pending results, and send it no more."""
    from screening.operations import destinations

    with existing_store() as store:
        perform(store, lambda change: destinations.retire(change, name), yes=yes, dry_run=dry_run)
