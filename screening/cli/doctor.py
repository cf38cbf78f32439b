import shutil
import sys
import textwrap
from functools import partial
from pathlib import Path

import click

from screening.cli._progress import tracked
from screening.cli._service import existing_store

COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}

EXAMPLES = """\b
Examples:
  screening doctor
  SCREENING_PACS=dicom://PACS@pacs.example:104 screening doctor
  screening doctor --backup /mnt/backups/screening

It changes nothing and sends no result. The exit code is 1 if there is a problem. For one study that has not come
back, run `screening status ACCESSION`.
"""


@click.command(epilog=EXAMPLES)
@click.option("--files", is_flag=True, help="Instead, read every stored file and verify its checksum.")
@click.option(
    "--backup", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Instead, verify this backup whole."
)
def doctor(files: bool, backup: Path | None) -> None:
    """Try every configured connection, and say what to change."""
    if files or backup:
        _verify_files(backup)
        return

    from screening.operations.doctor import CheckStatus, examine
    from screening.settings import load_settings

    problems = 0
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for diagnosis in examine(load_settings()):
        start = f"{diagnosis.verdict:9}{diagnosis.subject:12} "
        line = textwrap.fill(
            diagnosis.text, width, initial_indent=start, subsequent_indent=" " * len(start), break_long_words=False
        )
        click.echo(click.style(diagnosis.verdict, COLOURS[diagnosis.verdict]) + line.removeprefix(diagnosis.verdict))
        problems += diagnosis.verdict is CheckStatus.PROBLEM
    click.echo(f"\n{problems or 'No'} problem{'s' * (problems != 1)} found.")
    if problems:
        raise SystemExit(1)


def _verify_files(backup: Path | None) -> None:
    from screening.operations.backup import opened
    from screening.operations.integrity import find_damage
    from screening.settings import load_settings

    track = partial(tracked, unit="files")
    if backup:
        with opened(backup, load_settings()) as (rows, files):
            found = find_damage(rows, files, track)
    else:
        with existing_store() as store, store.read() as session:
            found = find_damage(session.connection(), store.files, track)
    for damage in found:
        click.echo(f"Study {damage.study_id}: {damage.what} ({damage.name}).")
    click.echo(f"Files that are missing or damaged: {len(found):,}.")
    if found:
        raise SystemExit(1)
