"""What a reader has chosen, typed and drawn on a study. It is kept, for them alone, until they sign or discard it.

A reader may have a study open in two tabs, so they may have several drafts of it. Each load of the page saves under a
name of its own, and removes only the drafts that it has shown.
"""

from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue, TypeAdapter
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from screening.reading.deciding import LONGEST_NOTE
from screening.store.access_tables import User
from screening.store.database import lock_study, upsert
from screening.store.reading_tables import SavedDraft
from screening.store.tables import Study
from screening.store.terms import now
from screening.web.fields import Line

MOST_DRAFTS = 20


class PageDraft(BaseModel, extra="forbid"):
    """The review form as one page left it. Only the page reads it back, and signing checks it like any other input."""

    page: Line = Field("", description="A name that the page made up when it was loaded.")
    changed_at: int = Field(description="In milliseconds, by the browser's clock.")
    replaces: dict[Line, int] = Field({}, max_length=100, description="Each shown draft's `page` and `changed_at`.")
    revision: int
    based_on: Line = Field("", description="The signature and the examination that the page started from.")
    values: dict[Line, list[Annotated[str, Field(max_length=LONGEST_NOTE)]]] = Field(max_length=100)
    touched: list[Line] = Field(max_length=100, description="The controls that the reader set. The rest follow.")
    corrections: list[dict[Line, JsonValue]]
    shown: dict[int, dict[Line, Line]] = Field({}, description="What the page said of each photograph.")

    @property
    def is_empty(self) -> bool:
        return not self.touched and not self.corrections

    def supersedes(self, other: "PageDraft") -> bool:
        seen_at = self.changed_at if other.page == self.page else self.replaces.get(other.page)
        return seen_at is not None and other.changed_at <= seen_at


# Release 0.2.0 stored one draft, and not a list.
_STORED: TypeAdapter[list[PageDraft] | PageDraft] = TypeAdapter(list[PageDraft] | PageDraft)


def with_draft(drafts: Sequence[PageDraft], new: PageDraft) -> list[PageDraft]:
    """Add a draft in place of those that it supersedes. One that is empty, or that arrives too late, is not added."""
    kept = [each for each in drafts if not new.supersedes(each)]
    if not new.is_empty and not any(each.supersedes(new) for each in kept):
        kept.append(new)
    return kept[-MOST_DRAFTS:]


def save(session: Session, user: User, study_id: int, draft: PageDraft) -> None:
    lock_study(session, study_id)
    if drafts := with_draft(saved(session, user, study_id), draft):
        values = {"content": as_json(drafts), "saved_at": now()}
        insert = upsert(session, SavedDraft).values(user_id=user.id, study_id=study_id, **values)
        session.execute(insert.on_conflict_do_update(index_elements=["user_id", "study_id"], set_=values))
    else:
        session.execute(delete(SavedDraft).filter_by(user_id=user.id, study_id=study_id))


def saved(session: Session, user: User, study_id: int) -> list[PageDraft]:
    content = session.scalar(select(SavedDraft.content).filter_by(user_id=user.id, study_id=study_id))
    drafts = _STORED.validate_json(content or "[]")
    return drafts if isinstance(drafts, list) else [drafts]


def as_json(drafts: list[PageDraft]) -> str:
    return _STORED.dump_json(drafts).decode()


def drafted(session: Session, user: User, study_ids: Collection[int]) -> set[int]:
    """Pick out the studies on which the reader has a draft."""
    theirs = select(SavedDraft.study_id).filter_by(user_id=user.id)
    return set(session.scalars(theirs.where(SavedDraft.study_id.in_(study_ids))))


def basis_of(study: Study) -> str:
    """Give a text that changes whenever someone signs the study, changes its examination or calls for a second look."""
    signatures = max((revision.review_id or 0 for revision in study.revisions), default=0)
    return sha256(repr((signatures, study.examination, study.second_look)).encode()).hexdigest()[:16]
