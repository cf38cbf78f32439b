"""A stand-in camera, which wraps pictures as Ophthalmic Photography instances of sample patients."""

import io
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from PIL import Image, ImageOps
from pydicom import uid

from screening.batch.folders import holds_dicom
from screening.dicom.header import Details
from screening.dicom.ophthalmic import Visit, ophthalmic_photograph
from screening.eye.terms import Eye
from screening.photographs import DeclinedError
from screening.photographs.wrapping import as_frame
from screening.samples import LEFT_EYE


def sample_study(folder: Path, visit: Visit) -> list[Path]:
    """Save the sample as a left eye, and its mirror image as a right one."""
    with Image.open(LEFT_EYE) as sample:
        eyes = {Eye.RIGHT: ImageOps.mirror(sample), Eye.LEFT: sample}
        return [save(folder / f"{eye.label} eye.dcm", visit, _jpeg(each, visit), eye) for eye, each in eyes.items()]


def _jpeg(picture: Image.Image, visit: Visit) -> bytes:
    """Encode it with a comment of the visit's own, or the service would see one picture under several patients."""
    comment = f"{visit.details.patient_id} {visit.study_uid}"
    picture.save(stream := io.BytesIO(), "JPEG", quality=95, subsampling="4:2:2", comment=comment)
    return stream.getvalue()


def as_instances(paths: Sequence[Path], folder: Path) -> list[Path]:
    """Wrap pictures, two at a time as one patient's eyes. DICOM files stay as they are."""
    pictures = [path for path in paths if not holds_dicom(path)]
    visits = [sample_visit(number + 1) for number in range((len(pictures) + 1) // 2)]
    wrapped = {}
    for index, path in enumerate(pictures):
        try:
            wrapped[path] = save(folder / f"{index}.dcm", visits[index // 2], path.read_bytes(), None)
        except DeclinedError as error:
            raise DeclinedError(f"{path}: {error}") from error
    return [wrapped.get(path, path) for path in paths]


def sample_visit(number: int) -> Visit:
    details = Details(f"SAMPLE-{number}", patient_name=f"Sample^Patient {number}", accession_number=f"DEMO-{number}")
    return Visit(details, uid.generate_uid(), datetime.now().astimezone())


def save(path: Path, visit: Visit, picture: bytes, eye: Eye | None) -> Path:
    frame = replace(as_frame(picture), camera="Sample camera")
    path.write_bytes(ophthalmic_photograph(frame, visit, uid.generate_uid(None), eye, visit.began_at))
    return path
