"""Holding back the pending results of a restored backup, and resuming them.

They may have been withdrawn or overruled after the backup was made.
"""

from collections.abc import Collection, Iterator

from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.patients.administration import AdministrativeChange, name_study
from screening.store import jobs
from screening.store.database import lock_deliveries
from screening.store.deliveries import IS_PENDING, drop
from screening.store.peer_tables import LookBack, RestoreHold
from screening.store.tables import Delivery, Event, FollowUp, Photograph, Study
from screening.store.terms import DeliveryState, FollowUpState, PhotographState, Step, StudyState
from screening.store.work_tables import Job

HELD = Study.uid.in_(select(RestoreHold.study_uid))


def hold_pending_results(session: Session) -> None:
    """Hold every study that has a pending job or delivery, and any that the next search finds in the archive."""
    pending = Study.id.in_(select(Job.study_id).union(select(Delivery.study_id).where(IS_PENDING)))
    session.execute(insert(RestoreHold).from_select(["study_uid"], select(Study.uid).where(pending, ~HELD).distinct()))
    session.execute(update(LookBack).values(after_restore=True))


def what_may_have_changed(session: Session) -> Iterator[str]:
    """List what may have happened after the backup was made, and so is missing from the restored database."""
    if last := session.scalar(select(func.max(Event.at))):
        yield f"The backup ends at {last.astimezone():%Y-%m-%d %H:%M}. Whatever was done since must be done again:"
    for what, condition in (
        ("Unread studies, which may have been signed", Study.state == StudyState.UNREAD),
        ("Held photographs, which may have been accepted", Photograph.state == PhotographState.HELD),
        ("Follow-ups, which may have been booked or closed", FollowUp.state != FollowUpState.CLOSED),
    ):
        yield f"  {what}: {session.scalar(select(func.count()).where(condition)):,}"
    yield "  Any withdrawal, amendment, correction, merge or erasure, and any change to users or tokens."
    yield "  Any order, address or hospital's message. Have the interface engine send its HL7 messages again."
    if held := session.scalar(select(func.count()).where(HELD)):
        yield f"Nothing is sent for {held:,} studies with pending results. Look at them with `screening resume`."


def describe_held(session: Session) -> Iterator[str]:
    """Yield a line for each held study, with what would be sent for it."""
    for study in session.scalars(select(Study).where(HELD).order_by(Study.id)):
        yield f"Held: {_describe(study)}."


def resume(change: AdministrativeChange, study_ids: Collection[int], send: bool = True) -> None:
    """Release these held studies, or all if none is named.

    Their pending results are sent if `send`, and else dropped.
    """
    held = change.session.scalars(select(Study.id).where(HELD).order_by(Study.id)).all()
    if strangers := set(study_ids) - set(held):
        raise ScreeningError(f"Study {min(strangers)} is not held. `screening resume` lists those that are.")
    uids = select(Study.uid).where(Study.id.in_(study_ids or held))
    # Two patients' studies may share a UID, and so a hold.
    for study_id in change.session.scalars(select(Study.id).where(Study.uid.in_(uids)).order_by(Study.id)).all():
        study = lock_deliveries(change.session, study_id)
        change.effects.append(f"{'Sent' if send else 'Not sent'}: {_describe(study)}.")
        if not send:
            _drop_pending(change.session, study)
        for delivery in (each for each in study.deliveries if each.state is DeliveryState.WAITING):
            delivery.reason = ""
            jobs.queue(change.session, jobs.delivery_lane(delivery.destination), study.id, study)
        change.note(study, "Resumed after a restore.")
        change.audit("resumed after a restore", study.id, "" if send else "Pending results were dropped")
    change.session.execute(delete(RestoreHold).where(RestoreHold.study_uid.in_(uids)))


def _drop_pending(session: Session, study: Study) -> None:
    if session.scalar(select(Job.id).filter_by(study_id=study.id).where(Job.lane.in_([Step.ANALYSE, Step.REPORT]))):
        raise ScreeningError(f"Study {study.id} is still to be reported. Start the service, and let it finish first.")
    for delivery in session.scalars(select(Delivery).filter_by(study_id=study.id).where(IS_PENDING)):
        # A withdrawal can never have been overruled.
        if not delivery.revision.is_withdrawal:
            drop(session, delivery, "It may have been overtaken after the backup was made.")


def _describe(study: Study) -> str:
    waiting = [each for each in study.deliveries if each.state is DeliveryState.WAITING]
    pending = [
        f"{each.revision.title.lower()}{f' ({each.revision.grade})' * bool(each.revision.grade)} to {each.destination}"
        for each in waiting
    ]
    what = ", ".join(pending) or "the next result"
    return f"{what}, for {name_study(study)}, accession {study.accession_number or 'none'}"
