from pathlib import Path

import click

from screening.cli._progress import tracked
from screening.cli._service import actor, existing_store

EXAMPLES = """\b
Examples:
  screening compare clinic-weights/
  screening compare shipped --months 3 --out comparison/
"""


@click.command(epilog=EXAMPLES)
@click.argument("weights")
@click.option("--months", type=click.IntRange(1, 1200), default=12, show_default=True, help="How far back to look.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="comparison",
    show_default=True,
    help="A folder for the page, and for the progress so far.",
)
def compare(weights: str, months: int, out: Path) -> None:
    """Try other weights on the stored photographs, and send and change nothing.

    WEIGHTS is a folder of weights, or the word "shipped". The work waits behind live photographs. If it is stopped,
    the same command goes on from where it was.
    """
    import hashlib
    import os
    from datetime import timedelta

    from msgspec.structs import replace

    from screening.analysis.analyzer import Analyzer
    from screening.programme import comparison, regrading
    from screening.programme.weights import weights_of
    from screening.store import audit
    from screening.store.files import make_private_folder, open_private
    from screening.store.terms import now

    with existing_store() as store:
        # Triton has only the weights in use, and is kept for live work, so both sets run in this process.
        in_use = replace(store.settings, triton_url=None)
        candidate = replace(in_use, weights=None if weights == "shipped" else Path(weights))
        before, after = weights_of(in_use), weights_of(candidate)
        if before.model_version == after.model_version:
            raise click.ClickException(f"Those are the weights in use, model {before.model_version}.")
        studies = regrading.studies_with_pixels(store, now() - timedelta(days=30.5 * months))
        if not studies:
            raise click.ClickException("No study of that period has photographs that are still kept.")
        with store.write() as session:
            detail = f"Model {after.model_version} with model {before.model_version}"
            audit.cover(session, audit.record(session, actor(), "compared weights", detail=detail), studies)

        make_private_folder(out)
        rules = store.files.installation, before.description, after.description, in_use.floors
        progress = out / f"progress-{hashlib.sha256(repr(rules).encode()).hexdigest()[:12]}.jsonl"
        done = regrading.read_progress(progress, studies)
        if done:
            click.echo(f"An earlier run graded {len(done):,} of the {len(studies):,} studies.", err=True)
        if hasattr(os, "nice"):
            os.nice(10)
        old = regrading.Weights(before.model_version, lambda: Analyzer(in_use).assess)
        new = regrading.Weights(after.model_version, lambda: Analyzer(candidate).assess)
        left = [study for study in studies if study not in done]
        found = list(tracked(regrading.regrade(store, left, old, new, progress), "studies", len(left)))
        compared = comparison.with_references(store, [*done.values(), *filter(None, found)])
        page = comparison.page(store, compared, before.model_version, after.model_version, found.count(None))
    with open(out / "comparison.html", "w", encoding="utf-8", opener=open_private) as file:
        file.write(page)
    click.echo(f"Studies whose grade would change: {sum(each.changes for each in compared):,} of {len(compared):,}.")
    for whom, group in (
        ("Patients kept out of training. If you fine-tuned, judge by these:", [s for s in compared if s.held_out]),
        ("All patients, including any that the candidate has learnt from:", compared),
    ):
        click.echo(f"\n{whom}")
        for title, paired in comparison.paired_errors(group).items():
            counts = f"{paired.old.count} in use and {paired.new.count} with the candidate, of {paired.old.of}"
            click.echo(f"  {title}: {counts}. {paired.verdict}.")
    click.echo(f"\nOpen {out / 'comparison.html'} for the intervals and the pictures.")
