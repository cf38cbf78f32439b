"""What an administrator must put right by hand at a destination that does not act on a withdrawal."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session, aliased

from screening.dicom.header import Demographics
from screening.patients.identity import FIELD_NAMES, contradictions
from screening.settings import ResultKind
from screening.settings.peers import MESSAGES
from screening.store.database import lock_study
from screening.store.history import record
from screening.store.tables import Delivery, DeliveryItem, Result, Revision, Study
from screening.store.terms import DeliveryState, now

_notice, _withdrawal = aliased(Delivery), aliased(Revision)
_NOTICE_WAS_REFUSED = exists().where(
    _notice.study_id == Delivery.study_id,
    _notice.destination == Delivery.destination,
    _notice.state == DeliveryState.REFUSED,
    _notice.revision_id == _withdrawal.id,
    _withdrawal.number == Result.rejected_by,
)


@dataclass(frozen=True)
class Removal:
    """An object that was taken back and that a destination may still hold, under the demographics `filed_as`."""

    study_id: int
    study_uid: str
    destination: str
    kind: ResultKind
    uid: str
    filed_as: Demographics


def still_to_remove() -> Select[DeliveryItem]:
    """Select what was taken back and may still be at a destination, joined to its delivery and study.

    A PACS may store a rejection note and ignore it. A health record acts on a withdrawal unless it refuses it.
    """
    return (
        select(DeliveryItem)
        .join(Result)
        .join(Delivery)
        .join(Study)
        .where(Result.rejected_by.is_not(None), DeliveryItem.removed_at.is_(None))
        .where(Result.kind.not_in(MESSAGES) | _NOTICE_WAS_REFUSED)
        .where((DeliveryItem.state == DeliveryState.SENT) | DeliveryItem.unanswered)
    )


def objects_to_remove(session: Session, study_id: int | None = None) -> list[Removal]:
    query = still_to_remove() if study_id is None else still_to_remove().where(Study.id == study_id)
    items = session.scalars(query.order_by(Study.id, Delivery.destination, Result.kind, Result.uid))
    return list(dict.fromkeys(map(_removal, items)))


def _removal(item: DeliveryItem) -> Removal:
    study, result = item.delivery.study, item.result
    # A revision's objects are in the study of its first photograph, and a SEG is in that of its own.
    sources = [each.photograph for each in result.revision.findings]
    source = next((each for each in sources if each.id == result.photograph_id), sources[0] if sources else None)
    study_uid = (source.study_uid if source else None) or study.uid
    filed_as = result.revision.filed_as or study.demographics
    return Removal(study.id, study_uid, item.delivery.destination, result.kind, result.uid, filed_as)


def mark_removed(session: Session, study_id: int, destination: str, uids: Collection[str], actor: str) -> int:
    """Record that someone has removed these objects of a study from a destination, and count them."""
    lock_study(session, study_id)
    named = still_to_remove().where(Study.id == study_id, Delivery.destination == destination, Result.uid.in_(uids))
    items = session.scalars(named).all()
    for item in items:
        item.removed_at = now()
    if removed := sorted({item.result.uid for item in items}):
        record(session, study_id, f"Removed from {destination}: {', '.join(removed)}.", actor)
    return len(removed)


def wrong_at_source(study: Study) -> str:
    """Say what a camera's own photographs get wrong, or nothing. The service cannot change those in the PACS."""
    wrong: dict[str, None] = {}
    for each in (each for each in study.photographs if each.counts and each.file and not each.uploaded):
        sent = each.sent_as or study.demographics
        for field in contradictions(sent, study.demographics):
            wrong[f"the {FIELD_NAMES[field]} {getattr(sent, field)}"] = None
        if each.eye and each.finding and each.finding.eye is each.eye.other:
            wrong[f"the {each.eye.label} eye, in {each.uid}"] = None
    return f"Correct the camera's own photographs in the PACS too. They give {' and '.join(wrong)}." if wrong else ""
