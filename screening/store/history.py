"""Each study's event history."""

from sqlalchemy import insert
from sqlalchemy.orm import Session

from screening.store.tables import Event

_ADD = insert(Event)


def record(session: Session, study_id: int, text: str, actor: str | None = None) -> None:
    session.connection().execute(_ADD, {"study_id": study_id, "text": text, "actor": actor})
