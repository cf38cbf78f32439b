"""The surveyor's training examples: whole fields, upright and turned, collages, and pictures that are no fundus."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from screening.eye.photograph import Pixels
from screening.models.presets import Layout, Sizes
from screening.photographs import read_photograph
from screening.photographs.window import Window, lit_field
from screening.training.augment import as_pixels, degraded, recoloured, without_blue
from screening.training.drawn_negatives import drawn_negative
from screening.training.examples import CACHE_BYTES, UNKNOWN, Example, Source
from screening.training.manifest import Manifest, Row

MYOPIC_SHARE = 0.12
"""This share of the examples has pathological myopia, which is too rare to be learnt at its own frequency."""

GRIDS = ((1, 2), (1, 2), (1, 2), (2, 1), (2, 1), (2, 2), (1, 3), (2, 3))
NOTHING_KNOWN = Layout(*[UNKNOWN] * len(Layout._fields))

Labelled = tuple[Pixels, Layout]


class Surveys(Source):
    """Draws the surveyor's examples. The photographs must be upright, and need no masks."""

    def __init__(self, sizes: Sizes, manifests: list[Manifest], shares: list[float] | None) -> None:
        self.sizes = sizes
        self.rows = [row for manifest in manifests for row in manifest.rows]
        counts = np.array([len(manifest.rows) for manifest in manifests])
        chances = np.repeat((shares or counts**0.5) / counts, counts)
        myopic = np.array([bool(row.myopic) for row in self.rows])
        self.chances = chances / chances.sum()
        if myopic.any():
            self.chances = (1 - MYOPIC_SHARE) * self.chances + MYOPIC_SHARE * myopic / myopic.sum()
        self.views = lru_cache(CACHE_BYTES // (5 * sizes.pixels**2))(self._read)

    def draw(self, rng: Generator) -> Example:
        kinds = self._upright, self._upside_down, self._sideways, self._collage, self._no_fundus, self._featureless
        picture, labels = kinds[rng.choice(len(kinds), p=(0.41, 0.41, 0.06, 0.055, 0.05, 0.015))](rng)
        if rng.random() < 0.8:
            picture = recoloured(picture, rng, rng.uniform(0.3, 1))
        if rng.random() < 0.3:
            picture = degraded(picture, rng, 0.6)
        return Example.unmasked(without_blue(picture, rng), labels)

    def _read(self, row: Row) -> Pixels:
        pixels = read_photograph(row.image).pixels
        return Window.around(lit_field(pixels), 1).cut(pixels, round(1.25 * self.sizes.pixels))

    def _upright(self, rng: Generator) -> Labelled:
        row = self.row(rng)
        picture, zoom = self._field(row, rng)
        myopic = UNKNOWN if row.myopic is None or (row.myopic and zoom > 1.5) else row.myopic
        return picture, Layout(fundus=1, several=0, sideways=0, upside_down=0, myopic=myopic)

    def _upside_down(self, rng: Generator) -> Labelled:
        picture, labels = self._upright(rng)
        return picture[::-1].copy(), labels._replace(upside_down=1)

    def _sideways(self, rng: Generator) -> Labelled:
        picture, labels = self._upright(rng)
        return np.rot90(picture, rng.choice((1, -1))).copy(), labels._replace(sideways=1, upside_down=UNKNOWN)

    def _featureless(self, rng: Generator) -> Labelled:
        """Blur a fundus heavily. One that is far out of focus, or behind a dense cataract, is still a fundus."""
        picture, _ = self._field(self.row(rng), rng)
        lit = (picture.max(2, keepdims=True) > 12).astype(np.float32).repeat(3, 2)
        sigma = len(picture) * rng.uniform(0.01, 0.04)
        blurred: Any = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)
        if rng.random() < 0.6:
            blurred *= lit / (cv2.GaussianBlur(lit, (0, 0), sigma) + 1e-3)
        return as_pixels(blurred), NOTHING_KNOWN._replace(fundus=1, several=0, sideways=0, myopic=0)

    def _no_fundus(self, rng: Generator) -> Labelled:
        side = self.sizes.pixels
        picture = cv2.GaussianBlur(drawn_negative(side, rng), (0, 0), rng.uniform(0.3, 1.5))
        if rng.random() < 0.6:
            picture = self._cropped(as_pixels(picture), rng)
        return as_pixels(picture), NOTHING_KNOWN._replace(fundus=0, several=0, myopic=0)

    def _collage(self, rng: Generator) -> Labelled:
        rows, columns = GRIDS[rng.integers(len(GRIDS))]
        tiles, alike = [self._tile(rng)], rng.random() < 0.4
        for _ in range(rows * columns - 1):
            tiles.append(tiles[0][:, :: rng.choice((1, -1))] if alike else self._tile(rng))
        gap = 0 if rng.random() < 0.4 else rng.integers(self.sizes.pixels // 3)
        height, width = np.max([tile.shape[:2] for tile in tiles], 0) + gap
        sheet = np.zeros((rows * height, columns * width, 3), np.uint8)
        for index, tile in enumerate(tiles[: 3 if rng.random() < 0.2 else None]):
            scale = rng.uniform(0.45, 1) if index and rng.random() < 0.2 else 1
            small = cv2.resize(tile, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            sheet[index // columns * height :, index % columns * width :][: len(small), : small.shape[1]] = small
        picture = Window.around(lit_field(sheet), 1).cut(sheet, self.sizes.pixels)
        return picture, NOTHING_KNOWN._replace(fundus=1, several=1)

    def _tile(self, rng: Generator) -> Pixels:
        picture, _ = self._field(self.row(rng), rng)
        left, top, right, bottom = map(int, lit_field(picture))
        trim = int((right - left) * rng.uniform(0, 0.22)) if rng.random() < 0.4 else 0
        return picture[top:bottom, left + trim : right - trim]

    def _field(self, row: Row, rng: Generator) -> tuple[Pixels, float]:
        """Frame an upright photograph as another camera might, and return it with its magnification."""
        source, side = self.views(row), self.sizes.pixels
        zoom = float(np.exp(rng.uniform(0.1, 0.7) if rng.random() < 0.25 else rng.uniform(-0.03, 0.1)))
        centre = len(source) * (0.5 + rng.uniform(-0.5, 0.5, 2) * abs(1 - 1 / zoom) * (1, 0.7))
        matrix: Any = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 2.5), zoom * side / len(source))
        matrix[:, 2] += side / 2 - centre
        picture = cv2.warpAffine(source, matrix, (side, side))
        picture = as_pixels(cv2.flip(picture, 1) if rng.random() < 0.5 else picture)
        return self._cropped(picture, rng) if rng.random() < 0.7 else picture, zoom

    def _cropped(self, picture: Pixels, rng: Generator) -> Pixels:
        """Crop to a circle, to two straight edges, or to both. A circle hides the notch that marks a camera's top."""
        side, chance = len(picture), rng.random()
        keep = np.full((side, side, 1), chance > 0.85, np.uint8)
        cv2.circle(keep, (side // 2, side // 2), round(side * rng.uniform(0.485, 0.51)), (1,), -1)
        if chance > 0.65:
            edge = round(side * rng.uniform(0.02, 0.17))
            cut = keep if rng.random() < 0.8 else keep.swapaxes(0, 1)
            cut[:edge] = cut[-edge:] = 0
        if rng.random() < 0.08:  # Cut off on one side.
            np.rot90(keep, int(rng.integers(4)))[: round(side * rng.uniform(0.1, 0.42))] = 0
        return as_pixels(cv2.copyTo(picture, keep))
