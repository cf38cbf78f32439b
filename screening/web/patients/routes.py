"""A patient's page and API: their visits and follow-ups, and an administrator's changes to their record."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from screening.pathway.loading import follow_ups_of, visits_of
from screening.patients import correcting, erasure, matching
from screening.patients.administration import AdministrativeChange
from screening.patients.identity import doubts
from screening.patients.traces import unfinished_withdrawal
from screening.store.contacts import contact_of
from screening.store.database import lock_patients
from screening.store.patient_tables import Patient
from screening.store.tables import Review
from screening.store.terms import StudyState
from screening.web.auth.current_user import Administrator, CurrentUser, FrontDesk
from screening.web.confirming import Effects, Shown, confirm_then, effects_of
from screening.web.fields import Id
from screening.web.front_desk.handled import Undo, just_handled
from screening.web.front_desk.records import FollowUpRecord
from screening.web.patients import records
from screening.web.patients.records import OtherRecord, PatientDemographics
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.versions import require_version, version_of

router = APIRouter(prefix="/patients")
api = APIRouter(prefix="/api/patients")
MOST_DOUBTS = 10


class DemographicsForm(PatientDemographics):
    csrf: str
    version: str = ""
    shown: str | None = None


@router.get("/{person_id}")
def patient_page(current_user: FrontDesk, person_id: Id, handled: Id | None = None, undo: Undo = "") -> Response:
    with current_user.read() as session:
        patient = find(session, Patient, person_id)
        if patient.merged_into:
            return RedirectResponse(f"/patients/{patient.survivor.id}", 303)
        visits, others = (
            visits_of(session, person_id),
            matching.doubted_with(session, current_user.store.settings, patient),
        )
        page = render(
            current_user.request,
            "patient.html",
            patient=patient,
            version=version_of(patient.demographics),
            handled=just_handled(session, handled, undo),
            visits=visits[::-1],
            follow_ups=sorted(follow_ups_of(session, person_id), key=lambda each: (each.ending is not None, -each.id)),
            doubts={other: doubts(patient.demographics, other.demographics) for other in others[:MOST_DOUBTS]},
            more_doubts=len(others[MOST_DOUBTS:]),
            contact=contact_of(session, patient),
            filed_otherwise=[
                each
                for each in visits
                if each.state is not StudyState.WITHDRAWN and doubts(each.demographics, patient.demographics)
            ],
            not_yet=next(filter(None, (unfinished_withdrawal(session, each) for each in visits)), None),
            one_eye=patient.only_eye_review_id and session.get(Review, patient.only_eye_review_id),
        )
    current_user.audit_patient(person_id, (study.id for study in visits))
    return page


@router.post("/{person_id}/correct")
def correct_from_the_page(
    current_user: Administrator, person_id: Id, form: Annotated[DemographicsForm, Form()]
) -> Response:
    correct = _on(current_user, correcting.correct, person_id, demographics=form.demographics)

    def operation(change: AdministrativeChange) -> None:
        (patient,) = lock_patients(change.session, person_id)
        require_version(form.version, version_of(patient.demographics), "The patient's details")
        correct(change)

    fields = form.model_dump(exclude={"csrf", "shown"})
    return confirm_then(current_user, operation, form.shown, "Correct the details", fields, f"/patients/{person_id}")


@router.post("/{person_id}/merge")
def merge_from_the_page(
    current_user: Administrator, person_id: Id, other: Annotated[Id, Form()], shown: Shown = None
) -> Response:
    operation = _on(current_user, correcting.merge, other, person_id)
    return confirm_then(current_user, operation, shown, "Merge the records", {"other": other}, f"/patients/{person_id}")


@router.post("/{person_id}/keep-apart")
def part_from_the_page(
    current_user: Administrator, person_id: Id, other: Annotated[Id, Form()], shown: Shown = None
) -> Response:
    operation = _on(current_user, correcting.keep_apart, person_id, other)
    return confirm_then(current_user, operation, shown, "Keep them apart", {"other": other}, f"/patients/{person_id}")


@router.post("/{person_id}/unmerge")
def unmerge_from_the_page(current_user: Administrator, person_id: Id, shown: Shown = None) -> Response:
    operation = _on(current_user, correcting.unmerge, person_id)
    return confirm_then(current_user, operation, shown, "Undo the merge", {}, f"/patients/{person_id}")


@router.post("/{person_id}/erase")
def erase_from_the_page(current_user: Administrator, person_id: Id, shown: Shown = None) -> Response:
    back = "/" if shown else f"/patients/{person_id}"
    return confirm_then(current_user, _on(current_user, erasure.erase, person_id), shown, "Erase for good", {}, back)


@api.get("/{person_id}")
def get_a_patient(current_user: FrontDesk, person_id: Id) -> records.PatientRecord:
    """Gives a patient's record, with the numbers of their studies and all of their follow-ups."""
    with current_user.read() as session:
        patient, visits = find(session, Patient, person_id), visits_of(session, person_id)
        found = records.PatientRecord.model_validate(patient)
        found.merged_records = [each.id for each in patient.merged]
        found.in_doubt_with = [each.id for each in matching.doubted_with(session, current_user.store.settings, patient)]
        found.studies = [study.id for study in visits]
        found.follow_ups = [FollowUpRecord.model_validate(each) for study in visits for each in study.follow_ups]
    current_user.audit_patient(person_id, found.studies)
    return found


@api.put("/{person_id}")
def correct_a_patient(
    current_user: Administrator, person_id: Id, body: PatientDemographics, dry_run: bool = False
) -> Effects:
    """For administrators. Replaces the details. Results under the old ones are withdrawn and sent again."""
    return effects_of(
        current_user, _on(current_user, correcting.correct, person_id, demographics=body.demographics), dry_run
    )


@api.post("/{person_id}/merge")
def merge_two_records(current_user: Administrator, person_id: Id, body: OtherRecord, dry_run: bool = False) -> Effects:
    """For administrators. Merges the other record into this one."""
    return effects_of(current_user, _on(current_user, correcting.merge, body.other, person_id), dry_run)


@api.post("/{person_id}/keep-apart")
def keep_two_records_apart(
    current_user: Administrator, person_id: Id, body: OtherRecord, dry_run: bool = False
) -> Effects:
    """For administrators. Settles a doubt: the two records are two people."""
    return effects_of(current_user, _on(current_user, correcting.keep_apart, person_id, body.other), dry_run)


@api.post("/{person_id}/unmerge")
def undo_a_merge(current_user: Administrator, person_id: Id, dry_run: bool = False) -> Effects:
    """For administrators. Separates this record from the one that it was merged into."""
    return effects_of(current_user, _on(current_user, correcting.unmerge, person_id), dry_run)


@api.delete("/{person_id}")
def erase_a_patient(current_user: Administrator, person_id: Id, dry_run: bool = False) -> Effects:
    """Lets an administrator erase a patient. It cannot be undone. The effects list what other systems still hold."""
    return effects_of(current_user, _on(current_user, erasure.erase, person_id), dry_run)


def _on(
    current_user: CurrentUser, operation: Callable[..., None], *person_ids: int, **more: object
) -> Callable[[AdministrativeChange], None]:
    """Bind a change to patients, once they are known to be there."""
    with current_user.read() as session:
        for person_id in person_ids:
            find(session, Patient, person_id)
    return lambda change: operation(change, *person_ids, **more)
