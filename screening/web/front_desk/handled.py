"""What the front desk has just recorded, which the next page names and offers to undo."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, ValidationError
from sqlalchemy.orm import Session

from screening.store.tables import FollowUp
from screening.web.front_desk.records import ProgressReport
from screening.web.rows import find

Undo = Annotated[str, Field(max_length=2000)]


@dataclass(frozen=True)
class Handled:
    follow_up: FollowUp
    undo: ProgressReport | None = None


def just_handled(session: Session, follow_up_id: int | None, undo: str) -> Handled | None:
    """Read the last change from a page's address. `undo` is what was recorded before, and lapses at the next change."""
    if follow_up_id is None:
        return None
    follow_up = find(session, FollowUp, follow_up_id)
    with suppress(ValidationError):
        if (before := ProgressReport.model_validate_json(undo)).version == follow_up.version:
            return Handled(follow_up, before)
    return Handled(follow_up)
