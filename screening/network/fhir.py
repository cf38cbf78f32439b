"""Sending transaction bundles to a FHIR R4 server."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus

import httpx2

from screening.errors import ScreeningError
from screening.network import http
from screening.network.peer import Peer
from screening.network.statuses import TAKEN, Outcome, State
from screening.settings import Settings

FHIR_JSON = "application/fhir+json"
# How servers answer a transaction whose conditional reference matches no patient, or several. That may pass.
UNMATCHED = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.PRECONDITION_FAILED)


def store(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> Iterator[Outcome]:
    """Post each bundle to the server's base URL, and give its outcome."""
    with http.connect(peer, settings, FHIR_JSON) as client:
        for bundle in payloads:
            response = client.post(
                str(client.base_url).rstrip("/"), content=bundle, headers={"Content-Type": FHIR_JSON}
            )
            yield _judge(response, peer)


def probe(peer: Peer, settings: Settings) -> str:
    """Read the server's capability statement."""
    with http.connect(peer, settings, FHIR_JSON) as client:
        response = client.get("metadata")
    if fault := http.explain(response, peer):
        raise ScreeningError(fault)
    if not _field(response, "fhirVersion").startswith("4."):
        raise ScreeningError(f"{peer} does not say that it speaks FHIR R4.")
    return f"{peer} speaks FHIR R4."


def _judge(response: httpx2.Response, peer: Peer) -> Outcome:
    if response.status_code in UNMATCHED and _field(response, "resourceType") == "OperationOutcome":
        return Outcome(State.FAILED, f"{peer} answered HTTP {response.status_code}. It may not know the patient yet.")
    outcome = http.outcome_of(response, peer)
    if outcome == TAKEN and response.content and not _field(response, "resourceType"):
        return Outcome(State.OUTAGE, f"{peer} does not answer in FHIR. Check its URL.")
    return outcome


def _field(response: httpx2.Response, name: str) -> str:
    try:
        return str(response.json()[name])
    except (LookupError, TypeError, ValueError):
        return ""
