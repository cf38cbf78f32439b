from pathlib import Path

import click

from screening.cli._progress import tracked

EXAMPLES = """\b
Examples:
  screening evaluate clinic/manifest.csv --out evaluation/
  screening evaluate a.csv b.csv --split val --network mapnet --json
  screening evaluate clinic/manifest.csv --by camera
"""


@click.command(epilog=EXAMPLES)
@click.argument("manifests", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--split", type=click.Choice(["train", "val", "test"]), help="Only these rows. Default: all.")
@click.option("--network", type=click.Choice(["fusion", "mapnet", "red-rcnn"]), help="Which outlines to score.")
@click.option("--by", metavar="COLUMN", help="Also give the figures for each value of this column.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option("--prevalence", type=click.FloatRange(0.001, 0.999), help="For predictive values. Default: the risk's.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Gets a page, JSON and a CSV file.")
def evaluate(
    manifests: tuple[Path, ...],
    split: str | None,
    network: str | None,
    by: str | None,
    as_json: bool,
    prevalence: float | None,
    out: Path | None,
) -> None:
    """Score the weights in use against manifests."""
    import msgspec

    from screening.analysis.analyzer import Analyzer
    from screening.analysis.calibration import read_calibration
    from screening.batch.assessing import in_order
    from screening.settings import load_settings
    from screening.training.evaluation import as_text, evaluate_set, groups_of, write_photographs
    from screening.training.manifest import read_manifests, require_column, require_truth
    from screening.training.page import page
    from screening.training.scoring import score_row

    require_truth(listed := read_manifests(manifests, split))
    if by:
        require_column(listed, by)
        for manifest in listed:
            groups_of(manifest.rows, by)  # It refuses a column of too many values, before the long work.
    settings = load_settings()
    analyzer = Analyzer(msgspec.structs.replace(settings, network=network or settings.network))
    assumed = read_calibration(settings.weights).prevalence
    prevalence = prevalence or assumed
    sets = {}
    for manifest in listed:
        scored = in_order(lambda row: score_row(row, analyzer), manifest.rows)
        scores = list(tracked(scored, f"photographs of {manifest.name}", len(manifest.rows)))
        in_use = analyzer.thresholds.suspect_probability
        sets[manifest.name] = evaluate_set(scores, in_use, settings.floors, prevalence, by)
    by_set = {name: one.as_json() for name, one in sets.items()}
    results = {"model_version": analyzer.model_version, "split": split, "prevalence": prevalence, "sets": by_set}
    document = msgspec.json.encode(results, enc_hook=float)
    click.echo(document if as_json else as_text(sets, prevalence, by))
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "evaluation.json").write_bytes(msgspec.json.format(document))
        write_photographs(sets, out / "photographs.csv")
        (out / "evaluation.html").write_text(page(sets, analyzer.model_version, assumed, prevalence, by), "utf-8")
        click.echo(f"Open {out / 'evaluation.html'} for the plots and the worst cases.", err=True)
