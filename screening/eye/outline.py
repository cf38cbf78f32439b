"""Outlines in a photograph's own pixel grid.

As in DICOM, x runs right, y runs down, and (0, 0) is the top left corner of the top left pixel.
Angles are degrees clockwise from twelve o'clock, as the photograph is seen.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Point = tuple[float, float]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

RIM_LEVEL = 128
CUP_LEVEL = 255


class Bounds(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


class Sweep(NamedTuple):
    """For each ray from a centre: how far away it last crosses the outline, and the area enclosed about it."""

    radii: Floats
    areas: Floats


@dataclass(frozen=True)
class Outline:
    """A closed polygon. The first point is not repeated."""

    points: tuple[Point, ...]

    @classmethod
    def from_array(cls, points: ArrayLike) -> Self:
        """Make an outline from rows of x and y, rounded to a thousandth of a pixel."""
        return cls(tuple(map(tuple, np.asarray(points, dtype=np.float64).round(3).tolist())))

    @classmethod
    def from_radii(cls, centre: Point, radii: ArrayLike) -> Self:
        """Make an outline from radii at evenly spaced angles."""
        lengths = np.asarray(radii, dtype=np.float64)
        return cls.from_array(_directions(len(lengths)) * lengths[:, None] + centre)

    @classmethod
    def ellipse(cls, centre: Point, width: float, height: float, count: int = 120) -> Self:
        return cls.from_array(_directions(count) * (width, height) / 2 + centre)

    @property
    def array(self) -> Floats:
        """The points, as rows of x and y."""
        return np.fromiter(chain.from_iterable(self.points), np.float64).reshape(-1, 2)

    @property
    def bounds(self) -> Bounds:
        xs, ys = zip(*self.points, strict=True)
        return Bounds(min(xs), min(ys), max(xs), max(ys))

    @property
    def area(self) -> float:
        start = self.array
        return abs(float(_cross(start, _following(start)).sum())) / 2

    @property
    def centroid(self) -> Point:
        start = self.array
        end = _following(start)
        triangles = _cross(start, end)
        x, y = (triangles @ (start + end) / (3 * triangles.sum())).tolist()
        return x, y

    @property
    def crosses_itself(self) -> bool:
        start = self.array
        along = _following(start) - start
        # Row i holds the side of edge i's line on which each point lies.
        sides = np.sign(along[:, :1] * (start[:, 1] - start[:, 1:]) - along[:, 1:] * (start[:, 0] - start[:, :1]))
        straddles = sides * np.roll(sides, -1, axis=1) < 0
        return bool((straddles & straddles.T).any())

    def contains(self, point: Point) -> bool:
        return bool(Outline.from_array(self.array - point + 0.5).covers(0, 0, 1, 1).item())

    def radii(self, centre: Point, count: int) -> Floats:
        """The distance to the outline's far side at `count` evenly spaced angles, and 0 where a ray misses it."""
        return self.sweep(centre, count).radii

    def sweep(self, centre: Point, count: int, aspect: float = 1) -> Sweep:
        """Cast `count` rays, with y stretched by `aspect`. The centre need not be inside, nor the outline convex."""
        step = 2 * np.pi / count
        start = (self.array - centre) * (1, aspect)
        end = _following(start)
        triangles = _cross(start, end)
        clockwise = triangles > 0

        # Each edge is crossed by the rays between its two ends' angles.
        ray_after = np.ceil(np.arctan2(start[:, 0], -start[:, 1]) / step).astype(np.intp)
        first = np.where(clockwise, ray_after, _following(ray_after))
        last = np.where(clockwise, _following(ray_after), ray_after)
        edge, ray = _spread(first, np.where(np.abs(triangles) > 1e-9, (last - first) % count, 0))

        along = (end - start)[edge]
        distance = triangles[edge] / (np.sin(ray * step) * along[:, 1] + np.cos(ray * step) * along[:, 0])
        radii = np.zeros(count)
        np.maximum.at(radii, ray % count, distance)
        signed = np.bincount(ray % count, np.where(clockwise[edge], 1, -1) * distance**2, count)
        return Sweep(radii, np.abs(signed) * step / 2)

    def covers(self, left: int, top: int, width: int, height: int) -> NDArray[np.bool_]:
        """Return a mask of the window's pixels whose centres are inside the outline."""
        start = self.array - (left + 0.5, top + 0.5)
        end = _following(start)
        first = np.ceil(np.minimum(start[:, 1], end[:, 1])).clip(0, height).astype(np.intp)
        last = np.ceil(np.maximum(start[:, 1], end[:, 1])).clip(0, height).astype(np.intp)
        edge, row = _spread(first, last - first)

        along = (end - start)[edge]
        x = start[edge, 0] + (row - start[edge, 1]) * along[:, 0] / along[:, 1]
        crossings = np.zeros((height, width + 1), dtype=np.bool_)
        np.logical_xor.at(crossings, (row, np.ceil(x).clip(0, width).astype(np.intp)), True)
        return np.logical_xor.accumulate(crossings[:, :width], axis=1)


@dataclass(frozen=True)
class NerveHead:
    """The disc and, inside it, the cup. A disc may have no cup."""

    disc: Outline
    cup: Outline | None

    @classmethod
    def nested(cls, disc: Outline, cup: Outline | None) -> Self:
        """Pull each point of the cup that lies outside the disc back to its edge, towards its centroid."""
        if cup is None:
            return cls(disc, None)
        centre = disc.centroid
        offsets = cup.array - centre
        angles = np.degrees(np.arctan2(offsets[:, 0], -offsets[:, 1]))
        limits = np.interp(angles, np.arange(720) / 2, disc.radii(centre, 720), period=360)
        shrink = limits / np.maximum(np.hypot(offsets[:, 0], offsets[:, 1]), np.maximum(limits, 1e-9))
        return cls(disc, Outline.from_array(offsets * shrink[:, None] + centre))

    def mask(self, width: int, height: int) -> NDArray[np.uint8]:
        """Draw a mask with 0 for the background, 128 for the rim and 255 for the cup. Each pixel goes by its centre."""
        mask = np.zeros((height, width), dtype=np.uint8)
        left, top = np.floor(self.disc.bounds[:2]).clip(0, (width, height)).astype(int).tolist()
        right, bottom = np.ceil(self.disc.bounds[2:]).clip(0, (width, height)).astype(int).tolist()
        window = left, top, right - left, bottom - top
        disc = self.disc.covers(*window)
        mask[top:bottom, left:right][disc] = RIM_LEVEL
        if self.cup:
            mask[top:bottom, left:right][disc & self.cup.covers(*window)] = CUP_LEVEL
        return mask


def _directions(count: int) -> Floats:
    angles = np.arange(count) * (2 * np.pi / count)
    return np.column_stack([np.sin(angles), -np.cos(angles)])


def _following(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values[1:], values[:1]])


def _cross(start: Floats, end: Floats) -> Floats:
    """Twice the area of the triangle that each edge makes with the origin; positive when it runs clockwise."""
    return start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0]


def _spread(first: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """List every pair of an edge's index and a number. Each edge has `counts` consecutive numbers, from its `first`."""
    edge = np.repeat(np.arange(len(first)), counts)
    return edge, np.arange(len(edge)) + (first - counts.cumsum() + counts)[edge]
