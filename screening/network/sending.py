"""Sending to a peer, whichever protocol it speaks."""

from collections.abc import Sequence

from screening.errors import ScreeningError
from screening.network import fhir
from screening.network.dicomweb import client as dicomweb
from screening.network.dimse import storage_scu
from screening.network.hl7 import sender as hl7
from screening.network.peer import Peer
from screening.network.statuses import SendOutcome, State
from screening.settings import Settings

__all__ = ["SendOutcome", "State", "send"]

STORE_BY_SCHEME = {"dicom": storage_scu.store, "http": dicomweb.store, "mllp": hl7.store, "fhir+http": fhir.store}


def send(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> list[SendOutcome]:
    """Send DICOM files, HL7 messages or FHIR bundles, as the peer's URL implies. Returns an outcome for each."""
    store = STORE_BY_SCHEME[peer.scheme.removesuffix("s")]
    outcomes: list[SendOutcome] = []
    try:
        if payloads:
            for outcome in store(peer, payloads, settings):
                outcomes.append(outcome)
    except ScreeningError as error:
        outcomes.append(SendOutcome(State.OUTAGE, str(error)))
    # The objects that were not tried get the same outcome as the one at which sending stopped.
    return (outcomes + outcomes[-1:] * len(payloads))[: len(payloads)]
