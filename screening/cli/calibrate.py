from contextlib import suppress
from pathlib import Path

import click

from screening.cli._progress import tracked
from screening.errors import ScreeningError

EXAMPLES = """\b
Examples:
  screening calibrate clinic/manifest.csv --out clinic-weights/ --prevalence 0.05
  screening calibrate clinic/manifest.xlsx --out clinic-weights/ --specificity 0.9
"""
SHARE = click.FloatRange(0.5, 1)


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
@click.option("--sensitivity", type=SHARE, help="The share of patients with glaucoma to flag. Default: 0.9.")
@click.option("--specificity", type=SHARE, help="Or the share of healthy patients to clear.")
def calibrate(
    manifests: tuple[Path, ...], out: Path, prevalence: float, sensitivity: float | None, specificity: float | None
) -> None:
    """Fit risk, thresholds and intervals on held-out rows, and print every value that changes."""
    import msgspec

    from screening.analysis.calibration import read_calibration
    from screening.models.weights import CALIBRATION
    from screening.settings import load_settings
    from screening.training import calibrating
    from screening.training.calibrating import Target
    from screening.training.held_out import held_out_cases
    from screening.training.manifest import read_manifests, require_truth

    if sensitivity and specificity:
        raise click.UsageError("Give --sensitivity or --specificity, not both: one threshold sets the two.")
    target = Target("specificity", specificity) if specificity else Target(share=sensitivity or Target.share)
    require_truth(sets := read_manifests(manifests))
    settings = load_settings()
    cases = list(tracked(held_out_cases(settings, sets, out), "photographs"))
    calibration, notes = calibrating.calibrate(cases, prevalence, settings.floors, target)
    before = read_calibration(None)
    with suppress(ScreeningError):  # The folder may be new, or its calibration damaged.
        before = read_calibration(out)
    changed = [f"  {line}" for line in calibrating.changes(before, calibration)]
    notes += ["", "What changes:", *(changed or ["  Nothing."]), ""]
    for name in ("suspect_probability", "high_probability"):
        if (value := getattr(settings, name)) is not None:
            notes.append(f"Your settings give {name} as {value:g}, which is used instead until you remove it.")
    out.mkdir(parents=True, exist_ok=True)
    (out / CALIBRATION).write_bytes(msgspec.json.format(msgspec.json.encode(calibration)) + b"\n")
    click.echo("\n".join([*notes, f"To use {out / CALIBRATION}, set SCREENING_WEIGHTS={out}."]))
