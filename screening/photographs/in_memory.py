"""Reading a photograph from an array or a Pillow image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from screening.dicom.bounds import UnreadableError
from screening.dicom.instance import check_size
from screening.eye.photograph import DecodedPhotograph, Pixels
from screening.photographs.declined import DeclinedError, damaged, grey
from screening.photographs.profiles import in_srgb
from screening.photographs.samples import choose_reduction, eight_bit, reduced

InMemory = NDArray[Any] | Image.Image


def from_memory(picture: InMemory) -> DecodedPhotograph:
    """Read RGB or RGBA pixels, as rows by columns by channels. Raises DeclinedError for anything else."""
    samples = _upright(picture) if isinstance(picture, Image.Image) else picture
    if samples.ndim == 2 or samples.shape[2:] == (1,):
        raise grey()
    if samples.ndim != 3 or samples.shape[2] not in (3, 4):
        raise DeclinedError(f"The array's shape is {samples.shape}. Give one picture, as rows by columns by RGB.")
    height, width = samples.shape[:2]
    try:
        check_size(width, height)
    except UnreadableError as error:
        raise DeclinedError(str(error)) from error
    reduction = choose_reduction(width, height, reduce=True)
    pixels = _as_bytes(samples[..., :3])
    profile = picture.info.get("icc_profile") if isinstance(picture, Image.Image) else None
    if samples.shape[2] == 4 and samples[..., 3].any():
        pixels = pixels * (samples[..., 3:] > 0)
    pixels = in_srgb(reduced(np.ascontiguousarray(pixels), reduction), profile)
    return DecodedPhotograph(pixels, width, height, reduction)


def _upright(picture: Image.Image) -> NDArray[Any]:
    if Image.getmodebase(picture.mode) == "L":
        raise grey()
    try:
        return np.asarray(ImageOps.exif_transpose(picture).convert("RGBA" if picture.has_transparency_data else "RGB"))
    except (OSError, ValueError) as error:
        raise damaged() from error


def _as_bytes(samples: NDArray[Any]) -> Pixels:
    """Scale samples to 8 bits. They may run to 1 or to 255, and 16-bit ones as far as their sensor goes."""
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype == np.uint16:
        return eight_bit(samples, 16)
    if samples.dtype.kind not in "fiu" or not 0 <= samples.min() <= samples.max() <= 255:
        raise DeclinedError("The array's values are not from 0 to 255, or from 0 to 1. Give the pixels unnormalised.")
    return np.asarray((samples * (255.0 if samples.max() <= 1 else 1.0)).round(), np.uint8)
