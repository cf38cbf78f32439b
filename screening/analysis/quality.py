"""Knowing when not to answer. The disc is judged, not the periphery."""

import cv2
import numpy as np

from screening.analysis.window import Window
from screening.eye.outline import Outline
from screening.eye.photograph import Pixels
from screening.eye.terms import Grade

SIDE = 96
"""The region is judged at this size, so that the photograph's own size does not matter."""

MIN_DISC_PIXELS = 20
MIN_BRIGHTNESS = 28
MAX_WHITE_SHARE = 0.6
MIN_DETAIL = 0.21
MAX_UNSEEN_SHARE = 0.1

NO_DISC = "No optic disc was found. Retake the photograph in focus, with the disc in view."
NO_CUP = "The cup could not be made out. Retake the photograph, or examine the disc in person."
DARK = "The disc is too dark to judge. Retake the photograph with more flash or a wider pupil, and the eye open."
GLARE = "Glare hides the disc. Retake the photograph with less flash, and the camera centred on the pupil."
BLURRED = "The disc is too blurred to judge. Refocus and retake; if it stays blurred, the eye's media may be cloudy."
CUT_OFF = "The disc is cut off at the edge of the picture. Retake it with the disc nearer the middle."
SMALL = "The disc has too few pixels to measure. Send the photograph at the camera's full size."
GREY = "The picture has no colour. Send the colour photograph."
SWAPPED = (
    "The colours are not those of a fundus. If this is a fundus photograph, its colour channels are swapped or "
    "mislabelled: check the camera's export."
)


class NotGradedError(Exception):
    """The message is the reason, in words for the photographer. `right_eye` is a logit, if a disc was seen."""

    right_eye = 0.0

    def __init__(self, reason: str, grade: Grade = Grade.UNGRADABLE) -> None:
        super().__init__(reason)
        self.grade = grade


def check_picture(pixels: Pixels) -> None:
    """Whether this can be a colour fundus photograph at all."""
    step = max(max(pixels.shape[:2]) // 64, 1)
    sample = pixels[::step, ::step].reshape(-1, 3).astype(np.float32)
    lit = sample[sample.max(1) > 16]
    if len(lit) < 0.02 * len(sample):
        raise NotGradedError(DARK)
    if np.percentile(np.ptp(lit, axis=1), 90) < 4:
        raise NotGradedError(GREY, Grade.DECLINED)
    red, green, blue = np.median(lit, axis=0)
    if red < 0.75 * max(green, blue):
        raise NotGradedError(SWAPPED, Grade.DECLINED)


def check_disc(pixels: Pixels, region: Window) -> None:
    """Whether the middle of the region, where the disc is, can be read."""
    if region.side < 2 * MIN_DISC_PIXELS:
        raise NotGradedError(SMALL)
    picture = region.cut(pixels, SIDE).astype(np.float32)
    disc = picture[_DISC]
    red, green, blue = np.median(disc, axis=0)
    if max(red, green, blue) < MIN_BRIGHTNESS:
        raise NotGradedError(DARK)
    if (disc.min(1) > 240).mean() > MAX_WHITE_SHARE:
        raise NotGradedError(GLARE)
    if red < max(0.9 * green, blue):
        raise NotGradedError(SWAPPED, Grade.DECLINED)
    if detail(picture) < MIN_DETAIL:
        raise NotGradedError(BLURRED)


def detail(picture: np.ndarray) -> float:
    """The contrast of vessel-sized things on the disc, as a share of the contrast of disc-sized things."""
    fine, middle, broad = (cv2.GaussianBlur(picture[..., 1], (0, 0), sigma) for sigma in (0.8, 1.8, 6))
    return float((fine - middle)[_DISC].std() / ((middle - broad)[_DISC].std() + 1))


def check_whole(pixels: Pixels, disc: Outline) -> None:
    """Whether the disc's edge is inside the picture and its lit field."""
    height, width = pixels.shape[:2]
    centre = np.array(disc.centroid)
    edge = centre + (disc.array - centre) * 1.06
    outside = ((edge < 0) | (edge >= (width, height))).any(1)
    x, y = edge.clip(0, (width - 1, height - 1)).astype(int).T
    light = pixels[y, x].max(1)
    if (outside | (light < 0.2 * np.percentile(light, 75))).mean() > MAX_UNSEEN_SHARE:
        raise NotGradedError(CUT_OFF)


_DISC = np.hypot(*(np.indices((SIDE, SIDE)) + 0.5 - SIDE / 2)) < SIDE / 4
