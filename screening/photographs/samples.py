"""Converting decoded samples to small 8-bit RGB pixels."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from screening.eye.photograph import Pixels
from screening.photographs.declined import DeclinedError

Samples = NDArray[np.integer[Any]]

LONGER_SIDE = 1000
MAX_REDUCTION = 8
MIN_SIDE, MAX_SIDE = 16, 20_000


def choose_reduction(width: int, height: int, reduce: bool) -> int:
    if min(width, height) < MIN_SIDE:
        raise DeclinedError(f"The picture is only {width} by {height} pixels. Send the photograph at full size.")
    if max(width, height) > MAX_SIDE:
        raise DeclinedError(f"The picture is {width} by {height} pixels, and the limit is {MAX_SIDE:,} pixels a side.")
    reduction = 1
    while reduce and reduction < MAX_REDUCTION and max(width, height) >= 2 * reduction * LONGER_SIDE:
        reduction *= 2
    return reduction


def reduced(pixels: Pixels, reduction: int) -> Pixels:
    """Reduce pixels to the mean of each whole block. OpenCV halves several times faster than it quarters."""
    for _ in range(reduction.bit_length() - 1):
        rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
        even = pixels[: 2 * rows, : 2 * columns]
        pixels = cast(Pixels, cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
    return np.require(pixels, requirements=("C_CONTIGUOUS", "WRITEABLE"))


def eight_bit(samples: Samples, depth: int) -> Pixels:
    """Scale to 8 bits from `depth`, or from fewer if the top bits are unused: files label 8 to 14 bits as 16."""
    if samples.dtype.itemsize == 1:
        return samples.view(np.uint8)
    wide = samples.astype(np.uint16) & ((1 << depth) - 1)
    used = int(wide.max()).bit_length()
    if used <= (14 if depth == 16 else depth - 4):
        depth = max(8, used + used % 2)
    return cast(Pixels, (wide >> max(depth - 8, 0)).astype(np.uint8))


def is_ybr(pixels: Pixels) -> bool | None:
    """Return whether the black around the field shows that the pixels are YBR, or None if there is no such black.

    Labels are often wrong after a PACS has transcoded. Black is (0, 0, 0) in RGB and (0, 128, 128) in YBR, and neither
    colour occurs in a fundus under the other model.
    """
    spots = pixels[::16, ::16].reshape(-1, 3).astype(np.int16)
    chroma = spots[spots[:, 0] < 24, 1:]
    as_rgb, as_ybr = ((np.abs(chroma - black) < 24).all(axis=1).sum() / len(spots) for black in (0, 128))
    return bool(as_ybr > as_rgb) if max(as_rgb, as_ybr) > 0.01 else None


def ybr_to_rgb(pixels: Pixels, full_range: bool = True) -> Pixels:
    """Convert YBR to RGB (PS3.3 C.7.6.3.1.2)."""
    if not full_range:
        stretched = (pixels - np.array([16, 128, 128])) * (255 / np.array([219, 224, 224])) + np.array([0, 128, 128])
        pixels = stretched.round().clip(0, 255).astype(np.uint8)
    return cast(Pixels, cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB))
