"""Finding the patient whom a study's details name, and marking records that share an ID as in doubt."""

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from screening.dicom.header import Details
from screening.patients.identity import filled_in, one_person
from screening.settings import Settings
from screening.store.database import lock_names
from screening.store.patient_tables import KeptApart, Patient
from screening.store.tables import Study
from screening.store.terms import StudyState

# The same text serves both databases.
_ADD_SITE = text("INSERT INTO sites (name) VALUES (:site) ON CONFLICT DO NOTHING")
_ADD_CAMERA = text("INSERT INTO cameras (site, name) VALUES (:site, :name) ON CONFLICT DO NOTHING")


def enrol_camera(session: Session, site: str, name: str) -> None:
    session.connection().execute(_ADD_SITE, {"site": site})
    session.connection().execute(_ADD_CAMERA, {"site": site, "name": name})


def namesakes(session: Session, settings: Settings, site: str, details: Details) -> list[Patient]:
    """List the records under this ID and issuer, and keep any from being added until the transaction ends."""
    if not details.patient_id:
        return []
    lock_names(session, f"patient {details.patient_id}")
    return records_under(session, settings, site, details)


def records_under(session: Session, settings: Settings, site: str, details: Details) -> list[Patient]:
    """List the records under this ID and issuer. IDs with no issuer are each site's own."""

    def issuer(site: str, named: str) -> tuple[str, str]:
        named = named or settings.site(site).issuer
        return named, "" if named else site

    found = session.scalars(select(Patient).filter_by(patient_id=details.patient_id).order_by(Patient.id))
    return [
        each for each in found if each.patient_id and issuer(each.site, each.issuer) == issuer(site, details.issuer)
    ]


def match(session: Session, details: Details, records: list[Patient]) -> Patient | None:
    """Choose among the records under an ID. Details that fit two people fit neither, and a merged record is last."""
    fitting = [each for each in records if one_person(each.details, _issued_as(details, each))]
    if len({each.survivor for each in fitting}) > 1:
        fitting = [each for each in fitting if has_studies(session, each.survivor)] or fitting[-1:]
    fitting.sort(key=lambda each: each.merged_into is not None)
    return fitting[0] if len({each.survivor for each in fitting}) == 1 else None


def add_patient(session: Session, site: str, details: Details) -> Patient:
    patient = Patient(site=site)
    set_details(patient, details)
    session.add(patient)
    session.flush()
    return patient


def set_details(patient: Patient, details: Details) -> None:
    patient.patient_id, patient.issuer, patient.patient_name = details.patient_id, details.issuer, details.patient_name
    patient.birth_date, patient.sex = details.birth_date, details.sex


def update_details(patient: Patient, newer: Details) -> None:
    """Take what a newer visit says of a patient, and keep what it leaves blank."""
    set_details(patient, filled_in(_issued_as(newer, patient), patient.details))


def doubted_with(session: Session, settings: Settings, patient: Patient) -> list[Patient]:
    """List the other patients who have one of this one's IDs, and have not been kept apart from them."""
    sharing = {
        each.survivor for own in patient.records for each in records_under(session, settings, own.site, own.details)
    }
    if len(sharing) < 2 or not has_studies(session, patient):
        return []
    others = sorted(sharing - {patient}, key=lambda each: each.id)
    return [each for each in others if has_studies(session, each) and not _kept_apart(session, patient, each)]


def mark_doubts(session: Session, settings: Settings, site: str, details: Details) -> None:
    """Mark or clear the doubt on each record under this ID."""
    for each in namesakes(session, settings, site, details):
        each.in_doubt = False
        each.survivor.in_doubt = bool(doubted_with(session, settings, each.survivor))


def has_studies(session: Session, patient: Patient) -> bool:
    standing = select(Study.id).where(Study.person_id == patient.id, Study.state != StudyState.WITHDRAWN)
    return session.scalar(standing.limit(1)) is not None


def _kept_apart(session: Session, first: Patient, second: Patient) -> bool:
    pairs = [sorted((a.id, b.id)) for a in first.records for b in second.records]
    return any(session.get(KeptApart, tuple(pair)) for pair in pairs)


def _issued_as(details: Details, record: Patient) -> Details:
    return Details(record.patient_id, record.issuer, details.patient_name, details.birth_date, details.sex)
