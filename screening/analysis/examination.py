"""What the networks see in a photograph, before any of it is turned into a risk."""

from dataclasses import dataclass

import numpy as np

from screening.analysis import quality
from screening.analysis.fusion import Fusion, fuse
from screening.analysis.networks import Networks
from screening.analysis.quality import NotGradedError
from screening.analysis.window import Window, lit_field
from screening.eye.outline import NerveHead, Outline
from screening.eye.photograph import Photograph, Pixels

MIN_SCORE = 0.3
REGION_TOLERANCE = 0.12


@dataclass(frozen=True)
class Evidence:
    """`glaucoma` and `right_eye` are logits. The rest is `Fusion`'s, in the source's pixels."""

    nerve_head: NerveHead
    disagreement: float
    softness: float
    glaucoma: float
    right_eye: float


def examine(networks: Networks, photograph: Photograph) -> Evidence:
    """Raises `NotGradedError` for what cannot be judged."""
    pixels = photograph.pixels
    quality.check_picture(pixels)
    mirrored = _brighter_on_the_right(pixels)
    if mirrored:
        pixels = pixels[:, ::-1]
    field = Window.around(lit_field(pixels), 1)
    score, box = networks.locate(pixels, field)
    if not score >= MIN_SCORE:
        raise NotGradedError(quality.NO_DISC)
    quality.check_disc(pixels, Window.around(box))
    fusion = _outline(networks, pixels, field, Window.around(box))
    disc, cup = fusion.nerve_head.disc, fusion.nerve_head.cup
    quality.check_whole(pixels, disc)
    logits = networks.classify(pixels, Window.around(disc.bounds))
    if not logits.disc > 0:
        raise NotGradedError(quality.NO_DISC)
    if cup is None:
        raise NotGradedError(quality.NO_CUP)

    def in_source(outline: Outline) -> Outline:
        points = outline.array[::-1] * (-1, 1) + (pixels.shape[1], 0) if mirrored else outline.array
        return Outline.from_array(points * photograph.reduction)

    right_eye = (logits.right_eye + _right_eye_by_place(disc, field)) * (-1 if mirrored else 1)
    nerve_head = NerveHead(in_source(disc), in_source(cup))
    return Evidence(nerve_head, fusion.disagreement, fusion.softness, logits.glaucoma, right_eye)


def _brighter_on_the_right(pixels: Pixels) -> bool:
    """The networks see every picture with its brighter half on the left, so a mirror image measures the same."""
    rows = pixels[:: max(len(pixels) // 32, 1), :, 1]
    half = rows.shape[1] // 2
    return int(rows[:, -half:].sum()) > int(rows[:, :half].sum())


def _outline(networks: Networks, pixels: Pixels, field: Window, region: Window) -> Fusion:
    """Once more if the outline shows that the locator's region was off."""
    fusion = fuse(networks.outline(pixels, field, region))
    if fusion is None:
        raise NotGradedError(quality.NO_DISC)
    better = Window.around(fusion.nerve_head.disc.bounds)
    shift = np.subtract(better.centre, region.centre)
    if max(abs(better.side - region.side), *2 * np.abs(shift)) > REGION_TOLERANCE * region.side:
        return fuse(networks.outline(pixels, field, better)) or fusion
    return fusion


def _right_eye_by_place(disc: Outline, field: Window) -> float:
    """A logit. With the macula in the middle, a right eye's disc lies some 2.5 diameters to the right."""
    diameters = (disc.centroid[0] - field.centre[0]) / disc.bounds.height
    return float(np.interp(diameters, (-2, -0.7, 0.7, 2), (-4, 0, 0, 4)))
