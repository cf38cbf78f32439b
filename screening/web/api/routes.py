"""The JSON API. Each function's name and docstring are its entry on the OpenAPI page."""

from io import BytesIO
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydicom import dcmread

from screening.pipeline.building import build_objects
from screening.reading import signing
from screening.reading.proposing import SIGNABLE
from screening.settings import ResultKind
from screening.store import audit
from screening.store.tables import Study
from screening.web.api import records
from screening.web.api.spreadsheet import worklist_csv, worklist_workbook
from screening.web.auth.current_user import Reader
from screening.web.decoding import decoder_of
from screening.web.fields import Id
from screening.web.rows import find
from screening.web.workbook import Workbook
from screening.web.worklist import queries as worklist
from screening.web.worklist.queries import Selection

router = APIRouter(prefix="/api")


class Csv(StreamingResponse):
    media_type = "text/csv"


class Pdf(Response):
    media_type = "application/pdf"


@router.get("/studies")
def list_studies(current_user: Reader, selection: Annotated[Selection, Query()]) -> records.StudyPage:
    """Gives studies fifty at a time. Unread ones come in the worklist's order, and any others newest first."""
    with current_user.read() as session:
        studies, after = worklist.page(session, selection)
        sent = worklist.sent_to_pacs(session, current_user.store.settings, studies)
    current_user.audit_list(study.id for study in studies)
    return records.StudyPage(
        studies=[records.StudySummary.of(study, sent[study.id]) for study in studies],
        next=after and f"/api/studies?{selection.query(after=after)}",
    )


@router.get("/studies.csv", response_class=Csv)
def export_studies(current_user: Reader, selection: Annotated[Selection, Query()]) -> Response:
    """Gives the whole list of studies as CSV, for a program. A spreadsheet would turn some IDs into numbers."""
    attachment = {"Content-Disposition": 'attachment; filename="studies.csv"'}
    return Csv(worklist_csv(current_user, selection), headers=attachment)


@router.get("/studies.xlsx", response_class=Workbook)
def export_a_spreadsheet(current_user: Reader, selection: Annotated[Selection, Query()]) -> Response:
    """Gives the whole list of studies as an Excel workbook with typed cells. Times are in the server's zone."""
    return worklist_workbook(current_user, selection)


@router.get("/studies/{study_id}")
def get_a_study(current_user: Reader, study_id: Id) -> records.StudyDetail:
    """Gives the study with every revision's outlines, measures and reasons, and its history."""
    with current_user.read() as session:
        study = find(session, Study, study_id)
        detail = records.StudyDetail.of(
            study, worklist.sent_to_pacs(session, current_user.store.settings, [study])[study.id]
        )
    current_user.audit(audit.VIEWED, study_id)
    return detail


@router.get("/studies/{study_id}/report.pdf", response_class=Pdf)
def get_a_report(current_user: Reader, study_id: Id) -> Response:
    """Gives the newest revision's report as a PDF."""
    with current_user.read() as session:
        study = find(session, Study, study_id)
        if study.state not in SIGNABLE:
            raise HTTPException(404, f"The study is {study.state}, so it has no report.")
        revision = study.revisions[-1]
    (report,) = build_objects(current_user.store, revision.id, {ResultKind.PDF}, decoder_of(current_user.request).run)
    current_user.audit("exported PDF", study_id, f"Revision {revision.number}")
    name = f"study-{study_id}-revision-{revision.number}.pdf"
    document = dcmread(BytesIO(report.content)).EncapsulatedDocument
    return Pdf(document, headers={"Content-Disposition": f'inline; filename="{name}"'})


@router.post("/studies/{study_id}/review")
def sign_a_study(current_user: Reader, study_id: Id, decision: signing.Decision) -> records.Signed:
    """Signs the named revision in the caller's name, with any corrections, and sends the new revision out.

    The answer is 409 if there is a newer revision.
    """
    with current_user.store.write() as session:
        find(session, Study, study_id)
        signer = signing.Signer(current_user.user.full_name, current_user.user.id)
        revision = signing.sign(session, current_user.store.settings, study_id, decision, signer)
        current_user.did(session, "signed", study_id, f"Revision {revision.number}: {revision.grade}")
    return records.Signed(revision=revision.number, grade=revision.grade)
