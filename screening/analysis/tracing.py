"""From a map of probabilities to the radii of one outline."""

import cv2
import numpy as np
from numpy.typing import NDArray

from screening.eye.outline import Point

POINTS = 120
ANGLES = np.linspace(0, 2 * np.pi, POINTS, endpoint=False, dtype=np.float32)

Map = NDArray[np.float32]


def centre_of(shape: Map) -> Point | None:
    """Return the centroid of the largest patch that is more likely than not, if there is one."""
    contours, _ = cv2.findContours((shape >= 0.5).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    moments = max(map(cv2.moments, contours), key=lambda patch: patch["m00"], default=None)
    if moments is None or moments["m00"] < 4:
        return None
    return moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5


def radii_of(shape: Map, centre: Point) -> Map:
    """Return the expected distance to the edge along each ray, clockwise from twelve o'clock.

    Summing the probabilities is steadier than finding where they cross a half. They may only fall along a ray, so a
    stray patch further out adds nothing.
    """
    steps = np.arange(0.5, 0.7 * max(shape.shape), dtype=np.float32)
    x = np.outer(np.sin(ANGLES), steps) + np.float32(centre[0] - 0.5)
    y = np.outer(-np.cos(ANGLES), steps) + np.float32(centre[1] - 0.5)
    radii: Map = np.minimum.accumulate(cv2.remap(shape, x, y, cv2.INTER_LINEAR), axis=1).sum(1)
    return radii
