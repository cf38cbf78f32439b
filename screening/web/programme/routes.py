"""The programme's figures by month, site, camera and reader, and trying and setting a camera's threshold."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select

from screening.programme import figures as programme
from screening.programme.figures import Figures, Group, Grouping, Trials
from screening.store.patient_tables import Camera
from screening.store.programme_tables import ProgrammeCount
from screening.store.terms import today
from screening.web.api.records import Record
from screening.web.auth.visitor import Administrator, Reader
from screening.web.fields import Boxes, Id, Line
from screening.web.rendering import render
from screening.web.rows import find

router = APIRouter(prefix="/programme")
api = APIRouter(prefix="/api")


class Scope(Boxes, extra="forbid"):
    months: int = Field(12, ge=1, le=120, description="How many months to cover, this one among them.")
    site: Line = ""
    camera: Line = ""
    reader: Line = Field("", description="The name as it is printed.")

    @property
    def conditions(self) -> Iterator[ColumnElement[bool]]:
        year, month = divmod(today().year * 12 + today().month - self.months, 12)
        yield ProgrammeCount.month.between(date(year, month + 1, 1), today())
        for name in ("site", "camera", "reader"):
            if value := getattr(self, name):
                yield getattr(ProgrammeCount, name) == value


class Programme(BaseModel):
    total: Figures
    by: dict[Grouping, list[Group]]
    complete: bool = Field(description="False while studies from before an upgrade are still being counted.")


class CameraSummary(Record):
    id: int
    site: str
    name: str
    suspect_probability: float | None = Field(description="Its own threshold, if it has one.")
    model_version: str | None = Field(description="The only weights for which that threshold holds.")


class Threshold(Boxes):
    suspect_probability: float | None = Field(None, description="One of those on offer, or null for the service's.")


@router.get("")
def programme_page(visitor: Reader, scope: Annotated[Scope, Query()]) -> Response:
    cameras = {(each.site, each.name): each for each in list_cameras(visitor)}
    return render(
        visitor.request,
        "programme.html",
        scope=scope,
        found=get_the_programmes_figures(visitor, scope),
        cameras=cameras,
    )


@router.get("/cameras/{camera_id}")
def thresholds_page(visitor: Reader, camera_id: Id) -> Response:
    with visitor.read() as session:
        camera = find(session, Camera, camera_id)
        return render(
            visitor.request,
            "thresholds.html",
            camera=camera,
            tried=programme.try_thresholds(session, camera),
            programme=programme,
        )


@router.post("/cameras/{camera_id}")
def set_from_the_page(visitor: Administrator, camera_id: Id, form: Annotated[Threshold, Form()]) -> Response:
    set_a_cameras_threshold(visitor, camera_id, form)
    return RedirectResponse(f"/programme/cameras/{camera_id}", 303)


@api.get("/programme")
def get_the_programmes_figures(visitor: Reader, scope: Annotated[Scope, Query()]) -> Programme:
    """Each share and mean with its count and 95% interval: in all, and by month, site, camera and reader."""
    with visitor.read() as session:
        total, groups = programme.figures(session, *scope.conditions)
        return Programme(total=total, by=groups, complete=not programme.uncounted(session))


@api.get("/cameras")
def list_cameras(visitor: Reader) -> list[CameraSummary]:
    with visitor.read() as session:
        return [CameraSummary.model_validate(each) for each in session.scalars(select(Camera).order_by(Camera.id))]


@api.get("/cameras/{camera_id}/thresholds")
def try_other_thresholds(visitor: Reader, camera_id: Id) -> Trials:
    """What each threshold for suspect would have flagged and missed, among the camera's signed studies."""
    with visitor.read() as session:
        return programme.try_thresholds(session, find(session, Camera, camera_id))


@api.put("/cameras/{camera_id}/threshold")
def set_a_cameras_threshold(visitor: Administrator, camera_id: Id, body: Threshold) -> CameraSummary:
    """For administrators. It holds from the next photograph on, and is refused on too few cases."""
    with visitor.read() as session:
        find(session, Camera, camera_id)
    with visitor.store.write() as session:
        camera = session.get_one(Camera, camera_id, with_for_update=True)
        before = camera.suspect_probability, camera.model_version
        programme.set_threshold(session, camera, body.suspect_probability)
        if before != (camera.suspect_probability, camera.model_version):
            change = " to ".join(str(each or "the service's") for each in (before[0], camera.suspect_probability))
            visitor.did(
                session, "set a camera's threshold", detail=f"{camera.name}, at site {camera.site}: from {change}"
            )
        return CameraSummary.model_validate(camera)
