from functools import partial

import click

from screening.cli._progress import tracked


@click.command(epilog="\b\nExample:\n  SCREENING_DATABASE_URL=postgresql://screening@db/screening screening migrate")
def migrate() -> None:
    """Create the database's tables, or bring them up to date.

    Every role does this when it starts. As a step of its own, it lets a deployment stop early if it fails.
    While no role is running, it also gives a checksum to each file of release 0.1, and lists the studies in which
    that release put two people.
    """
    from screening.operations.first_plans import plan_older_patients
    from screening.operations.upgrading import files_without_checksum, upgrade_files
    from screening.settings import load_settings
    from screening.store.database import Store
    from screening.store.overview import read_processes

    with Store(load_settings()) as store:
        if read_processes(store.settings):
            if waiting := len(files_without_checksum(store)):
                click.echo(
                    f"Files of release 0.1 still to be checked: {waiting:,}. Stop every role, and run this again."
                )
        elif (done := upgrade_files(store, partial(tracked, unit="files"))).files:
            click.echo("\n".join([f"Files given a checksum: {done.files:,}.", *done.doubts]))
        if planned := plan_older_patients(store, track=partial(tracked, unit="patients")):
            click.echo(f"Patients whose next step was worked out: {planned:,}.")
    click.echo("The database is up to date.")
