"""Reading a study again without seeing any grade or outline, and the list of disagreements."""

from typing import Annotated, Self

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from pydantic import AliasPath, BaseModel, Field
from sqlalchemy import Select, case, select
from sqlalchemy.orm import contains_eager

from screening.eye.clinical import Examination
from screening.eye.terms import Eye, Grade, ReadersGrade
from screening.reading.deciding import check_note
from screening.reading.second_reading import awaits, read_again
from screening.store import audit
from screening.store.programme_tables import SecondReading
from screening.store.tables import Study
from screening.store.terms import ReadingState
from screening.web.api.records import Record
from screening.web.auth.current_user import CurrentUser, Reader
from screening.web.fields import Id
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.worklist.queries import MOST_COUNTED, count_up_to

router = APIRouter(prefix="/second-reading")
api = APIRouter(prefix="/api/second-readings")

MOST_LISTED = 200


class MaskedPhotograph(BaseModel):
    id: int
    eye: Eye | None
    frame: int = Field(description="From 0.")


class MaskedStudy(BaseModel):
    id: int = Field(description="The second reading's number, which is not the study's.")
    revision: int = Field(description="To send back with the grade.")
    age: int | None
    only_eye: Eye | None
    examination: Examination = Field(description="Without the first reader's other findings.")
    photographs: list[MaskedPhotograph]

    @classmethod
    def of(cls, reading: SecondReading) -> Self:
        revision = reading.study.revisions[-1]
        known = revision.circumstances
        photographs = [
            MaskedPhotograph(id=each.photograph_id, eye=each.eye, frame=each.assessment.frame - 1)
            for each in revision.findings
        ]
        return cls(
            id=reading.id,
            # Its number would give away that the study was amended.
            revision=revision.id,
            age=known.age,
            only_eye=known.only_eye,
            examination=known.examination.with_findings_of(Examination()),
            photographs=sorted(photographs, key=lambda each: each.eye is not Eye.RIGHT),
        )


class SecondGrade(BaseModel):
    revision: Id
    grade: ReadersGrade
    note: str = ""


class Disagreement(Record):
    study_id: int
    first_grade: Grade = Field(validation_alias=AliasPath("study", "grade"), description="The grade that now stands.")
    grade: Grade = Field(description="The second reader's.")
    reader: str
    note: str


@router.get("")
def second_reading_page(current_user: Reader, after: Id | None = None) -> Response:
    with current_user.read() as session:
        disputed = session.scalars(_disputed()).all()
        waiting = session.scalar(
            select(count_up_to(_waiting(current_user).with_only_columns(SecondReading.id), MOST_COUNTED))
        )
    current_user.audit_list(each.study_id for each in disputed)
    masked = get_the_next_study(current_user, after)
    return render(current_user.request, "second_reading.html", masked=masked, waiting=waiting, disputed=disputed)


@router.post("/{reading_id}")
def grade_from_the_page(current_user: Reader, reading_id: Id, form: Annotated[SecondGrade, Form()]) -> Response:
    grade_a_study_again(current_user, reading_id, form)
    return RedirectResponse(f"/second-reading?after={reading_id}", 303)


@api.get("/next")
def get_the_next_study(current_user: Reader, after: Id | None = None) -> MaskedStudy | None:
    """Gives the next study that awaits a second reading and that the caller did not sign.

    Its patient, grades and outlines are left out. `after` skips a reading.
    """
    with current_user.read() as session:
        queue = _waiting(current_user).order_by(SecondReading.id).limit(1)
        reading = session.scalar(queue.where(SecondReading.id > (after or 0))) or session.scalar(queue)
        masked = MaskedStudy.of(reading) if reading else None
    if reading:
        current_user.audit(audit.VIEWED, reading.study_id, "Masked")
    return masked


@api.post("/{reading_id}", status_code=204)
def grade_a_study_again(current_user: Reader, reading_id: Id, body: SecondGrade) -> None:
    """Records a second reader's grade. It changes no result, but if it differs the study goes to a third reader."""
    check_note(body.note)
    with current_user.read() as session:
        find(session, SecondReading, reading_id)
    with current_user.store.write() as session:
        user = current_user.user
        reading = read_again(
            session, reading_id, body.revision, Grade(body.grade), body.note.strip(), user.id, user.full_name
        )
        current_user.did(session, "read a study again", reading.study_id, body.grade)


@api.get("/disagreements")
def list_disagreements(current_user: Reader) -> list[Disagreement]:
    """Lists the disagreements, gravest first.

    One is settled when a third reader signs, or when either of the two readers signs the other's grade.
    """
    with current_user.read() as session:
        disputed = session.scalars(_disputed()).all()
    current_user.audit_list(each.study_id for each in disputed)
    return [Disagreement.model_validate(each) for each in disputed]


def _waiting(current_user: CurrentUser) -> Select[SecondReading]:
    return select(SecondReading).join(Study).where(awaits(current_user.user.id))


def _disputed() -> Select[SecondReading]:
    gravest = case(*((SecondReading.grade == grade, grade.rank) for grade in Grade))
    query = select(SecondReading).join(Study).options(contains_eager(SecondReading.study).joinedload(Study.patient))
    return (
        query.where(SecondReading.state == ReadingState.DISPUTED).order_by(gravest, SecondReading.id).limit(MOST_LISTED)
    )
