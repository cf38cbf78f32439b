from collections import Counter
from pathlib import Path

import click

from screening.cli._progress import tracked
from screening.cli._service import actor, existing_store

EXAMPLES = """\b
Examples:
  screening manifest signed/
  screening evaluate signed/manifest.csv
"""


@click.command(epilog=EXAMPLES)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def manifest(folder: Path) -> None:
    """Export signed studies as a training set with no identifiers.

    FOLDER gets manifest.csv, and for each photograph a picture cut around the disc and a mask of its outlines.
    """
    from screening.programme.training_set import require_empty, signed_cases, write_training_set
    from screening.store import audit

    require_empty(folder)  # Before the audit log says that anything was exported.
    with existing_store() as store:
        cases = signed_cases(store)
        if not cases:
            raise click.ClickException("No signed study has a graded photograph whose pixels are still kept.")
        with store.write() as session:
            entry = audit.record(session, actor(), "exported a training set", detail=f"Up to {len(cases)} photographs")
            audit.cover(session, entry, {case.study_id for case in cases})
        written = Counter(tracked(write_training_set(cases, folder.absolute()), "photographs", len(cases)))
    click.echo(f"Photographs in {folder / 'manifest.csv'}: {written[True]}.")
    if written[False]:
        click.echo(f"Left out because the file declares burned-in text: {written[False]}.")
