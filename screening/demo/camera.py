"""A stand-in camera, which wraps pictures as Ophthalmic Photography instances of sample patients."""

import io
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from highdicom.sr import CodedConcept
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from screening.batch.folders import holds_dicom
from screening.eye.photograph import Pixels
from screening.eye.terms import Eye
from screening.photographs import DeclinedError, read_photograph
from screening.samples import LEFT_EYE


def sample_study(folder: Path) -> list[Path]:
    """The sample as a left eye, and its mirror image as a right one."""
    pixels, study = read_photograph(LEFT_EYE, reduce=False).pixels, _study(1)
    eyes = {Eye.RIGHT: np.fliplr(pixels), Eye.LEFT: pixels}
    return [_save(folder / f"{eye.label} eye.dcm", study, shown, eye) for eye, shown in eyes.items()]


def as_instances(paths: Sequence[Path], folder: Path) -> list[Path]:
    """DICOM files stay as they are. Pictures are taken two at a time as one patient's eyes."""
    pictures = [path for path in paths if not holds_dicom(path)]
    studies = [_study(number + 1) for number in range((len(pictures) + 1) // 2)]
    wrapped = {}
    for index, path in enumerate(pictures):
        try:
            pixels = read_photograph(path, reduce=False).pixels
        except DeclinedError as error:
            raise DeclinedError(f"{path}: {error}") from error
        wrapped[path] = _save(folder / f"{index}.dcm", studies[index // 2], pixels, None)
    return [wrapped.get(path, path) for path in paths]


def _study(number: int) -> dict[str, Any]:
    now = datetime.now().astimezone()
    return {
        "PatientName": f"Sample^Patient {number}",
        "PatientID": f"SAMPLE-{number}",
        "AccessionNumber": f"DEMO-{number}",
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "StudyDate": f"{now:%Y%m%d}",
        "StudyTime": f"{now:%H%M%S}",
    }


def _save(path: Path, study: dict[str, Any], pixels: Pixels, eye: Eye | None) -> Path:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=95, subsampling="4:2:2")
    attributes: dict[Any, Any] = {
        **study,
        "SOPClassUID": uid.OphthalmicPhotography8BitImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "Modality": "OP",
        "Manufacturer": "Sample camera",
        "ImageType": ["ORIGINAL", "PRIMARY", "", "COLOR"],
        "ImageLaterality": eye,
        "AcquisitionDeviceTypeCodeSequence": [CodedConcept("409898007", "SCT", "Fundus Camera")],
        "NumberOfFrames": 1,
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "YBR_FULL_422",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
        "LossyImageCompression": "01",
        "PixelData": encapsulate([stream.getvalue()]),
    }
    instance = Dataset()
    instance.update(attributes)
    instance.file_meta = FileMetaDataset()
    instance.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    instance.save_as(path, enforce_file_format=True)
    return path
