"""The points of the pages' line charts. The templates draw them."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from screening.eye.outline import Point
from screening.eye.terms import Eye
from screening.store.tables import Study


def svg_points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.6g},{y:.6g}" for x, y in points)


def cdr_over_time(visits: Sequence[Study], eye: Eye) -> list[Point]:
    """Return a point for each visit: its time, from 0 at the first visit to 1 at the last, and the vertical CDR."""
    start = visits[0].taken_at
    span = max(visits[-1].taken_at - start, timedelta(seconds=1))
    cdrs = [(visit, visit.right_cdr if eye is Eye.RIGHT else visit.left_cdr) for visit in visits]
    return [((visit.taken_at - start) / span, cdr) for visit, cdr in cdrs if cdr is not None]
