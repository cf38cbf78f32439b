"""Which studies a page of the programme covers."""

from datetime import date
from urllib.parse import urlencode

from pydantic import Field
from sqlalchemy import ColumnElement

from screening.programme.figures import Breakdown
from screening.store.quality_tables import ProgrammeStudy
from screening.store.terms import today
from screening.web.fields import FormModel, Line


class Scope(FormModel, extra="forbid"):
    months: int = Field(12, ge=1, le=120, description="How many months to cover, this one among them.")
    site: Line = ""
    camera: Line = ""
    reader: Line = Field("", description="The name as it is printed.")

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        year, month = divmod(today().year * 12 + today().month - self.months, 12)
        named = [getattr(ProgrammeStudy, name) == value for name in NAMES if (value := getattr(self, name))]
        return [ProgrammeStudy.month.between(date(year, month + 1, 1), today()), *named]

    def query(self, **changes: object) -> str:
        """Return the query string of this scope, with some values changed."""
        return urlencode(self.model_dump(exclude_defaults=True) | changes)


class BrokenDown(Scope):
    by: Breakdown = Field("camera", description="What to break the figures down by.")


NAMES = "site", "camera", "reader"
