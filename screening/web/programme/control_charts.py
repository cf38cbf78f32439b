"""The coordinates of a control chart. Its template draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

from screening.programme.signals import Signal
from screening.programme.watching import WEEKS
from screening.store.watch_values import ControlChart, WeekPoint
from screening.web.charts import svg_points

WIDTH, HEIGHT = 250, 80


@dataclass(frozen=True)
class Plot:
    """`limits` is a polygon, and `others` holds a line for each other camera. `ticks` are heights and their labels."""

    signal: Signal
    chart: ControlChart
    centre: float
    marks: list[tuple[float, float, WeekPoint]]
    line: str
    limits: str
    others: list[str]
    ticks: list[tuple[float, str]]

    @classmethod
    def of(cls, signal: Signal, chart: ControlChart, others: Sequence[ControlChart | None], today: date) -> Self:
        """Weeks that have dropped off the chart since it was worked out are left out."""

        def x(week: WeekPoint, shift: float = 0) -> float:
            return round(WIDTH * (1 - ((today - week.monday).days // 7 + 0.5 - shift) / WEEKS), 1)

        own, *rest = ([week for week in each.weeks if x(week) > 0] for each in (chart, *others) if each)
        # A week of few studies has very wide limits, which are cut off rather than let flatten the chart.
        busiest = max(chart.weeks, key=lambda week: week.studies)
        values = [chart.centre, busiest.low, busiest.high]
        values += [week.value for weeks in (own, *rest) for week in weeks]
        margin = (max(values) - min(values)) / 10 or chart.centre / 10 or 0.01
        bottom, top = 0 if signal.is_share else max(min(values) - margin, 0), max(values) + margin
        top = min(top, 1) if signal.is_share else top

        def y(value: float) -> float:
            return round(HEIGHT * min(max((top - value) / (top - bottom), 0), 1), 1)

        upper = [(x(week, shift), y(week.high)) for week in own for shift in (-0.5, 0.5)]
        lower = [(x(week, shift), y(week.low)) for week in own for shift in (-0.5, 0.5)]
        line, *lines = (svg_points((x(week), y(week.value)) for week in weeks) for weeks in (own, *rest))
        marks = [(x(week), y(week.value), week) for week in own]
        ticks = [(y(value), signal.written(value)) for value in (bottom, (bottom + top) / 2, top)]
        return cls(signal, chart, y(chart.centre), marks, line, svg_points(upper + lower[::-1]), lines, ticks)
