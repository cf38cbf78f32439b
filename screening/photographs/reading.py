"""Reading a photograph, whatever kind of file holds it."""

from pathlib import Path

import cv2

from screening.dicom.bounds import UnreadableError
from screening.dicom.files import PREFIX_LENGTH, is_dicom, read_bytes
from screening.eye.photograph import DecodedPhotograph
from screening.photographs.declined import DeclinedError, no_such_frame
from screening.photographs.instances import read_dicom
from screening.photographs.pictures import read_picture
from screening.photographs.samples import reduced

# Compression moves the mean of a block this wide by no more than this many levels.
BLOCK = 8
TRANSCODING_ERROR = 6


def read_photograph(source: Path | str | bytes, *, reduce: bool = True, frame: int = 0) -> DecodedPhotograph:
    """Decode a DICOM or picture file to sRGB. The file is known by its content and not by its name.

    With `reduce`, the pixels are halved up to three times while the longer side stays at 1000 or more.
    `frame` counts from 0, and only DICOM has more than one.
    Raises DeclinedError for a fault in the content, and OSError if the file cannot be opened.
    """
    return _read(Path(source) if isinstance(source, str) else source, reduce, frame, use_profile=True)


def _read(source: Path | bytes, reduce: bool, frame: int, use_profile: bool) -> DecodedPhotograph:
    try:
        data = read_bytes(source)
        if not data:
            raise DeclinedError("The file is empty.")
        if is_dicom(data[:PREFIX_LENGTH]):
            return read_dicom(data, reduce, frame, use_profile=use_profile)
        if frame:
            raise no_such_frame(frame)
        return read_picture(data, reduce)
    except UnreadableError as error:
        raise DeclinedError(str(error)) from error


def same_picture(first: Path | bytes, second: Path | bytes) -> bool:
    """Whether two files show one picture, as when a PACS has decompressed or recompressed a camera's."""
    try:
        # A PACS that decompresses a JPEG drops the colour profile inside it, and leaves the values as they were.
        a, b = (_read(each, reduce=True, frame=0, use_profile=False) for each in (first, second))
    except DeclinedError:
        return False
    if (a.width, a.height) != (b.width, b.height):
        return False
    rows, columns = a.height // a.reduction, a.width // a.reduction
    means = [reduced(each.pixels[:rows, :columns], BLOCK) for each in (a, b)]
    return bool(cv2.absdiff(*means).max() <= TRANSCODING_ERROR)
