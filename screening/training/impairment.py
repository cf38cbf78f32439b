"""Impairs a disc as cataract, poor focus, flare and wrong exposure do, and measures what that does to its outlines."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from screening.analysis.fusion import fuse
from screening.analysis.networks import Networks, ProbabilityMaps
from screening.eye.outline import NerveHead
from screening.eye.photograph import Pixels
from screening.photographs.window import REGION_IN_DISCS, Box, Window
from screening.training.augment import as_pixels, smooth
from screening.training.views import SURROUND_IN_DISCS

WORST_ERROR = 0.5


def impaired(surround: Pixels, rng: Generator) -> Pixels:
    """Give the picture around a disc some faults at random, each of any strength from slight to total."""
    side = len(surround)
    disc, lit = side / SURROUND_IN_DISCS, surround[..., :1] > 8
    light: Any = surround.astype(np.float32)
    if rng.random() < 0.55:
        scattered = cv2.GaussianBlur(light, (0, 0), disc * np.exp(rng.uniform(-4.6, -2.1)))
        light += min(rng.uniform(0.5, 1.4), 1) * (scattered - light)
    if rng.random() < 0.55:
        colour = np.mean([np.median(surround[::8, ::8], (0, 1)), np.sort(rng.uniform(40, 230, 3))[::-1]], 0)
        veil = np.clip(smooth(rng.uniform(0.2, 0.92) + rng.normal(0, 0.04, (3, 3)), side), 0, 0.97)
        light += veil[..., None] * (colour.astype(np.float32) - light)
    if rng.random() < 0.2:
        x, y = np.indices((side, side)) - rng.normal(side / 2, 0.7 * disc, (2, 1, 1))
        flare = np.exp(-((np.hypot(x, y) / (disc * rng.uniform(0.15, 1.5))) ** rng.uniform(1.5, 5)))
        light += (flare * rng.uniform(0.2, 1))[..., None] * (rng.uniform(200, 270, 3) - light)
    if rng.random() < 0.3:
        light *= np.exp(rng.uniform(-2, 0.8) + smooth(rng.normal(0, 0.15, (2, 2)), side))[..., None]
    small = cv2.resize(light * lit, 2 * [int(SURROUND_IN_DISCS * rng.uniform(48, 96))], interpolation=cv2.INTER_AREA)
    small = as_pixels(small + rng.normal(0, rng.uniform(0, 1.5) ** 3, small.shape))
    jpeg = cv2.imencode(".jpg", small[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))))[1]
    decoded: Any = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)
    return as_pixels(cv2.resize(decoded, (side, side), interpolation=cv2.INTER_CUBIC))


def outline_error(networks: Networks, surround: Pixels, masks: Pixels, rng: Generator) -> tuple[float, Box | None]:
    """Return how far the networks' outlines are from the masks and each other, and their disc's box if they find one.

    As with their disagreement, the error is the mean distance over the disc's radius, summed over disc and cup.
    """
    side = len(surround)
    whole, disc = Window(0, 0, side), side / SURROUND_IN_DISCS
    extent = REGION_IN_DISCS * disc * np.exp(rng.normal(0, 0.06))
    left, top = ((side - extent) / 2 + rng.normal(0, 0.04 * disc, 2)).tolist()
    found = fuse(networks.outline(surround, whole, Window(left, top, extent)))
    truth = fuse([ProbabilityMaps(masks.transpose(2, 0, 1).astype(np.float32, order="C") / 255, whole)])
    if found is None or truth is None:
        return WORST_ERROR, None
    error = _distance(found.nerve_head, truth.nerve_head) / (disc / 2) + found.disagreement / 2
    return min(error, WORST_ERROR), found.nerve_head.disc.bounds


def _distance(found: NerveHead, truth: NerveHead) -> float:
    pairs = [(found.disc, truth.disc), (found.cup, truth.cup)]
    return sum(
        float(np.abs(ours.radii(true.centroid, 60) - true.radii(true.centroid, 60)).mean()) if ours and true else np.inf
        for ours, true in pairs
    )
