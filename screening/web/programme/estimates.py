"""Shares and means with their intervals, in words and as table cells. A unit of "%" marks a share.

A page has hundreds of cells, which template macros take several times as long to write.
"""

from markupsafe import Markup

from screening.programme.estimates import Estimate


def value(estimate: Estimate, unit: str) -> str:
    if estimate.value is None:
        return "–"
    return _number(estimate.value, unit) + (unit if unit == "%" else f" {unit}")


def basis(estimate: Estimate, unit: str) -> Markup:
    """Give the count and the interval."""
    if not estimate.of:
        return Markup("no cases")
    cases = f"{estimate.count:,} of {estimate.of:,}" if unit == "%" else f"of {estimate.of:,}"
    if estimate.low is None or estimate.high is None:
        return Markup(cases)
    interval = f"{_number(estimate.low, unit)}–{_number(estimate.high, unit)}{'%' * (unit == '%')}"
    return Markup(f'{cases} <span class="whole">({interval})</span>')


def cell(estimate: Estimate, unit: str, top: float = 1) -> Markup:
    """Write a cell with the value, its basis and a plot of the interval on an axis from 0 to `top`."""
    plot = interval_plot(estimate, top)
    return Markup(f"<td><b>{value(estimate, unit)}</b><small>{basis(estimate, unit)}</small>{plot}</td>")


def interval_plot(estimate: Estimate, top: float = 1) -> Markup:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return Markup()
    low, middle, high = (100 * each / top for each in (estimate.low, estimate.value, estimate.high))
    return Markup(
        '<svg class="range" viewBox="-3 -4 106 8" aria-hidden="true"><path class="grid" d="M0 0H100"/>'
        f'<path d="M{low:.1f} 0H{high:.1f}"/><circle cx="{middle:.1f}" r="3"/></svg>'
    )


def _number(amount: float, unit: str) -> str:
    return f"{100 * amount:.0f}" if unit == "%" else f"{amount:.{int(amount < 10)}f}"
