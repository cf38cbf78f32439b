"""DICOM instances as cameras write them, and a stand-in PACS."""

import warnings
from functools import cache
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate, generate_frames

from screening.samples import LEFT_EYE


@cache
def sample_pixels(side=1411, eye="L"):
    """The sample photograph, `side` pixels square, and mirrored for a right eye. Read-only."""
    with Image.open(LEFT_EYE) as picture:
        pixels = np.array(picture.convert("RGB").resize((side, side), Image.Resampling.BICUBIC))
    pixels = np.ascontiguousarray(pixels[:, ::-1]) if eye == "R" else pixels
    pixels.flags.writeable = False
    return pixels


def coded(value, scheme, meaning):
    item = Dataset()
    item.update({"CodeValue": value, "CodingSchemeDesignator": scheme, "CodeMeaning": meaning})
    return [item]


def photograph(pixels=None, syntax=uid.ExplicitVRLittleEndian, **attributes):
    """An uncompressed Ophthalmic Photography instance in a study of its own. An attribute of None is left out.

    Without `pixels` it shows the sample, as the eye that ImageLaterality names.
    """
    if pixels is None:
        pixels = sample_pixels(eye=attributes.get("ImageLaterality"))
    defaults = {
        **{f"{level}InstanceUID": uid.generate_uid() for level in ("Study", "Series", "SOP")},
        "SOPClassUID": uid.OphthalmicPhotography8BitImageStorage,
        "Modality": "OP",
        "ImageType": ["ORIGINAL", "PRIMARY", "", "COLOR"],
        "ImageLaterality": "L",
        "PatientOrientation": ["L", "F"],
        "AnatomicRegionSequence": coded("5665001", "SCT", "Retina"),
        "AcquisitionDeviceTypeCodeSequence": coded("409898007", "SCT", "Fundus Camera"),
        "Manufacturer": "Sample Optics",
        "ManufacturerModelName": "Fundus 1",
        "PatientID": "SAMPLE-1",
        "PatientName": "Sample^Patient",
        "PatientBirthDate": "19600301",
        "PatientSex": "F",
        "AccessionNumber": "ACC-1",
        "ReferringPhysicianName": "",
        "StudyID": "1",
        "StudyDate": "20260310",
        "StudyTime": "093000",
        "ContentDate": "20260310",
        "ContentTime": "093000",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "BurnedInAnnotation": "NO",
        "LossyImageCompression": "00",
        "PixelSpacing": [0.009, 0.009],
        "NumberOfFrames": 1,
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "RGB",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
        "PixelData": pixels.tobytes(),
    }
    dataset = Dataset()
    with warnings.catch_warnings(action="ignore"):
        dataset.update({keyword: value for keyword, value in (defaults | attributes).items() if value is not None})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def picture_bytes(pixels, format="JPEG", **options):
    file = BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, format, **options)
    return file.getvalue()


def encapsulated(pixels, stream, syntax, **attributes):
    """An instance of `pixels`' size whose one frame is `stream`."""
    return photograph(pixels, syntax, **{"PixelData": encapsulate([stream])} | attributes)


def distinct(jpeg, instance_uid=None):
    """The same picture with a comment of its own. No two real exposures have the same bytes, and a copy is held."""
    comment, after_first_segment = (
        (instance_uid or uid.generate_uid()).encode().ljust(64),
        4 + int.from_bytes(jpeg[4:6]),
    )
    segment = b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment
    return jpeg[:after_first_segment] + segment + jpeg[after_first_segment:]


def expose_again(dataset):
    """Make a JPEG instance a new photograph of the same scene."""
    (jpeg,) = generate_frames(dataset.PixelData, number_of_frames=1)
    dataset.PixelData, dataset.SOPInstanceUID = encapsulate([distinct(jpeg)]), uid.generate_uid()
    return dataset


def as_jpeg(pixels=None, **attributes):
    """As `photograph`, but baseline JPEG, which is what most cameras send. A named patient's is `distinct`."""
    if pixels is None:
        pixels = sample_pixels(eye=attributes.get("ImageLaterality"))
    stream = picture_bytes(pixels, quality=95, subsampling="4:2:2")
    if any(keyword.startswith("Patient") for keyword in attributes):
        stream = distinct(stream, attributes.get("SOPInstanceUID"))
    defaults = {"PhotometricInterpretation": "YBR_FULL_422", "LossyImageCompression": "01"}
    return encapsulated(pixels, stream, uid.JPEGBaseline8Bit, **defaults | attributes)


def two_eyes(side=1411, **attributes):
    """A right and a left eye in one new study. Their bytes are those of no other photograph."""
    shared = {"StudyInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid(), "PatientID": "SAMPLE-1"}
    shared |= attributes
    return [as_jpeg(sample_pixels(side, eye), ImageLaterality=eye, **shared) for eye in "RL"]


def encode(dataset):
    """The bytes of a DICOM file."""
    file = BytesIO()
    with warnings.catch_warnings(action="ignore"):
        dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


@pytest.fixture
def pacs():
    from screening.demo.pacs import StandInPacs

    with StandInPacs() as standin:
        yield standin
