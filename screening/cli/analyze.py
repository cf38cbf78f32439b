import json
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from screening.cli._progress import progress, say
from screening.errors import ScreeningError

EXAMPLES = """\b
Examples:
  screening analyze left.jpg right.dcm
  screening analyze photographs/ --out results/
  screening analyze photographs/ --json --network mapnet > mapnet.jsonl

A file that cannot be read is listed as declined, and the rest go on. The exit code is 1 if every file was declined.
"""


@click.command(epilog=EXAMPLES)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, readable=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line instead of a table.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for results.jsonl, measures.csv, masks, overlays and, for DICOM, the result objects.",
)
@click.option("--outlines", is_flag=True, help="Add the outlines' points and the radial profile to the JSON.")
@click.option("--network", type=click.Choice(["fusion", "mapnet", "red-rcnn"]), help="Whose outlines. Default: fusion.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Photographs at a time. Default: one a core, up to 8.")
def analyze(
    paths: tuple[Path, ...], as_json: bool, out: Path | None, outlines: bool, network: str | None, jobs: int | None
) -> None:
    """Grade DICOM, JPEG, PNG, TIFF, HEIC, WebP or BMP files and folders, with no service."""
    from msgspec.structs import replace

    from screening.batch import table
    from screening.batch.assessing import Assessed, assess_path, in_order
    from screening.batch.folders import find_photographs
    from screening.batch.outputs import Outputs
    from screening.batch.records import as_record
    from screening.eye.terms import Grade
    from screening.settings import load_settings

    settings = load_settings()
    found = find_photographs(paths)
    if not found.photographs:
        raise ScreeningError(
            f"No DICOM, JPEG, PNG, TIFF, HEIC, WebP or BMP file was found. {table.left_alone(found.others)}".rstrip()
        )

    from screening.analysis.analyzer import Analyzer

    analyzer = Analyzer(replace(settings, network=network or settings.network))
    rows, grades = table.TerminalTable(found.photographs), Counter[Grade]()
    with (
        Outputs(out, found.photographs, settings) if out else nullcontext() as outputs,
        progress(len(found.photographs), "files") as bar,
    ):

        def work(path: Path) -> tuple[Assessed, dict[str, Any]]:
            assessed = assess_path(path, analyzer, settings)
            return assessed, as_record(assessed, outlines) | (outputs.draw(assessed) if outputs else {})

        if not as_json:
            say(bar, rows.heading)
        for assessed, record in in_order(work, found.photographs, jobs):
            say(bar, json.dumps(record) if as_json else rows.row(assessed))
            if outputs and (shortfall := outputs.add(assessed, record)):
                click.echo(f"{table.printable(assessed.path)}: {shortfall}", err=True)
            grades[assessed.assessment.grade] += 1
            bar.update()
    if not as_json:
        click.echo(rows.footnotes(grades))
    click.echo(table.summary(grades, found.others) + (f" The results are in {out}." if out else ""), err=True)
    if grades[Grade.DECLINED] == grades.total():
        raise SystemExit(1)
