"""Putting a patient's record right: correcting details, merging two records or keeping them apart, and undoing that."""

from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import delete
from sqlalchemy.orm import Session

from screening.dicom.contact import Contact
from screening.dicom.header import Demographics
from screening.errors import ScreeningError, StaleError
from screening.eye.dates import check_birth_date
from screening.eye.reasons import Code, because
from screening.eye.terms import WithdrawalCause
from screening.pathway.loading import visits_of
from screening.patients import matching
from screening.patients.administration import AdministrativeChange, name, name_study
from screening.patients.identity import FIELD_NAMES, doubtful_fields, doubts, one_sitting
from screening.patients.indexing import index_again
from screening.patients.removals import wrong_at_source
from screening.reading.revisions import issue_again, results_resting_on, take_back
from screening.settings.peers import MESSAGES
from screening.store.contacts import contact_of, update_contact
from screening.store.database import lock_patients, lock_study
from screening.store.deliveries import send_again_by_fhir
from screening.store.order_tables import PatientContact
from screening.store.patient_tables import KeptApart, Patient
from screening.store.tables import Study
from screening.store.terms import StudyState, today


def correct(change: AdministrativeChange, person_id: int, demographics: Demographics) -> None:
    """Correct a patient's details, in their record and their studies, and so at every destination."""
    (patient,) = _lock_survivors(change, person_id)
    typed: dict[str, Any] = {
        field: text.strip() for field, text in asdict(demographics).items() if isinstance(text, str)
    }
    before, demographics = patient.demographics, replace(replace(demographics, **typed), accession_number="")
    changes = {field: value for field, value in asdict(demographics).items() if value != getattr(before, field)}
    _check(changes)
    if changes:
        matching.set_demographics(patient, demographics)
        change.effects.append(f"Corrected: the record of {name(before)}, to {name(demographics)}.")
    for study in visits_of(change.session, patient.id):
        # A merge leaves studies under the other record's name, birth date or sex.
        wanted = changes | {
            field: getattr(demographics, field) for field in doubtful_fields(study.demographics, demographics)
        }
        stands = study.state is not StudyState.WITHDRAWN
        if wanted and stands:
            refile(change, lock_study(change.session, study.id), replace(study.demographics, **wanted))
        if fields := wanted if stands else changes:
            change.audit("corrected a patient's details", study.id, ", ".join(FIELD_NAMES[field] for field in fields))
    _settle(change, patient, before)
    if changes and (others := matching.doubted_with(change.session, change.settings, patient)):
        who = f"record {others[0].id} has" if len(others) == 1 else f"{len(others)} other records have"
        change.effects.append(f"In doubt, until you merge them or keep them apart: {who} that ID too.")


def _check(changes: dict[str, Any]) -> None:
    if any(
        len(text) > 64 or not text.isprintable() or "\\" in text for text in changes.values() if isinstance(text, str)
    ):
        raise ScreeningError("A name or an ID has at most 64 characters, and no backslash or control character.")
    if any(changes.get(field) == "" for field in ("patient_id", "patient_name")):
        raise ScreeningError("A correction cannot leave the ID or the name blank. Give every detail, changed or not.")
    check_birth_date(changes.get("birth_date"), today())


def correct_study(change: AdministrativeChange, study: Study, demographics: Demographics) -> None:
    """Correct one locked study, and with it either its patient's record or whose study it is."""
    session, before, own = change.session, study.patient, study.filed_under
    if demographics == study.demographics:
        return
    was, sent_before = own.demographics, study.demographics
    refile(change, study, demographics)
    alone = (
        len(visits_of(session, before.id)) == 1 and len(before.records) == 1 and not matching.orders_of(session, before)
    )
    doubtful = doubtful_fields(was, demographics)
    still_fits = one_sitting(was, replace(demographics, issuer=was.issuer))
    found = None if still_fits else matching.find_patient(session, change.settings, study.site, demographics)
    # The record had the very birth date or sex that is corrected. Another name may mean another person.
    shared = "patient_name" not in doubtful and all(
        getattr(sent_before, each) == getattr(was, each) for each in doubtful
    )
    if found is None and (alone or still_fits or (doubtful and shared)):
        matching.update_demographics(own, demographics)
        _correct_other_visits(change, own, {field: getattr(demographics, field) for field in doubtful})
    else:
        study.filed_under = found or matching.add_patient(session, study.site, demographics)
        (study.patient,) = lock_patients(session, study.filed_under.survivor.id)
    _settle(change, before, was)
    if study.patient is not before:
        _settle(change, study.patient)
        where = f"record {study.patient.id}" if found else "a new record, which shares no history with that one"
        change.effects.append(f"Moved from record {before.id} to {where}: {name_study(study)}.")
        if alone:
            _remove_empty_record(session, own, study.patient)


def _correct_other_visits(change: AdministrativeChange, record: Patient, changes: dict[str, Any]) -> None:
    """Carry a correction of a record's name, birth date or sex to each study that is filed under it."""
    if not changes:
        return
    change.effects.append(f"Corrected: record {record.id}, to {name(record.demographics)}.")
    for study in visits_of(change.session, record.survivor.id):
        if study.filed_under is record and study.state is not StudyState.WITHDRAWN:
            refile(change, lock_study(change.session, study.id), replace(study.demographics, **changes))


def _remove_empty_record(session: Session, record: Patient, successor: Patient) -> None:
    if contact_of(session, successor) == Contact():
        update_contact(session, successor, contact_of(session, record).as_update())
    session.execute(delete(PatientContact).where(PatientContact.person_id == record.id))
    session.execute(delete(KeptApart).where((KeptApart.first_id == record.id) | (KeptApart.second_id == record.id)))
    session.delete(record)


def refile(change: AdministrativeChange, study: Study, demographics: Demographics) -> None:
    """Change the details that a locked study's results go out under: take them back, and issue them again."""
    session, before = change.session, study.demographics
    if demographics == before:
        return
    changed = [field for field, value in asdict(demographics).items() if value != getattr(before, field)]
    for field in changed:
        was, becomes = (getattr(each, field) or "nothing" for each in (before, demographics))
        change.effects.append(f"Corrected: the {FIELD_NAMES[field]} in {name_study(study)}, from {was} to {becomes}.")
    change.note(study, f"Corrected: the {' and the '.join(FIELD_NAMES[field] for field in changed)}.")

    newest, signed = study.revisions[-1] if study.grade else None, study.signed_revision
    as_it_stood = study.state, study.machine_grade
    revisions = [each for each in study.revisions if not (each.withdrawn or each.is_withdrawal)]
    # Under the same ID, a health record takes the next message as a correction.
    kept = frozenset() if {"patient_id", "issuer"} & set(changed) else MESSAGES
    results = results_resting_on(study, revisions, {photograph.id for photograph in study.photographs})
    results = [each for each in results if each.kind not in kept and not each.is_only_copy]
    if revisions or results:
        take_back(session, study, revisions, results, WithdrawalCause.CORRECTED)
    # Release 0.1.0 noted neither, and they were its study's until now.
    for photograph in study.photographs:
        photograph.sent_as = photograph.sent_as or before
    for revision in study.revisions:
        revision.filed_as = revision.filed_as or before
    for field in changed:
        setattr(study, field, getattr(demographics, field))
    if newest:
        for earlier in dict.fromkeys(filter(None, (signed, newest))):
            issue_again(session, study, earlier, because(Code.DETAILS_CORRECTED))
        study.state, study.machine_grade = as_it_stood
        change.effects.append(f"Taken back and sent again, with any signature: the results of {name_study(study)}.")
    if by_hand := wrong_at_source(study):
        change.effects.append(f"For you to do, for study {study.id}: {by_hand}")


def merge(change: AdministrativeChange, person_id: int, into_id: int) -> None:
    """Make two records one patient's. Their studies keep the details that the PACS has them under."""
    merged, survivor = lock_patients(change.session, person_id, into_id)
    if merged.survivor is survivor.survivor:
        raise StaleError("The two records are one patient's already.")
    _require_survivors(merged, survivor)
    merged.merged_into = survivor
    change.effects.append(
        f"Merged: the record of {name(merged.demographics)}, into that of {name(survivor.demographics)}."
    )
    for study in visits_of(change.session, merged.id):
        _move(change, study, survivor, f"Its patient's record {merged.id} was merged into record {survivor.id}.")
        change.audit("merged two patients", study.id, f"Record {merged.id} into {survivor.id}")
        if differing := doubts(study.demographics, survivor.demographics):
            change.effects.append(
                f"Pages and letters follow record {survivor.id}, but the results of study {study.id} went out under "
                f"another {' and '.join(differing)}. Correct the record, even unchanged, to send them again."
            )
    _settle(change, survivor)


def unmerge(change: AdministrativeChange, person_id: int) -> None:
    """Undo a merge. Each study goes back to the record whose details it came with, and to those details."""
    record = change.session.get(Patient, person_id)
    record, survivor = lock_patients(change.session, person_id, record.survivor.id if record else person_id)
    if record.merged_into is None or record.survivor is not survivor:
        raise StaleError(f"Record {person_id} is not merged into another.")
    record.merged_into = None
    change.effects.append(
        f"Separated: the record of {name(record.demographics)}, from that of {name(survivor.demographics)}."
    )
    for study in visits_of(change.session, survivor.id):
        if study.filed_under.survivor is record:
            _move(change, study, record, f"Its patient's record {record.id} was separated from record {survivor.id}.")
            send_again_by_fhir(change.session, study, change.settings)
            refile(change, study, _without_borrowed(study))
            change.audit("undid a merge", study.id, f"Record {record.id} from {survivor.id}")
    _settle(change, survivor)
    _settle(change, record)


def keep_apart(change: AdministrativeChange, person_id: int, other_id: int) -> None:
    """Record that two records under one ID are two people. Merging them overrules it."""
    if person_id == other_id:
        raise ScreeningError("Name two different records.")
    first, second = _lock_survivors(change, *sorted((person_id, other_id)))
    change.session.merge(KeptApart(first_id=first.id, second_id=second.id))
    change.effects.append(f"Kept apart as two people: {name(first.demographics)} and {name(second.demographics)}.")
    for patient in (first, second):
        for study in visits_of(change.session, patient.id):
            change.note(study, f"Records {first.id} and {second.id} were kept apart as two people.")
            change.audit("kept two patients apart", study.id, f"Records {first.id} and {second.id}")
        _settle(change, patient)


def _without_borrowed(study: Study) -> Demographics:
    """Give a study's demographics without what a correction took from the record that it was merged with."""
    own = replace(study.filed_under.demographics, accession_number=study.accession_number)
    sent = [asdict(each.sent_as or study.demographics) for each in study.photographs]
    borrowed = [
        field for field, value in asdict(study.demographics).items() if all(each[field] != value for each in sent)
    ]
    return replace(study.demographics, **{field: getattr(own, field) for field in borrowed})


def _move(change: AdministrativeChange, study: Study, patient: Patient, why: str) -> None:
    study = lock_study(change.session, study.id)
    study.patient = patient
    change.note(study, why)
    change.effects.append(f"Now in record {patient.id}: {name_study(study)}, taken on {study.taken_at.date()}.")


def _settle(change: AdministrativeChange, patient: Patient, *earlier: Demographics) -> None:
    """Index a patient's studies afresh, and mark or clear the doubts under each ID that they have or had."""
    index_again(change.session, patient)
    patient.in_doubt = False
    for site, demographics in (
        *((each.site, each.demographics) for each in patient.records),
        *((patient.site, e) for e in earlier),
    ):
        matching.mark_doubts(change.session, change.settings, site, demographics)


def _lock_survivors(change: AdministrativeChange, *person_ids: int) -> list[Patient]:
    patients = lock_patients(change.session, *person_ids)
    _require_survivors(*patients)
    return patients


def _require_survivors(*patients: Patient) -> None:
    for patient in patients:
        if patient.merged_into:
            raise StaleError(f"Record {patient.id} was merged into record {patient.survivor.id}. Use that one.")
