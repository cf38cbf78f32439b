"""The photographer's live page, and the form for pressures, fields and family history."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Body, Form, Query, Response
from fastapi.responses import RedirectResponse

from screening.dicom.limits import MEBIBYTE
from screening.errors import ScreeningError, StaleError
from screening.eye.clinical import Examination, EyeExamination, Tonometry
from screening.eye.terms import Eye
from screening.reading.examining import record_examination
from screening.reading.swapping import set_eyes
from screening.store.database import lock_study
from screening.store.tables import Study
from screening.web.auth.current_user import CurrentUser, Photographer
from screening.web.camera import uploads, visits
from screening.web.camera.visits import CameraVisit
from screening.web.fields import FormModel, Id, Line
from screening.web.rendering import render
from screening.web.rows import find

router = APIRouter(prefix="/camera")
api = APIRouter(prefix="/api")
Page = Annotated[int, Query(ge=1, le=1000, description="From 1, the latest.")]


class ExaminationForm(FormModel):
    shown: str
    right_pressure: float | None = None
    right_tonometry: Tonometry | None = None
    right_field_defect: bool | None = None
    left_pressure: float | None = None
    left_tonometry: Tonometry | None = None
    left_field_defect: bool | None = None
    family_history: bool | None = None

    @property
    def typed(self) -> dict[str, Any]:
        """The form's fields, nested as in an examination. They have not been checked yet."""
        names = ("pressure", "tonometry", "field_defect")
        eyes = {eye: {name: getattr(self, f"{eye}_{name}") for name in names} for eye in ("right", "left")}
        return eyes | {"family_history": self.family_history}

    @property
    def examination(self) -> Examination:
        right, left = (EyeExamination(**self.typed[eye]) for eye in ("right", "left"))
        return Examination(right, left, self.family_history)


@router.get("")
def camera_page(current_user: Photographer, camera: Line = "", page: Page = 1) -> Response:
    listed = list_visits(current_user, camera, page)
    return render(
        current_user.request,
        "camera.html",
        visits=listed,
        camera=camera,
        page=page,
        more=len(listed) == visits.SHOWN,
        most_mebibytes=uploads.MOST_BYTES // MEBIBYTE,
    )


@router.get("/{study_id}")
def examination_page(current_user: Photographer, study_id: Id, camera: Line = "") -> Response:
    return _examination_page(current_user, study_id, camera)


@router.post("/{study_id}")
def record_from_the_page(
    current_user: Photographer, study_id: Id, form: Annotated[ExaminationForm, Form()], camera: Line = ""
) -> Response:
    try:
        _record(current_user, study_id, form.examination, form.shown)
    except ScreeningError as error:
        return _examination_page(current_user, study_id, camera, form, error)
    return RedirectResponse(_address_of(camera), 303)


@api.get("/visits")
def list_visits(current_user: Photographer, camera: Line = "", page: Page = 1) -> list[CameraVisit]:
    """Gives a photographer the last twelve hours' visits, six at a time, with advice on each eye and no grade."""
    with current_user.read() as session:
        study_ids = visits.latest(session, camera, current_user.user.name, page)
    return _shown(current_user, study_ids)


@api.get("/visits/{study_id}")
def get_a_visit(current_user: Photographer, study_id: Id) -> CameraVisit:
    """Gives one study as a photographer may see it."""
    with current_user.read() as session:
        find(session, Study, study_id)
    return _shown(current_user, [study_id])[0]


@api.put("/visits/{study_id}/examination")
def record_an_examination(current_user: Photographer, study_id: Id, examination: Examination) -> CameraVisit:
    """Replaces the pressures, fields and family history, and reopens a signed study. Other findings are signed."""
    if examination != examination.with_findings_of(Examination()):
        raise ScreeningError("A reader records other findings, in signing the study.")
    _record(current_user, study_id, examination)
    return get_a_visit(current_user, study_id)


@api.put("/visits/{study_id}/eyes")
def swap_the_eyes(
    current_user: Photographer, study_id: Id, eyes: Annotated[dict[int, Eye], Body(max_length=100)]
) -> CameraVisit:
    """Gives uploaded photographs, by number, the eye that they show. They are checked again, and sent again."""
    with current_user.read() as session:
        find(session, Study, study_id)
    with current_user.store.write() as session:
        if set_eyes(session, study_id, eyes, current_user.user.full_name):
            current_user.did(session, "swapped the eyes", study_id)
    return get_a_visit(current_user, study_id)


def _address_of(camera: str) -> str:
    return f"/camera?{urlencode({'camera': camera})}" if camera else "/camera"


def _examination_page(
    current_user: CurrentUser,
    study_id: int,
    camera: str,
    form: ExaminationForm | None = None,
    problem: Exception | None = None,
) -> Response:
    visit = get_a_visit(current_user, study_id)
    return render(
        current_user.request,
        "examination.html",
        422 if problem else 200,
        visit=visit,
        typed=form.typed if form else visit.examination,
        # Someone else's change counts as shown only once the page has said what it is.
        shown=form.shown if form and not isinstance(problem, StaleError) else repr(visit.examination),
        problem=problem,
        back=_address_of(camera),
    )


def _shown(current_user: CurrentUser, study_ids: list[int]) -> list[CameraVisit]:
    current_user.audit_list(study_ids)
    with current_user.store.read() as session:
        return visits.as_visits(session, study_ids)


def _record(current_user: CurrentUser, study_id: int, examination: Examination, shown: str | None = None) -> None:
    with current_user.store.write() as session:
        recorded = lock_study(session, find(session, Study, study_id).id).examination.with_findings_of(Examination())
        if shown not in (None, repr(recorded)) and examination != recorded:
            said = " ".join(str(reason) for _, reason in recorded.criteria()) or "They removed everything."
            raise StaleError(f"Someone else changed this meanwhile. {said} Save again to replace that.")
        if record_examination(session, study_id, examination, current_user.user.full_name):
            current_user.did(session, "recorded an examination", study_id)
