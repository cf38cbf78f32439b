import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from screening.cli._service import actor
from screening.errors import ScreeningError, UnavailableError
from screening.store.terms import now

if TYPE_CHECKING:
    from screening.settings import Settings
    from screening.store.overview import Lane, Overview
    from screening.store.tables import Study

EXAMPLES = """\b
Examples:
  screening status
  screening status ACC-20417
  screening status --problems
"""

NOT_FOUND = """Nothing was received under that number, UID, patient ID or accession number.
If it was sent, the log shows whether its sender was turned away, and `screening status` counts what was ignored."""


@click.command(epilog=EXAMPLES)
@click.argument("study", required=False)
@click.option("--problems", is_flag=True, help="List the studies with something held, failed, refused or overdue.")
@click.option("--json", "as_json", is_flag=True, help="Print the counts as JSON.")
def status(study: str | None, problems: bool, as_json: bool) -> None:
    """Count by state, or say where one study has got to and why.

    STUDY is an accession number, a patient ID, a study or instance UID, or the study's number in the log.
    """
    if sum((study is not None, problems, as_json)) > 1:
        raise click.UsageError("Give only one of STUDY, --problems and --json.")

    import msgspec

    from screening.settings import load_settings
    from screening.store.overview import NoDatabaseError, Overview, read_overview

    settings = load_settings()
    try:
        overview = read_overview(settings)
    except NoDatabaseError as error:
        if study is not None or problems:
            raise
        click.echo(str(error), err=True)
        overview = Overview({}, {}, {}, {}, {}, [], [])
    if as_json:
        click.echo(msgspec.json.encode(overview))
    elif study is not None or problems:
        click.echo("\n".join(_studies(settings, overview, study)))
    else:
        click.echo("\n".join(_counts(settings, overview)))


def _counts(settings: "Settings", overview: "Overview") -> Iterator[str]:
    rows = {
        "Running": _listed(overview.running, "nothing"),
        "Received": _listed(overview.received),
        "Photographs": _listed(overview.photographs),
        "Studies": _listed(overview.studies),
        "Unread": _listed(overview.unread),
        **{f"To {name}": _listed(counts) for name, counts in overview.deliveries.items()},
        "Queued": ", ".join(_queued(lane) for lane in overview.lanes if lane.waiting) or "none",
    }
    width = max(map(len, rows)) + 2
    yield from (f"{title:<{width}}{text}" for title, text in rows.items())
    if warnings := list(_warnings(settings, overview)):
        yield ""
        yield from warnings


def _warnings(settings: "Settings", overview: "Overview") -> Iterator[str]:
    if settings.data_dir.is_dir() and not settings.bucket_url:
        free = shutil.disk_usage(settings.data_dir).free / 1e6
        if free < settings.min_free_megabytes:
            yield f"{settings.data_dir} has {free:,.0f} MB free, so nothing is taken in, and work may stop. Make room."
    for lane in overview.lanes:
        if lane.outage and lane.outage_since:
            yield f"{lane.name} is held up since {lane.outage_since.astimezone():%Y-%m-%d %H:%M}. {lane.outage}"
        elif lane.waiting and not overview.is_worked(lane.name):
            yield f"No worker is running for {lane.name}. Start `screening serve` or `worker` with its settings."
    for camera in overview.cameras:
        named = f"{camera.name or 'the unnamed camera'}{f' at {camera.site}' if settings.sites else ''}"
        yield from (f"Check {named}. {alert.text}" for alert in camera.alerts)
    if overview.refused_messages:
        yield str(overview.refused_messages)
    pending = {name for name, counts in overview.deliveries.items() if counts.get("waiting")}
    for name in sorted(pending - {destination.name for destination in settings.all_destinations}):
        yield f"Results are pending for {name}, which these settings lack. `screening destination` says what to do."
    if pending:
        yield "`screening status --problems` lists any delivery that has failed, is held or is overdue."
    if overview.stuck:
        yield f"Held, failed, set aside or refused: {overview.stuck}. `screening status --problems` lists them."
    if not overview.deliveries and not settings.all_destinations:
        yield "No destination is set here, so nothing is sent."


def _listed(counts: Mapping[str, int], empty: str = "none") -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items()) or empty


def _queued(lane: "Lane") -> str:
    seconds = (now() - (lane.oldest or now())).total_seconds()
    age = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    return f"{lane.waiting:,} {lane.name} (oldest {age})"


def _studies(settings: "Settings", overview: "Overview", query: str | None) -> Iterator[str]:
    from screening.operations.study_status import explain_status, find_studies, service_problems, stuck_studies
    from screening.store import audit
    from screening.store.database import Store

    with Store(settings, upgrades=False) as store, store.read() as session:
        studies = stuck_studies(session) if query is None else find_studies(session, query)
        if not studies and query is not None:
            raise ScreeningError(NOT_FOUND)
        # With the disk full or the database failing, this command is how an operator finds out why.
        with suppress(UnavailableError), store.write() as writing:
            if studies:
                audit.cover(writing, audit.record(writing, actor(), audit.LISTED), [study.id for study in studies])
        general = list(service_problems(session, settings)) if query is None else []
        if query is None and overview.refused_messages:
            general.append(str(overview.refused_messages))
        yield from general
        if not studies:
            yield "Nothing is held, failed, set aside or refused."
        for index, study in enumerate(studies):
            yield from [""] * bool(index or general)
            yield _heading(study)
            yield from (f"  {sentence}" for sentence in explain_status(session, study, settings, overview))
            if query is not None:
                yield from _details(study)


def _heading(study: "Study") -> str:
    grade = f", {study.grade.label.lower()}" if study.grade else ""
    names = f"patient {study.patient_id or 'without an ID'}, accession {study.accession_number or 'none'}"
    return f"Study {study.id} ({names}): {study.state}{grade}"


def _details(study: "Study") -> Iterator[str]:
    from screening.operations.study_status import local

    yield f"\n  Study UID {study.uid}"
    for photograph in study.photographs:
        eye = f"{photograph.eye.label} eye" if photograph.eye else "no eye named"
        yield f"  Photograph {photograph.id}: {eye}, {photograph.state}, {photograph.uid}"
    yield ""
    for event in study.events:
        yield f"  {local(event.at)}  {event.text}{f' By {event.actor}.' if event.actor else ''}"
