"""The job queue. A worker claims a job for a short lease and gets a token, and only that token can finish the job.

Jobs wait in separate queues, which are called lanes: one for analysis, one for reporting and one for each destination.
An outage pauses only its own lane.
"""

import logging
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Table, bindparam, delete, exists, select, text, update
from sqlalchemy.orm import Session

from screening.network.statuses import LONGEST_WAIT_SECONDS
from screening.store.columns import Moment
from screening.store.database import Store, lock_study, upsert
from screening.store.tables import Study
from screening.store.terms import Step, now
from screening.store.work_tables import Heartbeat, Job, Outage

FIRST_RETRY_SECONDS = 0.5
# This is longer than a transaction lasts, and than hosts' clocks differ once they follow the database's.
CLOCK_SLACK = timedelta(minutes=1)

log = logging.getLogger(__name__)


class LostClaimError(Exception):
    """The lease ran out and another worker has the job, or the job was cancelled."""


@dataclass(frozen=True)
class Claim:
    """A job that a worker has claimed.

    `attempts` includes this attempt. `error` is what ended the one before, and is empty if that worker crashed.
    """

    job_id: int
    lane: str
    subject_id: int
    study_id: int
    token: str
    attempts: int
    error: str
    during_outage: bool


def delivery_lane(destination: str) -> str:
    return f"{Step.DELIVER}.{destination}"


def step_of(lane: str) -> Step:
    return Step(lane.partition(".")[0])


def destination_of(lane: str) -> str:
    return lane.partition(".")[2]


# These run several times for each photograph, so they are built once.
_jobs: Table = Job.metadata.tables["jobs"]
_moment = bindparam("moment", type_=Moment)
_in_lane = _jobs.c.lane == bindparam("in_lane")
_is_claimed = (_jobs.c.id == bindparam("job_id")) & (_jobs.c.token == bindparam("claimed_with"))
_outage = exists().where(Outage.lane == bindparam("in_lane"))
_resting = _outage.where(Outage.retry_at > _moment)
_next_due = (
    select(_jobs.c.id)
    .where(_in_lane, _jobs.c.due_at <= _moment, ~_resting)
    .order_by(_jobs.c.background, _jobs.c.due_at)
    .limit(1)
)
_PEEK = _next_due.with_only_columns(_jobs.c.attempts)
_CLAIM = (
    update(_jobs)
    .where(_jobs.c.id == _next_due.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
    .values(attempts=_jobs.c.attempts + 1)
    .returning(*_jobs.c["id", "lane", "subject_id", "study_id", "token", "attempts", "error"], _outage)
)
_CHECK_LEASE = select(_jobs.c.id).where(_is_claimed).with_for_update()
_FINISH = delete(_jobs).where(_is_claimed)
_CANCEL = delete(_jobs).where(_in_lane, _jobs.c.subject_id == bindparam("subject"), _jobs.c.token.is_(None))
_END_OUTAGE = delete(Outage).where(Outage.lane == bindparam("in_lane"))
# SQLAlchemy cannot cache its own ON CONFLICT, and this is the same text on both databases.
_QUEUE = text("""
    INSERT INTO jobs (lane, subject_id, study_id, background, queued_at, due_at, attempts, error)
    VALUES (:lane, :subject_id, :study_id, :background, :moment, :due_at, 0, '')
    ON CONFLICT (lane, subject_id) DO UPDATE SET due_at = excluded.due_at, attempts = 0 WHERE jobs.token IS NULL
""").bindparams(_moment, bindparam("due_at", type_=Moment))


def queue(
    session: Session, lane: str, subject_id: int, study: Study, due_at: datetime | None = None, background: bool = False
) -> None:
    """Queue a job, or change when it is due. A job that a worker has claimed is left unchanged."""
    moment = now()
    job = {"lane": lane, "subject_id": subject_id, "study_id": study.id, "background": background or study.backfill}
    session.connection().execute(_QUEUE, job | {"moment": moment, "due_at": due_at or moment})
    session.info.setdefault("queued", []).append((lane, due_at or moment))


def cancel(session: Session, lane: str, subject_id: int) -> None:
    """Remove a job, unless a worker has claimed it."""
    session.connection().execute(_CANCEL, {"in_lane": lane, "subject": subject_id})


def peek(store: Store, lane: str) -> int | None:
    """Return how many attempts the lane's next job has had, or None if no job is due. This takes no lock."""
    with store.read() as session:
        attempts: int | None = session.connection().scalar(_PEEK, {"in_lane": lane, "moment": now()})
    return attempts


def claim(store: Store, lane: str) -> Claim | None:
    """Claim the lane's oldest due job, taking live work before background work. This counts as an attempt."""
    with store.write() as session:
        lease = {"token": secrets.token_hex(8), "due_at": _lease_end(store)}
        row = session.connection().execute(_CLAIM, {"in_lane": lane, "moment": now()} | lease).first()
    return Claim(*row) if row else None


def renew(store: Store, claims: Collection[Claim]) -> None:
    with store.write() as session:
        for claim in claims:
            session.connection().execute(update(_jobs).where(_is_claimed).values(due_at=_lease_end(store)), _key(claim))


def check_lease(session: Session, claim: Claim) -> None:
    """Raise LostClaimError if the lease was lost. Otherwise keep the job locked until this transaction ends."""
    if session.connection().scalar(_CHECK_LEASE, _key(claim)) is None:
        raise LostClaimError


def finish(session: Session, claim: Claim) -> None:
    """Remove the job, in the transaction that holds its result."""
    if not session.connection().execute(_FINISH, _key(claim)).rowcount:
        raise LostClaimError


def end_outage(store: Store, lane: str) -> None:
    with store.write() as session:
        session.connection().execute(_END_OUTAGE, {"in_lane": lane})


def reschedule(session: Session, claim: Claim, due_at: datetime | None, error: str) -> None:
    """Release a job that failed. With no `due_at`, it is set aside until someone queues it again."""
    session.connection().execute(
        update(_jobs).where(_is_claimed).values(token=None, due_at=due_at, error=error), _key(claim)
    )


def requeue_uncounted(session: Session, claim: Claim) -> None:
    """Release a job that an outage stopped. The attempt is not counted, even if another worker now has the job."""
    returned = update(_jobs).where(_jobs.c.id == claim.job_id, _jobs.c.attempts > 0)
    session.connection().execute(returned.values(attempts=_jobs.c.attempts - 1))
    reschedule(session, claim, now(), claim.error)


def pause_lane(session: Session, lane: str, reason: str, longest_seconds: float, at_least: float = 0) -> None:
    """Pause a lane for half as long as its outage has lasted. A longer pause that is already set is kept."""
    moment = now()
    since, until = session.execute(select(Outage.since, Outage.retry_at).filter_by(lane=lane)).first() or (
        moment,
        moment,
    )
    seconds = max(min(max((moment - since).total_seconds() / 2, FIRST_RETRY_SECONDS), longest_seconds), at_least)
    change = {"retry_at": max(moment + timedelta(seconds=seconds), until), "reason": reason}
    started = upsert(session, Outage).values(lane=lane, since=since, **change)
    session.execute(started.on_conflict_do_update(index_elements=["lane"], set_=change))


def undo_fast_clock(store: Store) -> None:
    """Make due now the jobs that were queued or postponed while the clock was wrongly ahead."""
    settings, moment = store.settings, now()
    longest = max(
        LONGEST_WAIT_SECONDS, settings.study_quiet_seconds, settings.lease_seconds, settings.max_retry_seconds
    )
    future, horizon = moment + CLOCK_SLACK, moment + CLOCK_SLACK + timedelta(seconds=longest)
    put_off = Job.due_at.is_not(None) & ((Job.queued_at > future) | (Job.due_at > horizon))
    resting = (Outage.since > future) | (Outage.retry_at > horizon)
    undying = Heartbeat.expires_at > horizon
    with store.read() as session:
        studies = sorted(set(session.scalars(select(Job.study_id).where(put_off))))
        if not (studies or session.scalar(select(exists().where(resting) | exists().where(undying)))):
            return
    log.warning("The clock has been set back, so what was put off by it is due now")
    for study_id in studies:
        with store.write() as session:
            study = lock_study(session, study_id)
            study.due_at = study.due_at and min(study.due_at, moment)
            for job in session.scalars(select(Job).filter_by(study_id=study_id).where(put_off)):
                job.queued_at, job.due_at = moment, _lease_end(store) if job.token else moment
    with store.write() as session:
        session.execute(update(Outage).where(resting).values(since=moment, retry_at=moment))
        session.execute(delete(Heartbeat).where(undying))


def _key(claim: Claim) -> dict[str, object]:
    return {"job_id": claim.job_id, "claimed_with": claim.token}


def _lease_end(store: Store) -> datetime:
    return now() + timedelta(seconds=store.settings.lease_seconds)
