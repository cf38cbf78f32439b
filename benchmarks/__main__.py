import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pytest

from benchmarks import commands, features, orders, reporting, runners, scale, worklist
from benchmarks.baseline import baseline_seconds
from benchmarks.figures import Figure
from benchmarks.photographs import Photographs
from benchmarks.processes import confine
from screening.errors import ScreeningError
from screening.models.weights import model_version
from screening.settings.loading import PREFIX

PARTS = ("analyze", "start", "serve", "distributed", "backlog", "reports", "scale", "worklist", "orders", "features")


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, help="Run only this part.")
@click.option("--cores", type=click.IntRange(1), default=2, show_default=True, help="How many cores to use.")
def main(folder, parts, cores):
    """Time the product on the sample, or on the first few photographs in FOLDER. It needs Linux and a quiet machine."""
    for variable in [name for name in os.environ if name.startswith((PREFIX, "PYTHONDONTWRITEBYTECODE"))]:
        del os.environ[variable]
    confine(sorted(os.sched_getaffinity(0))[:cores])
    click.echo(f"{_processor()}, {len(os.sched_getaffinity(0))} cores; model {model_version(None)}")
    try:
        _run(Photographs(folder), parts or PARTS)
    except ScreeningError as error:
        raise click.ClickException(str(error)) from error


def _run(photographs, parts):
    baseline = baseline_seconds() if {"analyze", "serve"} & set(parts) else None
    if baseline:
        click.echo(Figure("Baseline: ResNet-101 at 1024 x 1024, float32, one thread", 1000 * baseline, "ms"))
    for part in parts:
        click.echo(f"\n{part}")
        with TemporaryDirectory(prefix="screening-benchmark-") as folder:
            try:
                for figure in _figures(part, photographs, baseline, Path(folder)):
                    click.echo(figure)
            except pytest.skip.Exception as missing:
                click.echo(f"  Not measured: this {missing}.")


def _figures(part, photographs, baseline, folder):
    match part:
        case "analyze":
            return commands.analyze_figures(photographs, baseline, folder)
        case "start":
            return commands.start_figures(photographs, folder)
        case "serve":
            return runners.serve_figures(photographs, baseline, folder)
        case "distributed":
            return runners.distributed_figures(photographs, folder)
        case "backlog":
            return runners.backlog_figures(photographs, folder)
        case "reports":
            return reporting.figures(photographs, folder)
        case "scale":
            return scale.figures(photographs, folder)
        case "features":
            return features.figures(photographs, folder)
        case "orders":
            return orders.figures(folder)
        case "worklist":
            return worklist.figures()


def _processor():
    names = (line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    return next(names, f":{platform.machine()}").partition(":")[2].strip()


if __name__ == "__main__":
    main()
