"""Which eye a picture shows, and which way up it is. A hand-held lens shows the fundus upside down."""

from typing import NamedTuple

import numpy as np

from screening.analysis.networks import Impression, Networks
from screening.analysis.searching import Look, turned
from screening.eye.photograph import DecodedPhotograph
from screening.eye.terms import Eye
from screening.photographs.window import REGION_IN_DISCS, Window

PLAINLY_UPRIGHT, DOUBTED, INVERTED = 0.0, 1.5, 2.5
"""Logits that a picture is upside down. Few upright ones pass the first, so few cost a second look."""

SAID_TO_BE_INVERTED, LOOKS_LIKE_THE_NAMED_EYE = 6.0, -4.0
"""What the file's word adds to that logit."""

CLOSE_UP = 0.35
"""A disc that fills this share of the field leaves too little retina around it to tell the way up."""


class Orientation(NamedTuple):
    """`look` is taken to be the right way up. `other` is the other way up, where that cannot be ruled out.

    If the way up is `doubted`, the reader is told, and the picture does not name the eye.
    """

    look: Look
    other: Look | None = None
    doubted: bool = False


def orient(networks: Networks, photograph: DecodedPhotograph, look: Look) -> Orientation:
    """Weigh how the picture looks each way up, and what its file says."""
    shows_the_way_up = look.found and look.disc_pixels < CLOSE_UP * look.field.side
    if not photograph.inverted and (look.layout.upside_down < PLAINLY_UPRIGHT or not shows_the_way_up):
        return Orientation(look)
    other = turned(networks, look)
    upside_down = (look.layout.upside_down - other.layout.upside_down) / 2
    if photograph.inverted:
        upside_down += SAID_TO_BE_INVERTED
    elif upside_down > 0 and photograph.eye and _apparent_eye(networks, look) is photograph.eye:
        upside_down += LOOKS_LIKE_THE_NAMED_EYE  # Upside down, it would look like the other one.
    if upside_down > INVERTED:
        return Orientation(other)
    doubted = upside_down > DOUBTED or photograph.inverted
    return Orientation(look, other if doubted or upside_down > 0 else None, doubted)


def right_eye(look: Look, region: Window, seen: Impression) -> float:
    """The logit of a right eye, whose disc lies some 2.5 diameters right of the macula in the field's middle."""
    diameters = (region.centre[0] - look.middle[0]) / region.side * REGION_IN_DISCS
    by_place = float(np.interp(diameters, (-2, -0.7, 0.7, 2), (-4, 0, 0, 4)))
    return (-1 if look.framed.mirrored else 1) * (seen.right_eye + by_place)


def _apparent_eye(networks: Networks, look: Look) -> Eye:
    region = Window.around(look.disc.box)
    seen, _ = networks.judge(look.framed.pixels, look.field, region, outline=False)
    return Eye.RIGHT if right_eye(look, region, seen) > 0 else Eye.LEFT
