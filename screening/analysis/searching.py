"""Finds the disc. An ordinary photograph takes one look; a wide field or a phone's picture takes a closer one."""

from dataclasses import dataclass, replace

import numpy as np

from screening.analysis.framing import Framed, frame
from screening.analysis.lens import round_patches, roundness
from screening.analysis.networks import Detection, Networks
from screening.eye.outline import Point
from screening.eye.photograph import DecodedPhotograph
from screening.models.presets import Layout
from screening.photographs.window import Window, lit_field

FOUND, PLAINLY_FOUND = 0.6, 0.96
"""The locator's scores at which a disc counts as found, and at which no closer look is needed."""

SEVERAL = 0.0
"""The surveyor's logit past which a picture is taken for a collage."""

LEAST_ORDINARY_DISC, LARGEST_WIDE_FIELD_DISC = 0.115, 0.09
"""Limits on a disc's share of the field. It is about 0.15 on an ordinary camera, and 0.05 on a wide-field one."""

ENOUGH_PIXELS = 80
"""The networks see a disc at this size, so a smaller one is worth decoding the file again at its full size."""

MOST_PATCHES, A_CIRCLE = 4, 0.85
MIDDLE = [(0.25, 0.25)]
SIDES = [(0.05, 0.25), (0.45, 0.25), (0.25, 0.05), (0.25, 0.45)]
CORNERS = [(0.05, 0.05), (0.45, 0.05), (0.05, 0.45), (0.45, 0.45)]
"""Where the squares of half a wide field's side begin, as shares of that side."""


@dataclass(frozen=True)
class Look:
    """What the locator and the surveyor make of one `field` of a picture. `middle` is that of the camera's field."""

    framed: Framed
    field: Window
    middle: Point
    disc: Detection
    layout: Layout

    @property
    def found(self) -> bool:
        return self.disc.score >= FOUND

    @property
    def disc_pixels(self) -> float:
        return Window.around(self.disc.box, 1).side

    @property
    def fundus(self) -> bool:
        return self.layout.fundus > 0

    @property
    def collage(self) -> bool:
        return self.layout.several > SEVERAL

    @property
    def ordinary(self) -> bool:
        large = self.disc_pixels >= LEAST_ORDINARY_DISC * self.field.side
        return self.fundus and not self.collage and large and self.disc.score >= PLAINLY_FOUND


def search(networks: Networks, photograph: DecodedPhotograph) -> Look:
    """Return the look that shows the disc best or, if none does, the one that shows best why not."""
    look = _whole(networks, frame(photograph))
    if not look.ordinary:
        look = _through_a_lens(networks, look) or look
    if not look.ordinary:
        look = _in_a_wide_field(networks, look) or look
    if look.found and look.disc_pixels < ENOUGH_PIXELS and photograph.in_full:
        return search(networks, photograph.in_full())
    return look


def turned(networks: Networks, look: Look) -> Look:
    """Look at the same field the other way up."""
    height, (x, y) = len(look.framed.pixels), look.middle
    framed, field = look.framed.turned(), replace(look.field, top=height - look.field.top - look.field.side)
    return Look(framed, field, (x, height - y), *networks.survey(framed.pixels, field))


def _whole(networks: Networks, framed: Framed) -> Look:
    field = Window.around(lit_field(framed.pixels), 1)
    return Look(framed, field, field.centre, *networks.survey(framed.pixels, field))


def _through_a_lens(networks: Networks, whole: Look) -> Look | None:
    """Look at each round patch alone. If two of them show a fundus, the picture is a collage."""
    patches = round_patches(whole.framed.pixels)[:MOST_PATCHES]
    smaller = (patch for patch in patches if np.ptp(patch, axis=0).max() < 0.9 * whole.field.side)
    looks = ((_whole(networks, whole.framed.inside(patch)), roundness(patch)) for patch in smaller)
    # Any plain patch could be a hazy fundus, so one without a disc counts only if it is a circle.
    fundi = [look for look, how_round in looks if look.fundus and (look.found or how_round > A_CIRCLE)]
    if len(fundi) > 1:
        return replace(whole, layout=whole.layout._replace(fundus=np.inf, several=np.inf))
    return fundi[0] if fundi and (fundi[0].found or not whole.found) else None


def _in_a_wide_field(networks: Networks, whole: Look) -> Look | None:
    """Look for a small disc in the middle of the field, and then around that."""
    if whole.collage:
        return None
    left, top, side = whole.field.left, whole.field.top, whole.field.side
    largest, least = LARGEST_WIDE_FIELD_DISC * side, np.clip(whole.disc.score, FOUND, PLAINLY_FOUND)
    for origins in (MIDDLE, SIDES, CORNERS):
        fields = [Window(left + x * side, top + y * side, side / 2) for x, y in origins]
        looks = [Look(whole.framed, each, whole.middle, *networks.survey(whole.framed.pixels, each)) for each in fields]
        small = [each for each in looks if each.fundus and each.disc.score >= least and each.disc_pixels < largest]
        if small:
            return max(small, key=lambda look: look.disc.score)
    return None
