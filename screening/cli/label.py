from pathlib import Path

import click

from screening.cli._progress import tracked

EXAMPLES = """\b
Example:
  screening label clinic/manifest.csv --out labelled/
  screening train labelled/manifest.csv --network classifier --fine-tune --out weights/
"""


@click.command(epilog=EXAMPLES)
@click.argument("manifest", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="For masks and manifest.")
def label(manifest: Path, out: Path) -> None:
    """Add model-labelled outlines to a manifest's 'train' rows."""
    from screening.analysis.networks import Networks
    from screening.settings import load_settings
    from screening.training import labelling
    from screening.training.manifest import read_manifests

    if (out / "manifest.csv").exists():
        raise click.UsageError(f"{out} already has a manifest. Choose another --out.")
    rows = read_manifests([manifest], "train")[0].rows
    count = labelling.label(Networks(load_settings()), tracked(rows, "photographs"), out)
    click.echo(f"{count} of {len(rows)} photographs have outlines in {out / 'manifest.csv'}.")
