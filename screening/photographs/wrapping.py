"""Making a DICOM frame of a picture file. The frame has the whole picture, and none of the file's other content.

A phone's file may also hold its position, a thumbnail or a short video, and none of that may reach the PACS.
"""

from io import BytesIO

import numpy as np
from PIL import ExifTags, Image

from screening.dicom.files import PREFIX_LENGTH, is_dicom
from screening.dicom.ophthalmic import Frame
from screening.eye.photograph import DecodedPhotograph
from screening.photographs import codestreams
from screening.photographs.declined import DeclinedError
from screening.photographs.reading import read_photograph

BASELINE = 0xC0
# DICOM has no term for WebP, and lets the list be extended (PS3.3 C.7.6.1.1.5.1).
LOSSY_METHODS = {"JPEG": "ISO_10918_1", "MPO": "ISO_10918_1", "HEIF": "ISO_23008_2", "WEBP": "WEBP"}


def as_frame(content: bytes) -> Frame:
    """Keep a baseline JPEG's own compression if possible, and decode anything else. Raises DeclinedError."""
    if is_dicom(content[:PREFIX_LENGTH]):
        raise DeclinedError("This is a DICOM file, which names its own patient. Send it over DICOM or DICOMweb.")
    picture = read_photograph(content)
    with Image.open(BytesIO(content)) as file:
        camera, method = _camera_of(file), LOSSY_METHODS.get(file.format or "", "")
        is_ycbcr_jpeg = file.format in ("JPEG", "MPO") and file.mode == "RGB" and file.info.get("adobe_transform") != 0
    jpeg = _bare_jpeg(content, picture) if is_ycbcr_jpeg else None
    data = jpeg or read_photograph(content, reduce=False).pixels.tobytes()
    return Frame(data, picture.width, picture.height, jpeg is not None, method, len(jpeg or content), camera)


def _bare_jpeg(content: bytes, picture: DecodedPhotograph) -> bytes | None:
    """Give the JPEG without its metadata, unless it needs some, such as its orientation or its colour profile."""
    if codestreams.describe(content).marker != BASELINE:
        return None
    bare = codestreams.without_metadata(content)
    return bare if np.array_equal(read_photograph(bare).pixels, picture.pixels) else None


def _camera_of(file: Image.Image) -> str:
    """Give the make and the model as one DICOM long string."""
    name = " ".join(str(file.getexif().get(tag, "")) for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    return " ".join("".join(each for each in name if each.isprintable() and each != "\\").split())[:64] or "Uploaded"
