"""What the operations page lists: the studies that are stuck, or need someone's decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import Row, Select, func, select
from sqlalchemy.orm import Session

from screening.pathway.triage import PRESSING_PLACES
from screening.patients.removals import still_to_remove
from screening.settings import Settings
from screening.store.patient_tables import Patient
from screening.store.tables import Delivery, Photograph, Study
from screening.store.terms import DeliveryState, PhotographState, now
from screening.store.work_tables import Job
from screening.web.worklist.queries import MOST_COUNTED, count_up_to

SHOWN = 25
Trouble = Literal[
    "overdue", "held", "doubts", "failed", "set_aside", "refused", "undelivered", "waiting", "declined", "removals"
]


@dataclass(frozen=True)
class Troubles:
    """One page of a list, in which each row is a study and its problem. `total` stops at MOST_COUNTED."""

    rows: Sequence[Row[Study, Any]]
    total: int
    has_more: bool


def needing_attention(session: Session, settings: Settings, only: Trouble | None, page: int) -> dict[Trouble, Troubles]:
    """Give the first page of every list, or any page of `only` one."""
    high = select(Study, Study.received_at).where(Study.backfill.is_(False), Study.place.in_(PRESSING_PLACES))
    deliveries = select(Study, Delivery).join(Study.deliveries).order_by(Delivery.id)
    jobs = select(Study, Job).join(Job, Job.study_id == Study.id).order_by(Job.id)
    in_doubt = Study.person_id.in_(select(Patient.id).filter_by(in_doubt=True))
    first_in_doubt = select(func.min(Study.id)).where(in_doubt).group_by(Study.person_id).correlate(None)
    to_remove = still_to_remove().with_only_columns(Study, Delivery.destination).distinct()
    queries: dict[Trouble, Select[Study, Any]] = {
        "overdue": high.where(Study.received_at < now() - timedelta(hours=settings.overdue_hours)).order_by(Study.id),
        "held": _photographs(PhotographState.HELD).order_by(Photograph.id),
        "doubts": select(Study, Study.person_id)
        .where(Study.id.in_(first_in_doubt))
        .order_by(Study.patient_id, Study.id),
        "failed": _photographs(PhotographState.FAILED).order_by(Photograph.id),
        "set_aside": jobs.where(Job.due_at.is_(None)),
        "refused": deliveries.where(Delivery.state == DeliveryState.REFUSED),
        "undelivered": deliveries.where(Delivery.state == DeliveryState.WAITING),
        "waiting": _photographs(PhotographState.WAITING).order_by(Photograph.id),
        "declined": _photographs(PhotographState.DECLINED).order_by(Photograph.id.desc()),
        "removals": to_remove.order_by(Study.id, Delivery.destination),
    }
    if only:
        return {only: _listing(session, queries[only], page)}
    return {name: _listing(session, query, 1) for name, query in queries.items()}


def _photographs(state: PhotographState) -> Select[Study, Photograph]:
    return select(Study, Photograph).join(Study.photographs).where(Photograph.state == state)


def _listing(session: Session, query: Select[Study, Any], page: int) -> Troubles:
    rows = session.execute(query.offset((page - 1) * SHOWN).limit(SHOWN + 1)).all()
    if page == 1 and len(rows) <= SHOWN:
        return Troubles(rows, len(rows), False)
    total = session.execute(select(count_up_to(query, MOST_COUNTED))).scalar_one()
    return Troubles(rows[:SHOWN], total, len(rows) > SHOWN)
