"""Finds the circle of a hand-held lens in a phone's picture, which also shows a face, a hand or a wall."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from screening.analysis.framing import sketch_of
from screening.eye.outline import Floats
from screening.eye.photograph import Pixels

REDDER = 6
"""A fundus has this many levels more red than blue. The lens's mount and most walls do not."""

LIGHTER = 50
"""A fundus has more red than this, even where haze has turned it grey. A dark mount does not."""

LEAST_AREA = 0.01
"""A patch must cover this share of the picture."""

LEAST_SOLIDITY, LEAST_ROUNDNESS = 0.8, 0.6
"""Solidity is a patch's area over that of its convex hull."""


def round_patches(pixels: Pixels) -> list[Floats]:
    """Return the convex outlines of the patches that could be a fundus, largest first. No two overlap."""
    sketch = sketch_of(pixels)
    red, _, blue = cv2.split(sketch)
    reddish = cv2.subtract(red, blue) > REDDER
    hulls = [*_hulls(reddish), *_hulls(reddish | (red > LIGHTER))]
    apart: list[Any] = []
    for hull in sorted(hulls, key=cv2.contourArea, reverse=True):
        if not any(cv2.intersectConvexConvex(hull, larger)[0] for larger in apart):
            apart.append(hull)
    return [(hull[:, 0] + 0.5) * np.divide(pixels.shape[1::-1], sketch.shape[1::-1]) for hull in apart]


def roundness(patch: Any) -> float:
    """Divide a convex patch's area by that of the circle around it. A circle gives 1, and a square gives 0.64."""
    corners = patch.astype(np.float32)
    return float(cv2.contourArea(corners) / (np.pi * cv2.minEnclosingCircle(corners)[1] ** 2))


def _hulls(marked: Any) -> Iterator[Any]:
    """Give the hull of each solid, round patch. A face is not solid, since the lens's mount is a hole in it."""
    solid = cv2.morphologyEx(marked.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    count, labels, figures, _ = cv2.connectedComponentsWithStats(solid)
    for label in range(1, count):
        if (area := figures[label, cv2.CC_STAT_AREA]) < LEAST_AREA * solid.size:
            continue
        hull = cv2.convexHull(np.argwhere(label == labels.T).astype(np.float32))
        if cv2.contourArea(hull) < min(area / LEAST_SOLIDITY, 0.9 * solid.size) and roundness(hull) > LEAST_ROUNDNESS:
            yield hull
