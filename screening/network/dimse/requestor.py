"""Associations that the service opens."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from pydicom import Dataset, uid
from pynetdicom import build_context, build_role, evt
from pynetdicom.pdu import A_ASSOCIATE_RJ
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from screening.errors import UnavailableError
from screening.network.connections import open_connection, unavailable
from screening.network.dimse.association import GuardedAssociation
from screening.network.peer import Peer
from screening.settings import Settings

Context = tuple[str, str]
"""A SOP class and a transfer syntax."""

ECHO: Context = Verification, uid.ImplicitVRLittleEndian
# The source and reason of a rejection (PS3.8 9.3.4), and its result when it is not for good.
CALLING_UNKNOWN, CALLED_UNKNOWN = (1, 3), (1, 7)
TRANSIENT = 2


class NoAnswerError(Exception):
    """The peer broke off, or fell silent, before it answered a request."""


@contextmanager
def associate(
    peer: Peer, contexts: Iterable[Context], settings: Settings, provides: tuple[str, ...] = ()
) -> Iterator[GuardedAssociation]:
    """Open an association, as the SCP of any classes in `provides`. The peer may have accepted none of the contexts.

    Raises UnavailableError if the peer is away, turns us away or breaks off.
    """
    with open_connection(peer, settings) as connection:
        try:
            association = GuardedAssociation("requestor", connection, settings.ae_title)
        except OSError as error:
            raise unavailable(peer, error) from error
        with closing(association):
            association.wait_at_most(settings.send_timeout_seconds)
            _propose(association, peer, contexts, provides)
            try:
                yield association
                association.release()
            except NoAnswerError as error:
                raise _outage(association, peer) from error
            finally:
                if association.is_established:
                    association.abort()


def accepted(association: GuardedAssociation) -> dict[Context, int]:
    """Return the ID of each context that the peer took."""
    return {
        (str(each.abstract_syntax), each.transfer_syntax[0]): each.context_id or 0
        for each in association.accepted_contexts
        if each.transfer_syntax
    }


def status_of(response: Dataset) -> int:
    """Read the status that one of pynetdicom's `send_` methods returned. It is empty if no answer came."""
    if "Status" not in response:
        raise NoAnswerError
    return int(response.Status)


def _propose(
    association: GuardedAssociation, peer: Peer, contexts: Iterable[Context], provides: tuple[str, ...]
) -> None:
    """Propose a context for each pair, so that we choose among the syntaxes that the peer takes.

    Verification is always among them, because some peers reject an association if they take none of its contexts.
    """
    proposed = []
    for number, pair in zip(range(1, 256, 2), dict.fromkeys([ECHO, *contexts]), strict=False):
        proposed.append(build_context(*pair))
        proposed[-1].context_id = number
    association.requestor.requested_contexts = proposed
    association.acceptor.ae_title = peer.user
    for sop_class in provides:
        association.requestor.add_negotiation_item(build_role(sop_class, scp_role=True))
    # The library forgets a rejection that arrives before it has begun to wait for one.
    answers: list[object] = []

    def note(event: evt.Event) -> None:
        answers.append(event.pdu)

    association.bind(evt.EVT_PDU_RECV, note)
    association.request()
    association.unbind(evt.EVT_PDU_RECV, note)
    if answers and isinstance(answers[0], A_ASSOCIATE_RJ):
        raise UnavailableError(_explain_rejection(answers[0], peer, association.requestor.ae_title))
    if not association.accepted_contexts + association.rejected_contexts:
        raise _outage(association, peer, aborted=bool(answers))


def _outage(association: GuardedAssociation, peer: Peer, aborted: bool = False) -> UnavailableError:
    if association.fault:
        return UnavailableError(f"{peer} cannot be understood: {association.fault}. Check its port.")
    broke_off = aborted or association.acse.is_aborted()
    return unavailable(peer, association.error or (ConnectionAbortedError() if broke_off else TimeoutError()))


def _explain_rejection(answer: A_ASSOCIATE_RJ, peer: Peer, own_title: str) -> str:
    reason = (answer.source, answer.reason_diagnostic)
    if reason == CALLED_UNKNOWN:
        return f"{peer} says that its AE title is not {peer.user}. Put its own title before the @ in the URL."
    if reason == CALLING_UNKNOWN:
        return f"{peer} does not know us. Add the AE title {own_title} at this address to its allowed senders."
    if answer.result == TRANSIENT:
        return f"{peer} is too busy to take another association."
    return f"{peer} turned us away. Check its AE title, and that it allows {own_title} from this address."
