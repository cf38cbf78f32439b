"""What is measured on a nerve head."""

from bisect import bisect_left
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from screening.eye.outline import Floats, NerveHead, Outline, Sweep
from screening.eye.terms import Eye, Spacing

DEGREES = np.arange(360)
FROM_VERTICAL = np.minimum(DEGREES % 180, -DEGREES % 180)

NO_RIM = 0.005
"""A rim thinner than this share of the disc's diameter reads 0.00, and counts as gone."""

POLE_DEGREES = 30
"""A pole runs from eleven to one o'clock, or from five to seven, as in the ISGEO criteria."""

PLAUSIBLE_DISC_MM = (0.8, 3.5)
"""A spacing that puts the disc's diameter outside this range is a placeholder, not a scale."""

NOTCH_REACH = 60
NOTCH_RIM = 0.12
NOTCH_DEPTH = 0.75


@dataclass(frozen=True)
class Quadrants:
    """A value for each quadrant. The nasal and temporal ones are None if the eye is unknown or in doubt."""

    inferior: float
    superior: float
    nasal: float | None
    temporal: float | None


QUADRANTS = tuple(quadrant.name for quadrant in fields(Quadrants))


@dataclass(frozen=True)
class Profile:
    """The radii of the disc and the cup, and the rim's width, in pixels at each of 360 degrees.

    Radii are measured from the disc's centroid, and the cup's is 0 where a ray misses it. If pixels are not square, the
    unit is a pixel's width.
    """

    disc: tuple[float, ...]
    cup: tuple[float, ...]
    rim: tuple[float, ...]

    @property
    def rim_to_disc(self) -> Floats:
        """The rim's width over the disc's diameter on each meridian."""
        return np.asarray(np.divide(self.rim, np.add(self.disc, np.roll(self.disc, 180))))


@dataclass(frozen=True)
class Notch:
    """A focal thinning of the inferior or superior rim."""

    sector: str
    clock_hour: int


@dataclass(frozen=True)
class PhysicalSizes:
    """Sizes in millimetres and square millimetres. The diameter is the vertical one."""

    disc_diameter: float
    disc_area: float
    cup_area: float
    rim_area: float
    calibrated: bool


@dataclass(frozen=True)
class Measures:
    """The measures of a nerve head.

    Rim widths are fractions of the disc's diameter, and rim areas are fractions of its area. Clock hours are as on an
    upright photograph. `ddls` is staged for an average disc unless `sizes` are calibrated.
    """

    vertical_cdr: float
    horizontal_cdr: float
    cup_area_ratio: float
    rim_area_ratio: float
    profile: Profile
    rim_width: Quadrants
    rim_area: Quadrants
    isnt: bool | None
    ist: bool | None
    inferior_over_superior: bool
    narrowest_rim: float
    narrowest_clock_hour: int
    polar_rim: float
    rimless_degrees: int
    notches: tuple[Notch, ...]
    ddls: int
    sizes: PhysicalSizes | None

    @property
    def thinner_pole(self) -> str:
        """The pole, superior or inferior, at which `polar_rim` was measured."""
        at_poles = np.where(FROM_VERTICAL <= POLE_DEGREES, self.profile.rim_to_disc, np.inf)
        return "inferior" if 90 < at_poles.argmin() < 270 else "superior"


def measure(nerve_head: NerveHead, eye: Eye | None, spacing: Spacing | None, inverted: bool = False) -> Measures:
    """Measure a nerve head. `eye` is None if it is unknown or in doubt. An `inverted` picture is measured upright."""
    disc, cup = nerve_head.disc, nerve_head.cup
    if inverted:
        disc, cup = Outline.from_array(-disc.array), cup and Outline.from_array(-cup.array)
    centre, aspect = disc.centroid, spacing.y / spacing.x if spacing else 1
    outer = disc.sweep(centre, 360, aspect)
    inner = cup.sweep(centre, 360, aspect) if cup else Sweep(np.zeros(360), np.zeros(360))
    rim = np.maximum(outer.radii - inner.radii, 0)
    diameters = outer.radii + np.roll(outer.radii, 180)
    rim_to_disc = (rim / diameters).round(4)
    rim_to_disc[rim_to_disc < NO_RIM] = 0

    area_ratio = _ratio(cup.area, disc.area) if cup else 0.0
    widths = _quadrants(rim / diameters.mean() / 90, eye)
    narrowest, rimless = float(rim_to_disc.min()), int((rim_to_disc == 0).sum())
    sizes = _sizes(nerve_head, spacing) if spacing else None
    return Measures(
        vertical_cdr=_ratio(cup.bounds.height, disc.bounds.height) if cup else 0.0,
        horizontal_cdr=_ratio(cup.bounds.width, disc.bounds.width) if cup else 0.0,
        cup_area_ratio=area_ratio,
        rim_area_ratio=round(1 - area_ratio, 4),
        profile=Profile(*(tuple(radii.round(2).tolist()) for radii in (outer.radii, outer.radii - rim, rim))),
        rim_width=widths,
        rim_area=_quadrants(np.maximum(outer.areas - inner.areas, 0) / outer.areas.sum(), eye),
        isnt=_descending(widths.inferior, widths.superior, widths.nasal, widths.temporal),
        ist=_descending(widths.inferior, widths.superior, widths.temporal),
        inferior_over_superior=widths.inferior > widths.superior,
        narrowest_rim=narrowest,
        narrowest_clock_hour=_clock_hour(_thinnest(rim_to_disc)),
        polar_rim=float(rim_to_disc[FROM_VERTICAL <= POLE_DEGREES].min()),
        rimless_degrees=rimless,
        notches=_notches(rim_to_disc),
        ddls=ddls_stage(narrowest, rimless, sizes.disc_diameter if sizes and sizes.calibrated else None),
        sizes=sizes,
    )


def ddls_stage(narrowest_rim: float, rimless_degrees: int, disc_diameter: float | None) -> int:
    """Stage a disc on the Disc Damage Likelihood Scale. A small disc gains one stage, and a large disc loses one."""
    if rimless_degrees:
        stage = 6 + bisect_left((45, 90, 180, 270), rimless_degrees)
    else:
        stage = sum(narrowest_rim < limit for limit in (0.5, 0.4, 0.3, 0.2, 0.1))
    if disc_diameter is not None:
        stage += (disc_diameter < 1.5) - (disc_diameter > 2.0)
    return min(max(stage, 1), 10)


def _ratio(part: float, whole: float) -> float:
    return round(min(part / whole, 1.0), 4)


def _quadrants(by_degree: Floats, eye: Eye | None) -> Quadrants:
    """Sum over each quadrant. A diagonal counts half to either side."""
    between_degrees = (by_degree + np.roll(by_degree, -1)) / 2
    top, right, bottom, left = np.roll(between_degrees, 45).reshape(4, 90).sum(axis=1).round(4).tolist()
    nasal, temporal = {Eye.RIGHT: (right, left), Eye.LEFT: (left, right), None: (None, None)}[eye]
    return Quadrants(inferior=bottom, superior=top, nasal=nasal, temporal=temporal)


def _descending(*widths: float | None) -> bool | None:
    known = [width for width in widths if width is not None]
    return all(wider > thinner for wider, thinner in pairwise(known)) if len(known) == len(widths) else None


def _thinnest(rim: Floats) -> int:
    """Return the index of the thinnest rim. If a stretch is equally thin, return the index of its middle."""
    thinnest = np.flatnonzero(rim == rim.min())
    apart = np.abs(thinnest[:, None] - thinnest)
    return int(thinnest[np.minimum(apart, 360 - apart).sum(axis=1).argmin()])


def _clock_hour(degrees: int) -> int:
    return round(degrees / 30) % 12 or 12


def _notches(rim_to_disc: Floats) -> tuple[Notch, ...]:
    """Find the notches. A notch is a thin rim near a pole that widens again on both sides."""
    notches = []
    for sector, pole in (("inferior", 180), ("superior", 0)):
        at = pole - 45 + _thinnest(rim_to_disc.take(DEGREES[:91] + pole - 45, mode="wrap"))
        shoulder = min(rim_to_disc.take(at + side * DEGREES[:NOTCH_REACH], mode="wrap").max() for side in (-1, 1))
        if rim_to_disc[at] <= NOTCH_RIM and rim_to_disc[at] < NOTCH_DEPTH * shoulder:
            notches.append(Notch(sector, _clock_hour(at)))
    return tuple(notches)


def _sizes(nerve_head: NerveHead, spacing: Spacing) -> PhysicalSizes | None:
    diameter = nerve_head.disc.bounds.height * spacing.y
    if not (spacing.calibrated or PLAUSIBLE_DISC_MM[0] <= diameter <= PLAUSIBLE_DISC_MM[1]):
        return None
    disc = nerve_head.disc.area * spacing.x * spacing.y
    cup = min(nerve_head.cup.area * spacing.x * spacing.y, disc) if nerve_head.cup else 0.0
    return PhysicalSizes(round(diameter, 3), round(disc, 3), round(cup, 3), round(disc - cup, 3), spacing.calibrated)
