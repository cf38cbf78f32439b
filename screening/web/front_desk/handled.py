"""What the front desk has just recorded, which the next page names and offers to undo."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError
from sqlalchemy.orm import Session

from screening.store.patient_tables import FollowUp
from screening.web.front_desk.records import Progress
from screening.web.rows import find


@dataclass(frozen=True)
class Handled:
    follow_up: FollowUp
    undo: Progress | None = None


def just_handled(session: Session, follow_up_id: int | None, undo: str) -> Handled | None:
    """Read it from a page's address. `undo` is what was recorded before, and holds until the next change."""
    if follow_up_id is None:
        return None
    follow_up = find(session, FollowUp, follow_up_id)
    with suppress(ValidationError):
        if (before := Progress.model_validate_json(undo)).version == follow_up.version:
            return Handled(follow_up, before)
    return Handled(follow_up)
