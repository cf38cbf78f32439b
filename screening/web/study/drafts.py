"""What a reader has chosen, typed and drawn on a study. It is kept, for them alone, until they sign or discard it."""

from collections.abc import Collection
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from screening.reading.signing import LONGEST_NOTE, Correction
from screening.store.access_tables import User
from screening.store.database import lock_study, upsert
from screening.store.reading_tables import SavedDraft
from screening.store.tables import Review, Revision
from screening.store.terms import now
from screening.web.fields import Line


class Unsigned(BaseModel, extra="forbid"):
    """The review form as the page left it. Only the page reads it back, and signing checks it like any other."""

    revision: int
    changed_at: int = Field(description="In milliseconds, by the browser's clock.")
    values: dict[Line, list[Annotated[str, Field(max_length=LONGEST_NOTE)]]] = Field(max_length=100)
    touched: list[Line] = Field(max_length=100, description="The controls that the reader set. The rest follow.")
    corrections: list[Correction]


def keep(session: Session, user: User, study_id: int, draft: Unsigned) -> None:
    """Store a draft, unless it comes late and its reader has signed since."""
    lock_study(session, study_id)
    if draft.revision >= last_signed(session, user, study_id):
        values = {"content": draft.model_dump_json(exclude_none=True), "saved_at": now()}
        insert = upsert(session, SavedDraft).values(user_id=user.id, study_id=study_id, **values)
        session.execute(insert.on_conflict_do_update(index_elements=["user_id", "study_id"], set_=values))


def discard(session: Session, user: User, study_id: int) -> None:
    session.execute(delete(SavedDraft).filter_by(user_id=user.id, study_id=study_id))


def saved(session: Session, user: User, study_id: int) -> str | None:
    """The reader's draft of this study, as JSON."""
    return session.scalar(select(SavedDraft.content).filter_by(user_id=user.id, study_id=study_id))


def drafted(session: Session, user: User, study_ids: Collection[int]) -> set[int]:
    """Those of the studies on which the reader has a draft."""
    theirs = select(SavedDraft.study_id).filter_by(user_id=user.id)
    return set(session.scalars(theirs.where(SavedDraft.study_id.in_(study_ids))))


def last_signed(session: Session, user: User, study_id: int) -> int:
    """The revision that the reader's latest signature of this study made, or 0."""
    made = select(func.min(Revision.number)).join(Review, Revision.review_id == Review.id)
    theirs = made.where(Revision.study_id == study_id, Review.user_id == user.id).group_by(Review.id)
    return max(session.scalars(theirs), default=0)
