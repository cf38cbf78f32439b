"""Outlines in a photograph's own pixel grid.

As in DICOM, x runs right, y runs down, and (0, 0) is the top left corner of the top left pixel.
Angles are degrees clockwise from twelve o'clock, as the photograph is seen.
"""

from dataclasses import dataclass

Point = tuple[float, float]


@dataclass(frozen=True)
class Outline:
    """A closed polygon. The first point is not repeated."""

    points: tuple[Point, ...]


@dataclass(frozen=True)
class NerveHead:
    """The disc and, inside it, the cup. A disc may have no cup."""

    disc: Outline
    cup: Outline | None
