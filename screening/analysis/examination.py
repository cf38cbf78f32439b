"""What the networks see in a photograph, before any of it is turned into a risk."""

from dataclasses import dataclass, replace

import numpy as np

from screening.analysis import colours, quality
from screening.analysis.fusion import fuse
from screening.analysis.networks import Networks
from screening.analysis.orientation import orient, right_eye
from screening.analysis.refusal import NotGradedError
from screening.analysis.searching import PLAINLY_FOUND, Look, search
from screening.eye.measures import measure
from screening.eye.outline import NerveHead
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code
from screening.photographs.window import Window

REGION_TOLERANCE = 0.12
UNSETTLED = 0.3
"""How far an outlined disc may be from the region that was cut for it, as a share of that region's side.

Past the first, the disc is outlined again in a new region. If it is then past the second, it is refused.
"""

SAME_CDR = 0.02
"""A picture whose way up is in doubt is refused if its vertical CDR depends on that by more than this."""

MYOPIC = 1.0
"""The surveyor's logit past which an eye is taken to have pathological myopia."""


@dataclass(frozen=True)
class Evidence:
    """The outlines in the source's pixels, with `Fusion`'s figures and the networks' other answers.

    `glaucoma` and `right_eye` are logits. `error` is the inspector's estimate, in the unit of `disagreement`.
    `inverted` means that the picture is upside down and was judged the right way up. `upside_down` means that it only
    may be, and was measured as it came.
    """

    nerve_head: NerveHead
    disagreement: float
    softness: tuple[float, float]
    glaucoma: float
    right_eye: float
    error: float = 0
    upside_down: bool = False
    inverted: bool = False
    myopic: bool = False


def examine(networks: Networks, photograph: DecodedPhotograph, most_disagreement: float = np.inf) -> Evidence:
    """Find, outline and classify the disc. Raises `NotGradedError` if the photograph cannot be judged."""
    look = search(networks, photograph)
    colours.check_picture(look)
    quality.check_single(look)
    look, other_way_up, doubted = orient(networks, photograph, look)
    myopic = look.layout.myopic > MYOPIC
    try:
        evidence = _examine_disc(networks, look, myopic, most_disagreement)
    except NotGradedError as refusal:
        eye = 0 if doubted else refusal.right_eye
        raise NotGradedError(quality.true_cause(refusal.code, look, myopic), eye, look.framed.inverted) from None
    other = _examine_if_possible(networks, other_way_up, myopic, most_disagreement)
    if other and doubted and not photograph.inverted and abs(_vertical_cdr(other) - _vertical_cdr(evidence)) > SAME_CDR:
        raise NotGradedError(Code.MYOPIC if myopic else Code.UPSIDE_DOWN)
    if other:
        # The classifier looks hardest at the inferior rim, so a mistake about the way up must not lower the risk.
        evidence = replace(evidence, glaucoma=max(evidence.glaucoma, other.glaucoma))
    return replace(evidence, upside_down=doubted)


def _examine_if_possible(networks: Networks, look: Look | None, myopic: bool, disagreement: float) -> Evidence | None:
    try:
        return _examine_disc(networks, look, myopic, disagreement) if look else None
    except NotGradedError:
        return None


def _vertical_cdr(evidence: Evidence) -> float:
    return measure(evidence.nerve_head, None, None).vertical_cdr


def _examine_disc(networks: Networks, look: Look, myopic: bool, most_disagreement: float) -> Evidence:
    if not look.found:
        raise NotGradedError(Code.NO_DISC)
    framed, pixels = look.framed, look.framed.pixels
    fusion = fuse(networks.outline(pixels, look.field, located := Window.around(look.disc.box)))
    region = Window.around(fusion.nerve_head.disc.bounds) if fusion else located
    seen, shapes = networks.judge(pixels, look.field, region, outline=_apart(region, located) > REGION_TOLERANCE)
    fusion = fuse(shapes) or fusion
    eye = right_eye(look, region, seen)
    try:
        quality.check_disc(look, region)
        if fusion is None or not seen.disc > 0:
            raise NotGradedError(Code.NO_DISC)
        disc, cup = fusion.nerve_head.disc, fusion.nerve_head.cup
        quality.check_upright(look.layout)
        quality.check_whole(pixels, disc)
        quality.check_readable(seen, myopic)
        if cup is None:
            raise NotGradedError(Code.NO_CUP)
        if _apart(Window.around(disc.bounds), region) > UNSETTLED or not fusion.disagreement < most_disagreement:
            raise NotGradedError(Code.UNCERTAIN_OUTLINES)
    except NotGradedError as refusal:
        if refusal.code is Code.BLURRED and look.disc.score < PLAINLY_FOUND and seen.is_the_disc < 0:
            raise NotGradedError(Code.NO_DISC) from None  # Bare retina has no vessels on it either.
        shows_the_eye = seen.disc > 0 and look.layout.sideways <= quality.SIDEWAYS
        raise NotGradedError(refusal.code, eye if shows_the_eye else 0) from None
    return Evidence(
        NerveHead(framed.in_source(disc), framed.in_source(cup)),
        fusion.disagreement,
        fusion.softness,
        seen.glaucoma,
        eye,
        seen.error,
        inverted=framed.inverted,
        myopic=myopic,
    )


def _apart(one: Window, other: Window) -> float:
    """Return how far two regions differ in size or place, as a share of the second one's side."""
    shift = np.abs(np.subtract(one.centre, other.centre)).max()
    return float(max(abs(one.side - other.side), 2 * shift) / other.side)
