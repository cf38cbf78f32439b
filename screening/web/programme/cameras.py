"""Each camera's control charts and alerts, and trying and setting its threshold."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from pydantic import Field
from sqlalchemy import select

from screening.programme import thresholds, watching
from screening.programme.drift import FEWEST_TO_COMPARE_WITH, RUNS
from screening.programme.signals import SIGNALS
from screening.programme.thresholds import Trials
from screening.store.patient_tables import Camera
from screening.store.quality_tables import CameraWatch
from screening.store.terms import today
from screening.web.api.records import Record
from screening.web.auth.current_user import Administrator, Reader
from screening.web.fields import FormModel, Id
from screening.web.programme.control_charts import Plot
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.versions import Version, require_version, version_of

router = APIRouter(prefix="/programme/cameras")
api = APIRouter(prefix="/api/cameras")


class CameraSummary(Record):
    id: int
    site: str
    name: str
    suspect_probability: float | None = Field(description="Its own threshold, if it has one.")
    model_version: str | None = Field(description="The only weights for which that threshold holds.")


class Threshold(FormModel):
    suspect_probability: float | None = Field(None, description="One of those on offer, or null for the service's.")


class ThresholdForm(Threshold):
    version: str = ""


@router.get("")
def cameras_page(current_user: Reader) -> Response:
    with current_user.read() as session:
        watches = {each.camera_id: each for each in session.scalars(select(CameraWatch))}
    context: dict[str, Any] = {"signals": SIGNALS, "fewest": FEWEST_TO_COMPARE_WITH + RUNS[0], "weeks": watching.WEEKS}
    return render(current_user.request, "cameras.html", cameras=list_cameras(current_user), watches=watches, **context)


@router.get("/{camera_id}/charts")
def charts_page(current_user: Reader, camera_id: Id) -> Response:
    with current_user.read() as session:
        camera = find(session, Camera, camera_id)
        others = {each.camera_id: each for each in session.scalars(select(CameraWatch))}
    watch = others.pop(camera_id, None)
    plots = {
        name: Plot.of(signal, watch.charts[name], [each.charts.get(name) for each in others.values()], today())
        for name, signal in SIGNALS.items()
        if watch and name in watch.charts
    }
    context: dict[str, Any] = {
        "camera": camera,
        "watch": watch,
        "charts_shown": plots,
        "version": watch and _alerts_version(watch),
    }
    return render(current_user.request, "camera_charts.html", **context)


@router.post("/{camera_id}/accept")
def accept_as_normal(current_user: Administrator, camera_id: Id, version: Version = "") -> Response:
    with current_user.read() as session:
        camera = find(session, Camera, camera_id)
    with current_user.store.write() as session:
        watch = watching.lock_watch(session, camera_id)
        require_version(version, _alerts_version(watch), "This camera's list of alerts")
        if signals := ", ".join(alert.signal for alert in watch.alerts):
            watching.accept_as_normal(session, watch)
            current_user.did(
                session, "accepted a camera's alerts", detail=f"{camera.name}, at site {camera.site}: {signals}"
            )
    return RedirectResponse(f"/programme/cameras/{camera_id}/charts", 303)


@router.get("/{camera_id}")
def thresholds_page(current_user: Reader, camera_id: Id) -> Response:
    with current_user.read() as session:
        camera = find(session, Camera, camera_id)
        tried = thresholds.try_thresholds(session, camera)
    context: dict[str, Any] = {
        "camera": camera,
        "tried": tried,
        "limits": thresholds,
        "version": _threshold_version(camera),
    }
    return render(current_user.request, "thresholds.html", **context)


@router.post("/{camera_id}")
def set_from_the_page(current_user: Administrator, camera_id: Id, form: Annotated[ThresholdForm, Form()]) -> Response:
    _set_threshold(current_user, camera_id, form.suspect_probability, form.version)
    return RedirectResponse(f"/programme/cameras/{camera_id}", 303)


@api.get("")
def list_cameras(current_user: Reader) -> list[CameraSummary]:
    with current_user.read() as session:
        return [CameraSummary.model_validate(each) for each in session.scalars(select(Camera).order_by(Camera.id))]


@api.get("/{camera_id}/thresholds")
def try_other_thresholds(current_user: Reader, camera_id: Id) -> Trials:
    """Says what each threshold for suspect would have flagged and missed, of the camera's diagnosed patients."""
    with current_user.read() as session:
        return thresholds.try_thresholds(session, find(session, Camera, camera_id))


@api.put("/{camera_id}/threshold")
def set_a_cameras_threshold(current_user: Administrator, camera_id: Id, body: Threshold) -> CameraSummary:
    """Lets an administrator set a camera's threshold for new photographs. It is refused if the cases are too few."""
    return _set_threshold(current_user, camera_id, body.suspect_probability, None)


def _set_threshold(
    current_user: Administrator, camera_id: int, value: float | None, version: str | None
) -> CameraSummary:
    with current_user.read() as session:
        find(session, Camera, camera_id)
    with current_user.store.write() as session:
        camera = session.get_one(Camera, camera_id, with_for_update=True)
        before, current = camera.suspect_probability, _threshold_version(camera)
        if version is not None:
            require_version(version, current, "This camera's threshold")
        thresholds.set_threshold(session, camera, value)
        if current != _threshold_version(camera):
            change = " to ".join(str(each or "the service's") for each in (before, camera.suspect_probability))
            detail = f"{camera.name}, at site {camera.site}: from {change}"
            current_user.did(session, "set a camera's threshold", detail=detail)
        return CameraSummary.model_validate(camera)


def _threshold_version(camera: Camera) -> str:
    return version_of(camera.suspect_probability, camera.model_version)


def _alerts_version(watch: CameraWatch) -> str:
    return version_of(*((alert.signal, alert.against) for alert in watch.alerts))
