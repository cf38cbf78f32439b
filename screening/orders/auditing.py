"""Auditing who was shown which patients' orders."""

from collections.abc import Sequence
from datetime import datetime, time

from sqlalchemy import select

from screening.orders.listing import ListedOrder
from screening.store import audit
from screening.store.access_tables import AuditEntry
from screening.store.database import Store
from screening.store.tables import Study
from screening.store.terms import today


def audit_shown(store: Store, actor: audit.Actor, action: str, shown: Sequence[ListedOrder]) -> None:
    """Write an entry that names the patients' records, and that each of their studies' own logs shows.

    Cameras may ask all day, so a list that was already shown today is named by its earlier entry.
    """
    people, sites = sorted({each.person_id for each in shown}), {each.order.site for each in shown}
    detail = audit.name_records(*people) if people else "No record"
    same = select(AuditEntry.id).filter_by(user=actor.name, action=action, detail=detail)
    midnight = datetime.combine(today(), time.min).astimezone()
    with store.write() as session:
        if people[1:] and (earlier := session.scalar(same.where(AuditEntry.at >= midnight).limit(1))):
            actor.did(session, action, detail=f"The same records as in entry {earlier}")
            return
        studies = session.execute(select(Study.id, Study.site).where(Study.person_id.in_(people)))
        audit.cover(session, actor.did(session, action, detail=detail), [id_ for id_, at in studies if at in sites])
