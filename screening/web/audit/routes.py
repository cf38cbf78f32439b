"""The audit log's page, its API and its export."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from screening.store import audit
from screening.store.terms import now
from screening.web.api.records import Record
from screening.web.audit import queries
from screening.web.audit.queries import Question
from screening.web.auth.current_user import Administrator, CurrentUser
from screening.web.rendering import render
from screening.web.workbook import Cell, Workbook, workbook

router = APIRouter()
api = APIRouter(prefix="/api")
Asked = Annotated[Question, Query()]


def _refuse_blanks(_: Administrator, request: Request) -> None:
    """Refuse a program's blank filter, which would otherwise be left out and so give everyone's entries."""
    for name in ("patient_id", "person_id", "study", "user"):
        if not request.query_params.get(name, "left out").strip():
            raise HTTPException(422, f"{name} is blank, and so names no one.")


class AuditRecord(Record):
    id: int
    at: datetime
    user: str
    address: str
    action: str
    study_id: int | None
    detail: str


@router.get("/audit")
def audit_page(current_user: Administrator, question: Asked) -> Response:
    with current_user.read() as session:
        entries, studies = queries.entries(session, question), queries.studies_asked_about(session, question)
    more = len(entries) == queries.PAGE_SIZE
    return render(current_user.request, "audit.html", entries=entries, question=question, studies=studies, more=more)


@router.get("/audit/export")
def export_from_the_page(current_user: Administrator, question: Asked) -> Response:
    """Export what the form's fields ask, whether or not they were applied. An empty field is no filter."""
    return export_audit_entries(current_user, question)


@api.get("/audit", dependencies=[Depends(_refuse_blanks)])
def list_audit_entries(current_user: Administrator, question: Asked) -> list[AuditRecord]:
    """Gives an administrator the audit log, a hundred entries at a time and newest first.

    A patient's or a study's entries include the lists, exports and backups that held it.
    """
    with current_user.read() as session:
        return [AuditRecord.model_validate(entry) for entry in queries.entries(session, question)]


@api.get("/audit.xlsx", response_class=Workbook, dependencies=[Depends(_refuse_blanks)])
def export_audit_entries(current_user: Administrator, question: Asked) -> Response:
    """Gives an administrator every page of the same list, as an Excel workbook whose second sheet has the filters."""
    rows = (entry.model_dump().values() for entry in _every_entry(current_user, question))
    with current_user.read() as session:
        studies = queries.studies_asked_about(session, question)
    about: dict[str, Cell] = {**question.in_words, "Exported by": current_user.user.name, "Exported at": now()}
    if studies is not None:
        about["Studies that this covers"] = ", ".join(map(str, studies)) or "None"
    if current_user.sites is not None:
        about["Sites"] = ", ".join(sorted(current_user.sites))
    exported = workbook("audit", tuple(AuditRecord.model_fields), rows, about)
    with current_user.store.write() as session:
        entry = current_user.actor.did(session, "exported the audit log", detail=question.query(patient_id=None))
        audit.cover(session, entry, studies or ())
    return exported


def _every_entry(current_user: CurrentUser, question: Question) -> Iterator[AuditRecord]:
    while True:
        with current_user.read() as session:
            page = queries.entries(session, question, 5000)
        if not page:
            return
        yield from map(AuditRecord.model_validate, page)
        question = question.model_copy(update={"before": page[-1].id})
