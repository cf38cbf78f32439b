"""Signed studies as a manifest for `screening train`, with nothing that names a patient.

Cameras burn names into a picture's margins, often without saying so. So only the retina around the disc is kept.
"""

import csv
import hmac
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sqlalchemy import select

from screening.dicom.files import read_dataset
from screening.errors import ScreeningError
from screening.eye.outline import NerveHead, Outline
from screening.eye.photograph import Pixels
from screening.eye.terms import Eye, Grade
from screening.photographs import read_photograph
from screening.programme.counting import diagnosed_visits
from screening.programme.diagnosis import DiseaseStatus, ReferenceStandard
from screening.store.database import Store
from screening.store.files import make_private_folder
from screening.store.tables import Study
from screening.store.terms import StudyState

COLUMNS = (
    *("image", "masks", "outlines", "glaucoma", "eye", "patient", "split", "view", "outlined_by"),
    *("visit", "diagnosis", "diagnosed_by"),
)
DISCS_ACROSS = 3
ONE_IN_VALIDATION = 5


@dataclass(frozen=True)
class ExportedPhotograph:
    read_file: Callable[[], bytes]
    frame: int  # from 0
    nerve_head: NerveHead
    corrected: bool
    inverted: bool
    reference: ReferenceStandard | None
    eye: Eye | None
    patient: bytes
    study_id: int


def signed_cases(store: Store) -> list[ExportedPhotograph]:
    """List the photographs of every study that is signed or has a diagnosis.

    They are shuffled, since the order of visits could tell who is who.
    """
    with store.read() as session:
        screened = session.scalars(select(Study.id).where(Study.grade.is_not(None))).all()
    cases = [case for study, reference in diagnosed_visits(store, screened) for case in _cases(store, study, reference)]
    random.shuffle(cases)
    return cases


def pseudonym(store: Store, study: Study) -> bytes:
    """Return a keyed hash of the study's patient, which keeps them in one split in every export."""
    who = f"{study.patient.patient_id}\n{study.patient.issuer}" if study.patient.patient_id else study.uid
    return hmac.digest(store.files.installation.encode(), who.encode(), "sha256")


def is_held_out(patient: bytes) -> bool:
    return not patient[0] % ONE_IN_VALIDATION


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ScreeningError(f"{folder} is not an empty folder. Name a new one.")


def write_training_set(cases: Sequence[ExportedPhotograph], folder: Path) -> Iterator[bool]:
    """Write the pictures, masks and manifest.

    Says of each case whether it was written. One whose file declares burned-in text is not.
    """
    require_empty(folder)
    make_private_folder(folder)
    for part in ("images", "masks"):
        make_private_folder(folder / part)
    patients: dict[bytes, int] = {}
    visits: dict[int, int] = {}
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        manifest = csv.DictWriter(file, COLUMNS)
        manifest.writeheader()
        for number, case in enumerate(cases, 1):
            source = case.read_file()
            if str(read_dataset(source).get("BurnedInAnnotation", "")).strip().upper() == "YES":
                yield False
                continue
            names = f"images/{number:06}.png", f"masks/{number:06}.png"
            for name, picture in zip(names, _around_the_disc(source, case), strict=True):
                # Training takes every picture to be upright, and would learn the poles and the eye the wrong way round.
                Image.fromarray(np.rot90(picture, 2) if case.inverted else picture).save(
                    folder / name, compress_level=3
                )
            manifest.writerow(
                {
                    "image": names[0],
                    "masks": names[1],
                    "outlines": "disc+cup",
                    "eye": case.eye,
                    "patient": patients.setdefault(case.patient, len(patients) + 1),
                    "visit": visits.setdefault(case.study_id, len(visits) + 1),
                    "split": "val" if is_held_out(case.patient) else "train",
                    "view": "disc",
                    "outlined_by": "reader" if case.corrected else "model",
                    **_labels(case.reference),
                }
            )
            yield True


def _cases(store: Store, study: Study, reference: ReferenceStandard | None) -> Iterator[ExportedPhotograph]:
    """Yield the photograph that stands for each eye, and any others that a reader corrected."""
    revision = study.revisions[-1] if study.screened and (reference or study.state is StudyState.SIGNED) else None
    if not (revision and revision.verdict):
        return
    patient, shown = pseudonym(store, study), {eye.index for eye in revision.verdict.eyes}
    for index, finding in enumerate(revision.findings):
        found, photograph = finding.assessment, finding.photograph
        trusted = found.corrected or (index in shown and revision.grade is not Grade.UNGRADABLE)
        if trusted and found.nerve_head and photograph.has_pixels and photograph.file:
            eye = None if found.eye_in_doubt else found.eye
            source = partial(store.files.read, photograph.file), found.frame - 1
            yield ExportedPhotograph(
                *source, found.nerve_head, found.corrected, found.inverted, reference, eye, patient, study.id
            )


def _labels(reference: ReferenceStandard | None) -> dict[str, object]:
    """Label both eyes with their patient's diagnosis. Choosing one eye by the machine's grade would hide its misses."""
    if reference is None:
        return {}
    glaucoma = {DiseaseStatus.GLAUCOMA: 1, DiseaseStatus.NO_GLAUCOMA: 0}.get(reference.diagnosis)
    return {"glaucoma": glaucoma, "diagnosis": reference.diagnosis, "diagnosed_by": reference.by}


def _around_the_disc(source: bytes, case: ExportedPhotograph) -> tuple[Pixels, NDArray[np.uint8]]:
    """Return the picture and its mask, cut to a circle around the disc."""
    pixels = read_photograph(source, reduce=False, frame=case.frame).pixels
    height, width = pixels.shape[:2]
    disc = case.nerve_head.disc
    across = DISCS_ACROSS * max(disc.bounds.width, disc.bounds.height)
    near_disc = Outline.ellipse(disc.centroid, across, across)
    left, top, right, bottom = np.clip(near_disc.bounds, 0, (width, height) * 2).astype(int).tolist()
    # In a close-up the retina fills the frame, and any text lies on it, in the corners.
    inside_corners = Outline.ellipse((width / 2, height / 2), width, height)
    window = left, top, right - left, bottom - top
    kept = near_disc.covers(*window) & inside_corners.covers(*window) & _field(pixels).covers(*window)
    mask = case.nerve_head.mask(width, height)[top:bottom, left:right]
    return pixels[top:bottom, left:right] * (kept | (mask > 0))[..., None], mask


def _field(pixels: Pixels) -> Outline:
    """Find the camera's field of view, as the hull of the largest reddish patch once strokes of text are removed."""
    step = max(max(pixels.shape[:2]) // 400, 1)
    small = pixels[::step, ::step].astype(np.int16)
    reddish = (small[..., 0] > small[..., 2] + 10).astype(np.uint8)
    solid = cv2.morphologyEx(reddish, cv2.MORPH_OPEN, np.ones((15, 15), np.uint8))
    patches, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(max(patches, key=cv2.contourArea)) if patches else np.zeros((3, 2))
    return Outline.from_array(hull.reshape(-1, 2) * step)
