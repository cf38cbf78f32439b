"""Squares of a photograph: those that the networks see, and those that people are shown."""

from dataclasses import dataclass
from math import ceil, floor, log2
from typing import Self

import cv2
import numpy as np
from PIL import Image

from screening.eye.outline import Floats, Outline, Point
from screening.eye.photograph import Pixels
from screening.photographs.samples import reduced

REGION_IN_DISCS = 2.0
CUT_HEADROOM, SKETCH_HEADROOM = 1.1, 1.5
"""Halving is many times quicker than resampling, so a picture is halved while it stays this many times too large."""

Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""


@dataclass(frozen=True)
class Window:
    """A square in a picture's pixels, which may reach past its edges.

    It is not rounded to whole pixels, because the rounding would show in the measures.
    """

    left: float
    top: float
    side: float

    @classmethod
    def around(cls, box: Box, times: float = REGION_IN_DISCS) -> Self:
        """Make a square that is centred on the box, and is `times` as wide as its longer side."""
        left, top, right, bottom = box
        side = max(times * max(right - left, bottom - top), 2)
        return cls((left + right - side) / 2, (top + bottom - side) / 2, side)

    @property
    def centre(self) -> Point:
        return self.left + self.side / 2, self.top + self.side / 2

    def mirrored(self, width: int) -> "Window":
        """Return the same square in the mirror image of a picture of that width."""
        return Window(width - self.left - self.side, self.top, self.side)

    def reduced(self, reduction: int) -> "Window":
        """Return the same square in a picture that is `reduction` times smaller."""
        return Window(self.left / reduction, self.top / reduction, self.side / reduction)

    def cut(self, pixels: Pixels, side: int) -> Pixels:
        """Cut the window out at `side` pixels across. It is black where it lies outside the picture."""
        block = 2 ** max(floor(log2(self.side / side / CUT_HEADROOM)), 0)
        reach = ceil(2 * max(self.side / side, 1)) + block - 1
        left, top, extent = floor(self.left) - reach, floor(self.top) - reach, ceil(self.side) + 2 * reach + 1
        inside = pixels[max(top, 0) : max(top + extent, 0), max(left, 0) : max(left + extent, 0)]
        square = np.zeros((extent, extent, *pixels.shape[2:]), np.uint8)
        square[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
        part = Window(self.left - left, self.top - top, self.side).reduced(block)
        box = part.left, part.top, part.left + part.side, part.top + part.side
        return np.array(Image.fromarray(reduced(square, block)).resize((side, side), Image.Resampling.BICUBIC, box))

    def sketch(self, pixels: Pixels, side: int) -> Pixels:
        """Like `cut`, but a little softer and twice as quick. It suits a view in which nothing is measured."""
        block = 2 ** max(floor(log2(min(self.side / side / SKETCH_HEADROOM, *pixels.shape[:2]))), 0)
        part = self.reduced(block)
        step = part.side / (2 * side)
        to_source = np.array([[step, 0, part.left + (step - 1) / 2], [0, step, part.top + (step - 1) / 2]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        doubled = cv2.warpAffine(reduced(pixels, block), to_source, (2 * side, 2 * side), flags=flags)
        return reduced(doubled.astype(np.uint8, copy=False), 2)

    def place(self, outline: Outline, side: float) -> Floats:
        """Return an outline's points on a cut that is `side` across."""
        return (outline.array - (self.left, self.top)) * side / self.side

    def to_photograph(self, box: Box, side: int) -> Box:
        """Convert a box on a cut of `side` pixels to the picture's own pixels."""
        left, top, right, bottom = (value * self.side / side for value in box)
        return left + self.left, top + self.top, right + self.left, bottom + self.top


def lit_field(pixels: Pixels) -> Box:
    """Find the box around the camera's field, leaving out its black surround and any caption there."""
    height, width = pixels.shape[:2]
    step = max(max(height, width) // 128, 1)
    red = np.ascontiguousarray(pixels[step // 2 :: step, step // 2 :: step, 0])
    if red.size == 0:
        return 0, 0, width, height
    lit = (red > max(np.percentile(red, 90) / 8, 6)).astype(np.uint8)
    left, top, columns, rows = cv2.boundingRect(cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))
    if not columns:
        return 0, 0, width, height
    return left * step, top * step, min((left + columns) * step, width), min((top + rows) * step, height)
