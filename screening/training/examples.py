"""Training examples: labelled photographs kept small in memory, drawn at random and augmented."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from numpy.random import Generator

from screening.batch.assessing import in_order
from screening.errors import ScreeningError
from screening.eye.photograph import Pixels
from screening.eye.terms import Eye
from screening.models.presets import Name, Sizes
from screening.photographs.window import REGION_IN_DISCS, Window
from screening.training.augment import Framing, atrophied, degraded, recoloured, reframed, without_blue
from screening.training.drawn_negatives import drawn_negative
from screening.training.losses import Batch
from screening.training.manifest import Manifest, Quality, Row
from screening.training.views import SURROUND_IN_DISCS, Views, read_views

UNKNOWN = float("nan")
CACHE_BYTES = 4 << 30
NO_DISC_CHANCE = {"locator": 0.08, "classifier": 0.04}
ATROPHY_CHANCE = {"locator": 0.25, "mapnet": 0.1, "red-rcnn": 0.1}
TURNED_CHANCE = 0.3
"""The locator must find the disc of a turned picture too, or it is refused for the wrong cause."""


@dataclass(frozen=True)
class Example:
    picture: Pixels
    masks: Pixels
    known: tuple[bool, bool]
    labels: tuple[float, ...]

    @classmethod
    def unmasked(cls, picture: Pixels, labels: tuple[float, ...]) -> Self:
        return cls(picture, np.zeros((1, 1, 2), np.uint8), (False, False), labels)


class Source(ABC):
    """Draws examples from `rows`, with the probabilities in `chances`. `views` caches each row's pictures."""

    rows: list[Row]
    chances: np.ndarray
    views: Any

    @abstractmethod
    def draw(self, rng: Generator) -> Example: ...

    def prepare(self) -> None:
        """Fill the caches, so that processes forked after this share them."""
        for _ in in_order(self.views, self.rows[: self.views.cache_info().maxsize]):
            pass

    def batch(self, count: int, rng: Generator) -> Batch:
        examples = [self.draw(rng) for _ in range(count)]

        def stacked(field: str) -> Any:
            return torch.from_numpy(np.array([getattr(example, field) for example in examples]))

        masks = stacked("masks").permute(0, 3, 1, 2).contiguous()
        return Batch(stacked("picture"), masks, stacked("known"), stacked("labels").float())

    def row(self, rng: Generator) -> Row:
        return self.rows[rng.choice(len(self.rows), p=self.chances)]


class Examples(Source):
    """Each manifest gets its share of the draws. For the classifier, each diagnosis gets half of a manifest's."""

    def __init__(self, name: Name, sizes: Sizes, manifests: list[Manifest], shares: list[float] | None = None) -> None:
        self.name, self.sizes = name, sizes
        self.rows = []
        chances: list[float] = []
        usable = (None, Quality.READABLE, *[Quality.DOUBTFUL] * (name == "classifier"))
        for index, manifest in enumerate(manifests):
            rows = [row for row in manifest.rows if row.masks and row.quality in usable]
            groups = [row.glaucoma if name == "classifier" else None for row in rows]
            counts = Counter(groups)
            if len(counts) == 3:
                counts[None] = len(rows)
            weights = np.array([1 / counts[group] for group in groups])
            chances += list(weights / weights.sum() * (shares[index] if shares else len(rows) ** 0.5))
            self.rows += rows
        if not self.rows:
            raise ScreeningError(
                "No row of the 'train' split has masks. Training needs the disc's place: `screening label` adds it."
            )
        self.chances = np.array(chances) / sum(chances)
        self.views = lru_cache(CACHE_BYTES // (25 * sizes.pixels**2))(self._read)

    def draw(self, rng: Generator) -> Example:
        row = self.row(rng)
        views, side = self.views(row), self.sizes.pixels
        strength = 1.0 if self.name == "locator" or rng.random() < 0.6 else 0.35
        if self.name in NO_DISC_CHANCE and rng.random() < NO_DISC_CHANCE[self.name]:
            picture = degraded(recoloured(self._no_disc(views, rng), rng, strength), rng, strength)
            return Example(picture, np.zeros((side, side, 2), np.uint8), (True, True), (np.nan, np.nan, 0, np.nan))
        source, framing = self._framed(views, rng)
        picture, masks = map(np.ascontiguousarray, np.dsplit(framing.cut(source, side), [3]))
        if rng.random() < ATROPHY_CHANCE.get(self.name, 0):
            picture = atrophied(picture, masks[..., 0], rng)
        picture = degraded(recoloured(picture, rng, strength), rng, strength)
        labels = (
            np.nan if row.glaucoma is None else row.glaucoma,
            np.nan if row.eye is None else (row.eye == Eye.RIGHT) != framing.mirrored,
            1.0,
            views.vertical_cdr if row.has_cup else np.nan,
        )
        picture = without_blue(picture, rng)
        if views.whole is None:
            picture = reframed(picture, rng, views.close_up and self.name == "classifier")
        return Example(picture, masks, (True, row.has_cup), labels)

    def _framed(self, views: Views, rng: Generator) -> tuple[Pixels, Framing]:
        mirrored, degrees, aspect = rng.random() < 0.5, rng.normal(0, 9), np.exp(rng.normal(0, 0.03))
        if self.name == "locator" and rng.random() < TURNED_CHANCE:
            degrees += 90 * rng.integers(1, 4)
        if views.whole is not None and rng.random() < 0.8:
            source, side = views.whole, len(views.whole) * np.exp(rng.uniform(-0.35, 0.3))
            shift = rng.normal(0, 0.06 * len(source), 2)
        else:
            source, disc = views.surround, len(views.surround) / SURROUND_IN_DISCS
            close_up = views.whole is not None
            side = disc * (rng.uniform(1.2, 3.2) if close_up else REGION_IN_DISCS * np.exp(rng.normal(0, 0.08)))
            shift = rng.normal(0, (0.1 * (side - disc)) if close_up else 0.045 * disc, 2)
        outlining = self.name in ("mapnet", "red-rcnn") and views.whole is None
        swell = rng.uniform(-0.25, 0.35) if outlining and rng.random() < 0.4 else 0
        x, y = len(source) / 2 + shift
        return source, Framing((float(x), float(y)), float(side), mirrored, degrees, float(aspect), swell)

    def _no_disc(self, views: Views, rng: Generator) -> Pixels:
        """Make a picture with no disc: a drawn one, or retina from beside the disc."""
        side = self.sizes.pixels
        source = views.surround if views.whole is None else views.whole
        for _ in range(8 if rng.random() < 0.4 else 0):
            extent = int(len(source) * rng.uniform(0.25, 0.35 if views.whole is None else 0.75))
            left, top = rng.integers(0, len(source) - extent, 2)
            if not source[top : top + extent, left : left + extent, 3].any():
                return Window(left, top, extent).cut(source[..., :3], side)
        return drawn_negative(side, rng)

    def _read(self, row: Row) -> Views:
        pixels = self.sizes.pixels
        return read_views(row, round(1.7 * pixels), round(1.3 * pixels) if self.sizes.whole_photograph else None)
