"""The squares of a photograph that the networks see."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from screening.eye.photograph import Pixels

REGION_IN_DISCS = 2.0

Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""


@dataclass(frozen=True)
class Window:
    """A square of whole pixels, which may reach past the picture."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, box: Box, times: float = REGION_IN_DISCS) -> Self:
        """Centred on the box, and `times` its longer side."""
        left, top, right, bottom = box
        side = max(round(times * max(right - left, bottom - top)), 2)
        return cls(round((left + right - side) / 2), round((top + bottom - side) / 2), side)

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.side / 2, self.top + self.side / 2

    def mirrored(self, width: int) -> "Window":
        """The same square in the mirror image of a picture of that width."""
        return Window(width - self.left - self.side, self.top, self.side)

    def cut(self, pixels: Pixels, side: int) -> Pixels:
        """The window at `side` pixels, black where it lies outside the picture."""
        square = np.zeros((self.side, self.side, pixels.shape[2]), np.uint8)
        left, top = max(self.left, 0), max(self.top, 0)
        inside = pixels[top : max(self.top + self.side, 0), left : max(self.left + self.side, 0)]
        square[top - self.top :, left - self.left :][: inside.shape[0], : inside.shape[1]] = inside
        method = cv2.INTER_AREA if side < self.side else cv2.INTER_CUBIC
        return cv2.resize(square, (side, side), interpolation=method).astype(np.uint8, copy=False)

    def to_photograph(self, box: Box, side: int) -> Box:
        """A box on a cut of `side` pixels, in the picture's pixels."""
        left, top, right, bottom = (value * self.side / side for value in box)
        return left + self.left, top + self.top, right + self.left, bottom + self.top


def lit_field(pixels: Pixels) -> Box:
    """The box of the camera's field, without its black surround or a caption there."""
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
