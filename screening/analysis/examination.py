"""What the networks see in a photograph, before any of it is turned into a risk."""

from dataclasses import dataclass

import numpy as np

from screening.analysis import quality
from screening.analysis.fovea import fovea_above
from screening.analysis.framing import frame
from screening.analysis.fusion import fuse
from screening.analysis.networks import Networks
from screening.analysis.quality import NotGradedError
from screening.eye.outline import NerveHead
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code
from screening.eye.terms import Eye
from screening.photographs.window import REGION_IN_DISCS, Window, lit_field

MIN_SCORE = 0.6
REGION_TOLERANCE = 0.12
UNSETTLED = 0.3
"""Shares of the region's side. Past the first, the disc is outlined again; past the second even then, it is refused."""

UPSIDE_DOWN = 2.0
"""The logit past which a picture is doubted: the inspector's and the fovea's together."""


@dataclass(frozen=True)
class Evidence:
    """The outlines in the source's pixels, with `Fusion`'s figures and the networks' other answers.

    `glaucoma` and `right_eye` are logits. `error` is the inspector's estimate, in the unit of
    `disagreement`.
    """

    nerve_head: NerveHead
    disagreement: float
    softness: tuple[float, float]
    glaucoma: float
    right_eye: float
    error: float = 0
    upside_down: bool = False


def examine(networks: Networks, photograph: DecodedPhotograph) -> Evidence:
    """Runs the networks, in three rounds. Raises `NotGradedError` for what cannot be judged."""
    framed = frame(photograph)
    pixels = framed.pixels
    quality.check_picture(pixels)
    field = Window.around(lit_field(pixels), 1)
    (score, box), layout = networks.survey(pixels, field)
    quality.check_layout(layout, disc_found=score >= MIN_SCORE)

    fusion = fuse(networks.outline(pixels, field, located := Window.around(box)))
    region = Window.around(fusion.nerve_head.disc.bounds) if fusion else located
    seen, shapes = networks.judge(pixels, field, region, outline=_apart(region, located) > REGION_TOLERANCE)
    fusion = fuse(shapes) or fusion
    right_eye = (-1 if framed.mirrored else 1) * (seen.right_eye + _right_eye_by_place(region, field))
    # A file's word for the eye, borne out by the picture, shows that the picture is upright.
    upside_down = photograph.eye is not (Eye.RIGHT if right_eye > 0 else Eye.LEFT) and (
        layout.upside_down + 2 * fovea_above(pixels, region, (right_eye > 0) != framed.mirrored) > UPSIDE_DOWN
    )
    try:
        quality.check_disc(pixels, region)
        if fusion is None or not seen.disc > 0:
            raise NotGradedError(Code.NO_DISC)
        quality.check_upright(layout)
        quality.check_whole(pixels, fusion.nerve_head.disc)
        quality.check_readable(seen)
        if fusion.nerve_head.cup is None:
            raise NotGradedError(Code.NO_CUP)
        if _apart(Window.around(fusion.nerve_head.disc.bounds), region) > UNSETTLED:
            raise NotGradedError(Code.UNCERTAIN_OUTLINES)
    except NotGradedError as refusal:
        upright = not upside_down and layout.sideways <= quality.SIDEWAYS
        refusal.right_eye = right_eye if seen.disc > 0 and upright else 0
        raise
    return Evidence(
        NerveHead(framed.in_source(fusion.nerve_head.disc), framed.in_source(fusion.nerve_head.cup)),
        fusion.disagreement,
        fusion.softness,
        seen.glaucoma,
        right_eye,
        seen.error,
        upside_down,
    )


def _apart(one: Window, other: Window) -> float:
    """How far two regions differ in size or place, as a share of the other's side."""
    shift = np.abs(np.subtract(one.centre, other.centre)).max()
    return float(max(abs(one.side - other.side), 2 * shift) / other.side)


def _right_eye_by_place(region: Window, field: Window) -> float:
    """The logit of a right eye, whose disc lies some 2.5 diameters right of the macula in the field's middle."""
    diameters = (region.centre[0] - field.centre[0]) / region.side * REGION_IN_DISCS
    return float(np.interp(diameters, (-2, -0.7, 0.7, 2), (-4, 0, 0, 4)))
