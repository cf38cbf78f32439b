"""Fusing the networks' probability maps into one smooth outline, and measuring how far they differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from screening.analysis.networks import ProbabilityMaps
from screening.analysis.tracing import centre_of, radii_of
from screening.eye.outline import NerveHead, Outline, Point

DISC, CUP = 0, 1
HARMONICS = 8
LOST = 1.0
"""The disagreement when one network finds a shape and the other does not."""


@dataclass(frozen=True)
class Fusion:
    """The fused outlines, with two figures. Each is a share of the disc's radius, summed over the disc and the cup.

    `disagreement` is the mean distance between the networks' outlines. `softness` is how gradually their
    probabilities fall off at the outlines' extremes: top and bottom, and then left and right.
    """

    nerve_head: NerveHead
    disagreement: float
    softness: tuple[float, float]


def fuse(predictions: Sequence[ProbabilityMaps]) -> Fusion | None:
    """Average the networks' outlines. Return None if no network finds a disc."""
    disc, cup = _fuse_one(predictions, DISC), _fuse_one(predictions, CUP)
    if disc is None:
        return None
    if cup is None:
        return Fusion(NerveHead(disc.outline, None), LOST, (LOST, LOST))
    radius = np.sqrt(disc.outline.area / np.pi)
    disagreement = LOST if disc.lost or cup.lost else (disc.apart + cup.apart) / radius
    nerve_head = NerveHead.nested(disc.outline, cup.outline)
    down, across = (np.add(disc.softness, cup.softness) / radius).tolist()
    return Fusion(nerve_head, float(disagreement), (down, across))


@dataclass(frozen=True)
class _Shape:
    outline: Outline
    apart: float
    softness: np.ndarray
    lost: bool


def _fuse_one(predictions: Sequence[ProbabilityMaps], shape: int) -> _Shape | None:
    outlines, softness = [], []
    for prediction in predictions:
        probability, window = prediction.maps[shape], prediction.window
        if (centre := centre_of(probability)) is None:
            continue
        scale, radii = window.side / len(probability), radii_of(probability, centre)
        origin = window.left + centre[0] * scale, window.top + centre[1] * scale
        outlines.append(Outline.from_radii(origin, np.maximum(radii, 1) * scale))
        shadows = np.array([probability.max(1), probability.max(0)])
        softness.append(scale * (shadows * (1 - shadows)).sum(1))
    if not outlines:
        return None
    x, y = np.mean([outline.centroid for outline in outlines], 0).tolist()
    each = np.array([outline.radii((x, y), len(outline.points)) for outline in outlines])
    if not each.all():
        return _Shape(outlines[0], 0, softness[0], lost=True)
    apart = float(np.ptp(each, axis=0).mean())
    return _Shape(_smooth((x, y), each.mean(0)), apart, np.mean(softness, 0), len(outlines) < len(predictions))


def _smooth(centre: Point, radii: np.ndarray) -> Outline:
    spectrum = np.fft.rfft(radii)[: HARMONICS + 1]
    return Outline.from_radii(centre, np.maximum(np.fft.irfft(spectrum, len(radii)), radii.min() / 2))
