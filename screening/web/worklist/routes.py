"""The worklist page, and the way from one study to the next."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from screening.store.database import lock_names
from screening.store.tables import Study
from screening.store.visibility import limit_to
from screening.web import pictures, presence
from screening.web.auth.visitor import Reader, SignedIn
from screening.web.fields import Id
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.study import drafts, reading
from screening.web.worklist import queries
from screening.web.worklist.queries import Selection

router = APIRouter()


class Listed(Selection):
    """A selection, and whether the way to the next study found only studies that are skipped or open elsewhere."""

    passed: bool = Field(False, exclude=True)


class Onward(Selection):
    """A selection, and the studies that the reader has skipped."""

    skip: list[Id] = Field([], max_length=500, exclude=True)


@router.get("/")
def worklist_page(visitor: SignedIn, selection: Annotated[Listed, Query()]) -> Response:
    if not visitor.is_reader:
        return RedirectResponse(visitor.home, 303)
    with visitor.read() as session:
        studies, after = queries.page(session, selection)
        sent = queries.sent_to_pacs(session, visitor.store.settings, studies)
        counts, cameras = queries.unread_counts(session, selection.old), queries.cameras(session)
        open_with = presence.open_elsewhere(session, visitor.user)
        drafted = drafts.drafted(session, visitor.user, [study.id for study in studies])
    visitor.audit_list(study.id for study in studies)
    return render(
        visitor.request,
        "worklist.html",
        selection=selection,
        studies=studies,
        after=after,
        sent=sent,
        counts=counts,
        cameras=cameras,
        open_with=open_with,
        drafted=drafted,
        sites=visitor.own_sites,
    )


@router.get("/next")
def next_study(visitor: Reader, onward: Annotated[Onward, Query()]) -> Response:
    """Lead to the most urgent study, and claim it at once: a colleague may be asking at the same moment."""
    with visitor.store.write() as session:
        limit_to(session, visitor.sites)
        lock_names(session, "presence")
        passed = {*onward.skip, *presence.open_elsewhere(session, visitor.user)}
        if study_id := queries.next_unread(session, onward, passed, visitor.user.id):
            presence.note_open(session, visitor.user, study_id)
            address = f"/studies/{study_id}?{onward.to_read.query()}"
        else:
            address = (
                f"/?{onward.to_read.query(passed=bool(queries.next_unread(session, onward, (), visitor.user.id)))}"
            )
    return RedirectResponse(address.rstrip("?"), 303)


@router.post("/next", status_code=204)
def prepare_next_study(visitor: Reader, onward: Annotated[Onward, Query()]) -> None:
    """Decode the pictures of the study that is likely to come next, while the reader looks at this one."""
    with visitor.read() as session:
        passed = {*onward.skip, *presence.open_elsewhere(session, visitor.user)}
        study_id = queries.next_unread(session, onward, passed, visitor.user.id)
        frames = reading.first_pictures(find(session, Study, study_id)) if study_id else []
    pictures.prepare(visitor, frames)
