"""The front desk's page and API: what is due, and recording bookings and outcomes."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from screening.pathway.describing import describe
from screening.pathway.follow_ups import record_absence, record_progress
from screening.store.patient_tables import Patient
from screening.store.tables import FollowUp
from screening.store.terms import PatientStatus
from screening.web.auth.current_user import CurrentUser, FrontDesk
from screening.web.fields import Id, Line
from screening.web.front_desk import queries, records
from screening.web.front_desk.handled import Undo, just_handled
from screening.web.front_desk.queries import Listing
from screening.web.front_desk.records import AbsenceReport, ProgressReport
from screening.web.rendering import render
from screening.web.rows import find

router = APIRouter()
api = APIRouter(prefix="/api")


class ProgressForm(ProgressReport):
    csrf: str
    back: str = Field("/actions?action=recent", max_length=4000, pattern=r"^/(actions\?[\w.~%+=&-]*|patients/\d+\?)$")


class AbsenceForm(AbsenceReport):
    csrf: str
    shown: PatientStatus | None = None


@router.get("/actions")
def actions_page(
    current_user: FrontDesk,
    action: Listing = Listing.REFER,
    after: Id | None = None,
    search: Line = "",
    handled: Id | None = None,
    undo: Undo = "",
) -> Response:
    with current_user.read() as session:
        rows, last = queries.page(session, action, after, search.strip()), just_handled(session, handled, undo)
        page = render(
            current_user.request,
            "actions.html",
            rows=rows,
            reviews=queries.reviews_of(session, rows),
            listing=action,
            after=after,
            search=search.strip(),
            more=len(rows) == queries.PAGE_SIZE,
            counts=queries.counts(session),
            handled=last,
        )
    current_user.audit_list(each.study_id for each in (*rows, last and last.follow_up) if each)
    return page


@router.post("/follow-ups/{follow_up_id}")
def record_from_the_page(current_user: FrontDesk, follow_up_id: Id, form: Annotated[ProgressForm, Form()]) -> Response:
    before, after = _record(current_user, follow_up_id, form)
    query = {"handled": str(follow_up_id)}
    if before.version != after.version:
        query["undo"] = before.model_copy(update={"version": after.version}).model_dump_json(exclude_none=True)
    return RedirectResponse(f"{form.back}&{urlencode(query)}".replace("?&", "?"), 303)


@api.get("/follow-ups")
def list_follow_ups(
    current_user: FrontDesk, listing: Listing = Listing.REFER, after: Id | None = None, search: Line = ""
) -> records.FollowUpPage:
    """Gives follow-ups fifty at a time, urgent first and then by due date.

    The list `recent` has the most recently handled first. A `search` works as it does for studies, and covers every
    list.
    """
    with current_user.read() as session:
        rows = queries.page(session, listing, after, search)
    current_user.audit_list(each.study_id for each in rows)
    more, asked = len(rows) == queries.PAGE_SIZE, {"search": search} if search else {"listing": listing}
    return records.FollowUpPage(
        follow_ups=[records.FollowUpRecord.model_validate(each) for each in rows],
        next=f"/api/follow-ups?{urlencode(asked)}&after={rows[-1].id}" if more else None,
    )


@api.put("/follow-ups/{follow_up_id}")
def record_a_booking_or_an_outcome(
    current_user: FrontDesk, follow_up_id: Id, progress: ProgressReport
) -> records.FollowUpRecord:
    """Replaces what is recorded on a follow-up.

    To confirm that one on the list `cancel` has been cancelled, send `cancelled` as its `outcome`.
    """
    return _record(current_user, follow_up_id, progress)[1]


@router.post("/patients/{person_id}/absence")
def record_an_absence_from_the_page(
    current_user: FrontDesk, person_id: Id, form: Annotated[AbsenceForm, Form()]
) -> Response:
    _record_absence(current_user, person_id, form, form.shown)
    return RedirectResponse(f"/patients/{person_id}", 303)


@api.put("/patients/{person_id}/absence", status_code=204)
def record_an_absence(current_user: FrontDesk, person_id: Id, body: AbsenceReport) -> None:
    """Records that a patient has opted out, moved away or died. Nothing is then due, and no letter is printed."""
    _record_absence(current_user, person_id, body)


def _record_absence(
    current_user: CurrentUser, person_id: int, report: AbsenceReport, shown: PatientStatus | None = None
) -> None:
    with current_user.store.write() as session:
        find(session, Patient, person_id)
        if study_id := record_absence(session, person_id, report.absence, current_user.user.full_name, shown):
            current_user.did(session, "recorded a patient's absence", study_id, report.absence or "None")


def _record(
    current_user: CurrentUser, follow_up_id: int, progress: ProgressReport
) -> tuple[ProgressReport, records.FollowUpRecord]:
    """Record progress. Returns what was recorded before, and the follow-up as it now is."""
    with current_user.store.write() as session:
        before = ProgressReport.of(find(session, FollowUp, follow_up_id))
        name, clinician = current_user.user.full_name, current_user.is_reader
        follow_up = record_progress(
            session, follow_up_id, progress.version, progress.progress, name, by_clinician=clinician
        )
        if follow_up.version != before.version:
            current_user.did(session, "recorded a follow-up's progress", follow_up.study_id, describe(follow_up))
        return before, records.FollowUpRecord.model_validate(follow_up)
