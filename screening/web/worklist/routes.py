"""The worklist page, and the routes that lead a reader to the next study."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from screening.store.database import lock_names
from screening.store.tables import Study
from screening.store.visibility import limit_to
from screening.web import pictures, presence
from screening.web.auth.current_user import Reader, SignedIn
from screening.web.fields import Id
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.study import drafts, reading
from screening.web.worklist import queries
from screening.web.worklist.queries import Selection

router = APIRouter()


class Listed(Selection):
    """A selection. `passed` says that every unread study was skipped, or is open in another reader's browser."""

    passed: bool = Field(False, exclude=True)


class Onward(Selection):
    """A selection, and the studies that the reader has skipped."""

    skip: list[Id] = Field([], max_length=500, exclude=True)


@router.get("/")
def worklist_page(current_user: SignedIn, selection: Annotated[Listed, Query()]) -> Response:
    if not current_user.is_reader:
        return RedirectResponse(current_user.home, 303)
    with current_user.read() as session:
        studies, after = queries.page(session, selection)
        sent = queries.sent_to_pacs(session, current_user.store.settings, studies)
        counts, cameras = queries.unread_counts(session, selection.old), queries.cameras(session)
        open_with = presence.open_elsewhere(session, current_user.user)
        drafted = drafts.drafted(session, current_user.user, [study.id for study in studies])
    current_user.audit_list(study.id for study in studies)
    return render(
        current_user.request,
        "worklist.html",
        selection=selection,
        studies=studies,
        after=after,
        sent=sent,
        counts=counts,
        cameras=cameras,
        open_with=open_with,
        drafted=drafted,
        sites=current_user.own_sites,
    )


@router.get("/next")
def next_study(current_user: Reader, onward: Annotated[Onward, Query()]) -> Response:
    """Lead to the most urgent study, and claim it at once: a colleague may be asking at the same moment."""
    with current_user.store.write() as session:
        limit_to(session, current_user.sites)
        lock_names(session, "presence")
        passed = {*onward.skip, *presence.open_elsewhere(session, current_user.user)}
        if study_id := queries.next_unread(session, onward, passed, current_user.user.id):
            presence.note_open(session, current_user.user, study_id)
            address = f"/studies/{study_id}?{onward.to_read.query()}"
        else:
            address = (
                f"/?{onward.to_read.query(passed=bool(queries.next_unread(session, onward, (), current_user.user.id)))}"
            )
    return RedirectResponse(address.rstrip("?"), 303)


@router.post("/next", status_code=204)
def prepare_next_study(current_user: Reader, onward: Annotated[Onward, Query()]) -> None:
    """Decode the pictures of the study that is likely to come next, while the reader looks at this one."""
    with current_user.read() as session:
        passed = {*onward.skip, *presence.open_elsewhere(session, current_user.user)}
        study_id = queries.next_unread(session, onward, passed, current_user.user.id)
        frames = reading.first_pictures(find(session, Study, study_id)) if study_id else []
    pictures.prepare(current_user, frames)
