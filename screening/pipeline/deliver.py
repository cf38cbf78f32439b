"""The fourth step: send a destination the oldest pending revision of a study."""

from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from screening.errors import UnavailableError
from screening.network.peer import Peer
from screening.network.sending import SendOutcome, State, send
from screening.network.statuses import LONGEST_WAIT_SECONDS
from screening.pipeline.addressing import to_surviving_patient
from screening.pipeline.repairing import content_of
from screening.settings import ResultKind
from screening.settings.peers import MESSAGES
from screening.store import jobs
from screening.store.database import Store, lock_study
from screening.store.deliveries import drop
from screening.store.files import DamagedFileError
from screening.store.history import record
from screening.store.jobs import Claim
from screening.store.peer_tables import RestoreHold
from screening.store.tables import Delivery, DeliveryItem, Result, Study
from screening.store.terms import UNDELIVERED, DeliveryState, now

# An object that a destination fails on is tried again, after waits that double. After the first number of tries it lets
# a later revision go ahead, and after the second it is shown as refused.
GIVES_WAY_AFTER = 8  # four minutes
GIVEN_UP_AFTER = 63  # nine hours
# A destination that has taken nothing for this long may be failing on everything, so nothing is given up.
RECENTLY = timedelta(hours=1)


def deliver(store: Store, claim: Claim) -> str:
    """Send one delivery, and record what became of each object. Returns its state, for the metrics."""
    name = jobs.destination_of(claim.lane)
    with store.write() as session:
        study = lock_study(session, claim.study_id)
        jobs.check_lease(session, claim)
        if session.get(RestoreHold, study.uid):
            for each in _deliveries(study, name, DeliveryState.WAITING):
                _keep_waiting(session, each, f"It is held after a restore. `screening resume {study.id}` lets it go.")
            jobs.finish(session, claim)
            return DeliveryState.WAITING
        delivery = _next_delivery(session, study, name)
        if delivery is None:
            jobs.finish(session, claim)
            return DeliveryState.DROPPED
        unsent = _unsent(delivery)
        in_doubt = {item.result_id for item in unsent if item.unanswered}
        for item in unsent:
            item.unanswered = True
        results = [item.result for item in unsent]

    outcomes = _send(store, study.id, name, results)

    with store.write() as session:
        study = lock_study(session, claim.study_id)
        jobs.check_lease(session, claim)
        delivery = session.get_one(Delivery, delivery.id)
        for item in delivery.items:
            if item.result_id in outcomes:
                _note_outcome(item, outcomes[item.result_id], item.result_id in in_doubt)
        outages = (outcome for outcome in outcomes.values() if outcome.state is State.OUTAGE)
        failures = _describe(delivery, outcomes, State.FAILED)
        if outage := max(outages, key=lambda outcome: outcome.retry_after, default=None):
            _keep_waiting(session, delivery, outage.detail)
            jobs.pause_lane(session, claim.lane, outage.detail, 0, at_least=outage.retry_after)
        elif failures and _is_worth_another_try(session, delivery, claim.attempts):
            _keep_waiting(session, delivery, failures)
            wait = timedelta(seconds=min(2**claim.attempts, LONGEST_WAIT_SECONDS))
            jobs.reschedule(session, claim, now() + wait, "")
        else:
            _conclude(session, delivery, outcomes)
            jobs.finish(session, claim)
            if _deliveries(study, name, DeliveryState.WAITING):
                jobs.queue(session, claim.lane, study.id, study)
    if outage:
        raise UnavailableError(outage.detail)
    return delivery.state


def _next_delivery(session: Session, study: Study, name: str) -> Delivery | None:
    """Return the oldest waiting delivery. An unsigned result is dropped if a later result is waiting too."""
    waiting = _deliveries(study, name, DeliveryState.WAITING)
    newest = next((each for each in reversed(waiting) if not each.revision.is_withdrawal), None)
    for delivery in waiting:
        if delivery is newest or delivery.revision.is_withdrawal or delivery.revision.review:
            return delivery
        drop(session, delivery, "A later revision supersedes it.")
    return None


def _unsent(delivery: Delivery) -> list[DeliveryItem]:
    """List the objects still to send. Some were sent before: an unchanged SEG, or those before an outage."""
    every = [each for each in delivery.study.deliveries if each.destination == delivery.destination]
    taken = {item.result_id for each in every for item in each.items if item.state is DeliveryState.SENT}
    for item in delivery.items:
        if item.result_id in taken:
            item.state = DeliveryState.SENT
    return _unsettled(delivery)


def _unsettled(delivery: Delivery) -> list[DeliveryItem]:
    return [item for item in delivery.items if item.state in UNDELIVERED]


def _send(store: Store, study_id: int, name: str, results: list[Result]) -> dict[int, SendOutcome]:
    destination = next(each for each in store.settings.all_destinations if each.name == name)
    outcomes, payloads = {}, {}
    for result in results:
        try:
            payloads[result.id] = content_of(store, result, study_id, name)
            if result.kind is ResultKind.FHIR:
                payloads[result.id] = to_surviving_patient(store, result.revision_id, payloads[result.id])
        except DamagedFileError as error:
            outcomes[result.id] = SendOutcome(State.REFUSED, str(error))
    if payloads:
        sent = send(Peer.of(destination), list(payloads.values()), store.settings)
        outcomes |= dict(zip(payloads, sent, strict=True))
    return outcomes


def _note_outcome(item: DeliveryItem, outcome: SendOutcome, in_doubt: bool) -> None:
    """Record what became of an object, and whether the destination may have it though it never said so."""
    if outcome.state is State.TAKEN:
        item.state, item.unanswered = DeliveryState.SENT, False
    elif item.optional and outcome.state is State.REFUSED:
        item.state, item.unanswered = DeliveryState.DROPPED, False
    else:
        item.state = DeliveryState.REFUSED if outcome.state is State.REFUSED else DeliveryState.WAITING
        # A health record may file some of a message before it fails, and a needless withdrawal does it no harm.
        item.unanswered = in_doubt or outcome.unanswered or item.result.kind in MESSAGES


def _is_worth_another_try(session: Session, delivery: Delivery, tries: int) -> bool:
    """Return whether to try the failed objects again.

    If not, they are shown as refused and later revisions are sent.
    """
    waiting = _deliveries(delivery.study, delivery.destination, DeliveryState.WAITING)
    if delivery not in waiting:
        return False
    partly_taken = any(item.state is DeliveryState.SENT for item in delivery.items)
    if delivery is not waiting[-1]:
        return tries < GIVES_WAY_AFTER and not partly_taken
    sent = (Delivery.state == DeliveryState.SENT) & (Delivery.destination == delivery.destination)
    takes_others = select(exists().where(sent, Delivery.finished_at > now() - RECENTLY))
    return tries < GIVEN_UP_AFTER or not session.scalar(takes_others)


def _describe(delivery: Delivery, outcomes: dict[int, SendOutcome], *states: State) -> str:
    """Say why each kind of object ended in one of these states."""
    ended = ((item, outcomes[item.result_id]) for item in _unsettled(delivery) if item.result_id in outcomes)
    return " ".join(dict.fromkeys(f"{_kinds([item])}: {each.detail}" for item, each in ended if each.state in states))


def _keep_waiting(session: Session, delivery: Delivery, detail: str) -> None:
    if delivery.state is not DeliveryState.WAITING:
        return
    if not delivery.reason:
        record(session, delivery.study_id, f"{delivery.revision.title} is waiting for {delivery.destination}. {detail}")
    delivery.reason = detail


def _conclude(session: Session, delivery: Delivery, outcomes: dict[int, SendOutcome]) -> None:
    refused, taken_back = _unsettled(delivery), delivery.state is DeliveryState.DROPPED
    taken = [each for each in delivery.items if each.state is DeliveryState.SENT and each.result_id in outcomes]
    delivery.state = DeliveryState.REFUSED if refused else DeliveryState.SENT
    delivery.reason, delivery.finished_at = _describe(delivery, outcomes, State.REFUSED, State.FAILED), now()
    if taken:
        record(
            session, delivery.study_id, f"{delivery.revision.title} sent to {delivery.destination}: {_kinds(taken)}."
        )
    if refused:
        record(
            session,
            delivery.study_id,
            f"{delivery.revision.title} refused by {delivery.destination}. {delivery.reason}",
        )
        if taken_back:
            drop(session, delivery, "It was withdrawn.")
    for earlier in _deliveries(delivery.study, delivery.destination, DeliveryState.REFUSED):
        if earlier.id < delivery.id and _supersedes(delivery, earlier):
            drop(session, earlier, "A later revision supersedes it.")


def _supersedes(later: Delivery, refused: Delivery) -> bool:
    """Return whether sending the refused delivery again would only replace a newer result with an older one."""
    if later.revision.is_withdrawal or any(item.result.kind is ResultKind.REJECTION for item in refused.items):
        return False
    return bool(later.revision.review or not refused.revision.review)


def _deliveries(study: Study, name: str, state: DeliveryState) -> list[Delivery]:
    return [delivery for delivery in study.deliveries if delivery.destination == name and delivery.state is state]


def _kinds(items: list[DeliveryItem]) -> str:
    return ", ".join(item.result.kind.upper() for item in items)
