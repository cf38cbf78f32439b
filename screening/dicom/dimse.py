"""Associations that the service opens, and C-STORE over them."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context

from screening.dicom import tls
from screening.dicom.acceptor import VERIFICATION
from screening.dicom.files import MALFORMED
from screening.dicom.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION
from screening.dicom.limits import MAX_PDU_BYTES
from screening.dicom.peer import Peer
from screening.dicom.statuses import Outcome, State, outcome_of
from screening.errors import UnavailableError
from screening.settings import Settings

# These would format every message, identifiers included, for the log.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False

PLAIN_SYNTAXES = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
MALFORMED_OBJECT = Outcome(State.REFUSED, "The object is damaged or cut short, and cannot be encoded for sending.")
CALLING_UNKNOWN, CALLED_UNKNOWN = (1, 3), (1, 7)


@contextmanager
def associate(peer: Peer, contexts: list[PresentationContext], settings: Settings) -> Iterator[Association]:
    """An association, which is not established if the peer accepted none of the contexts.

    Raises UnavailableError if the peer is away or turns us away: neither is the fault of what is being sent.
    """
    ae = AE(settings.ae_title)
    ae.implementation_class_uid, ae.implementation_version_name = IMPLEMENTATION_UID, IMPLEMENTATION_VERSION
    ae.connection_timeout = ae.acse_timeout = ae.dimse_timeout = settings.send_timeout_seconds
    ae.network_timeout = None
    connected: list[socket.socket] = []
    try:
        association = ae.associate(
            peer.host,
            peer.port,
            contexts,
            ae_title=peer.user,
            max_pdu=MAX_PDU_BYTES,
            tls_args=(tls.client_context(settings), peer.host) if peer.uses_tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, _tune, [connected, settings.send_timeout_seconds])],
        )
    except OSError as error:
        raise UnavailableError(f"The host {peer.host} cannot be found. Check its name.") from error
    try:
        if not association.is_established and not association.rejected_contexts:
            raise UnavailableError(_explain(association, bool(connected), peer, settings))
        yield association
        association.release()
    finally:
        if association.is_established:
            association.abort()
        for connection in connected:
            connection.close()


def store(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> Iterator[Outcome]:
    """One association for all. Each object is offered as it is encoded, and in the plain syntaxes to fall back on."""
    datasets = [_parse(payload) for payload in payloads]
    offers = dict.fromkeys(
        (dataset.SOPClassUID, syntax)
        for dataset in filter(None, datasets)
        for syntax in (dataset.file_meta.TransferSyntaxUID, *PLAIN_SYNTAXES)
    )
    with associate(peer, [build_context(*offer) for offer in offers or [(VERIFICATION,)]], settings) as association:
        accepted = {(context.abstract_syntax, context.transfer_syntax[0]) for context in association.accepted_contexts}
        for dataset in datasets:
            if dataset is None:
                yield MALFORMED_OBJECT
            elif _fit(dataset, {syntax for sop_class, syntax in accepted if sop_class == dataset.SOPClassUID}):
                yield _store(association, dataset, peer)
            else:
                yield Outcome(State.REFUSED, f"{peer} does not take {dataset.SOPClassUID.name}.")


def broken_off(peer: Peer) -> UnavailableError:
    return UnavailableError(f"{peer} dropped the connection or did not answer in time.")


def _store(association: Association, dataset: Dataset, peer: Peer) -> Outcome:
    try:
        response = association.send_c_store(dataset)
    except RuntimeError as error:
        raise broken_off(peer) from error
    except MALFORMED:
        return MALFORMED_OBJECT
    if "Status" not in response:
        raise broken_off(peer)
    return outcome_of(response.Status, peer)


def _parse(payload: bytes) -> Dataset | None:
    try:
        dataset = dcmread(BytesIO(payload), force=True)
        found = uid.ImplicitVRLittleEndian if dataset.original_encoding[0] else uid.ExplicitVRLittleEndian
        dataset.file_meta.setdefault("TransferSyntaxUID", found)
        build_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
    except MALFORMED:
        return None
    return dataset


def _fit(dataset: Dataset, syntaxes: set[uid.UID]) -> bool:
    """Whether the object can go in one of the syntaxes, once decompressed if need be. pynetdicom does the rest."""
    own = dataset.file_meta.TransferSyntaxUID
    if own in syntaxes:
        return True
    if not syntaxes.intersection(PLAIN_SYNTAXES):
        return False
    try:
        if own.is_compressed:
            dataset.decompress(generate_instance_uid=False)
    except MALFORMED:
        return False
    return True


def _tune(event: evt.Event, connected: list[socket.socket], timeout: float) -> None:
    """pynetdicom leaves Nagle's delay on, and would block for ever on a peer that stops reading."""
    if event.assoc.dul.socket and (connection := event.assoc.dul.socket.socket):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.settimeout(timeout)
        connected.append(connection)


def _explain(association: Association, connected: bool, peer: Peer, settings: Settings) -> str:
    if not connected:
        return f"Cannot connect to {peer}. `screening doctor` says why."
    answer = association.acceptor.primitive
    if not association.is_rejected or answer is None:
        return (
            f"{peer} took the connection but did not answer in DICOM. Check the port, whether it needs TLS "
            f"(dicoms://), and that it knows the AE title {settings.ae_title}."
        )
    reason = (answer.result_source, answer.diagnostic)
    if reason == CALLED_UNKNOWN:
        return f"{peer} says that its AE title is not {peer.user}. Put its own title before the @ in the URL."
    if reason == CALLING_UNKNOWN:
        return f"{peer} does not know us. Add the AE title {settings.ae_title}, and this address, to its senders."
    if answer.result == 2:
        return f"{peer} is too busy to take another association."
    return f"{peer} turned us away. Check its AE title, and that it allows {settings.ae_title} from this address."
