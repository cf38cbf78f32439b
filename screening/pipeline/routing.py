"""Which destinations are to get which objects of a revision."""

from sqlalchemy import select
from sqlalchemy.orm import object_session

from screening.eye.terms import Grade
from screening.settings import ResultKind, Settings
from screening.settings.peers import MESSAGES
from screening.store.peer_tables import KnownDestination
from screening.store.tables import Result, Revision
from screening.store.terms import DeliveryState

Routing = dict[str, frozenset[ResultKind]]
"""The kinds of object for each destination, by name."""

_KNOWN = select(KnownDestination)


def routing_for(revision: Revision, settings: Settings) -> Routing:
    """Say which objects of a revision go to each destination that has no delivery of it yet.

    The destinations are those in these settings, and those that another process has recorded from its own.
    """
    study, session = revision.study, object_session(revision)
    assert session
    own = {each.name for each in settings.all_destinations}
    others = [each for each in session.scalars(_KNOWN) if each.name not in own]
    if revision.is_withdrawal:
        names = {delivery.destination for delivery in study.deliveries} - {each.name for each in others if each.retired}
        routing = {name: _notice_for(revision, name) for name in sorted(names)}
    else:
        remembered = [each for each in others if not each.retired and study.site in (each.sites or [study.site])]
        routing = {
            each.name: _kinds_for(revision, each.kinds, each.signed_only)
            for each in settings.destinations_of(study.site)
        }
        routing |= {each.name: _kinds_for(revision, each.kinds or frozenset(), each.signed_only) for each in remembered}
    served = {delivery.destination for delivery in study.deliveries if delivery.revision_id == revision.id}
    return {name: kinds for name, kinds in routing.items() if kinds and name not in served}


def to_take_back(withdrawal: Revision, destination: str) -> tuple[list[Result], list[Result]]:
    """Of the objects in a withdrawal, list those that a destination took and those for which it gave no answer."""
    deliveries = [each for each in withdrawal.study.deliveries if each.destination == destination]
    items = [item for each in deliveries for item in each.items if item.result.rejected_by == withdrawal.number]
    taken = dict.fromkeys(item.result for item in items if item.state is DeliveryState.SENT)
    return [*taken], [*dict.fromkeys(item.result for item in items if item.unanswered and item.result not in taken)]


def _notice_for(withdrawal: Revision, destination: str) -> frozenset[ResultKind]:
    results = (result for some in to_take_back(withdrawal, destination) for result in some)
    return frozenset(result.kind if result.kind in MESSAGES else ResultKind.REJECTION for result in results)


def _kinds_for(revision: Revision, kinds: frozenset[ResultKind], signed_only: bool) -> frozenset[ResultKind]:
    if not revision.study.send_results or revision.withdrawn or revision.grade is Grade.DECLINED:
        return frozenset()
    needs_signature = signed_only or (kinds <= MESSAGES and _signed_grade_still_told(revision))
    return frozenset() if needs_signature and not revision.review else kinds


def _signed_grade_still_told(revision: Revision) -> bool:
    """Return whether the grade is still the one that was signed, so that a health record can keep its final result."""
    for earlier in reversed(revision.study.revisions[: revision.number - 1]):
        if earlier.grade is not revision.grade:
            return False
        if earlier.review:
            return True
    return False
