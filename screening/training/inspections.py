"""The inspector's training examples: discs that can and cannot be read, and false discs."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from screening.analysis.networks import Networks
from screening.batch.assessing import in_order
from screening.eye.photograph import Pixels
from screening.models.presets import TYPICAL_ERROR, Sizes
from screening.photographs.window import REGION_IN_DISCS, Window
from screening.training.augment import Framing, as_pixels, atrophied, degraded, recoloured, reframed, without_blue
from screening.training.drawn_negatives import drawn_negative
from screening.training.examples import UNKNOWN, Example, Examples
from screening.training.impairment import impaired, outline_error
from screening.training.manifest import Manifest, Quality, Row
from screening.training.views import SURROUND_IN_DISCS, Views, read_views

IMPAIRED_PICTURES = 5000
"""Each costs a pass of both outlining networks, so they are kept and drawn again."""

READABLE_ERROR, UNREADABLE_ERROR = 0.06, 0.14
"""An impaired disc whose outlines' error is between these is labelled neither readable nor unreadable."""

Labelled = tuple[Pixels, dict[str, float]]
OUTPUTS = ("disc", "readable", "error")


class Inspections(Examples):
    """Draws the inspector's examples. `networks` outline the impaired discs, which gives their true error."""

    def __init__(self, sizes: Sizes, manifests: list[Manifest], shares: list[float] | None, networks: Networks) -> None:
        super().__init__("inspector", sizes, manifests, shares)
        self._networks = networks
        self._impaired = cache(self._impair)
        rows = [row for manifest in manifests for row in manifest.rows if row.masks]
        kinds = (Quality.READABLE, Quality.UNREADABLE, Quality.UNREADABLE, Quality.NOT_THE_DISC)
        self._judged = [some for kind in kinds if (some := [row for row in rows if row.quality is kind])]

    def prepare(self) -> None:
        super().prepare()
        for _ in in_order(self._impaired, range(IMPAIRED_PICTURES)):
            pass

    def draw(self, rng: Generator) -> Example:
        kinds: dict[Callable[[Generator], Labelled], float] = {
            self._clear_disc: 0.16,
            self._impaired_disc: 0.2,
            self._judged_disc: 0.2 * bool(self._judged),
            self._false_disc: 0.15,
        }
        chances = np.array(list(kinds.values()))
        picture, known = list(kinds)[rng.choice(len(kinds), p=chances / chances.sum())](rng)
        return Example.unmasked(without_blue(picture, rng), tuple(known.get(name, UNKNOWN) for name in OUTPUTS))

    def _read(self, row: Row) -> Views:
        return read_views(row, round(1.7 * self.sizes.pixels), round(2.5 * self.sizes.pixels))

    def _clear_disc(self, rng: Generator) -> Labelled:
        region = self._region(self.views(self.row(rng)).surround, rng)
        picture = as_pixels(region[..., :3])
        if rng.random() < 0.15:
            picture = atrophied(picture, region[..., 3].copy(), rng)
        if rng.random() < 0.3:
            return reframed(degraded(recoloured(picture, rng, 1), rng, 1), rng), {"disc": 1}
        picture = degraded(recoloured(picture, rng, 0.8, hazy=False), rng, 0.3)
        return reframed(picture, rng), {"disc": 1, "readable": 1}

    def _judged_disc(self, rng: Generator) -> Labelled:
        """Draw a real photograph whose `quality` the manifest gives."""
        rows = self._judged[rng.integers(len(self._judged))]
        row = rows[rng.integers(len(rows))]
        picture = recoloured(self._region(self.views(row).surround[..., :3], rng), rng, 0.5, hazy=False)
        if row.quality is Quality.UNREADABLE:
            return reframed(picture, rng), {"readable": 0, "error": np.log(1.25 * UNREADABLE_ERROR / TYPICAL_ERROR)}
        return reframed(picture, rng), {"disc": 1, "readable": 1} if row.quality is Quality.READABLE else {"disc": 0}

    def _impaired_disc(self, rng: Generator) -> Labelled:
        surround, error = self._impaired(int(rng.integers(IMPAIRED_PICTURES)))
        picture = reframed(recoloured(self._region(surround, rng), rng, 0.3, hazy=False), rng)
        known = {"error": float(np.log(error / TYPICAL_ERROR))}
        return picture, known | (
            {} if READABLE_ERROR < error < UNREADABLE_ERROR else {"readable": error < TYPICAL_ERROR}
        )

    def _impair(self, number: int) -> tuple[Pixels, float]:
        rng = np.random.default_rng(number)
        row = next((row for row in (self.row(rng) for _ in range(20)) if row.has_cup), None)
        views = self.views(row or self.row(rng))
        picture = impaired(as_pixels(views.surround[..., :3]), rng)
        error, box = outline_error(self._networks, picture, views.surround[..., 3:], rng)
        centred = Window.around(box, SURROUND_IN_DISCS).cut(picture, len(picture)) if box else picture
        return centred, error if row else UNKNOWN

    def _false_disc(self, rng: Generator) -> Labelled:
        """Draw what a locator may take for the disc: the whole retina, atrophy, or a bright patch elsewhere."""
        views, side, chance = self.views(self.row(rng)), self.sizes.pixels, rng.random()
        views = self.views(self.row(rng)) if views.close_up else views
        assert views.whole is not None
        whole, disc = as_pixels(views.whole[..., :3]), views.whole[..., 3].copy()
        left, top, width, height = cv2.boundingRect(disc)
        centre, size = np.array([left + width / 2, top + height / 2]), float(max(width, height, 8))
        if chance < 0.1 or views.close_up:
            picture = (
                drawn_negative(side, rng)
                if rng.random() < 0.5
                else _scrambled(self._region(views.surround[..., :3], rng), rng)
            )
            return recoloured(picture, rng, 1), {"disc": 0}
        if chance < 0.3:
            centre, size = len(whole) * rng.normal(0.5, 0.05, 2), max(len(whole) * rng.uniform(0.5, 1.05), 1.8 * size)
        elif chance < 0.6:
            for _ in range(rng.integers(3)):
                whole = atrophied(whole, disc, rng)
            size *= np.exp(rng.uniform(0.45, 1.2))
            centre += rng.normal(0, 0.15 * size, 2)
        else:
            whole, centre = _bright_patch(whole, centre, size, rng)
            size *= np.exp(rng.normal(0, 0.25))
        framing = Framing(tuple(centre), REGION_IN_DISCS * size, rng.random() < 0.5, rng.normal(0, 9))
        return reframed(degraded(recoloured(framing.cut(whole, side), rng, 1), rng, 0.5), rng), {"disc": 0}

    def _region(self, surround: Pixels, rng: Generator) -> Pixels:
        disc = len(surround) / SURROUND_IN_DISCS
        centre, side = len(surround) / 2 + rng.normal(0, 0.03 * disc, 2), REGION_IN_DISCS * np.exp(rng.normal(0, 0.06))
        return Framing(tuple(centre), side * disc, rng.random() < 0.5, rng.normal(0, 12)).cut(
            surround, self.sizes.pixels
        )


def _bright_patch(whole: Pixels, disc: Any, size: float, rng: Generator) -> tuple[Pixels, Any]:
    """Find the most disc-like place away from the disc, or paint a reflection or a scar at some lit place."""
    x, y = np.meshgrid(*2 * [np.arange(0, len(whole), 4)])
    green = whole[::4, ::4, 1].astype(np.float32)
    allowed = (np.hypot(x - disc[0], y - disc[1]) > 0.9 * size) & (whole[::4, ::4, 0] > 20)
    if rng.random() < 0.4:
        bright = cv2.GaussianBlur(green, (0, 0), size / 16) - cv2.GaussianBlur(green, (0, 0), size / 6)
        best = np.where(allowed, bright * rng.uniform(0.5, 1, bright.shape), -255).argmax()
        return whole, np.array([x.flat[best], y.flat[best]])
    best = (allowed * rng.random(allowed.shape)).argmax()
    centre = np.array([x.flat[best], y.flat[best]])
    spot = cv2.circle(
        np.zeros(whole.shape[:2], np.float32), centre.tolist(), int(size * rng.uniform(0.2, 0.55)), (1,), -1
    )
    spot = cv2.GaussianBlur(spot, (0, 0), size * rng.uniform(0.02, 0.15))[..., None] * rng.uniform(0, 0.7)
    return as_pixels(whole + spot * (np.array([255, *rng.uniform(170, 255, 2)]) - whole)), centre


def _scrambled(picture: Pixels, rng: Generator) -> Pixels:
    """Shear or interleave a picture's rows, as happens when they are read at the wrong length."""
    side = len(picture)
    rows = np.arange(side)[:, None]
    shift = (
        rows * rng.choice((-1, 1)) * rng.uniform(0.9, 3) if rng.random() < 0.6 else rows % rng.integers(2, 5) * side / 3
    )
    return as_pixels(picture[rows, (np.arange(side) + shift - shift[side // 2]).astype(int) % side])
