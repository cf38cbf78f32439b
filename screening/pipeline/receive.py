"""The first step: put an instance on disk and in the database, so that it may be acknowledged."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import bindparam, insert, select
from sqlalchemy.orm import Session

from screening.dicom.header import Demographics, Header, Kind
from screening.dicom.instance import Instance
from screening.errors import UnavailableError
from screening.eye.assessment import Assessment
from screening.eye.dates import is_impossible
from screening.orders.linking import OrderCheck, ordered_for
from screening.pathway.changing import changing_study, plan_those_locked
from screening.pathway.reporting import schedule_report
from screening.patients import matching
from screening.patients.administration import AdministrativeChange
from screening.patients.collisions import copies_of, studies_sharing, uid_collisions
from screening.patients.conflicts import Filed, Placing, place, why_held
from screening.patients.correcting import correct_study
from screening.patients.identity import filled_in, surnames_differ, with_issuer
from screening.patients.indexing import index_study
from screening.patients.retakes import visit_in_progress
from screening.pipeline.repairing import repair_photograph
from screening.pipeline.timings import timed
from screening.pipeline.upload_copies import possible_originals
from screening.programme.cameras import device_of, enrol_camera
from screening.settings import Settings
from screening.store import jobs
from screening.store.audit import Actor
from screening.store.database import Store, lock_patients, lock_register, lock_study
from screening.store.history import record
from screening.store.patient_tables import Patient
from screening.store.tables import Backfill, Finding, Photograph, Study
from screening.store.terms import PhotographState, Step, StudyState, now

log = logging.getLogger(__name__)


class Outcome(StrEnum):
    STORED = "stored"
    DUPLICATE = "duplicate"
    HELD = "held"
    DECLINED = "declined"
    OTHER_MODALITY = "other modality"
    OWN_RESULT = "own result"


@dataclass(frozen=True)
class Receipt:
    outcome: Outcome
    study_id: int | None = None
    photograph_id: int | None = None


@dataclass(frozen=True)
class Arrival:
    """An instance on its way into the record. Only a colour fundus photograph has a `file`."""

    header: Header
    fingerprint: str
    file: str | None
    sender: str
    site: str
    uploaded: bool
    report_due_at: datetime

    @property
    def demographics(self) -> Demographics:
        return Demographics.of(self.header)

    def columns(self, study: Study) -> dict[str, Any]:
        """Give what its row holds in a study."""
        facts = {"uid": self.header.sop_instance_uid, "eye": self.header.eye, "camera": self.header.camera}
        return facts | {
            "study_uid": None if self.header.study_uid == study.uid else self.header.study_uid,
            "uploaded": self.uploaded,
            "fingerprint": self.fingerprint,
            "file": self.file,
            "sender": self.sender,
            "sent_as": self.demographics,
        }


# The sender waits for these statements, so they are built once and bypass the ORM.
_FIND_BACKFILL = select(Backfill.send_results).where(Backfill.study_uid == bindparam("uid"))
_ADD_STUDY = insert(Study).returning(Study.id)
_ADD_PHOTOGRAPH = insert(Photograph).returning(Photograph.id)


def receive(store: Store, instance: Instance, sender: str, site: str | None = None, uploaded: bool = False) -> Receipt:
    """Keep an instance, which cannot be lost once this returns. `UnavailableError` asks the sender to try again.

    It belongs to `site` or, with none, to the site whose settings name the sender. One that was `uploaded` goes to
    the PACS with its results.
    """
    with timed("receive") as timing:
        if instance.header.sent_from_here and not _is_lost_upload(store, instance.header):
            receipt = Receipt(Outcome.OWN_RESULT)
        elif instance.header.kind is Kind.OTHER_MODALITY:
            receipt = Receipt(Outcome.OTHER_MODALITY)
        else:
            receipt = _keep(store, instance, sender, site or store.settings.site_of(sender), uploaded)
        timing.outcome = receipt.outcome
    level = logging.INFO if receipt.study_id else logging.DEBUG
    log.log(
        level, "receive: %s", receipt.outcome, extra={"study": receipt.study_id, "photograph": receipt.photograph_id}
    )
    return receipt


def release(store: Store, receipts: Iterable[Receipt]) -> None:
    """Note that the sender has finished, so that a study with both eyes need not wait for its quiet period to end."""
    for study_id in {receipt.study_id for receipt in receipts if receipt.study_id}:
        try:
            with store.write() as session:
                study = lock_study(session, study_id)
                if study.due_at:
                    study.released_at = now()
                    schedule_report(session, study)
        except UnavailableError as error:
            log.warning("A study will wait out its quiet period. %s", error, extra={"study": study_id})


def _is_lost_upload(store: Store, header: Header) -> bool:
    """Return whether this is an upload that we sent to the PACS and that the database lacks, as after a restore."""
    if header.kind is not Kind.PHOTOGRAPH:
        return False
    uids = possible_originals(header.sop_instance_uid)
    with store.read() as session:
        return not session.scalar(select(Photograph.id).where(Photograph.uid.in_(uids)).limit(1))


def _keep(store: Store, instance: Instance, sender: str, site: str, uploaded: bool) -> Receipt:
    if problem := store.disk_problem():
        raise UnavailableError(problem)
    header = instance.header
    file = store.files.write(instance.data) if header.kind is Kind.PHOTOGRAPH else None
    due_at = now() + timedelta(seconds=store.settings.study_quiet_seconds)
    receipt = None
    try:
        with store.write() as session:
            lock_register(session)
            receipt = _file(
                session, store.settings, Arrival(header, instance.fingerprint, file, sender, site, uploaded, due_at)
            )
    finally:
        # A commit that fails may have gone through all the same, so that file is left to the sweep for orphans.
        if receipt is None:
            store.files.remove([file])
    repeated = receipt.photograph_id if receipt.outcome is Outcome.DUPLICATE else None
    if file and repeated and not repair_photograph(store, repeated, instance.fingerprint, file):
        store.files.remove([file])
    return receipt


def _file(session: Session, settings: Settings, arrival: Arrival) -> Receipt:
    header = arrival.header
    collisions = uid_collisions(session, settings, header.sop_instance_uid, header.study_uid)
    # A PACS may forward any site's study, so a study that is known keeps its site's issuer.
    site = next((each.site for each in collisions if each.study_uid == header.study_uid), arrival.site)
    sent_as = with_issuer(arrival.demographics, settings.site(site).issuer)
    new = Filed(
        header.sop_instance_uid, header.study_uid, arrival.fingerprint, header.eye, sent_as, sent_as, bool(arrival.file)
    )
    placing = place(new, collisions, copies_of(session, settings, arrival.fingerprint) if arrival.file else ())

    own = [each for each in collisions if each.study_id == placing.study_id and each.counts]
    if own and not placing.contradicts and _fills_a_blank(own, sent_as):
        with changing_study(session, own[0].study_id) as study:
            complete = replace(filled_in(study.demographics, arrival.demographics), issuer=study.issuer)
            correct_study(AdministrativeChange(session, settings, Actor(arrival.sender)), study, complete)
    if placing.repeats:
        return Receipt(Outcome.DUPLICATE, placing.repeats.study_id, placing.repeats.id)

    filed_at = next((each.site for each in collisions if each.study_id == placing.study_id), arrival.site)
    camera = enrol_camera(session, filed_at, header.camera, device_of(header, arrival.sender, arrival.uploaded))
    arrival = replace(arrival, header=replace(header, camera=camera))
    # A study that has photographs already was checked against its order with the first of them.
    order = OrderCheck() if any(each.stands for each in own) else ordered_for(session, settings, site, header)
    held = bool(placing.contradicts or order.contradiction)
    study_id = placing.study_id or _new_study(session, settings, arrival, order.patient, held=held)
    if arrival.file is None:
        return _decline(session, study_id, arrival)
    if held:
        return _hold(session, settings, study_id, arrival, new, placing, order.contradiction or "")
    receipt = _store(session, study_id, arrival)
    if placing.study_id and not own:
        study = session.get_one(Study, study_id)
        matching.mark_doubts(session, settings, study.site, study.filed_under.demographics)
    return receipt


def _fills_a_blank(own: list[Filed], sent_as: Demographics) -> bool:
    """Return whether a resend fills in a blank field. A field that an administrator cleared stays blank."""
    known = own[0].filed_as
    return filled_in(known, sent_as) != known and all(each.sent_as != sent_as for each in own)


def _new_study(session: Session, settings: Settings, arrival: Arrival, ordered: Patient | None, *, held: bool) -> int:
    """Place a study UID that is new: in the visit that it continues, or in a study of its own.

    Its patient is the one whom its order was placed for, or else whom its demographics name, or else a new one.
    """
    header, demographics, connection = arrival.header, arrival.demographics, session.connection()
    asked_to_send = connection.scalar(_FIND_BACKFILL, {"uid": header.study_uid})
    known = ordered or matching.find_patient(session, settings, arrival.site, demographics)
    if known and header.taken_at and not held:
        backfill = asked_to_send is not None
        if visit := visit_in_progress(
            session, known.survivor, arrival.site, demographics, header.taken_at, backfill=backfill
        ):
            record(session, visit.id, "A retake came as a study of its own, and was joined to this visit.")
            return visit.id
    patient = known or matching.add_patient(session, arrival.site, demographics)
    person: Patient = lock_patients(session, known.survivor.id)[0].survivor if known else patient

    facts = asdict(demographics) | {"uid": header.study_uid, "camera": header.camera, "site": arrival.site}
    facts |= {"person_id": person.id, "filed_under_id": patient.id, "ethnic_group": header.ethnic_group}
    arrived = now().astimezone().replace(tzinfo=None)
    wrong = (
        header.taken_at
        if header.taken_at and is_impossible(header.taken_at, arrived, demographics.birth_date)
        else None
    )
    facts |= {"taken_at": arrived if wrong else header.taken_at or arrived, "wrong_time": wrong}
    facts |= {"backfill": asked_to_send is not None, "send_results": asked_to_send is not False}
    study_id: int = connection.execute(_ADD_STUDY, facts).scalar_one()
    index_study(session, study_id, demographics, person)
    if known and surnames_differ(known.demographics, demographics):
        record(session, study_id, "The surname differs from that of the patient's other visits. The rest agrees.")
    if known and not held:
        matching.update_demographics(
            known, demographics if asked_to_send is None else filled_in(known.demographics, demographics)
        )
    if not person.in_doubt:
        matching.mark_doubts(session, settings, patient.site, patient.demographics)
    return study_id


def _store(session: Session, study_id: int, arrival: Arrival) -> Receipt:
    study = lock_study(session, study_id)
    study.due_at, study.released_at = arrival.report_due_at, None
    if study.state in (StudyState.HELD, StudyState.WITHDRAWN):
        study.state = StudyState.PENDING
    photograph_id = (
        session.connection().execute(_ADD_PHOTOGRAPH, arrival.columns(study) | {"study_id": study_id}).scalar_one()
    )
    jobs.queue(session, Step.ANALYSE, photograph_id, study)
    eye = f" of the {arrival.header.eye.label} eye" if arrival.header.eye else ""
    record(session, study_id, f"Photograph {photograph_id}{eye} received from {arrival.sender}.")
    return Receipt(Outcome.STORED, study_id, photograph_id)


def _decline(session: Session, study_id: int, arrival: Arrival) -> Receipt:
    """List an angiogram or the like under its study, without its pixels."""
    study, reason = lock_study(session, study_id), arrival.header.reason or "It is not a colour fundus photograph."
    photograph = Photograph(**arrival.columns(study), state=PhotographState.DECLINED, reason=reason, has_pixels=False)
    photograph.findings.append(Finding.of(Assessment.declined(reason, photograph.eye)))
    study.photographs.append(photograph)
    session.flush()
    if study.state in (StudyState.PENDING, StudyState.WITHDRAWN):
        study.state, study.due_at = StudyState.PENDING, arrival.report_due_at
        schedule_report(session, study)
    record(session, study.id, f"Picture {photograph.id} from {photograph.sender} declined. {reason}")
    return Receipt(Outcome.DECLINED, study.id, photograph.id)


def _hold(
    session: Session,
    settings: Settings,
    study_id: int,
    arrival: Arrival,
    new: Filed,
    placing: Placing,
    against_order: str,
) -> Receipt:
    """Keep a photograph out of its study, because it contradicts another photograph or else its order."""
    study, other = lock_study(session, study_id), placing.contradicts
    reason = why_held(replace(new, site=study.site), placing) if other else against_order
    photograph = Photograph(**arrival.columns(study), state=PhotographState.HELD, reason=reason)
    photograph.copy_of_id = other.id if other and (placing.corrects or placing.copies) else None
    study.photographs.append(photograph)
    session.flush()
    if not any(each.counts for each in study.photographs):
        study.state = StudyState.HELD
        matching.mark_doubts(session, settings, study.site, study.filed_under.demographics)
    record(session, study.id, f"Photograph {photograph.id} from {photograph.sender} held. {reason}")
    for each in studies_sharing(session, study):
        lock_study(session, each)
    if other and other.site != study.site:
        record(session, other.study_id, "A photograph that is held at another site contradicts this one.")
    elif other and other.study_id != study.id:
        record(session, other.study_id, f"Photograph {photograph.id}, held in study {study.id}, contradicts this one.")
    if other and other.stands and other.study_id == study.id and new.is_labelled_as(other) and not placing.corrects:
        # A PACS may have re-encoded it. Telling takes a decoder, and a decoder can crash, so a worker does it.
        jobs.queue(session, Step.ANALYSE, photograph.id, study)
    else:
        plan_those_locked(session)
    return Receipt(Outcome.HELD, study.id, photograph.id)
