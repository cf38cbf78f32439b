"""Sending by C-STORE."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO

from pydicom import uid
from pynetdicom.dimse_primitives import C_STORE

from screening.dicom.bounds import MALFORMED, UnreadableError
from screening.dicom.files import parse, split_meta
from screening.dicom.instance import instance_uid
from screening.dicom.recoding import PLAIN_SYNTAXES, can_recode, recoded
from screening.errors import UnavailableError
from screening.network.dimse.association import GuardedAssociation
from screening.network.dimse.requestor import NoAnswerError, accepted, associate
from screening.network.peer import Peer
from screening.network.statuses import SendOutcome, State, broken_off, outcome_of
from screening.settings import Settings

MEDIUM_PRIORITY = 0
# The wait for an answer starts before the object has gone, so it allows for a line this slow.
SLOWEST_BYTES_A_SECOND = 100_000


@dataclass(frozen=True)
class _Object:
    file: bytes
    sop_class: uid.UID
    sop_instance: str
    syntax: uid.UID

    @property
    def syntaxes(self) -> tuple[uid.UID, ...]:
        """The transfer syntaxes that it can be sent in, best first."""
        return (self.syntax, *PLAIN_SYNTAXES) if can_recode(self.syntax) else (self.syntax,)

    def data_set(self, syntax: uid.UID) -> bytes:
        """Encode its data set in a transfer syntax. A deflated one may need padding to an even length (PS3.5 A.5)."""
        file = self.file if syntax == self.syntax else recoded(self.file, syntax)
        data_set = file[split_meta(file)[1] :]
        return data_set + b"\0" * (len(data_set) % 2) if syntax == uid.DeflatedExplicitVRLittleEndian else data_set


def store(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> Iterator[SendOutcome]:
    """Send the objects over one association, each just as it is encoded or, failing that, in a plain syntax.

    If the peer breaks off at an object, the rest go over a new association.
    """
    unsent = deque(map(_describe, payloads))
    contexts = [(each.sop_class, syntax) for each in unsent if isinstance(each, _Object) for syntax in each.syntaxes]
    while unsent:
        association = None
        try:
            with associate(peer, contexts, settings) as association:
                while unsent:
                    each = unsent.popleft()
                    yield _store(association, each, peer, settings) if isinstance(each, _Object) else each
        except UnavailableError:
            if association is None:
                raise
            yield broken_off(peer)


def _describe(payload: bytes) -> _Object | SendOutcome:
    try:
        file = parse(payload)
    except UnreadableError as error:
        return SendOutcome(State.REFUSED, str(error))
    sop_class, syntax = uid.UID(file.sop_class_uid), file.transfer_syntax
    if not all(0 < len(each) <= 64 and each.isascii() for each in (sop_class, instance_uid(file), syntax)):
        return SendOutcome(State.REFUSED, "The file's class, instance or transfer syntax has no valid UID.")
    if syntax == uid.ImplicitVRLittleEndian and not file.dataset.original_encoding[0]:
        syntax = uid.ExplicitVRLittleEndian
    return _Object(payload, sop_class, instance_uid(file), syntax)


def _store(association: GuardedAssociation, each: _Object, peer: Peer, settings: Settings) -> SendOutcome:
    """Send one object. `send_c_store` is not used, since it would encode the object again or need it in a file."""
    refusal, contexts = f"{peer} does not take {each.sop_class.name}", accepted(association)
    syntax = next((syntax for syntax in each.syntaxes if (each.sop_class, syntax) in contexts), None)
    if syntax is None:
        return SendOutcome(State.REFUSED, f"{refusal}.")
    try:
        data_set = each.data_set(syntax)
    except MALFORMED:
        return SendOutcome(State.REFUSED, f"{refusal} in {each.syntax.name}, and the object cannot be converted.")
    request = C_STORE()
    request.MessageID, request.Priority = next(association.message_ids), MEDIUM_PRIORITY
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = each.sop_class, uid.UID(each.sop_instance)
    request.DataSet = BytesIO(data_set)
    association.dimse_timeout = settings.send_timeout_seconds + len(data_set) / SLOWEST_BYTES_A_SECOND
    association.dimse.send_msg(request, contexts[each.sop_class, syntax])
    _, response = association.dimse.get_msg(block=True)
    answers_it = isinstance(response, C_STORE) and response.MessageIDBeingRespondedTo == request.MessageID
    if not (response and answers_it) or response.Status is None:
        raise NoAnswerError
    return outcome_of(response.Status, peer)
