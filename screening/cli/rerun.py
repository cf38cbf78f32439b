import click

from screening.cli._service import ROW_NUMBER, actor, existing_store

EXAMPLES = """\b
Examples:
  screening rerun 412 413
  SCREENING_WEIGHTS=site-weights/ screening rerun --outdated
"""


@click.command(epilog=EXAMPLES)
@click.argument("studies", type=ROW_NUMBER, nargs=-1)
@click.option("--outdated", is_flag=True, help="Every unread study that other weights than the settings' analysed.")
def rerun(studies: tuple[int, ...], outdated: bool) -> None:
    """Analyse studies again, with the weights that the workers now have.

    The old result is kept. An unread study whose result changes gets a new revision, which is sent. A signed study
    stays signed and nothing is sent: if it now looks graver, it goes back on the worklist for a reader to decide.
    STUDIES are numbers, as `screening status` shows them.
    """
    if bool(studies) == outdated:
        raise click.UsageError("Name some studies, or give --outdated.")

    from screening.models.weights import model_version
    from screening.operations import retry
    from screening.store import audit

    with existing_store() as store:
        with store.read() as session:
            retry.require_studies(session, studies)
            chosen = studies or retry.outdated_studies(session, model_version(store.settings.weights))
        counts = {study: retry.rerun(store, study, actor()) for study in dict.fromkeys(chosen)}
        with store.write() as session:
            audit.cover(session, audit.record(session, actor(), "analysed again"), counts)
    for study in (study for study, count in counts.items() if not count):
        click.echo(f"Study {study} has no analysed photograph whose pixels are still kept.")
    click.echo(f"Photographs queued behind live work: {sum(counts.values())}.")
