"""Reading a photograph from a picture file, upright and in sRGB, as a viewer would show it."""

import re
import struct
import warnings
from contextlib import suppress
from io import BytesIO
from typing import cast

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from screening.dicom.instance import check_size, too_large
from screening.eye.photograph import DecodedPhotograph, Pixels
from screening.photographs import codestreams
from screening.photographs.declined import DeclinedError, cut_short, damaged, grey
from screening.photographs.profiles import in_srgb
from screening.photographs.samples import Samples, choose_reduction, eight_bit, reduced

# Pillow warns of odd metadata that is not used here, and of sizes that check_size refuses.
warnings.filterwarnings("ignore", module="PIL")

# How each kind of file starts, by Pillow's name for it.
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "HEIF": rb"....ftyp(heic|heix|mif1)",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM.{13}\0\0\0",
}
PAGES_LOOKED_AT = 8
MALFORMED = (
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    cv2.error,
    struct.error,
)


def read_picture(data: bytes, reduce: bool) -> DecodedPhotograph:
    kinds = [kind for kind, signature in SIGNATURES.items() if re.match(signature, data, re.DOTALL)]
    if not kinds:
        raise DeclinedError("The file is not DICOM, JPEG, PNG, TIFF, HEIC, WebP or BMP.", meant_as_photograph=False)
    if "HEIF" in kinds:
        from pi_heif import register_heif_opener

        register_heif_opener()
    try:
        with Image.open(BytesIO(data), formats=kinds) as picture:
            return _read(picture, data, reduce)
    except Image.DecompressionBombError as error:
        raise too_large() from error
    except UnidentifiedImageError as error:
        raise DeclinedError("The picture's header is damaged or cut short. Export the photograph again.") from error
    except MALFORMED as error:
        raise (cut_short() if "truncated" in str(error).lower() else damaged()) from error


def _read(picture: Image.Image, data: bytes, reduce: bool) -> DecodedPhotograph:
    check_size(*picture.size)
    if picture.format == "TIFF" and _has_a_second_photograph(data):
        raise DeclinedError("The TIFF file holds several photographs. Save each as a file of its own.")
    if picture.format == "WEBP" and getattr(picture, "is_animated", False):
        raise DeclinedError("The WebP file is an animation. Save the photograph as a still picture.")
    if Image.getmodebase(picture.mode) == "L":
        raise grey()
    profile = picture.info.get("icc_profile")
    reduction = choose_reduction(*picture.size, reduce)
    if picture.format in ("JPEG", "MPO") and picture.mode == "RGB":
        stream = codestreams.describe(data)
        if (stream.width, stream.height) != picture.size:
            raise damaged()
        pixels = codestreams.decode_jpeg(stream, reduction)
        if picture.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return DecodedPhotograph(in_srgb(pixels, profile), stream.width, stream.height, reduction)
    pixels = _decode_upright(picture, data)
    return DecodedPhotograph(in_srgb(reduced(pixels, reduction), profile), pixels.shape[1], pixels.shape[0], reduction)


def _has_a_second_photograph(tiff: bytes) -> bool:
    """Whether one of the next pages is as large as the first, and so no thumbnail."""
    with suppress(*MALFORMED, Image.DecompressionBombError), Image.open(BytesIO(tiff), formats=["TIFF"]) as pages:
        first = pages.width * pages.height
        for number in range(1, PAGES_LOOKED_AT):
            pages.seek(number)
            if pages.width * pages.height >= first:
                return True
    return False


def _decode_upright(picture: Image.Image, data: bytes) -> Pixels:
    """Decode at full size and turn upright.

    Turning reduced pixels would shift them by the partial block at the edge.
    """
    ImageOps.exif_transpose(picture, in_place=True)
    pixels = np.array(picture.convert("RGB"))
    if picture.format in ("PNG", "TIFF") and pixels.max() < 64:
        # Pillow keeps only the high byte of 16-bit colour, and a sensor of 14 bits or fewer leaves most of that unused.
        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if samples is not None and samples.shape == pixels.shape:
            pixels = eight_bit(cast(Samples, samples[..., ::-1]), 16).copy()
    if "A" in picture.getbands() and (shown := np.array(picture.getchannel("A")) > 0).any():
        pixels[~shown] = 0
    return pixels
