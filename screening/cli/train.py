from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from screening.models.presets import NAMES, PRESETS, Name, RcnnSizes

EXAMPLES = """\b
Examples:
  screening train clinic/manifest.csv --fine-tune --steps 500 --out clinic-weights/
  screening train a.csv b.csv --network mapnet --preset paper --steps 20000 --out paper/

Run the same command again to resume. Then run `screening calibrate`.
"""

USUAL = [name for name in NAMES if name not in ("surveyor", "inspector")]
USUAL_HELP = "Default: all but the surveyor and the inspector, which need thousands of photographs of many kinds."


@click.command(epilog=EXAMPLES)
@click.argument("manifests", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The weights' folder.")
@click.option("--network", "names", multiple=True, type=click.Choice(NAMES), default=USUAL, help=USUAL_HELP)
@click.option("--preset", type=click.Choice(list(PRESETS)), default="shipped", show_default=True, help="The sizes.")
@click.option("--mask-branch", type=click.Choice(["T1", "T2", "T3", "plain"]), help="RED-RCNN's; default T3.")
@click.option("--fine-tune", is_flag=True, help="Start from the weights in use, and keep their sizes.")
@click.option("--pretrained/--random", default=True, help="Otherwise, start from a downloaded encoder or at random.")
@click.option("--steps", type=click.IntRange(1), default=2000, show_default=True)
@click.option("--batch", type=click.IntRange(2), default=8, show_default=True, help="Pictures a step.")
@click.option("--rate", type=click.FloatRange(0, 1), help="Peak learning rate; default 0.001, or 0.0002 to fine-tune.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--share", "shares", multiple=True, type=click.FloatRange(0, min_open=True), help="One a manifest.")
@click.option("--leave-out", metavar="SET", help="Train without this manifest, for `calibrate` to judge it unseen.")
def train(manifests: tuple[Path, ...], out: Path, names: tuple[Name, ...], **options: Any) -> None:
    """Train networks on the 'train' rows of manifests."""
    import torch

    from screening.analysis.networks import Networks
    from screening.models.building import build, load
    from screening.models.graphs import write_graph
    from screening.models.weights import weights_file
    from screening.settings import load_settings
    from screening.training.examples import Examples, Source
    from screening.training.fitting import Schedule, fit
    from screening.training.inspections import Inspections
    from screening.training.manifest import read_manifests
    from screening.training.surveys import Surveys

    if options["shares"] and len(options["shares"]) != len(manifests):
        raise click.UsageError("Give --share once for each manifest, in their order.")
    sets, left_out = read_manifests(manifests, "train"), options["leave_out"]
    if left_out and (len(sets) < 2 or left_out not in [one.name for one in sets]):
        raise click.UsageError(f"--leave-out names one of several sets. Here: {', '.join(one.name for one in sets)}.")
    shares = [share for share, one in zip(options["shares"], sets, strict=False) if one.name != left_out]
    sets = [one for one in sets if one.name != left_out]
    suffix = f"-without-{left_out}" if left_out else ""
    rate = options["rate"] or (2e-4 if options["fine_tune"] else 1e-3)
    schedule = Schedule(options["steps"], options["batch"], rate, options["seed"])
    out.mkdir(parents=True, exist_ok=True)
    for name in names:
        torch.manual_seed(schedule.seed)
        if options["fine_tune"]:
            network = load(name, weights_file(load_settings().weights, name))
        else:
            sizes, branch = PRESETS[options["preset"]][name], options["mask_branch"]
            if name == "red-rcnn" and branch and isinstance(sizes, RcnnSizes):
                sizes = replace(sizes, skip=None if branch == "plain" else branch)
            network = build(name, sizes, options["pretrained"])
        if name == "inspector":
            examples: Source = Inspections(network.sizes, sets, shares, Networks(load_settings()))
        elif name == "surveyor":
            examples = Surveys(network.sizes, sets, shares)
        else:
            examples = Examples(name, network.sizes, sets, shares)
        fit(network, examples, schedule, weights := out / f"{name}{suffix}.safetensors")
        write_graph(name, weights)
    click.echo(f"The weights are in {out}. The risk and its thresholds are not yet fitted to them.")
    click.echo(f"Run `screening calibrate MANIFEST --out {out}`, even if you calibrated that folder before.")
