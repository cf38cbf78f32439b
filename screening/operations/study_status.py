"""Where one study has got to, and why: the answer to "why has it not come back?"."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import select, union
from sqlalchemy.orm import Session

from screening.operations.destinations import unserved
from screening.operations.retry import studies_to_retry
from screening.pathway.reporting import machine_revision_due
from screening.settings import Destination, Settings
from screening.store import jobs
from screening.store.overview import Overview
from screening.store.peer_tables import LookBack
from screening.store.search import words_of
from screening.store.tables import Delivery, Photograph, Study, StudyTerm
from screening.store.terms import UNDELIVERED, DeliveryState, PhotographState, Step, StudyState, now
from screening.store.work_tables import Job, Outage

MOST_FOUND = 10
OVERDUE_SECONDS = 600


def find_studies(session: Session, query: str) -> list[Study]:
    """Find the newest studies with this number, study UID, instance UID, patient ID or accession number."""
    query = query.strip()
    ways = [select(Study.id).where(column == query) for column in (Study.uid, Study.patient_id, Study.accession_number)]
    ways += [select(Photograph.study_id).where(column == query) for column in (Photograph.uid, Photograph.study_uid)]
    if query.isascii() and query.isdigit() and len(query) < 18:
        ways.append(select(Study.id).where(Study.id == int(query)))
    loosely = select(StudyTerm.study_id).where(StudyTerm.term == "".join(words_of(query)))
    for ids in (union(*ways), loosely) if query else ():
        newest = select(Study).where(Study.id.in_(ids)).order_by(Study.id.desc()).limit(MOST_FOUND)
        if found := list(session.scalars(newest)):
            return found
    return []


def stuck_studies(session: Session) -> list[Study]:
    """List the studies that go no further without an administrator, or that have waited too long, oldest first."""
    long_ago, live = now() - timedelta(seconds=OVERDUE_SECONDS), ~Job.background
    in_outage = Job.lane.in_(select(Outage.lane).where(Outage.since < long_ago))
    troubled = (Delivery.reason != "") | (Delivery.created_at < long_ago)
    ids = union(
        select(Photograph.study_id).where(Photograph.state == PhotographState.HELD),
        select(Delivery.study_id).where(Delivery.state == DeliveryState.WAITING, troubled),
        select(Job.study_id).where(in_outage | (live & (Job.due_at < long_ago))),
    )
    return [session.get_one(Study, each) for each in sorted({*session.scalars(ids), *studies_to_retry(session)})]


def service_problems(session: Session, settings: Settings) -> Iterator[str]:
    """Yield a sentence for each problem that is not about one study."""
    for name in unserved(session, settings, by_any_role=True):
        yield f"Results are pending for {name}, which no running role serves. `screening destination` says what to do."
    if settings.archive and settings.look_back_days and (problem := session.scalar(select(LookBack.problem))):
        yield f"Studies that never came may be left in the archive. {problem}"


def explain_status(session: Session, study: Study, settings: Settings, overview: Overview) -> list[str]:
    """Say what has been done for a study, what is pending, what delays it and what to do about that."""
    sentences = list(_of_photographs(study, overview))
    pending = session.scalars(select(Job).where(Job.study_id == study.id)).all()
    sentences += [
        f"The last try in {job.lane} ended in {job.error}. The log says where." for job in pending if job.error
    ]
    if any(job.due_at is None for job in pending):
        sentences.append(f"Its report was set aside. `screening retry {study.id}` tries again.")
    elif (due_at := machine_revision_due(study)) and due_at > now():
        sentences.append(f"It waits until {local(due_at)} for more photographs (study_quiet_seconds).")
    elif due_at or any(not revision.built for revision in study.revisions):
        sentences.append(f"Its report is due.{_holdup(Step.REPORT, overview)}")
    if study.state is StudyState.DECLINED:
        sentences.append("It has no colour fundus photograph, so nothing is sent for it.")
    elif study.revisions and study.revisions[-1].built:
        sentences += _of_deliveries(study, settings, overview)
    return sentences


def local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _of_photographs(study: Study, overview: Overview) -> Iterator[str]:
    if waiting := sum(photograph.state is PhotographState.WAITING for photograph in study.photographs):
        behind = ", behind live work" if study.backfill else ""
        yield f"Photographs waiting for analysis{behind}: {waiting}.{_holdup(Step.ANALYSE, overview)}"
    for photograph in study.photographs:
        if photograph.state is PhotographState.HELD:
            choices = f"`screening accept {photograph.id}` or `screening withdraw {photograph.id}`"
            yield f"Photograph {photograph.id} is held. {photograph.reason} Decide with {choices}."
        elif photograph.state is PhotographState.FAILED:
            yield f"Photograph {photograph.id} failed. {photograph.reason} `screening retry {study.id}` tries again."


def _of_deliveries(study: Study, settings: Settings, overview: Overview) -> Iterator[str]:
    if not study.send_results:
        yield "It came by backfill without its results being asked for, so nothing is sent."
        return
    newest = {delivery.destination: delivery for delivery in study.deliveries}
    for delivery in (
        each for each in study.deliveries if each is newest[each.destination] or each.state in UNDELIVERED
    ):
        name, what = delivery.destination, delivery.revision.title
        if delivery.state is DeliveryState.WAITING:
            holdup = _holdup(jobs.delivery_lane(name), overview)
            reason = "" if delivery.reason in holdup else f" {delivery.reason}"
            yield f"{what} is waiting to go to {name}.{reason}{holdup}"
        elif delivery.state is DeliveryState.REFUSED:
            yield f"{what} was refused by {name}. {delivery.reason} `screening retry {study.id}` tries again."
        else:
            verb = "sent to" if delivery.state is DeliveryState.SENT else "dropped for"
            yield f"{what} was {verb} {name} at {local(delivery.finished_at or now())}. {delivery.reason}".strip()
    yield from (_why_never_queued(study, each) for each in settings.all_destinations if each.name not in newest)
    if not newest and not settings.all_destinations:
        yield f"No destination was set, so nothing was sent. Set one, restart, and run `screening retry {study.id}`."


def _why_never_queued(study: Study, destination: Destination) -> str:
    if destination.signed_only and not study.revisions[-1].review:
        return f"Only signed results go to {destination.name}, and no reader has signed this one."
    return f"{destination.name} was not set when this was reported. `screening retry {study.id}` sends it there."


def _holdup(lane: str, overview: Overview) -> str:
    if outage := next((each.outage for each in overview.lanes if each.name == lane), None):
        return f" {outage} It is tried again for as long as that lasts."
    if not overview.is_worked(lane):
        return " No worker is running for that: start `screening serve` or `worker` with its settings."
    return ""
