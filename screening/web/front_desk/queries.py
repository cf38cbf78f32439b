"""The front desk's lists. Each reads a page's worth of an index, however many follow-ups there are."""

from collections.abc import Iterator, Sequence
from datetime import date
from enum import StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import Select, case, exists, select, tuple_
from sqlalchemy.orm import Session, contains_eager

from screening.eye.terms import Action
from screening.operations.letters import MOST_LETTERS
from screening.pathway.follow_ups import RESCREEN_NOTICE
from screening.store.patient_tables import FollowUp
from screening.store.tables import Review, Revision, Study
from screening.store.terms import FollowUpState, StudyState, today
from screening.web.worklist.queries import MOST_COUNTED, count_up_to, matches

PAGE_SIZE = 50


class Listing(StrEnum):
    """The first three are still to be arranged; a rescreen is among them only from eight weeks before it is due."""

    REFER = "refer"
    RETAKE = "retake"
    RESCREEN = "rescreen"
    CANCEL = "cancel"
    BOOKED = "booked"
    LATER = "later"
    RECENT = "recent"


COUNTED = (Listing.REFER, Listing.RETAKE, Listing.RESCREEN, Listing.CANCEL, Listing.BOOKED)
_ORDER = (FollowUp.action, FollowUp.routine, FollowUp.due_on, FollowUp.id)


def page(session: Session, listing: Listing, after: int | None, search: str = "") -> Sequence[FollowUp]:
    """List follow-ups with their studies, in the list's order. A search covers every list, the newest study first."""
    last = session.get(FollowUp, after) if after else None
    if search:
        query = select(FollowUp).where(*matches(session, search)).order_by(Study.id.desc(), FollowUp.id.desc())
        query = query.where(tuple_(Study.id, FollowUp.id) < (last.study_id, last.id)) if last else query
    else:
        query = _in_order(listing, last)
    query = query.join(FollowUp.study).options(contains_eager(FollowUp.study).joinedload(Study.patient))
    return session.scalars(query.limit(PAGE_SIZE)).all()


def without_letters(session: Session, listing: Listing) -> Iterator[int]:
    """Go through the ids of those that have had no recall, or no letters since their result was signed or corrected."""
    issued_since = exists().where(
        Revision.study_id == FollowUp.study_id,
        Revision.created_at > FollowUp.result_letter_at,
        Revision.review_id.is_not(None)
        | exists().where(Study.id == Revision.study_id, Study.state == StudyState.CLOSED),
    )
    recall = (FollowUp.action == Action.RESCREEN) & (FollowUp.due_on <= today() + RESCREEN_NOTICE)
    owed = case((recall, FollowUp.recall_letter_at.is_(None)), else_=FollowUp.result_letter_at.is_(None) | issued_since)
    last: FollowUp | None = None
    while some := session.scalars(_in_order(listing, last).where(owed).limit(MOST_LETTERS)).all():
        yield from (each.id for each in some)
        last = some[-1]


def counts(session: Session) -> dict[Listing, int]:
    return dict(zip(COUNTED, session.execute(_counts(today())).one(), strict=True))


@lru_cache(1)
def _counts(day: date) -> Select[*tuple[Any, ...]]:
    return select(*(count_up_to(_listed(each, day).with_only_columns(FollowUp.id), MOST_COUNTED) for each in COUNTED))


def reviews_of(session: Session, follow_ups: Sequence[FollowUp]) -> dict[int | None, Review]:
    """Find the last signature that asked for each, by its id. A study that closed unread has none."""
    asked = select(Review).where(Review.follow_up_id.in_([each.id for each in follow_ups])).order_by(Review.id)
    return {review.follow_up_id: review for review in session.scalars(asked)}


def _in_order(listing: Listing, last: FollowUp | None) -> Select[FollowUp]:
    """Select a list from after `last`: urgent first and then by due date, or the most recently handled first."""
    query = _listed(listing, today())
    if listing is Listing.RECENT:
        query = query.order_by(FollowUp.handled_at.desc())
        return query.where(FollowUp.handled_at < last.handled_at) if last and last.handled_at else query
    query = query.order_by(*_ORDER)
    return query.where(tuple_(*_ORDER) > tuple(getattr(last, each.key) for each in _ORDER)) if last else query


def _listed(listing: Listing, day: date) -> Select[FollowUp]:
    query, soon = select(FollowUp), day + RESCREEN_NOTICE
    rescreens = query.filter_by(state=FollowUpState.OPEN, action=Action.RESCREEN, routine=True)
    match listing:
        case Listing.RESCREEN:
            return rescreens.where(FollowUp.due_on <= soon)
        case Listing.LATER:
            return rescreens.where(FollowUp.due_on > soon)
        case Listing.CANCEL:
            return query.filter_by(state=FollowUpState.TO_CANCEL)
        case Listing.BOOKED:
            return query.filter_by(state=FollowUpState.BOOKED)
        case Listing.RECENT:
            return query.where(FollowUp.handled_at.is_not(None))
    return query.filter_by(state=FollowUpState.OPEN, action=Action(listing))
