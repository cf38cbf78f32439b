"""The operations page and its buttons."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from screening.operations.health import problems
from screening.operations.retry import retry, studies_to_retry
from screening.operations.study_status import service_problems
from screening.reading import removals, withdrawal
from screening.store.overview import read_overview
from screening.web.auth.visitor import Administrator, Reader, Visitor
from screening.web.confirming import Effects, Shown, confirm_then, effects_of
from screening.web.fields import Id, Line
from screening.web.operations.attention import Trouble, needing_attention
from screening.web.rendering import render

router = APIRouter()
api = APIRouter(prefix="/api")


class Withdrawing(BaseModel, extra="forbid"):
    reason: Line = ""


@router.get("/operations")
def operations_page(
    visitor: Reader,
    only: Trouble | None = None,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
    retried: int | None = None,
) -> Response:
    """Show the start of every list or, with `only`, a page of one."""
    store = visitor.store
    with visitor.read() as session:
        listings = needing_attention(session, store.settings, only, page)
        troubles = list(service_problems(session, store.settings))
        to_clear = listings["removals"].rows if "removals" in listings else ()
        to_remove = {study.id: removals.objects_to_remove(session, study.id) for study, _ in to_clear}
        at_source = {study.id: removals.wrong_at_source(study) for study, _ in to_clear}
    visitor.audit_list(study.id for listing in listings.values() for study, _ in listing.rows)
    overview = read_overview(store.settings)
    idle = [lane.name for lane in overview.lanes if not overview.is_worked(lane.name)]
    return render(
        visitor.request,
        "operations.html",
        overview=overview,
        idle=idle if overview.running["listen"] else ["listen", *idle],
        problems=[*problems(store), *troubles],
        attention=listings,
        only=only,
        page=page,
        retried=retried,
        removals=to_remove,
        at_source=at_source,
    )


@router.post("/studies/{study_id}/retry")
def retry_study(visitor: Administrator, study_id: Id, only: Annotated[Trouble | None, Form()] = None) -> Response:
    return _retry(visitor, [study_id], only)


@router.post("/operations/retry")
def retry_all(visitor: Administrator) -> Response:
    with visitor.read() as session:
        studies = studies_to_retry(session)
    return _retry(visitor, studies, None)


@router.post("/studies/{study_id}/removed")
def mark_removed(
    visitor: Administrator, study_id: Id, destination: Annotated[Line, Form()], uid: Annotated[list[Line], Form()]
) -> Response:
    """Tick off the objects that the page showed, and not any that were taken back since."""
    with visitor.store.write() as session:
        if count := removals.mark_removed(session, study_id, destination, uid, visitor.user.full_name):
            visitor.did(session, "marked objects as removed", study_id, f"{count} from {destination}")
    return RedirectResponse("/operations?only=removals", 303)


@router.post("/photographs/{photograph_id}/withdraw")
def withdraw_from_the_page(
    visitor: Administrator, photograph_id: Id, reason: Annotated[Line, Form()] = "", shown: Shown = None
) -> Response:
    change = partial(withdrawal.withdraw, photograph_id=photograph_id, reason=reason)
    return confirm_then(visitor, change, shown, "Withdraw for good", {"reason": reason}, "/operations")


@router.post("/photographs/{photograph_id}/accept")
def accept_from_the_page(
    visitor: Administrator, photograph_id: Id, keep_both: Annotated[bool, Form()] = False, shown: Shown = None
) -> Response:
    change = partial(withdrawal.accept, photograph_id=photograph_id, keep_both=keep_both)
    verb = "Keep both patients" if keep_both else "Accept it"
    return confirm_then(visitor, change, shown, verb, {"keep_both": keep_both}, "/operations")


@api.post("/photographs/{photograph_id}/withdraw")
def withdraw_a_photograph(
    visitor: Administrator, photograph_id: Id, body: Withdrawing, dry_run: bool = False
) -> Effects:
    """Takes back every result and signature that rests on it, for good. For administrators."""
    return effects_of(visitor, partial(withdrawal.withdraw, photograph_id=photograph_id, reason=body.reason), dry_run)


@api.post("/photographs/{photograph_id}/accept")
def accept_a_held_photograph(
    visitor: Administrator, photograph_id: Id, keep_both: bool = False, dry_run: bool = False
) -> Effects:
    """Admits it, and withdraws what has its instance UID unless `keep_both` is given. For administrators."""
    return effects_of(visitor, partial(withdrawal.accept, photograph_id=photograph_id, keep_both=keep_both), dry_run)


def _retry(visitor: Visitor, study_ids: list[int], back_to: Trouble | None) -> Response:
    count = 0
    for study_id in study_ids:
        count += retry(visitor.store, study_id, visitor.user.full_name)
        visitor.audit("retried", study_id)
    return RedirectResponse(f"/operations?retried={count}{f'&only={back_to}' if back_to else ''}", 303)
