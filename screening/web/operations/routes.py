"""The operations page and its buttons."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from screening.operations.health import problems
from screening.operations.retry import retry, studies_to_retry
from screening.operations.study_status import service_problems
from screening.patients import removals, withdrawal
from screening.store.overview import read_overview
from screening.web.auth.current_user import Administrator, CurrentUser, Reader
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
    current_user: Reader,
    only: Trouble | None = None,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
    retried: int | None = None,
) -> Response:
    """Show the start of every list or, with `only`, a page of one."""
    store = current_user.store
    with current_user.read() as session:
        listings = needing_attention(session, store.settings, only, page)
        troubles = list(service_problems(session, store.settings))
        to_clear = listings["removals"].rows if "removals" in listings else ()
        to_remove = {study.id: removals.objects_to_remove(session, study.id) for study, _ in to_clear}
        at_source = {study.id: removals.wrong_at_source(study) for study, _ in to_clear}
    current_user.audit_list(study.id for listing in listings.values() for study, _ in listing.rows)
    overview = read_overview(store.settings)
    idle = [lane.name for lane in overview.lanes if not overview.is_worked(lane.name)]
    return render(
        current_user.request,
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
def retry_study(current_user: Administrator, study_id: Id, only: Annotated[Trouble | None, Form()] = None) -> Response:
    return _retry(current_user, [study_id], only)


@router.post("/operations/retry")
def retry_all(current_user: Administrator) -> Response:
    with current_user.read() as session:
        studies = studies_to_retry(session)
    return _retry(current_user, studies, None)


@router.post("/studies/{study_id}/removed")
def mark_removed(
    current_user: Administrator, study_id: Id, destination: Annotated[Line, Form()], uid: Annotated[list[Line], Form()]
) -> Response:
    """Mark as removed the objects that the page showed, but not any that were withdrawn since."""
    with current_user.store.write() as session:
        if count := removals.mark_removed(session, study_id, destination, uid, current_user.user.full_name):
            current_user.did(session, "marked objects as removed", study_id, f"{count} from {destination}")
    return RedirectResponse("/operations?only=removals", 303)


@router.post("/photographs/{photograph_id}/withdraw")
def withdraw_from_the_page(
    current_user: Administrator, photograph_id: Id, reason: Annotated[Line, Form()] = "", shown: Shown = None
) -> Response:
    change = partial(withdrawal.withdraw, photograph_id=photograph_id, reason=reason)
    return confirm_then(current_user, change, shown, "Withdraw for good", {"reason": reason}, "/operations")


@router.post("/photographs/{photograph_id}/accept")
def accept_from_the_page(
    current_user: Administrator, photograph_id: Id, keep_both: Annotated[bool, Form()] = False, shown: Shown = None
) -> Response:
    change = partial(withdrawal.accept, photograph_id=photograph_id, keep_both=keep_both)
    verb = "Keep both patients" if keep_both else "Accept it"
    return confirm_then(current_user, change, shown, verb, {"keep_both": keep_both}, "/operations")


@api.post("/photographs/{photograph_id}/withdraw")
def withdraw_a_photograph(
    current_user: Administrator, photograph_id: Id, body: Withdrawing, dry_run: bool = False
) -> Effects:
    """Lets an administrator withdraw a photograph for good, with every result and signature that used it."""
    return effects_of(
        current_user, partial(withdrawal.withdraw, photograph_id=photograph_id, reason=body.reason), dry_run
    )


@api.post("/photographs/{photograph_id}/accept")
def accept_a_held_photograph(
    current_user: Administrator, photograph_id: Id, keep_both: bool = False, dry_run: bool = False
) -> Effects:
    """Lets an administrator accept a held photograph.

    Any other photograph that has its instance UID is withdrawn, unless `keep_both` is given.
    """
    return effects_of(
        current_user, partial(withdrawal.accept, photograph_id=photograph_id, keep_both=keep_both), dry_run
    )


def _retry(current_user: CurrentUser, study_ids: list[int], back_to: Trouble | None) -> Response:
    count = 0
    for study_id in study_ids:
        count += retry(current_user.store, study_id, current_user.user.full_name)
        current_user.audit("retried", study_id)
    return RedirectResponse(f"/operations?retried={count}{f'&only={back_to}' if back_to else ''}", 303)
