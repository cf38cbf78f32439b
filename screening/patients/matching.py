"""Finding the patient whom a study's demographics name, and marking the records that share an ID as in doubt.

Hundreds of people may share a placeholder ID such as 0, so nothing here makes a query for each record under an ID.
Whoever adds or changes a record holds the register (`store.database.lock_register`).
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, exists, false, or_, select, update
from sqlalchemy.orm import Session, object_session

from screening.dicom.header import Demographics
from screening.patients.identity import filled_in, one_person
from screening.patients.indexing import index_again
from screening.settings import Settings
from screening.store.order_tables import Order
from screening.store.patient_tables import KeptApart, Patient
from screening.store.search import folded_id
from screening.store.tables import Study
from screening.store.terms import StudyState

_HAS_STUDIES = exists().where(Study.person_id == Patient.id, Study.state != StudyState.WITHDRAWN)


def has_id(patient_id: str) -> ColumnElement[bool]:
    """Select the records with this ID in upper or lower case, under any issuer. A blank ID matches nothing."""
    return Patient.folded_id == folded_id(patient_id) if patient_id else false()


def records_with_id(session: Session, patient_id: str) -> list[Patient]:
    """List an ID's records under every issuer and at every site."""
    return list(session.scalars(select(Patient).where(has_id(patient_id)).order_by(Patient.id)))


def records_under(session: Session, settings: Settings, site: str, demographics: Demographics) -> list[Patient]:
    """List the records under this ID and issuer."""
    return list(session.scalars(select(Patient).where(_under(settings, site, demographics)).order_by(Patient.id)))


def find_patient(session: Session, settings: Settings, site: str, demographics: Demographics) -> Patient | None:
    """Find the record that these demographics name, without loading those of another birth date."""
    query = select(Patient).where(_under(settings, site, demographics)).order_by(Patient.id)
    if demographics.birth_date:
        query = query.where(or_(Patient.birth_date == demographics.birth_date, Patient.birth_date.is_(None)))
    return match(session, demographics, session.scalars(query))


def match(session: Session, demographics: Demographics, records: Iterable[Patient]) -> Patient | None:
    """Choose among the records under an ID. Demographics that fit two people fit neither.

    Of one person's records, the surviving one is chosen before one that was merged into it.
    """
    fitting = [each for each in records if one_person(each.demographics, _issued_as(demographics, each))]
    if len({each.survivor for each in fitting}) > 1:
        screened = _with_studies(session, {each.survivor.id for each in fitting})
        fitting = [each for each in fitting if each.survivor.id in screened] or fitting[-1:]
        # Earlier releases made a second record for an ID in another case. Each keeps its own spelling's visits.
        fitting = [each for each in fitting if each.patient_id == demographics.patient_id] or fitting
    fitting.sort(key=lambda each: each.merged_into is not None)
    return fitting[0] if len({each.survivor for each in fitting}) == 1 else None


def add_patient(session: Session, site: str, demographics: Demographics) -> Patient:
    patient = Patient(site=site)
    set_demographics(patient, demographics)
    session.add(patient)
    session.flush()
    return patient


def set_demographics(patient: Patient, demographics: Demographics) -> None:
    patient.patient_id, patient.issuer, patient.patient_name = (
        demographics.patient_id,
        demographics.issuer,
        demographics.patient_name,
    )
    patient.birth_date, patient.sex = demographics.birth_date, demographics.sex


def update_demographics(patient: Patient, newer: Demographics) -> None:
    """Take what a newer visit says of a patient, and keep what it leaves blank."""
    name, session = patient.patient_name, object_session(patient)
    set_demographics(patient, filled_in(_issued_as(newer, patient), patient.demographics))
    if session and patient.patient_name != name:
        index_again(session, patient.survivor)


def doubted_with(session: Session, settings: Settings, patient: Patient) -> list[Patient]:
    """List the other screened patients who have one of this one's IDs, and have not been kept apart from them."""
    sharing = set().union(
        *(_screened(session, _under(settings, own.site, own.demographics)) for own in patient.records),
    )
    if patient.id not in sharing:
        return []
    others = sharing - {patient.id} - _kept_apart(session, {patient.id})[patient.id]
    return list(session.scalars(select(Patient).where(Patient.id.in_(others)).order_by(Patient.id))) if others else []


def mark_doubts(session: Session, settings: Settings, site: str, demographics: Demographics) -> None:
    """Mark or clear the doubt on each record under this ID."""
    under = _under(settings, site, demographics)
    sharing = _screened(session, under)
    apart = _kept_apart(session, sharing) if len(sharing) > 1 else {each: set() for each in sharing}
    doubted = {each for each in sharing if len(apart[each] & sharing) + 1 < len(sharing)}
    marked = set(session.scalars(select(Patient.id).where(under, Patient.in_doubt)))
    _mark(session, doubted - marked, in_doubt=True)
    _mark(session, marked - doubted, in_doubt=False)
    # A merge gives a patient several IDs, and another person may share any of them.
    in_a_merge = or_(Patient.merged_into_id.is_not(None), Patient.merged.any())
    for patient in {each.survivor for each in session.scalars(select(Patient).where(under, in_a_merge))}:
        patient.in_doubt = bool(doubted_with(session, settings, patient))


def has_studies(session: Session, patient: Patient) -> bool:
    """Return whether a patient has a study that was not withdrawn."""
    return bool(_with_studies(session, {patient.id}))


def orders_of(session: Session, patient: Patient) -> list[Order]:
    """List a patient's orders, with those of the records that were merged into theirs."""
    records = [each.id for each in patient.survivor.records]
    return list(session.scalars(select(Order).where(Order.person_id.in_(records)).order_by(Order.id)))


def in_use(session: Session, records: Sequence[Patient]) -> list[Patient]:
    """Leave out the records whose every study was withdrawn. Their demographics may be why it was."""
    people = {each.survivor.id for each in records}
    visited = set(session.scalars(select(Study.person_id).where(Study.person_id.in_(people)).distinct()))
    abandoned = visited - _with_studies(session, people)
    return [each for each in records if each.survivor.id not in abandoned]


def _under(settings: Settings, site: str, demographics: Demographics) -> ColumnElement[bool]:
    """Select the records under an ID and issuer. A blank issuer is the site's, and IDs with none are the site's own."""
    issuer = demographics.issuer or settings.site(site).issuer
    sites = [each.name for each in settings.sites if each.issuer == issuer] if issuer else [site]
    by_site = (Patient.issuer == "") & Patient.site.in_(sites)
    return has_id(demographics.patient_id) & (or_(Patient.issuer == issuer, by_site) if issuer else by_site)


def _screened(session: Session, under: ColumnElement[bool]) -> set[int]:
    """Give the numbers of the patients who have a study, and whose own or merged records meet a condition."""
    merged = Patient.merged_into_id.is_not(None)
    rows = session.execute(select(Patient.id, merged).where(under, merged | _HAS_STUDIES)).all()
    survivors = {session.get_one(Patient, number).survivor.id for number, is_merged in rows if is_merged}
    return {number for number, is_merged in rows if not is_merged} | _with_studies(session, survivors)


def _with_studies(session: Session, person_ids: Collection[int]) -> set[int]:
    query = select(Patient.id).where(Patient.id.in_(person_ids), _HAS_STUDIES)
    return set(session.scalars(query)) if person_ids else set()


def _kept_apart(session: Session, person_ids: Collection[int]) -> dict[int, set[int]]:
    """Give, for each of these patients, the patients whom an administrator has kept apart from them."""
    apart: dict[int, set[int]] = {each: set() for each in person_ids}
    # Few records are ever kept apart, and one of a pair may have been merged since, so every pair is read.
    pairs = session.execute(select(KeptApart.first_id, KeptApart.second_id)).all()
    named = or_(Patient.id.in_(select(KeptApart.first_id)), Patient.id.in_(select(KeptApart.second_id)))
    merged = session.scalars(select(Patient).where(named, Patient.merged_into_id.is_not(None))) if pairs else ()
    survivor = {each.id: each.survivor.id for each in merged}
    for pair in pairs:
        first, second = (survivor.get(each, each) for each in pair)
        if first != second:
            apart.get(first, set()).add(second)
            apart.get(second, set()).add(first)
    return apart


def _mark(session: Session, person_ids: Collection[int], *, in_doubt: bool) -> None:
    if person_ids:
        session.execute(update(Patient).where(Patient.id.in_(person_ids)).values(in_doubt=in_doubt))


def _issued_as(demographics: Demographics, record: Patient) -> Demographics:
    return replace(demographics, patient_id=record.patient_id, issuer=record.issuer, accession_number="")
