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
from screening.store.database import Store
from screening.store.files import make_private_folder
from screening.store.tables import Study
from screening.store.terms import FollowUpOutcome, StudyState

COLUMNS = ("image", "masks", "outlines", "glaucoma", "eye", "patient", "split", "view", "outlined_by")
DISCS_ACROSS = 3
ONE_IN_VALIDATION = 5


@dataclass(frozen=True)
class Case:
    """A photograph to export. `patient` is a keyed hash, which keeps each patient in one split in every export."""

    read_file: Callable[[], bytes]
    frame: int  # from 0
    nerve_head: NerveHead
    corrected: bool
    glaucoma: bool | None
    eye: Eye | None
    patient: bytes
    study_id: int


def signed_cases(store: Store) -> list[Case]:
    """List the photographs of every signed study. Shuffled, since the order of visits could tell who is who."""
    with store.read() as session:
        signed = session.scalars(select(Study.id).where(Study.state == StudyState.SIGNED)).all()
    cases: list[Case] = []
    for study_id in signed:
        with store.read() as session:
            cases += _cases(store, session.get_one(Study, study_id))
    random.shuffle(cases)
    return cases


def write_training_set(cases: Sequence[Case], folder: Path) -> Iterator[bool]:
    """Write the pictures, masks and manifest.

    Says of each case whether it was written. One whose file declares burned-in text is not.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ScreeningError(f"{folder} is not an empty folder. Name a new one.")
    make_private_folder(folder)
    for part in ("images", "masks"):
        make_private_folder(folder / part)
    patients: dict[bytes, int] = {}
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        manifest = csv.writer(file)
        manifest.writerow(COLUMNS)
        for number, case in enumerate(cases, 1):
            source = case.read_file()
            if str(read_dataset(source).get("BurnedInAnnotation", "")).strip().upper() == "YES":
                yield False
                continue
            names = f"images/{number:06}.png", f"masks/{number:06}.png"
            for name, picture in zip(names, _around_the_disc(source, case), strict=True):
                Image.fromarray(picture).save(folder / name, compress_level=3)
            glaucoma = "" if case.glaucoma is None else int(case.glaucoma)
            patient = patients.setdefault(case.patient, len(patients) + 1)
            split = "train" if case.patient[0] % ONE_IN_VALIDATION else "val"
            outlined_by = "reader" if case.corrected else "model"
            manifest.writerow([*names, "disc+cup", glaucoma, case.eye, patient, split, "disc", outlined_by])
            yield True


def _cases(store: Store, study: Study) -> Iterator[Case]:
    """The photographs that the reader was shown first, and any others that they corrected."""
    revision = study.revisions[-1]
    if not (revision.review and revision.verdict):
        return
    who = f"{study.patient.patient_id}\n{study.patient.issuer}" if study.patient.patient_id else study.uid
    patient = hmac.digest(store.files.installation.encode(), who.encode(), "sha256")
    shown = {eye.index for eye in revision.verdict.eyes}
    for index, finding in enumerate(revision.findings):
        found, photograph = finding.assessment, finding.photograph
        trusted = found.corrected or (index in shown and revision.grade is not Grade.UNGRADABLE)
        if trusted and found.nerve_head and photograph.has_pixels and photograph.file:
            glaucoma = _diagnosis(study, found.grade)
            eye = None if found.eye_in_doubt else found.eye
            read_file = partial(store.files.read, photograph.file)
            yield Case(read_file, found.frame - 1, found.nerve_head, found.corrected, glaucoma, eye, patient, study.id)


def _diagnosis(study: Study, photograph: Grade) -> bool | None:
    """Label a photograph by its referral's outcome or, with none, by the reader's grade.

    Both are of the patient, so glaucoma labels only an eye that earned it.
    """
    outcome = study.seen and study.seen.outcome
    if outcome is FollowUpOutcome.GLAUCOMA:
        return photograph in (Grade.HIGH, Grade.SUSPECT) or None
    if outcome:
        return None if outcome is FollowUpOutcome.SUSPECT else False
    return False if study.grade is Grade.LOW else (study.grade is photograph is Grade.HIGH) or None


def _around_the_disc(source: bytes, case: Case) -> tuple[Pixels, NDArray[np.uint8]]:
    """The picture and its mask, cut to a circle about the disc."""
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
    """The camera's field of view: the hull of the largest reddish patch, once strokes of text are rubbed out."""
    step = max(max(pixels.shape[:2]) // 400, 1)
    small = pixels[::step, ::step].astype(np.int16)
    reddish = (small[..., 0] > small[..., 2] + 10).astype(np.uint8)
    solid = cv2.morphologyEx(reddish, cv2.MORPH_OPEN, np.ones((15, 15), np.uint8))
    patches, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(max(patches, key=cv2.contourArea)) if patches else np.zeros((3, 2))
    return Outline.from_array(hull.reshape(-1, 2) * step)
