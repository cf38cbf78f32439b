"""Fitting the rim's normal limits to healthy eyes, and counting the marks that they give other eyes.

Run it as `python -m screening.training.rim_limits` whenever the shipped outlining networks change.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click
import msgspec

from screening.analysis.analyzer import Analyzer
from screening.batch.assessing import assess_path, in_order
from screening.errors import ScreeningError
from screening.eye.outline import Floats
from screening.eye.rim import Mark, RimLimits, Sector, rim_widths
from screening.reports.rim_plot import LIMITS_FILE
from screening.settings import load_settings
from screening.training.figures import aligned
from screening.training.manifest import Row, read_manifests

FEWEST_EYES = 300
"""With fewer, the 1st percentile would rest on one or two eyes."""
DIAGNOSES = {False: "healthy", True: "glaucoma"}
MANIFEST = click.Path(exists=True, path_type=Path)


def outline(rows: Iterable[Row], analyzer: Analyzer) -> list[Floats]:
    """Give the rim's widths in each photograph that the service would mark."""
    widths = in_order(lambda row: rim_widths(assess_path(row.image, analyzer).assessment), rows)
    return [each for each in widths if each is not None]


def table_of_marks(limits: RimLimits, groups: Mapping[str, Sequence[Floats]]) -> list[list[str]]:
    """For each group of eyes, give the share whose worst mark is each mark, and the share marked in each sector."""
    rows = [["Eyes", "Count", *(f"Worst is {mark}" for mark in Mark), *(f"{each} not within" for each in Sector)]]
    for name, eyes in groups.items():
        if marked := [limits.marks(each) for each in eyes]:
            worst = [min(each.values(), key=list(Mark).index) for each in marked]
            counts = [worst.count(mark) for mark in Mark]
            counts += [sum(each[sector] is not Mark.WITHIN for each in marked) for sector in Sector]
            rows.append([name, str(len(marked)), *(f"{count / len(marked):.0%}" for count in counts)])
    return rows


@click.command()
@click.option("--fit", "fitted", multiple=True, required=True, type=MANIFEST, help="A manifest with healthy eyes.")
@click.option("--check", "checked", multiple=True, type=MANIFEST, help="A manifest to count the marks on.")
@click.option("--whose", required=True, help="What reports print after the number of healthy eyes.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=LIMITS_FILE, help="The limits' file.")
def main(fitted: tuple[Path, ...], checked: tuple[Path, ...], whose: str, out: Path) -> None:
    """Fit the rim's normal limits, and print how often each mark falls on the eyes of other sets."""
    try:
        healthy = [row for manifest in read_manifests(fitted) for row in manifest.rows if row.glaucoma is False]
        others, analyzer = read_manifests(checked), Analyzer(load_settings())
    except ScreeningError as error:
        raise click.ClickException(str(error)) from error
    if len(widths := outline(healthy, analyzer)) < FEWEST_EYES:
        raise click.ClickException(f"{len(widths)} healthy eyes were measured, and the limits need {FEWEST_EYES}.")
    limits = RimLimits.fit(widths, whose, analyzer.model_version)
    out.write_bytes(msgspec.json.format(msgspec.json.encode(limits)) + b"\n")
    groups = {
        f"{manifest.name}, {label}": outline((row for row in manifest.rows if row.glaucoma is diagnosis), analyzer)
        for diagnosis, label in DIAGNOSES.items()
        for manifest in others
    }
    click.echo(aligned(table_of_marks(limits, {"fitted, healthy": widths} | groups)))


if __name__ == "__main__":
    main()
