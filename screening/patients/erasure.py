"""Erasing one patient: their rows, files and search terms, and their name in the audit log."""

from collections import Counter
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Table, delete, or_, select, update
from sqlalchemy.orm import Session

from screening.dicom.contact import Contact
from screening.errors import StaleError
from screening.pathway.describing import describe
from screening.pathway.loading import misfiled_as, visits_of
from screening.patients import matching, traces
from screening.patients.administration import AdministrativeChange, name, name_study
from screening.patients.collisions import studies_sharing
from screening.patients.identity import doubts
from screening.store import audit
from screening.store.access_tables import AuditEntry
from screening.store.contacts import contact_of
from screening.store.database import lock_patients, lock_study
from screening.store.patient_tables import Patient
from screening.store.peer_tables import Erased, RestoreHold
from screening.store.schema import metadata
from screening.store.tables import Backfill, FlaggedPicture, Study
from screening.store.terms import DeliveryState, FollowUpState, PhotographState, today


def erase(change: AdministrativeChange, person_id: int) -> None:
    """Remove everything of a patient's from this service. The effects list what other systems still hold."""
    change.erases = True
    if not change.session.get(Patient, person_id) and audit.erasure_of(change.session, person_id):
        change.effects.append(f"Record {person_id} was erased before. If that was stopped part way, this finishes it.")
        return
    still_held: list[str] = []
    for misfiled in _erase_record(change, person_id, still_held):
        _erase_record(change, misfiled, still_held)
    change.effects += [*still_held, "Still held elsewhere: backups, exports and letters that were made before now."]


def _erase_record(change: AdministrativeChange, person_id: int, still_held: list[str]) -> list[int]:
    """Erase a record and those merged into it. Returns the records that were only ever this patient, misfiled."""
    session = change.session
    (patient,) = lock_patients(session, person_id)
    if patient.merged_into:
        raise StaleError(f"Record {patient.id} was merged into record {patient.survivor.id}. Erase that one.")
    studies = [lock_study(session, study.id) for study in visits_of(session, patient.id)]
    records = [(record.id, record.site, record.demographics) for record in patient.records]
    change.effects += [f"Erased: the record of {name(demographics)}." for _, _, demographics in records]
    if orders := matching.orders_of(session, patient):
        change.effects.append(f"Erased: the patient's orders ({len(orders)}).")
    if contact_of(session, patient) != Contact():
        change.effects.append("Erased: the patient's address and their doctor's.")
    sharing: set[int] = set()
    for study in studies:
        traces.require_withdrawals_sent(session, study)
        _account_for(change, study)
        still_held += _still_held(study)
        _keep_grave_grades(change, study)
        sharing.update(studies_sharing(session, study))
    for each in studies or (None,):
        change.audit(audit.ERASED, each.id if each else None, audit.name_records(*(number for number, _, _ in records)))
    known_as = {demographics for _, _, demographics in records} | {study.demographics for study in studies}
    strays = traces.erase_pictures(change, patient.id, studies)
    traces.erase_demographics(change, patient.id, known_as)
    traces.erase_mentions(change, patient.id, known_as)
    others = {
        each.study.patient for each in strays if not doubts(each.study.patient.demographics, patient.demographics)
    }
    misfiled = sorted(each.id for each in others if not matching.has_studies(session, each))

    ids, uids = {study.id for study in studies}, [uid for study in studies for uid in study.study_uids]
    session.flush()
    session.expunge_all()
    # An export's entry from release 0.1.0 may quote the search that it was made with.
    session.execute(update(AuditEntry).where(AuditEntry.detail.contains("search=")).values(detail="A search"))
    for table in (Backfill, RestoreHold):
        session.execute(delete(table).where(table.study_uid.in_(uids)))
    for digest in Erased.digests_of(uids, known_as):
        session.merge(Erased(digest=digest, day=today()))
    delete_rows(session, metadata.tables["studies"], Study.id.in_(ids))
    delete_rows(session, metadata.tables["patients"], Patient.id.in_([record for record, _, _ in records]))
    for other in sorted(sharing - ids):
        lock_study(session, other)  # It may have been waiting on a held photograph of this patient's.
    for _, site, demographics in records:
        matching.mark_doubts(session, change.settings, site, demographics)
    return misfiled


def _account_for(change: AdministrativeChange, study: Study) -> None:
    change.study_ids.add(study.id)
    signatures = len({revision.review_id for revision in study.revisions} - {None})
    counts = f"photographs: {len(study.photographs)}; signatures: {signatures}"
    change.effects.append(f"Erased: {name_study(study)}, taken on {study.taken_at.date()} ({counts}).")
    change.effects += [
        f"Erased while unfinished, from study {study.id}. {describe(each)}."
        for each in study.follow_ups
        if each.state is not FollowUpState.CLOSED
    ]
    change.unwanted_files += [file for each in study.photographs for file in (each.file, each.close_up_file)]
    change.unwanted_files += [result.file for revision in study.revisions for result in revision.results]


def _still_held(study: Study) -> Iterator[str]:
    """Say what each other system has of a study, which it knows by its UID."""
    items = [
        item for each in study.deliveries for item in each.items if item.state is DeliveryState.SENT or item.unanswered
    ]
    for where in sorted({item.delivery.destination for item in items}):
        kinds = Counter(each.kind for each in {item.result for item in items if item.delivery.destination == where})
        held = ", ".join(f"{count} {kind.upper()}" for kind, count in sorted(kinds.items()))
        yield f"Still held by {where}: {held}, in study {study.uid}."
    senders = ", ".join(sorted({photograph.sender for photograph in study.photographs}))
    yield f"Still held by whatever sent them ({senders}): the photographs of study {' and '.join(study.study_uids)}."


def _keep_grave_grades(change: AdministrativeChange, study: Study) -> None:
    """Keep a reader's high or suspect by each picture's digest, so that a misfiled one cannot come back as low."""
    signed = study.signed_revision
    flagged = signed.findings if signed and signed.grade and signed.grade.flagged else []
    grades = {each.photograph.fingerprint: study.signed_grade for each in flagged if each.photograph.file}
    for each in study.photographs:
        if each.state is PhotographState.WITHDRAWN and each.file and (grade := misfiled_as(change.session, [each])):
            grades.setdefault(each.fingerprint, grade)
    for fingerprint, kept in grades.items():
        change.session.merge(FlaggedPicture(fingerprint=fingerprint, grade=kept))
    if grades:
        change.effects.append(
            f"Kept: a digest of each picture of study {study.id} that a reader flagged, with the grade and nothing "
            "else. If the picture is someone else's, the grade will reach them with it."
        )


def delete_rows(session: Session, table: Table, condition: ColumnElement[bool]) -> None:
    """Delete rows, after every row that refers to them, so that a table added later cannot be forgotten here."""
    for child in reversed(metadata.sorted_tables):
        keys = [key for key in child.foreign_keys if key.column.table is table and child is not table]
        if keys:
            delete_rows(session, child, or_(*(key.parent.in_(select(key.column).where(condition)) for key in keys)))
    session.execute(delete(table).where(condition))
