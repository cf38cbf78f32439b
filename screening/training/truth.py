"""The experts' masks, and their fusion into one outline."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from screening.analysis.tracing import centre_of, radii_of
from screening.errors import ScreeningError
from screening.eye.outline import CUP_LEVEL, RIM_LEVEL, NerveHead, Outline
from screening.eye.photograph import Pixels
from screening.training.manifest import Row

CONVENTIONS = ((0, 128, 255), (255, 128, 0), (0, 1, 2))
"""The levels of background, rim and cup: ours, REFUGE's, and class numbers."""


def read_masks(row: Row, width: int, height: int) -> list[Pixels]:
    """Read each expert's mask, and convert it to our own levels."""
    return [_read_mask(path, width, height, row.has_cup) for path in row.masks]


def _read_mask(path: Path, width: int, height: int, has_cup: bool) -> Pixels:
    try:
        with Image.open(path) as picture:
            readings = [np.asarray(picture.convert("L")), *([np.asarray(picture)] if picture.mode == "P" else [])]
    except OSError as error:
        raise ScreeningError(f"The mask {path} is not a readable picture.") from error
    if readings[0].shape != (height, width):
        raise ScreeningError(f"The mask {path} is not the size of its photograph, {width} x {height}.")
    for mask in readings:
        levels = set(np.flatnonzero(cv2.calcHist([mask], [0], None, [256], [0, 256])))
        corners = mask[[0, 0, -1, -1], [0, -1, 0, -1]]
        for background, rim, cup in CONVENTIONS:
            if {background} < levels <= {background, rim, cup} and (corners == background).sum() >= 3:
                if has_cup and rim not in levels:
                    raise ScreeningError(f"The mask {path} has no rim. For a disc alone, put 'disc' in 'outlines'.")
                ours = np.zeros(256, np.uint8)
                ours[[rim, cup]] = RIM_LEVEL, CUP_LEVEL
                return np.asarray(cv2.LUT(mask, ours))
    raise ScreeningError(
        f"The mask {path} must show a disc, with 0 for background, 128 for rim and 255 for cup; or 255, 128 and 0, as "
        "REFUGE has them; or 0, 1 and 2. Save it as PNG, since JPEG blurs the levels."
    )


def majority(masks: list[Pixels]) -> Pixels:
    """Return what at least half of the experts outlined."""
    votes = [sum((mask >= level).view(np.uint8) for mask in masks) for level in (RIM_LEVEL, CUP_LEVEL)]
    disc, cup = (2 * np.asarray(count) >= len(masks) for count in votes)
    return np.where(cup, np.uint8(CUP_LEVEL), disc * np.uint8(RIM_LEVEL))


def median_outlines(masks: list[Pixels]) -> NerveHead:
    """Take the median of the experts' outlines at each angle, as in section III of the RED-RCNN paper."""

    def fused(level: int) -> Outline | None:
        left, top, width, height = cv2.boundingRect((np.maximum.reduce(masks) >= level).view(np.uint8))
        if not width:
            return None
        shapes = [(mask[top : top + height, left : left + width] >= level).astype(np.float32) for mask in masks]
        centre = centre_of(np.mean(shapes, 0))
        if centre is None:
            return None
        radii = np.median([radii_of(shape, centre) for shape in shapes], 0)
        return Outline.from_radii((centre[0] + left, centre[1] + top), radii)

    disc = fused(RIM_LEVEL)
    if disc is None:
        raise ScreeningError("The masks of one photograph outline different places.")
    return NerveHead(disc, fused(CUP_LEVEL))
