from pathlib import Path

import click

from screening.cli._progress import tracked

EXAMPLES = """\b
Examples:
  screening evaluate clinic/manifest.csv --out evaluation/
  screening evaluate a.csv b.csv --split val --network mapnet --json
"""


@click.command(epilog=EXAMPLES)
@click.argument("manifests", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--split", type=click.Choice(["train", "val", "test"]), help="Only these rows. Default: all.")
@click.option("--network", type=click.Choice(["fusion", "mapnet", "red-rcnn"]), help="Which outlines to score.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Gets evaluation.json and .html.")
def evaluate(
    manifests: tuple[Path, ...], split: str | None, network: str | None, as_json: bool, out: Path | None
) -> None:
    """Score the weights in use against manifests."""
    import msgspec

    from screening.analysis.analyzer import Analyzer
    from screening.analysis.calibration import read_calibration
    from screening.batch.assessing import in_order
    from screening.settings import load_settings
    from screening.training.figures import figures_of, table
    from screening.training.manifest import read_manifests
    from screening.training.page import page
    from screening.training.scoring import score_row

    sets = read_manifests(manifests, split)
    settings = load_settings()
    analyzer = Analyzer(msgspec.structs.replace(settings, network=network or settings.network))
    scores = {}
    for manifest in sets:
        scored = in_order(lambda row: score_row(row, analyzer), manifest.rows)
        scores[manifest.name] = list(tracked(scored, f"photographs of {manifest.name}", len(manifest.rows)))
    figures = {name: figures_of(rows) for name, rows in scores.items()}
    by_set = {name: {"photographs": len(scores[name]), "figures": figures[name]} for name in scores}
    document = msgspec.json.encode({"model_version": analyzer.model_version, "split": split, "sets": by_set})
    click.echo(document if as_json else table(figures))
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "evaluation.json").write_bytes(msgspec.json.format(document))
        html = page(scores, figures, analyzer.model_version, read_calibration(settings.weights).prevalence)
        (out / "evaluation.html").write_text(html, "utf-8")
        click.echo(f"Open {out / 'evaluation.html'} for the plots and the worst cases.", err=True)
