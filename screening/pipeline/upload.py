"""Taking in a plain picture with a patient's details, as the instance that a DICOM camera would have sent."""

import itertools
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from enum import Enum, auto

from sqlalchemy import select, true
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.dicom.instance import read_instance
from screening.dicom.ophthalmic import Frame, StudyIdentity, ophthalmic_photograph
from screening.errors import ScreeningError, StaleError
from screening.eye.dates import check_birth_date
from screening.eye.terms import Eye
from screening.patients import matching
from screening.patients.administration import name
from screening.patients.identity import contradictions, filled_in, one_sitting, overridden
from screening.pipeline.receive import Receipt, receive
from screening.settings import Settings
from screening.store.database import Store
from screening.store.patient_tables import Patient
from screening.store.tables import Photograph, Study
from screening.store.terms import PhotographState, StudyState, now, today
from screening.store.visibility import limit_to

MOST_NAMED = 3


class Assurance(Enum):
    """What the uploader says of demographics that differ from those of the record under their ID."""

    ANOTHER_PERSON = auto()
    RENAMED = auto()


def visit_of(
    store: Store, site: str, typed: Demographics, sees: frozenset[str] | None, assurance: Assurance | None = None
) -> StudyIdentity:
    """Find the patient, and give today's visit of theirs, so that a retake joins the first photographs.

    `sees` are the sites whose patients the uploader may be told of, or None for every site.
    """
    began_at = now().astimezone().replace(tzinfo=None, microsecond=0)
    with store.read() as session, store.read() as own:
        limit_to(own, sees)
        known, demographics = _identify(session, own, store.settings, site, typed, assurance)
        if known and (study := _visit_on(session, site, known, began_at, demographics.accession_number)):
            if assurance is Assurance.RENAMED and overridden(typed, study.demographics):
                raise ScreeningError(
                    "Today's visit is filed under the earlier name. Upload with the ID alone, and ask an administrator "
                    "to correct the name."
                )
            return StudyIdentity(filled_in(study.demographics, demographics), study.uid, study.taken_at)
        orders = matching.orders_of(session, known) if known else []
        ordered = [each.study_uid for each in orders if each.accession_number == demographics.accession_number]
        # With no order the UID comes from the demographics, so that a doubled upload makes one study.
        who = (
            store.files.installation,
            site,
            demographics.patient_id,
            demographics.patient_name,
            demographics.birth_date,
        )
        for study_uid in itertools.chain(ordered, (_uid(*who, began_at.date(), each) for each in itertools.count())):
            study = session.scalar(select(Study).filter_by(uid=study_uid).limit(1))
            if study is None or _can_join(study, demographics, began_at):
                break
    return StudyIdentity(demographics, study_uid, study.taken_at if study else began_at)


def upload(store: Store, site: str, visit: StudyIdentity, frame: Frame, eye: Eye, sender: str) -> Receipt:
    """Receive a picture. The same one again is a duplicate, and is refused for another eye, patient or day."""
    taken_at = now().astimezone().replace(tzinfo=None)
    fingerprint = read_instance(ophthalmic_photograph(frame, visit, "0", eye, taken_at)).fingerprint
    with store.read() as session:
        same = (
            select(Photograph.state, Photograph.eye, Study.uid).join(Study).where(Photograph.fingerprint == fingerprint)
        )
        earlier = session.execute(same).all()
    current = [each for each in earlier if each.state is not PhotographState.WITHDRAWN]
    if any(each.uid != visit.study_uid for each in current):
        raise StaleError(
            "This picture was received before, for another patient or visit. Choose the right file or, if the first "
            "was the mistake, ask an administrator to withdraw it."
        )
    if any(each.eye is not eye for each in current):
        raise StaleError(f"This picture was received before as the {eye.other.label} eye. Swap the eyes on its visit.")
    # A PACS that was told to reject a withdrawn picture would not take it again under the same UID.
    instance_uid = _uid(visit.study_uid, fingerprint, len(earlier) - len(current))
    instance = read_instance(ophthalmic_photograph(frame, visit, instance_uid, eye, taken_at))
    return receive(store, instance, sender, site, uploaded=True)


def _visit_on(session: Session, site: str, patient: Patient, moment: datetime, accession_number: str) -> Study | None:
    """Find a patient's study of that day, whether it was uploaded or sent, and whatever was corrected in it since.

    A study that answers another order is not found, since each order needs a result of its own.
    """
    midnight = moment.replace(hour=0, minute=0, second=0)
    return session.scalar(
        select(Study)
        .filter_by(person_id=patient.id, site=site, backfill=False)
        .where(Study.taken_at >= midnight, Study.taken_at < midnight + timedelta(days=1))
        .where(Study.state.not_in([StudyState.HELD, StudyState.WITHDRAWN]))
        .where(Study.accession_number.in_([accession_number, ""]) if accession_number else true())
        .order_by(Study.id.desc())
        .limit(1)
    )


def _can_join(study: Study, demographics: Demographics, moment: datetime) -> bool:
    same_order = "accession_number" not in contradictions(study.demographics, demographics)
    return study.taken_at.date() == moment.date() and same_order and one_sitting(study.demographics, demographics)


def _name_some(people: Sequence[str]) -> str:
    """Join the first few of those who have an ID. Hundreds may have a placeholder ID."""
    more = [f"{len(people) - MOST_NAMED} more"] if len(people) > MOST_NAMED else []
    return " and ".join([*people[:MOST_NAMED], *more])


def _identify(
    session: Session, own: Session, settings: Settings, site: str, typed: Demographics, assurance: Assurance | None
) -> tuple[Patient | None, Demographics]:
    """Find the patient whom the typed demographics name, if they are known, and the demographics for their pictures.

    Nothing that was typed is replaced by what the record says, so a mistyped ID cannot pass unseen. A patient whom
    the uploader's `own` session cannot see is never named, and is not found by the ID alone.
    """
    if not typed.patient_id:
        raise ScreeningError("Give the patient's ID.")
    check_birth_date(typed.birth_date, today())
    records = matching.in_use(session, matching.records_under(session, settings, site, typed))
    seen = {each.id for each in matching.records_under(own, settings, site, typed)}
    record = matching.match(session, typed, records)
    fits = record and any(not overridden(typed, each.demographics) for each in (record, record.survivor))
    if record and fits and record.id in seen:
        return record.survivor, replace(
            filled_in(record.survivor.demographics, typed), accession_number=typed.accession_number
        )

    whose = _name_some(
        [name(each.demographics) if each.id in seen else "a patient of another site" for each in records]
    )
    if records and not fits and assurance is None:
        raise StaleError(f"That ID belongs to {whose}. Check the ID, or say who this is.")
    if not (typed.patient_name and typed.birth_date):
        why = "To tell them from the record under that ID," if assurance else "This is a new patient, so"
        raise ScreeningError(f"{why} give their name and birth date.")
    if record and not fits and assurance is Assurance.ANOTHER_PERSON:
        raise ScreeningError(f"That is too like {whose} to be kept apart under one ID. Give this person another ID.")
    if records and not record and assurance is Assurance.RENAMED:
        raise ScreeningError(
            f"That differs from {whose} by more than a surname or a spelling. "
            "If the record is wrong, ask an administrator to correct it."
        )
    return (record.survivor, replace(typed, patient_id=record.patient_id)) if record else (None, typed)


def _uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).int}"
