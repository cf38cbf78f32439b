from pathlib import Path

import click

from screening.cli._progress import tracked

EXAMPLES = """\b
Example:
  screening calibrate clinic/manifest.csv --out clinic-weights/ --prevalence 0.05
"""


@click.command(epilog=EXAMPLES)
@click.argument("manifests", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The weights' folder.")
@click.option(
    "--prevalence",
    type=click.FloatRange(0.001, 0.999),
    default=0.1,
    show_default=True,
    help="The share of screened eyes that have glaucoma.",
)
def calibrate(manifests: tuple[Path, ...], out: Path, prevalence: float) -> None:
    """Fit risk, thresholds and intervals on held-out rows."""
    import msgspec

    from screening.models.weights import CALIBRATION
    from screening.settings import load_settings
    from screening.training import calibrating
    from screening.training.manifest import read_manifests

    settings = load_settings()
    cases = list(tracked(calibrating.held_out_cases(settings, read_manifests(manifests), out), "photographs"))
    calibration, notes = calibrating.calibrate(cases, prevalence, settings.floors)
    out.mkdir(parents=True, exist_ok=True)
    (out / CALIBRATION).write_bytes(msgspec.json.format(msgspec.json.encode(calibration)) + b"\n")
    click.echo("\n".join([*notes, f"To use {out / CALIBRATION}, set SCREENING_WEIGHTS={out}."]))
