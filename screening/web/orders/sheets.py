"""Uploading a list of orders: a preview that changes nothing, and then all of the list or none of it."""

import base64
from collections import Counter
from contextlib import suppress
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile
from fastapi.responses import RedirectResponse
from pydantic import Base64Bytes
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.orders import placing
from screening.orders.sheet import MOST_ROWS, DateOrder, SheetRow, read_sheet
from screening.pathway.changing import changing_records
from screening.store.audit import name_records
from screening.store.terms import today
from screening.web.auth.current_user import CurrentUser, FrontDesk
from screening.web.fields import FormModel, Line
from screening.web.orders.records import SheetLine, SheetOutcome
from screening.web.orders.routes import Day
from screening.web.rendering import render

router = APIRouter(prefix="/orders/upload")
api = APIRouter(prefix="/api/orders")
# The preview carries the file back in Base64, within the limit on a form's size.
MOST_BYTES = 512 << 10


class SheetOptions(FormModel):
    """How a list is to be read."""

    site: Line = ""
    day: date | None = None
    date_order: DateOrder | None = None


class SheetForm(SheetOptions):
    file: UploadFile


class PreviewedForm(SheetOptions):
    content: Base64Bytes
    add: bool = False


class _NotAddedError(Exception):
    """Raised to roll back the transaction that entered a list."""


@router.get("")
def upload_page(current_user: FrontDesk, day: Day = None) -> Response:
    return _page(current_user, SheetOptions(day=max(day or today(), today())))


@router.post("")
def preview_from_the_page(current_user: FrontDesk, form: Annotated[SheetForm, Form()]) -> Response:
    return _answer(current_user, form, form.file.file.read(), add=False)


@router.post("/previewed")
def add_from_the_page(current_user: FrontDesk, form: Annotated[PreviewedForm, Form()]) -> Response:
    return _answer(current_user, form, form.content, form.add)


@api.post("/sheet")
def upload_a_list_of_orders(
    current_user: FrontDesk,
    file: UploadFile,
    site: Line = "",
    day: Day = None,
    date_order: DateOrder | None = None,
    dry_run: bool = False,
) -> SheetOutcome:
    """Places the orders in a CSV or .xlsx `file`, as the Orders page does. `day` is for lines that give no day.

    Every line is added, or none. The answer is 422 if a line has a problem, unless this is a dry run.
    """
    outcome = _enter(
        current_user, SheetOptions(site=site, day=day, date_order=date_order), file.file.read(), add=not dry_run
    )
    if not dry_run and (faulty := next((each for each in outcome.lines if each.problem), None)):
        raise ScreeningError(f"Nothing was added. Line {faulty.line}: {faulty.problem}")
    return outcome


def _answer(current_user: CurrentUser, reading: SheetOptions, content: bytes, add: bool) -> Response:
    try:
        outcome = _enter(current_user, reading, content, add)
    except ScreeningError as error:
        return _page(current_user, reading, problem=error)
    if outcome.done:
        return RedirectResponse(f"/orders?day={min(each.entry.day for each in outcome.lines if each.entry)}", 303)
    return _page(current_user, reading, outcome, content)


def _page(
    current_user: CurrentUser,
    reading: SheetOptions,
    outcome: SheetOutcome | None = None,
    content: bytes = b"",
    problem: Exception | None = None,
) -> Response:
    lines = outcome.lines if outcome else []
    return render(
        current_user.request,
        "upload_orders.html",
        422 if problem else 200,
        reading=reading,
        outcome=outcome,
        counts=Counter(each.placed for each in lines),
        faults=sum(bool(each.problem) for each in lines),
        content=base64.b64encode(content).decode(),
        problem=problem,
        most_rows=MOST_ROWS,
    )


def _enter(current_user: CurrentUser, reading: SheetOptions, content: bytes, add: bool) -> SheetOutcome:
    """Enter every line, and keep the result only if asked to and none has a problem."""
    if len(content) > MOST_BYTES:
        raise ScreeningError(f"The list is larger than the limit of {MOST_BYTES >> 10} KiB.")
    site = current_user.site_named(reading.site)
    sheet = read_sheet(content, reading.day or today(), reading.date_order)
    done, people = False, set[int]()
    with suppress(_NotAddedError), current_user.store.write() as session, changing_records(session):
        lines = [_enter_row(current_user, session, site, row, people) for row in sheet.rows]
        if not (done := add and not any(each.problem for each in lines)):
            raise _NotAddedError
        current_user.did(session, "uploaded a list of orders", detail=name_records(*sorted(people)))
    return SheetOutcome(done=done, lines=lines, unused_headings=sheet.unused_headings)


def _enter_row(current_user: CurrentUser, session: Session, site: str, row: SheetRow, people: set[int]) -> SheetLine:
    placed, problem = None, row.problem
    if row.entry:
        try:
            order, placed = placing.enter(session, current_user.store.settings, site, row.entry)
            people.add(order.person_id)
        except ScreeningError as error:
            problem = str(error)
    return SheetLine(line=row.line, entry=row.entry, placed=placed, problem=problem)
