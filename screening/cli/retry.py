import click

from screening.cli._service import ROW_NUMBER, actor, existing_store

EXAMPLES = """\b
Examples:
  screening retry 412
  screening retry --all
"""


@click.command(epilog=EXAMPLES)
@click.argument("studies", type=ROW_NUMBER, nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every study with something that failed or was refused.")
def retry(studies: tuple[int, ...], everything: bool) -> None:
    """Try again what failed or was refused.

    A named study's newest result also goes to any destination that was set after it was reported.
    STUDIES are numbers, as `screening status` shows them.
    """
    if bool(studies) == everything:
        raise click.UsageError("Name some studies, or give --all.")

    from screening.operations import retry as again
    from screening.store import audit

    with existing_store() as store:
        with store.read() as session:
            again.require_studies(session, studies)
            chosen = studies or again.studies_to_retry(session)
        count = 0
        for study in chosen:
            count += again.retry(store, study, actor())
            with store.write() as session:
                audit.record(session, actor(), "retried", study)
    click.echo(f"Queued again: {count}." if count else "There is nothing to try again.")
