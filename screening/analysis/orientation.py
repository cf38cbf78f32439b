"""Which eye a picture shows, and which way up it is. A hand-held lens shows the fundus upside down."""

from typing import NamedTuple

import numpy as np

from screening.analysis.networks import DiscScores, Networks
from screening.analysis.searching import Look, turned
from screening.eye.photograph import DecodedPhotograph
from screening.eye.terms import Eye
from screening.photographs.window import REGION_IN_DISCS, Window

PLAINLY_UPRIGHT, DOUBTED, INVERTED = 0.0, 1.5, 2.5
"""Thresholds on the logit that a picture is upside down.

Past the first, it is also examined the other way up. Past the second, the reader is told. Past the third, it is turned.
"""

SAID_TO_BE_INVERTED, LOOKS_LIKE_THE_NAMED_EYE = 6.0, -4.0
"""What is added to that logit if the file says that it is inverted, or names the eye that it seems to show."""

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
    """Decide which way up a picture is, from how it looks each way up and from what its file says."""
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


def right_eye(look: Look, region: Window, seen: DiscScores) -> float:
    """Return the logit of a right eye, from the classifier and from where the disc lies.

    The macula is usually in the field's middle, and a right eye's disc lies some 2.5 diameters to the right of it.
    """
    diameters = (region.centre[0] - look.middle[0]) / region.side * REGION_IN_DISCS
    by_place = float(np.interp(diameters, (-2, -0.7, 0.7, 2), (-4, 0, 0, 4)))
    return (-1 if look.framed.mirrored else 1) * (seen.right_eye + by_place)


def _apparent_eye(networks: Networks, look: Look) -> Eye:
    region = Window.around(look.disc.box)
    seen, _ = networks.judge(look.framed.pixels, look.field, region, outline=False)
    return Eye.RIGHT if right_eye(look, region, seen) > 0 else Eye.LEFT
