"""The latest visits as a photographer may see them: who, and what to do about each eye. No grade is in here."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload, selectinload

from screening.eye.advice import Advice, advise
from screening.eye.clinical import Examination
from screening.eye.terms import Eye
from screening.pathway.circumstances import only_eye_at
from screening.pathway.loading import history_of
from screening.pathway.recommending import is_emergency
from screening.patients.collisions import held_against_each
from screening.reading.swapping import suggested_swap
from screening.store.tables import Photograph, Study
from screening.store.terms import PhotographState, StudyState, now
from screening.store.visibility import Likely

SHOWN = 6
STILL_TODAY = timedelta(hours=12)
# Keeps the search short for a site that has sent nothing for a long time.
PHOTOGRAPHS_SEARCHED = 5000


class CameraVisit(BaseModel):
    id: int = Field(description="The study's number.")
    site: str
    patient_name: str
    patient_id: str
    issuer: str
    birth_date: date | None
    sex: str
    taken_at: datetime
    summary: str = Field(description="Such as “Right: retake, blurred. Left: good”.")
    eyes: list[Advice]
    held: bool = Field(description="A photograph contradicts another, and awaits an administrator.")
    examination: Examination = Field(description="Without the reader's other findings.")
    emergency: bool = Field(description="A pressure is so high that the photographer must fetch a clinician now.")
    wrong_time: datetime | None = Field(description="The impossible time that the camera's clock gave, if it did.")
    swap: dict[int, Eye] = Field(
        description="What to put to `eyes` to swap them: each upload's new eye, by its number."
    )

    @classmethod
    def of(cls, session: Session, study: Study, *, held: bool) -> Self:
        counted = [each for each in study.photographs if each.counts]
        assessments = [
            each.finding.assessment for each in counted if each.finding and each.state is not PhotographState.WAITING
        ]
        waiting = [each.eye for each in counted if each.state is PhotographState.WAITING]
        withheld = [each.eye for each in study.photographs if each.state is PhotographState.HELD]
        history = history_of(session, study.patient) if study.patient.only_eye_review_id else None
        only_eye = only_eye_at(history, history.visit(study.id)) if history else None
        eyes = [advise(eye, assessments, waiting, withheld) for eye in ([only_eye] if only_eye else Eye)]
        return cls(
            **{name: getattr(study, name) for name in ("id", "site", "taken_at", "wrong_time")},
            **vars(study.current_demographics),
            swap=suggested_swap(study),
            summary=". ".join(map(str, eyes)),
            eyes=eyes,
            held=held,
            emergency=is_emergency(study.examination),
            examination=study.examination.with_findings_of(Examination()),
        )


def latest(session: Session, camera: str, user: str, page: int) -> list[int]:
    """List the studies whose photographs came last, so that a retake brings its visit back to the top.

    A list for one camera also has what the `user` uploaded, since a plain file often names no camera.
    """
    own = (Photograph.camera == camera) | (Photograph.uploaded & (Photograph.sender == user))
    newest = session.connection().scalar(select(func.max(Photograph.id))) or 0
    recent = (
        select(Photograph.study_id)
        .join(Study)
        .where(Photograph.id > newest - PHOTOGRAPHS_SEARCHED, Photograph.received_at > now() - STILL_TODAY)
        .where(Likely(~Study.backfill), Study.state != StudyState.WITHDRAWN)
        .where(*([own] if camera else []))
    )
    ids = dict.fromkeys(session.scalars(recent.order_by(Photograph.id.desc()).limit(10 * SHOWN * page)))
    return list(ids)[SHOWN * (page - 1) : SHOWN * page]


def as_visits(session: Session, study_ids: Sequence[int]) -> list[CameraVisit]:
    """Describe studies. The session must see every site: a hold or a record of one eye may come from another."""
    loaded = selectinload(Study.photographs).selectinload(Photograph.findings), joinedload(Study.patient)
    studies = session.scalars(select(Study).where(Study.id.in_(study_ids)).options(*loaded)).all()
    held = held_against_each(session, sorted(studies, key=lambda study: study_ids.index(study.id)))
    return [CameraVisit.of(session, study, held=bool(against)) for study, against in held.items()]
