"""The points of the pages' line charts. The templates draw them."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from screening.eye.measures import Measures
from screening.eye.outline import Point
from screening.eye.terms import Eye
from screening.store.tables import Study


def svg_points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.6g},{y:.6g}" for x, y in points)


def around_the_clock(eye: Eye | None) -> range:
    """Angles in the usual order of temporal, superior, nasal, inferior and temporal again."""
    return range(90, -271, -3) if eye is Eye.LEFT else range(270, 631, 3)


def rim_profile(measures: Measures, eye: Eye | None) -> list[Point]:
    """Degrees along the chart, and the rim's width over the disc's diameter."""
    rim = measures.profile.rim_to_disc
    return [(3 * i, rim[at % 360]) for i, at in enumerate(around_the_clock(eye))]


def cdr_over_time(visits: Sequence[Study], eye: Eye) -> list[Point]:
    """The share of the time from the first visit to the last, and the vertical CDR."""
    start = visits[0].taken_at
    span = max(visits[-1].taken_at - start, timedelta(seconds=1))
    cdrs = [(visit, visit.right_cdr if eye is Eye.RIGHT else visit.left_cdr) for visit in visits]
    return [((visit.taken_at - start) / span, cdr) for visit, cdr in cdrs if cdr is not None]
