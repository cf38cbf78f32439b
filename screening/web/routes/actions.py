"""The front desk's list of what readers have asked for."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from screening.eye.terms import Action
from screening.web import front_desk
from screening.web.fields import Id
from screening.web.rendering import render
from screening.web.visitor import SignedIn

router = APIRouter()


@router.get("/actions")
def actions_page(
    visitor: SignedIn, action: Action = Action.REFER, done: bool = False, after: Id | None = None
) -> Response:
    with visitor.store.read() as session:
        rows = front_desk.recently_done(session) if done else front_desk.to_do(session, action, after)
        counts = front_desk.counts(session)
    visitor.audit_list(study.id for study, _ in rows)
    more = not done and len(rows) == front_desk.PAGE_SIZE
    return render(visitor.request, "actions.html", rows=rows, action=action, done=done, more=more, counts=counts)


@router.post("/actions/{study_id}")
def tick_off(
    visitor: SignedIn, study_id: Id, revision: Annotated[int, Form()], done: Annotated[bool, Form()]
) -> Response:
    with visitor.store.write() as session:
        action = front_desk.mark(session, study_id, revision, done, visitor.user.full_name)
        visitor.did(session, "marked an action done" if done else "marked an action not done", study_id, action)
    return RedirectResponse(f"/actions?action={action}", 303)
