"""Grading stored studies with candidate weights, beside the weights in use. Nothing in the record changes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import msgspec
from sqlalchemy import exists, select

from screening.analysis.frames import assess_file, calibrated
from screening.eye.assessment import Assessment
from screening.eye.photograph import DecodedPhotograph
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import Floors, Grade
from screening.photographs import DeclinedError
from screening.programme.thresholds import Assess, for_camera
from screening.store.database import Store
from screening.store.files import DamagedFileError, open_private
from screening.store.patient_tables import Camera
from screening.store.tables import Photograph, Study
from screening.store.terms import PhotographState, Step, now
from screening.store.work_tables import Job

# A live job that has waited longer has no worker, so there is nothing to make way for.
ABANDONED_AFTER = timedelta(minutes=10)
WAIT_SECONDS = 1


@dataclass
class Weights:
    """A set of weights, which is loaded only if a photograph needs it."""

    model_version: str
    load: Callable[[], Assess]

    @cached_property
    def assess(self) -> Assess:
        return self.load()


@dataclass(frozen=True)
class Graded:
    """A study's grade from its photographs alone, and the risk of its worse eye."""

    grade: Grade
    risk: float | None


@dataclass(frozen=True)
class Regraded:
    study_id: int
    revision: int
    old: Graded
    new: Graded


def studies_with_pixels(store: Store, since: datetime) -> dict[int, int]:
    """Return the revision of each screened study since then whose photographs are still kept, by its number."""
    kept = exists().where(Photograph.study_id == Study.id, Photograph.has_pixels)
    screened = Study.grade.not_in([Grade.DECLINED]), Study.received_at >= since
    with store.read() as session:
        studies = session.execute(select(Study.id, Study.revision).where(*screened, kept).order_by(Study.id))
        return dict(studies.all())


def read_progress(file: Path, studies: dict[int, int]) -> dict[int, Regraded]:
    """Return what an earlier run found of these studies, unless they have changed since."""
    done = {}
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(msgspec.DecodeError):  # An interrupted run may have left half a line.
            found = msgspec.json.decode(line, type=Regraded)
            if studies.get(found.study_id) == found.revision:
                done[found.study_id] = found
    return done


def regrade(
    store: Store, study_ids: Sequence[int], old: Weights, new: Weights, file: Path
) -> Iterator[Regraded | None]:
    """Grade each study both ways, and note that in the file. Yield None for one whose photographs cannot be read."""
    with open(file, "ab", buffering=0, opener=open_private) as progress:
        for study_id in study_ids:
            while live_work_waits(store):
                time.sleep(WAIT_SECONDS)
            if found := _regraded(store, study_id, old, new):
                progress.write(b"\n" + msgspec.json.encode(found))
            yield found


def live_work_waits(store: Store) -> bool:
    live = Job.lane == Step.ANALYSE, ~Job.background, Job.due_at.is_not(None), Job.queued_at > now() - ABANDONED_AFTER
    with store.read() as session:
        return session.scalar(select(Job.id).where(*live).limit(1)) is not None


def _regraded(store: Store, study_id: int, old: Weights, new: Weights) -> Regraded | None:
    with store.read() as session:
        study = session.get(Study, study_id)
        if study is None or not study.screened:
            return None
        photographs = [finding.photograph for finding in study.revisions[-1].findings]
        stored = [
            [each.assessment for each in photograph.findings if not each.reader][-1] for photograph in photographs
        ]
        cameras = {camera.name: camera for camera in session.scalars(select(Camera).filter_by(site=study.site))}
    floors = store.settings.floors

    def assessed(photograph: Photograph, before: Assessment, weights: Weights) -> Assessment:
        """Assess a photograph with these weights.

        One that could not be decoded or analysed keeps its earlier result.
        """
        if not before.model_version or photograph.state is PhotographState.FAILED:
            return before
        if weights is old and before.model_version == old.model_version:
            return before
        if not photograph.has_pixels or photograph.file is None:
            raise DeclinedError("Its pixels are no longer kept.")

        def prepare(picture: DecodedPhotograph) -> DecodedPhotograph:
            return calibrated(store.settings, photograph.camera, replace(picture, eye=photograph.eye))

        assess = for_camera(weights.assess, cameras.get(photograph.camera), floors)
        return assess_file(store.files.read(photograph.file), assess, prepare)[0]

    try:
        both = [[assessed(*pair, each) for pair in zip(photographs, stored, strict=True)] for each in (old, new)]
    except (DamagedFileError, DeclinedError):
        return None
    return Regraded(study.id, study.revision, *(_graded(each, study, floors) for each in both))


def _graded(found: list[Assessment], study: Study, floors: Floors) -> Graded:
    """Grade a study by its photographs alone. Pressures and a reader's findings would hide what the weights miss."""
    grade = grade_study(found, floors, Circumstances(only_eye=study.only_eye)).grade
    risks = [each.glaucoma_probability for each in found if each.glaucoma_probability is not None]
    return Graded(Grade.UNGRADABLE if grade is Grade.DECLINED else grade, max(risks, default=None))
