from collections import Counter
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from screening.cli._progress import progress, say, tracked
from screening.cli._service import actor
from screening.errors import ScreeningError

if TYPE_CHECKING:
    from screening.operations.backfill import Backfiller

DAY = click.DateTime(["%Y-%m-%d", "%Y%m%d"])
RESUME = "Run the same command again to resume."

EXAMPLES = f"""\b
Examples:
  screening backfill --from 2025-01-01 --to 2025-12-31 --dry-run
  screening backfill --from 2025-01-01 --to 2025-12-31
  screening backfill --from 2026-03-01 --modality OP --modality OT --send-results

It asks SCREENING_ARCHIVE, or else SCREENING_PACS, while the service runs. {RESUME}
"""


@click.command(epilog=EXAMPLES)
@click.option("--from", "first", required=True, type=DAY, metavar="YYYY-MM-DD", help="The earliest study date.")
@click.option("--to", "last", type=DAY, metavar="YYYY-MM-DD", help="The latest study date. Default: yesterday.")
@click.option("--modality", "modalities", multiple=True, default=["OP", "XC"], help="Default: OP and XC.")
@click.option("--send-results", is_flag=True, help="Send the results to the destinations, as for live studies.")
@click.option("--dry-run", is_flag=True, help="Only count the studies.")
def backfill(
    first: datetime, last: datetime | None, modalities: tuple[str, ...], send_results: bool, dry_run: bool
) -> None:
    """Screen a range of dates from the archive, behind live work.

    Old studies get their own list on the worklist, and nothing is sent for them unless you ask.
    """
    last = last or datetime.now().astimezone() - timedelta(days=1)
    if first.date() > last.date():
        raise click.UsageError(f"--from is after --to ({last:%Y-%m-%d}).")
    if not all(modality.isascii() and modality.isalnum() and len(modality) <= 16 for modality in modalities):
        raise click.UsageError("Give --modality once for each, such as: --modality OP --modality OT")

    from screening.batch.table import counted
    from screening.operations.backfill import backfilling, days
    from screening.settings import load_settings
    from screening.store import audit
    from screening.store.overview import read_processes
    from screening.workers.service import open_store

    settings, modalities = load_settings(), tuple(modality.upper() for modality in modalities)
    if not dry_run and not read_processes(settings):
        raise ScreeningError("The service is not running with these settings. Start `screening serve` first.")
    with open_store(settings, upgrades=False) as store, backfilling(store, modalities) as backfiller:
        every_day = days(first.date(), last.date())
        studies = dict.fromkeys(uid for day in tracked(every_day, "days") for uid in backfiller.studies_of(day))
        wanted = [uid for uid in studies if not backfiller.is_here(uid)]
        click.echo(
            f"The archive has {len(studies):,} {' or '.join(modalities)} {'study' if len(studies) == 1 else 'studies'} "
            f"in {counted(len(every_day), 'day')}; {len(wanted):,} to fetch."
        )
        if wanted and not dry_run:
            with store.write() as session:
                audit.record(session, actor(), "fetched old studies", detail=f"{every_day[-1]} to {every_day[0]}")
            _fetch(backfiller, wanted, send_results)


def _fetch(backfiller: "Backfiller", studies: list[str], send_results: bool) -> None:
    from screening.network.query_retrieve import FetchError
    from screening.operations.backfill import Fetched

    tally = Counter[str]()
    with progress(len(studies), "studies") as bar:

        def show_waiting() -> None:
            bar.set_postfix_str("waiting for the analysis to catch up", refresh=False)
            bar.update(0)

        for uid in studies:
            try:
                tally[backfiller.fetch(uid, send_results, show_waiting)] += 1
            except FetchError as error:
                say(bar, f"Study {uid!r}: {error}")
                tally["failed"] += 1
            except ScreeningError as error:
                raise ScreeningError(f"{error} {RESUME}") from error
            bar.set_postfix_str("", refresh=False)
            bar.update()
    sent = " Their results will be sent." if send_results else " Nothing is sent for them."
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in tally.items())
    click.echo(f"{counts}.{sent if tally[Fetched.NOW] else ''}")
    if tally["failed"]:
        raise ScreeningError(f"Not every study came whole. {RESUME}")
