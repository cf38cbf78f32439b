"""A stand-in camera, which wraps pictures as Ophthalmic Photography instances of sample patients."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pydicom import uid

from screening.batch.folders import holds_dicom
from screening.dicom.header import Demographics
from screening.dicom.ophthalmic import Frame, StudyIdentity, ophthalmic_photograph
from screening.eye.terms import Eye
from screening.photographs import DeclinedError
from screening.photographs.wrapping import LOSSY_METHODS, as_frame
from screening.samples.altered import Variant, sample_picture

ABOUT_THE_PICTURES = (
    "SAMPLE-1 has a photograph of a healthy eye and its mirror image.\n"
    "SAMPLE-2 has the same pictures, altered: a large cup is painted on the right disc, and a notch on the left."
)


def first_visits() -> list[StudyIdentity]:
    """Make up the two visits that the demo prints: a healthy patient's, and that of one who must be referred."""
    return [sample_visit(1), sample_visit(2, altered=True)]


def first_patients(folder: Path, healthy: StudyIdentity, referred: StudyIdentity) -> list[Path]:
    """Save the photographs of those two visits."""
    return [*sample_study(folder, healthy), *sample_study(folder, referred, Variant.CUPPED, Variant.NOTCHED)]


def sample_study(
    folder: Path, visit: StudyIdentity, right: Variant = Variant.NORMAL, left: Variant = Variant.NORMAL
) -> list[Path]:
    """Save a photograph of each eye, made from the sample."""
    variants, stem = {Eye.RIGHT: right, Eye.LEFT: left}, f"{visit.demographics.patient_id} {visit.study_uid}"
    return [_save(folder / f"{stem} {eye}.dcm", visit, _sample_frame(eye, variants[eye], stem), eye) for eye in Eye]


def save_pictures_to_upload(folder: Path) -> Iterator[tuple[Path, str]]:
    """Save the pictures that the tutorial uploads, and give the path and a description of each."""
    for eye, variant in ((Eye.RIGHT, Variant.CUPPED), (Eye.LEFT, Variant.BLURRED), (Eye.LEFT, Variant.NOTCHED)):
        path = folder / f"{eye.label}-{variant}.jpg"
        sample_picture(eye, variant).save(path, quality=92)
        yield path, f"A {eye.label} eye, altered to look {variant}"


def _sample_frame(eye: Eye, variant: Variant, comment: str) -> Frame:
    """Each visit needs its own comment in the JPEG, or the service would see one picture under several patients."""
    picture, jpeg = sample_picture(eye, variant), io.BytesIO()
    picture.save(jpeg, "JPEG", quality=95, subsampling="4:2:2", comment=comment)
    return Frame(jpeg.getvalue(), *picture.size, is_jpeg=True, lossy_method=LOSSY_METHODS["JPEG"])


def as_instances(paths: Sequence[Path], folder: Path) -> list[Path]:
    """Wrap pictures, two at a time as one patient's eyes. DICOM files stay as they are."""
    pictures = [path for path in paths if not holds_dicom(path)]
    visits = [sample_visit(number + 1) for number in range((len(pictures) + 1) // 2)]
    wrapped = {}
    for index, path in enumerate(pictures):
        try:
            wrapped[path] = _save(folder / f"{index}.dcm", visits[index // 2], as_frame(path.read_bytes()), None)
        except DeclinedError as error:
            raise DeclinedError(f"{path}: {error}") from error
    return [wrapped.get(path, path) for path in paths]


def sample_visit(number: int, *, altered: bool = False) -> StudyIdentity:
    """Make up a visit. A patient whose pictures are `altered` is named so, since a close-up hides their label."""
    name = f"{'Altered sample' if altered else 'Sample'}^Patient {number}"
    demographics = Demographics(f"SAMPLE-{number}", patient_name=name, accession_number=f"DEMO-{number}")
    return StudyIdentity(demographics, uid.generate_uid(), datetime.now().astimezone())


def _save(path: Path, visit: StudyIdentity, frame: Frame, eye: Eye | None) -> Path:
    frame = replace(frame, camera="Sample camera")
    path.write_bytes(ophthalmic_photograph(frame, visit, uid.generate_uid(None), eye, visit.began_at))
    return path
