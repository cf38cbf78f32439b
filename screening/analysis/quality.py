"""The checks that refuse a photograph, each with its cause. The disc is judged, not the periphery."""

import cv2
import numpy as np

from screening.analysis import colours
from screening.analysis.networks import DiscScores
from screening.analysis.refusal import NO_COLOUR_FUNDUS, NotGradedError
from screening.analysis.searching import Look
from screening.eye.outline import Outline
from screening.eye.photograph import Pixels
from screening.eye.reasons import Code
from screening.models.presets import Layout
from screening.photographs.window import Window

SIDE = 96
"""The region is judged at this size, so that the photograph's own size does not matter."""

MIN_DISC_PIXELS = 20
MIN_BRIGHTNESS = 28
MAX_BURNT_SHARE = 0.45
MAX_BURNT_SHARE_OF_FIELD = 0.1
MAX_WHITE_EDGE_SHARE = 0.02
MIN_VESSEL_CONTRAST = 0.6
MIN_DETAIL = 0.21
MAX_UNSEEN_SHARE = 0.28
MAX_UNSEEN_SHARE_OF_POLES = 0.22

SIDEWAYS, THE_DISC, READABLE = 1.0, 0.5, 1.0
"""Thresholds on the surveyor's logit of a sideways picture, and on the inspector's two logits."""

THE_DISC_IN_MYOPIA = 3.0
"""Atrophy is easily taken for the disc, so the inspector must be surer of a myopic eye's."""


def true_cause(code: Code, look: Look, myopic: bool) -> Code:
    """Replace the reason for a refusal with what lies behind it, if the whole picture shows that."""
    if code in NO_COLOUR_FUNDUS:
        return code
    if not look.fundus:
        return Code.NOT_A_FUNDUS
    if myopic:
        return Code.MYOPIC
    washed_out = code is Code.NO_DISC and _burnt_share(colours.lit_sample(look)) > MAX_BURNT_SHARE_OF_FIELD
    return Code.GLARE if washed_out else code


def check_single(look: Look) -> None:
    """Refuse a collage of fundus photographs."""
    if look.collage:
        raise NotGradedError(Code.SEVERAL_EYES if look.fundus else Code.NOT_A_FUNDUS)


def check_upright(layout: Layout) -> None:
    """Refuse a picture on its side. The surveyor can tell only where a disc is to be seen."""
    if layout.sideways > SIDEWAYS:
        raise NotGradedError(Code.SIDEWAYS)


def check_readable(seen: DiscScores, myopic: bool) -> None:
    """Refuse a region if the inspector cannot read its rim, or doubts that it is the disc."""
    if not seen.readable > READABLE:
        raise NotGradedError(Code.UNREADABLE_RIM)
    if not seen.is_the_disc > (THE_DISC_IN_MYOPIA if myopic else THE_DISC):
        raise NotGradedError(Code.UNCERTAIN_OUTLINES)


def check_disc(look: Look, region: Window) -> None:
    """Refuse a disc, in the middle of the region, that is plainly too small, dark, bright or blurred."""
    if region.side < 2 * MIN_DISC_PIXELS:
        raise NotGradedError(Code.TOO_SMALL)
    picture = np.array(cv2.split(region.cut(look.framed.pixels, SIDE)), np.float32)
    disc, edge = (picture.reshape(3, -1).take(places, 1) for places in (_DISC, _EDGE))
    colour = np.median(disc, axis=1)
    if colour.max() < MIN_BRIGHTNESS:
        raise NotGradedError(Code.DARK)
    if _has_glare(disc, edge):
        raise NotGradedError(Code.GLARE)
    colours.check_disc(look, colour)
    if not _shows_vessels(picture[1]):
        raise NotGradedError(Code.BLURRED)


def _has_glare(disc: np.ndarray, edge: np.ndarray) -> bool:
    """Return whether the disc is too burnt out to measure, since the networks take white for cup.

    The floor of a cup often burns out in a good photograph, but the disc's edge never does.
    """
    return bool(_burnt_share(disc) > MAX_BURNT_SHARE or (edge.min(0) > 240).mean() > MAX_WHITE_EDGE_SHARE)


def _burnt_share(rgb: np.ndarray) -> float:
    return float((rgb[:2].min(0) > 245).mean())


def _shows_vessels(green: np.ndarray) -> bool:
    """Return whether the vessels have enough contrast, both in grey levels and against coarser detail."""
    fine, middle, broad = (cv2.GaussianBlur(green, (0, 0), sigma) for sigma in (0.8, 1.8, 6))
    vessels = (fine - middle).take(_DISC).std()
    return bool(vessels >= max(MIN_VESSEL_CONTRAST, MIN_DETAIL * ((middle - broad).take(_DISC).std() + 1)))


def check_whole(pixels: Pixels, disc: Outline) -> None:
    """Refuse a disc that reaches out of the picture or its lit field. It may graze the edge, except at a pole."""
    height, width = pixels.shape[:2]
    centre = np.array(disc.centroid)
    rays = disc.array - centre
    edge = centre + 1.04 * rays
    outside = ((edge < 0) | (edge >= (width, height))).any(1)
    x, y = edge.clip(0, (width - 1, height - 1)).astype(int).T
    light = pixels[y, x].max(1)
    unseen = outside | (light < 0.2 * np.percentile(light, 75))
    at_a_pole = np.abs(rays[:, 1]) > 2 * np.abs(rays[:, 0])
    if unseen.mean() > MAX_UNSEEN_SHARE or unseen[at_a_pole].mean() > MAX_UNSEEN_SHARE_OF_POLES:
        raise NotGradedError(Code.CUT_OFF)


_IN_DISC_RADII = np.hypot(*(np.indices((SIDE, SIDE)) + 0.5 - SIDE / 2)) / (SIDE / 4)
_DISC = np.flatnonzero(_IN_DISC_RADII < 1)
_EDGE = np.flatnonzero((_IN_DISC_RADII > 0.75) & (_IN_DISC_RADII < 1.1))
