"""The study page, and what it asks for while a reader works: previews, and keeping their draft and their place."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response

from screening.pathway.loading import history_of
from screening.patients.collisions import filed_under_another, held_against
from screening.reading.deciding import Choices
from screening.reading.proposing import SIGNABLE, Draft, Proposal, propose
from screening.reading.revisions import offered_findings
from screening.reading.second_reading import reading_of
from screening.reading.signing import choices_for
from screening.settings import Settings
from screening.store import audit
from screening.store.patient_tables import Patient
from screening.store.tables import Study
from screening.web import presence
from screening.web.auth.current_user import CurrentUser, Reader
from screening.web.fields import Id
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.study import drafts, form, reading
from screening.web.study.comparing import earlier_photographs
from screening.web.worklist import queries as worklist
from screening.web.worklist.queries import Selection

router = APIRouter()


@router.get("/studies/{study_id}")
def study_page(current_user: Reader, study_id: Id, selection: Annotated[Selection, Query()]) -> Response:
    settings = current_user.store.settings
    with current_user.read() as session:
        study = find(session, Study, study_id)
        revision = study.revisions[-1] if study.revisions else None
        findings = offered_findings(study) if revision and revision.verdict else []
        assessments = {finding.photograph_id: finding.assessment for finding in findings}
        proposal = Proposal.of(assessments, study.circumstances, settings.floors)
        offered = proposal.verdict if findings else None
        verdict = offered if study.second_look else revision.verdict if revision else None
        choices = _choices(current_user, study, proposal) if study.state in SIGNABLE else None
        visits = reading.visits(session, study)
        page = render(
            current_user.request,
            "study.html",
            study=study,
            selection=selection,
            revision=revision,
            verdict=verdict,
            compared=earlier_photographs(session, study.circumstances, offered) if offered else {},
            second=reading_of(session, study),
            rules=form.rules(choices) if choices else {},
            steps=form.step_options(choices) if choices else [],
            held=held_against(session, study),
            doubled_in=filed_under_another(session, study),
            assessments=assessments,
            panes=reading.panes(study, verdict, assessments) if verdict else [],
            signable=choices is not None,
            visits=visits,
            earlier=reading.last_measured(visits, before=study),
            unread=sum(worklist.unread_counts(session, study.backfill).values()),
            sent=worklist.sent_to_pacs(session, settings, [study])[study.id],
            also_reading=presence.open_elsewhere(session, current_user.user).get(study.id),
            drafts=drafts.as_json(drafts.saved(session, current_user.user, study_id)),
            based_on=drafts.basis_of(study),
            signatures=reading.signatures(study),
            viewer=_viewer_link(settings, study),
        )
    current_user.audit(audit.VIEWED, study_id)
    current_user.audit_list(visit.id for visit in visits if visit.id != study_id)
    with current_user.store.write() as session:
        presence.note_open(session, current_user.user, study_id)
    return page


@router.post("/studies/{study_id}/preview")
def preview(current_user: Reader, study_id: Id, draft: Draft) -> Response:
    """Render the parts of the page that a correction changes. The browser does no measuring of its own."""
    with current_user.read() as session:
        study = find(session, Study, study_id)
        proposal = propose(session, study, draft, current_user.store.settings.floors)
        panes = reading.panes(study, proposal.verdict, proposal.assessments)
        compared = earlier_photographs(session, proposal.circumstances, proposal.verdict)
        rules = form.rules(_choices(current_user, study, proposal))
    current_user.audit(audit.VIEWED, study_id)
    return render(
        current_user.request, "preview.html", verdict=proposal.verdict, panes=panes, compared=compared, rules=rules
    )


@router.put("/studies/{study_id}/draft", status_code=204)
def save_draft(current_user: Reader, study_id: Id, draft: drafts.PageDraft) -> None:
    """Store the page's draft. An empty one only deletes those that it replaces."""
    with current_user.store.write() as session:
        find(session, Study, study_id)
        drafts.save(session, current_user.user, study_id, draft)


@router.put("/studies/{study_id}/presence", status_code=204)
def still_reading(current_user: Reader, study_id: Id) -> None:
    with current_user.store.write() as session:
        find(session, Study, study_id)
        presence.note_open(session, current_user.user, study_id)


def _choices(current_user: CurrentUser, study: Study, proposal: Proposal) -> Choices:
    """Read the patient's history at every site, as signing does, and not only at the reader's own."""
    with current_user.store.read() as session:
        history = history_of(session, session.get_one(Patient, study.person_id))
    return choices_for(history, study, proposal, current_user.user.id, current_user.store.settings.floors)


def _viewer_link(settings: Settings, study: Study) -> str | None:
    link = settings.viewer_url
    for name, value in (
        ("study_uid", study.uid),
        ("accession", study.accession_number),
        ("patient_id", study.patient_id),
    ):
        link = link and link.replace(f"{{{name}}}", quote(value, safe=""))
    return link
