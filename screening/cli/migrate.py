import click


@click.command(epilog="\b\nExample:\n  SCREENING_DATABASE_URL=postgresql://screening@db/screening screening migrate")
def migrate() -> None:
    """Create the database's tables, or bring them up to date.

    Every role does this when it starts. As a step of its own, it lets a deployment stop early if it fails.
    """
    from screening.settings import load_settings
    from screening.store.database import Store

    Store(load_settings()).close()
    click.echo("The database is up to date.")
