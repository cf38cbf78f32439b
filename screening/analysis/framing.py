"""Brings a picture to the form that the networks know: square pixels, a black surround, brighter half left."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from screening.analysis.refusal import NotGradedError
from screening.eye.outline import Floats, Outline
from screening.eye.photograph import DecodedPhotograph, Pixels
from screening.eye.reasons import Code

NEARLY_SQUARE = 0.02
SKETCH_SIDE = 256
BLACK = 24
SAME_COLOUR = 14
"""A pixel belongs to the surround if it is within this many levels of the surround's colour."""

PAGE_INK, SPARSE_PAGE_INK, SPARSE_PAGE_FIELD = 0.005, 0.0005, 0.3
"""A picture is a printed page if print covers more than the first share of it.

The second share is enough if photographs cover no more than the third.
"""


@dataclass(frozen=True, eq=False)
class Framed:
    """The pixels that the networks see. A point of them lies at `origin + point * scale` in the source.

    A negative scale means that the axis runs the other way.
    """

    pixels: Pixels
    scale: Floats
    origin: Floats

    @property
    def inverted(self) -> bool:
        """Whether the source's picture has been turned the other way up."""
        return bool(self.scale[1] < 0)

    @property
    def mirrored(self) -> bool:
        """Whether these pixels show the other eye than the source does, once that is the same way up."""
        return bool(self.scale.prod() < 0)

    def in_source(self, outline: Outline) -> Outline:
        return Outline.from_array(self.origin + outline.array[:: -1 if self.mirrored else 1] * self.scale)

    def turned(self) -> "Framed":
        """Turn the picture upside down. It is mirrored as well, so that its brighter half stays on the left."""
        return self._flipped(axis=1)

    def inside(self, patch: Floats) -> "Framed":
        """Keep only what a convex outline encloses, and blacken the rest."""
        left, top, width, height = cv2.boundingRect(corners := patch.astype(np.int32))
        part = self.pixels[top : top + height, left : left + width]
        mask: Any = cv2.fillConvexPoly(np.zeros(part.shape[:2], np.uint8), corners - (left, top), (1,))
        return Framed(part * mask[..., None], self.scale, self.origin + (left, top) * self.scale).brighter_half_left()

    def brighter_half_left(self) -> "Framed":
        """Put the brighter half on the left, so that a picture and its mirror image measure the same."""
        rows = self.pixels[:: max(len(self.pixels) // 32, 1), :, 1]
        half = rows.shape[1] // 2
        return self._flipped(axis=0) if int(rows[:, -half:].sum()) > int(rows[:, :half].sum()) else self

    def _flipped(self, axis: int) -> "Framed":
        along = np.arange(2) == axis
        origin = self.origin + along * self.scale * self.pixels.shape[1::-1]
        pixels = cv2.flip(self.pixels, 1 - axis).astype(np.uint8, copy=False)
        return Framed(pixels, np.where(along, -self.scale, self.scale), origin)


def frame(photograph: DecodedPhotograph) -> Framed:
    """Prepare a photograph for the networks. Raises `NotGradedError` for a printed page."""
    aspect = photograph.spacing.y / photograph.spacing.x if photograph.spacing else photograph.aspect
    pixels = _on_black(_squared(photograph.pixels, aspect))
    scale = photograph.reduction * np.divide(photograph.pixels.shape[1::-1], pixels.shape[1::-1])
    return Framed(pixels, scale, np.zeros(2)).brighter_half_left()


def sketch_of(pixels: Pixels) -> Any:
    """Shrink a picture to a size that shows its layout and no detail."""
    shrink = min(SKETCH_SIDE / max(pixels.shape[:2]), 1)
    size = [max(round(side * shrink), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _squared(pixels: Pixels, aspect: float) -> Pixels:
    """Make the pixels square. The coarser axis is stretched, so that no detail is lost."""
    if abs(aspect - 1) < NEARLY_SQUARE:
        return pixels
    size = round(pixels.shape[1] * max(1 / aspect, 1)), round(pixels.shape[0] * max(aspect, 1))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC).astype(np.uint8, copy=False)


def _on_black(pixels: Pixels) -> Pixels:
    """Blacken a white or coloured surround, with whatever is printed on it."""
    if (paper := _surround_colour(pixels)) is None:
        return pixels
    height, width = pixels.shape[:2]
    sketch = sketch_of(pixels)
    ink = np.abs(sketch - paper).max(2)
    fields = _fields((ink > SAME_COLOUR).view(np.uint8), sketch)
    printed = float((ink * (ink > SAME_COLOUR))[cv2.dilate(fields, np.ones((7, 7))) == 0].sum()) / 255 / ink.size
    if printed > (PAGE_INK if fields.mean() > SPARSE_PAGE_FIELD else SPARSE_PAGE_INK):
        raise NotGradedError(Code.PAGE)
    if not fields.any():
        return pixels
    # The field's own edge is blended with the surround, so a little of it goes too.
    inside = cv2.resize(cv2.erode(fields, np.ones((3, 3))) * 255, (width, height), interpolation=cv2.INTER_LINEAR)
    return np.asarray(pixels * (inside > 127)[..., None])


def _surround_colour(pixels: Pixels) -> Any:
    """Return the flat colour of three or four corners, or None if there is none, or it is black or reddish."""
    reach = min(pixels.shape[:2]) // 50
    if not reach:
        return None
    ends = slice(reach), slice(-reach, None)
    corners = [pixels[rows, columns].reshape(-1, 3) for rows in ends for columns in ends]
    colour = np.median(np.concatenate(corners), axis=0)
    red, _, blue = colour
    flat = sum((np.abs(corner - colour).max(1) <= SAME_COLOUR / 2).mean() > 0.6 for corner in corners)
    return colour if flat >= 3 and colour.max() > BLACK and red < 1.15 * blue else None


def _fields(marked: Pixels, sketch: Any) -> Pixels:
    """Return a mask of the solid, reddish patches among the marked pixels. Those are photographs, and not print."""
    solid = cv2.morphologyEx(marked, cv2.MORPH_OPEN, np.ones((11, 11), np.uint8))
    fields = np.zeros_like(marked)
    for contour in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        patch = cv2.fillConvexPoly(np.zeros_like(marked), cv2.convexHull(contour), (1,))
        red, _, blue, _ = cv2.mean(sketch, patch)
        if red > blue + 4:
            fields[patch > 0] = 1
    return fields
