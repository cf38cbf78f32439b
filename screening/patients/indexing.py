"""The words by which a study is found: its own, and the names and IDs in all of its patient's records."""

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.store.patient_tables import Patient
from screening.store.search import terms_of
from screening.store.tables import Study, StudyTerm

# A sender waits on this, so it is built once.
_ADD_TERMS = insert(StudyTerm)


def index_study(session: Session, study_id: int, demographics: Demographics, patient: Patient) -> None:
    """Add the words of a study that has none yet."""
    terms = terms_of(demographics.patient_name, demographics.patient_id, demographics.accession_number)
    terms = terms.union(*(terms_of(each.patient_name, each.patient_id, "") for each in patient.records))
    if terms:
        session.connection().execute(_ADD_TERMS, [{"term": term, "study_id": study_id} for term in terms])


def index_again(session: Session, patient: Patient) -> None:
    """Replace the words of each of a patient's studies, after a correction, a merge or a new name."""
    studies = session.scalars(select(Study).where(Study.person_id == patient.id)).all()
    session.execute(delete(StudyTerm).where(StudyTerm.study_id.in_([each.id for each in studies])))
    for study in studies:
        index_study(session, study.id, study.demographics, patient)
