"""Templates, and how they write names, times and figures."""

from datetime import date, datetime
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from screening.eye.terms import LOW_CAVEAT, NOT_A_DEVICE, Action, Eye, Grade
from screening.pipeline.review import LONGEST_NOTE, READERS_GRADES
from screening.store.terms import now
from screening.web import charts
from screening.web.worklist import MOST_COUNTED

NOTHING = "–"


def render(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    visitor = getattr(request.state, "visitor", None)
    page = _templates.get_template(template)
    settings = request.app.state.store.settings
    return HTMLResponse(page.render(context, request=request, visitor=visitor, settings=settings), status)


def person(name: str) -> str:
    """Family name first, followed by the name in its other scripts."""
    forms = []
    for group in name.split("="):
        family, _, others = group.partition("^")
        forms.append(", ".join(filter(None, (family.strip(), " ".join(others.replace("^", " ").split())))))
    return " · ".join(filter(None, forms)) or "No name"


def day(when: date) -> str:
    local = when.astimezone() if isinstance(when, datetime) and when.tzinfo else when
    return f"{local.day} {local:%b %Y}"


def moment(when: datetime) -> str:
    """In the server's time zone, or as the camera gave it."""
    return f"{day(when)}, {when.astimezone() if when.tzinfo else when:%H:%M}"


def since(when: datetime) -> str:
    minutes = max(int((now() - when).total_seconds() // 60), 0)
    if minutes < 120:
        return f"{minutes} min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


def age(born: date, on: date) -> int:
    return on.year - born.year - ((on.month, on.day) < (born.month, born.day))


def ratio(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.2f}"


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.0%}"


def risk(probability: float) -> str:
    """An estimate is never certain either way."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else percent(probability)


_templates = Environment(
    loader=PackageLoader("screening.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    f.__name__: f for f in (person, day, moment, since, age, ratio, percent, risk, charts.svg_points)
}
_templates.globals |= {
    "charts": charts,
    "MOST_COUNTED": MOST_COUNTED,
    "now": now,
    "Action": Action,
    "Eye": Eye,
    "Grade": Grade,
    "GRADES": READERS_GRADES,
    "LONGEST_NOTE": LONGEST_NOTE,
    "LOW_CAVEAT": LOW_CAVEAT,
    "NOT_A_DEVICE": NOT_A_DEVICE,
}
