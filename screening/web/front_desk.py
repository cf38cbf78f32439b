"""What readers have asked the front desk to arrange, and what it has done."""

from collections.abc import Sequence

from sqlalchemy import Row, select, tuple_
from sqlalchemy.orm import Session

from screening.eye.terms import Action
from screening.pipeline.revisions import StaleRevisionError
from screening.store.database import lock_study
from screening.store.history import record
from screening.store.tables import Review, Study
from screening.store.terms import now
from screening.web.worklist import MOST_COUNTED, count_up_to

PAGE_SIZE = 100

_WITH_REVIEW = select(Study, Review).where(Review.study_id == Study.id, Review.signed_at == Study.signed_at)


def to_do(session: Session, action: Action, after: int | None) -> Sequence[Row[Study, Review]]:
    """Longest waiting first, from the study that follows `after`."""
    query = _WITH_REVIEW.where(Study.action_done_at.is_(None), Study.action == action)
    if after and (last := session.get(Study, after)) and last.signed_at:
        query = query.where(tuple_(Study.signed_at, Study.id) > (last.signed_at, last.id))
    return session.execute(query.order_by(Study.signed_at, Study.id).limit(PAGE_SIZE)).all()


def recently_done(session: Session) -> Sequence[Row[Study, Review]]:
    done = _WITH_REVIEW.where(Study.action_done_at.is_not(None), Study.action.is_not(None))
    return session.execute(done.order_by(Study.action_done_at.desc()).limit(PAGE_SIZE)).all()


def counts(session: Session) -> dict[Action, int]:
    waiting = select(Study.action).where(Study.action_done_at.is_(None))
    counted = select(*(count_up_to(waiting.filter_by(action=action), MOST_COUNTED) for action in Action))
    return dict(zip(Action, session.execute(counted).one(), strict=True))


def mark(session: Session, study_id: int, seen: int, done: bool, name: str) -> Action:
    """`seen` is the revision that the list showed, so that a referral is never ticked off as the retake it replaced."""
    study = lock_study(session, study_id)
    if study.revision != seen or study.action is None:
        raise StaleRevisionError("The study has changed since the list was shown. Look at the list again.")
    study.action_done_at, study.action_done_by = (now(), name) if done else (None, None)
    record(session, study.id, f"{study.action.label}: marked {'done' if done else 'not done'}.", name)
    return study.action
