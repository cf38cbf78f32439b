"""Keeping each camera's control charts and alerts up to date, from what was observed in its photographs."""

import itertools
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from screening.eye.assessment import Assessment
from screening.eye.photograph import Appearance
from screening.programme import drift
from screening.programme.signals import SIGNALS, SignalSeries, observe
from screening.store.database import Store, upsert
from screening.store.patient_tables import Camera
from screening.store.quality_tables import CameraWatch, ObservedPhotograph
from screening.store.tables import Photograph
from screening.store.terms import today

WEEKS = 26


def record_observation(session: Session, photograph: Photograph, found: Assessment, looks: Appearance | None) -> None:
    """Note what the analysis of a live photograph says about its camera."""
    study = photograph.study
    if not study.backfill and found.meant_as_photograph:
        facts = {
            "study_id": study.id,
            "site": study.site,
            "camera": photograph.camera,
            "day": photograph.received_at.astimezone().date(),
            "model_version": found.model_version,
            "observation": observe(found, photograph.width, photograph.height, looks),
        }
        new = upsert(session, ObservedPhotograph).values(photograph_id=photograph.id, **facts)
        session.execute(new.on_conflict_do_update(index_elements=["photograph_id"], set_=facts))


@dataclass
class Watcher:
    """Looks at the cameras whenever it is called, if a photograph has come or a day has passed since it last did."""

    store: Store
    _looked_at: object = None

    def __call__(self) -> None:
        with self.store.read() as session:
            state = today(), *session.execute(select(func.count(), func.max(ObservedPhotograph.photograph_id))).one()
        if state != self._looked_at:
            watch_cameras(self.store)
            self._looked_at = state


def watch_cameras(store: Store) -> None:
    """Draw every camera's charts again, and raise or end its alerts. Several workers may run this at once."""
    with store.read() as session:
        graded = select(ObservedPhotograph.model_version).where(ObservedPhotograph.model_version > "")
        version = session.scalar(graded.order_by(ObservedPhotograph.photograph_id.desc()).limit(1)) or ""
        cameras = {camera.id: _series(session, camera, version) for camera in session.scalars(select(Camera)).all()}
    for camera_id, (whole, comparable) in cameras.items():
        others = [series for other, (_, series) in cameras.items() if other != camera_id]
        with store.write() as session:
            watch = lock_watch(session, camera_id)
            whole_since, since = (each[each.ids > watch.accepted_up_to] for each in (whole, comparable))
            watch.alerts = tuple(drift.alerts(since, others, watch.alerts, watch.accepted))
            began = min((alert.since for alert in watch.alerts if alert.against == "past"), default=np.inf)
            usual = whole_since[whole_since.ids < began] or whole
            watch.charts = {name: chart for name in SIGNALS if (chart := drift.control_chart(name, whole, usual))}
            watch.studies = len(whole)


def lock_watch(session: Session, camera_id: int) -> CameraWatch:
    site = session.get_one(Camera, camera_id).site
    session.execute(upsert(session, CameraWatch).values(camera_id=camera_id, site=site).on_conflict_do_nothing())
    return session.get_one(CameraWatch, camera_id, with_for_update=True, populate_existing=True)


def accept_as_normal(session: Session, watch: CameraWatch) -> None:
    """End a locked camera's alerts. Its past starts afresh, and it may differ from the others as it does now."""
    if any(alert.against == "past" for alert in watch.alerts):
        watch.accepted_up_to = session.scalar(select(func.max(ObservedPhotograph.study_id))) or 0
    unlike_others = {alert.signal for alert in watch.alerts if alert.against == "others"}
    watch.accepted, watch.alerts = tuple(sorted({*watch.accepted, *unlike_others})), ()


def _series(session: Session, camera: Camera, model_version: str) -> tuple[SignalSeries, SignalSeries]:
    """Return a camera's recent studies, and the same without what other weights made of them.

    New weights move the grades of every camera, which is no fault of any.
    """
    row, first_day = ObservedPhotograph, today() - timedelta(days=today().weekday(), weeks=WEEKS - 1)
    rows = session.execute(
        select(row.study_id, row.day, row.model_version, row.observation)
        .where(row.site == camera.site, row.camera == camera.name, row.day >= first_day)
        .order_by(row.study_id)
    )
    studies = [list(own) for _, own in itertools.groupby(rows, key=lambda each: each.study_id)]
    whole = SignalSeries.of([(own[0].study_id, own[0].day, [each.observation for each in own]) for own in studies])
    outdated = np.array([any(each.model_version not in ("", model_version) for each in own) for own in studies], bool)
    from_weights = np.array([signal.rests_on_weights for signal in SIGNALS.values()])
    return whole, replace(whole, values=np.where(np.outer(outdated, from_weights)[..., None], np.nan, whole.values))
