"""The front desk's lists. Each reads a page's worth of an index, however many follow-ups there are."""

from collections.abc import Iterator, Sequence
from datetime import date
from enum import StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import Select, case, select, tuple_
from sqlalchemy.orm import Session, contains_eager

from screening.eye.terms import Action, Urgency
from screening.pathway.letters.printing import MOST_LETTERS
from screening.pathway.letters.rules import RESCREEN_NOTICE
from screening.store.tables import FollowUp, Review, Study
from screening.store.terms import FollowUpOutcome, FollowUpState, today
from screening.web.worklist.queries import MOST_COUNTED, count_up_to, matches

PAGE_SIZE = 50


class Listing(StrEnum):
    """The first three are still to be arranged; a rescreen is among them only from eight weeks before it is due.

    `chase` picks out those whose patient did not attend or declined.
    """

    REFER = "refer"
    RETAKE = "retake"
    RESCREEN = "rescreen"
    CHASE = "chase"
    CANCEL = "cancel"
    BOOKED = "booked"
    LATER = "later"
    RECENT = "recent"


COUNTED = (Listing.REFER, Listing.RETAKE, Listing.RESCREEN, Listing.CHASE, Listing.CANCEL, Listing.BOOKED)
NOT_SEEN = (FollowUpOutcome.DID_NOT_ATTEND, FollowUpOutcome.DECLINED)
_ORDER = (FollowUp.action, FollowUp.urgency_rank, FollowUp.due_on, FollowUp.id)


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


def with_letters_to_print(session: Session, listing: Listing) -> Iterator[int]:
    """Yield the numbers of the follow-ups whose letters were never printed or are out of date.

    Each patient's plan then decides whether there is a letter to print.
    """
    to_patient, to_doctor = (
        printed.is_(None) | (printed < FollowUp.issued_at)
        for printed in (FollowUp.result_letter_at, FollowUp.doctor_letter_at)
    )
    recall = (FollowUp.action == Action.RESCREEN) & (FollowUp.due_on <= today() + RESCREEN_NOTICE)
    result = to_patient | (((FollowUp.action == Action.REFER) | FollowUp.after_id.is_not(None)) & to_doctor)
    pending = FollowUp.ending.is_(None) & case((recall, FollowUp.recall_letter_at.is_(None)), else_=result)
    last: FollowUp | None = None
    while some := session.scalars(_in_order(listing, last).where(pending).limit(MOST_LETTERS)).all():
        yield from (each.id for each in some)
        last = some[-1]


def counts(session: Session) -> dict[Listing, int]:
    return dict(zip(COUNTED, session.execute(_counts(today())).one(), strict=True))


@lru_cache(1)
def _counts(day: date) -> Select[*tuple[Any, ...]]:
    return select(*(count_up_to(_listed(each, day).with_only_columns(FollowUp.id), MOST_COUNTED) for each in COUNTED))


def reviews_of(session: Session, follow_ups: Sequence[FollowUp]) -> dict[int, Review]:
    """Find, by its id, the gravest current signature on the visits that each answers, if any was signed."""
    served = {study_id for each in follow_ups for study_id in each.serves}
    signed = session.execute(
        select(Review, Study.person_id).join(Study).where(Study.id.in_(served)).order_by(Review.id)
    )
    current = {review.study_id: (review, person_id) for review, person_id in signed}
    gravest_last = sorted(current.values(), key=lambda pair: (-pair[0].grade.rank, pair[0].id))
    return {
        each.id: review
        for review, person_id in gravest_last
        for each in follow_ups
        if review.study_id in each.serves and person_id == each.study.person_id
    }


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
    rescreens = query.filter_by(state=FollowUpState.OPEN, action=Action.RESCREEN, urgency_rank=Urgency.ROUTINE.rank)
    match listing:
        case Listing.RESCREEN:
            return rescreens.where(FollowUp.due_on <= soon)
        case Listing.LATER:
            return rescreens.where(FollowUp.due_on > soon)
        case Listing.CHASE:
            return query.filter_by(state=FollowUpState.OPEN).where(FollowUp.outcome.in_(NOT_SEEN))
        case Listing.CANCEL:
            return query.filter_by(state=FollowUpState.TO_CANCEL)
        case Listing.BOOKED:
            return query.filter_by(state=FollowUpState.BOOKED)
        case Listing.RECENT:
            return query.where(FollowUp.handled_at.is_not(None))
    return query.filter_by(state=FollowUpState.OPEN, action=Action(listing))
