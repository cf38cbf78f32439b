"""Templates, and how they write names, times and figures."""

import re
from datetime import date, datetime
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from screening.errors import as_list
from screening.eye.clinical import OtherFinding, Tonometry
from screening.eye.dates import age_on
from screening.eye.grades import as_risk
from screening.eye.reasons import CAVEATS, EYE_NAMES
from screening.eye.terms import LOW_CAVEAT, NOT_A_DEVICE, READERS_GRADES, Action, Eye, Grade
from screening.pathway.describing import describe
from screening.pathway.letters.rules import is_recall
from screening.pathway.recommending import Recommendation
from screening.pathway.triage import PRESSING_PLACES
from screening.patients.identity import contradictions
from screening.reading.deciding import LONGEST_NOTE
from screening.reports.measures import ABSENT, figures, leading_figures
from screening.reports.result import referred_otherwise
from screening.reports.rim_plot import about_the_limits, rim_plot
from screening.reports.wording import REFERRED_OTHERWISE, assumption, by_eye, person
from screening.store.jobs import destination_of
from screening.store.terms import Absence, FollowUpOutcome, now, today
from screening.web import charts
from screening.web.programme import estimates, plots
from screening.web.worklist.queries import MOST_COUNTED


def render(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    current_user = getattr(request.state, "current_user", None)
    page = _templates.get_template(template)
    settings = request.app.state.store.settings
    return HTMLResponse(page.render(context, request=request, current_user=current_user, settings=settings), status)


def day(when: date) -> str:
    local = when.astimezone() if isinstance(when, datetime) and when.tzinfo else when
    return f"{local.day} {local:%b %Y}"


def moment(when: datetime) -> str:
    """Write a date and time in the server's time zone. A camera's time has no zone, and is written as it is."""
    return f"{day(when)}, {when.astimezone() if when.tzinfo else when:%H:%M}"


def since(when: datetime) -> str:
    minutes = max(int((now() - when).total_seconds() // 60), 0)
    if minutes < 120:
        return f"{minutes} min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


def work(lane: str) -> str:
    names = {"listen": "receiving over DICOM", "analyse": "analysis", "report": "reporting"}
    return names.get(lane) or f"delivery to {destination_of(lane)}"


def with_code(text: str) -> Markup:
    """Mark up as code whatever a docstring has between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def ratio(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.2f}"


_templates = Environment(
    loader=PackageLoader("screening.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_own_filters = (person, by_eye, day, moment, since, work, with_code, ratio, describe, as_list)
_templates.filters |= {
    f.__name__: f for f in (*_own_filters, age_on, as_risk, figures, leading_figures, charts.svg_points)
}
_templates.globals |= {
    "charts": charts,
    "rim_plot": rim_plot,
    "about_the_limits": about_the_limits,
    "assumption": assumption,
    "is_recall": is_recall,
    "referred_otherwise": referred_otherwise,
    "REFERRED_OTHERWISE": REFERRED_OTHERWISE,
    "estimates": estimates,
    "plots": plots,
    "OtherFinding": OtherFinding,
    "Tonometry": Tonometry,
    "filed_otherwise": contradictions,
    "MOST_COUNTED": MOST_COUNTED,
    "now": now,
    "today": today,
    "FollowUpOutcome": FollowUpOutcome,
    "PRESSING_PLACES": PRESSING_PLACES,
    "Absence": Absence,
    "Action": Action,
    "Recommendation": Recommendation,
    "CAVEATS": CAVEATS,
    "Eye": Eye,
    "EYE_NAMES": EYE_NAMES,
    "Grade": Grade,
    "GRADES": READERS_GRADES,
    "LONGEST_NOTE": LONGEST_NOTE,
    "LOW_CAVEAT": LOW_CAVEAT,
    "NOT_A_DEVICE": NOT_A_DEVICE,
}
