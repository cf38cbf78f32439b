"""Sending transaction bundles to a FHIR R4 server."""

import json
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import Any

import httpx2

from screening.errors import ScreeningError
from screening.network import http
from screening.network.peer import Peer
from screening.network.statuses import TAKEN, SendOutcome, State
from screening.settings import Settings

FHIR_JSON = "application/fhir+json"
RESOURCES = ("DiagnosticReport", "Observation")
# Servers answer with any of these when a conditional reference matches no patient or several, and for other faults too.
MAY_BE_UNMATCHED = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.PRECONDITION_FAILED)
# What a document that is not the expected FHIR raises as we look into it.
UNEXPECTED = (AttributeError, LookupError, TypeError, ValueError)


def store(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> Iterator[SendOutcome]:
    """Post each bundle to the server's base URL, and give its outcome."""
    with http.connect(peer, settings, FHIR_JSON) as client:
        for bundle in payloads:
            yield _transact(client, bundle, peer)


def probe(peer: Peer, settings: Settings) -> str:
    """Check from the server's capability statement that it can take our transactions."""
    with http.connect(peer, settings, FHIR_JSON) as client:
        response = client.get("metadata")
    if fault := http.explain(response, peer):
        raise ScreeningError(fault)
    if not str(_field(response, "fhirVersion")).startswith("4."):
        raise ScreeningError(f"{peer} does not say that it speaks FHIR R4.")
    try:
        lacking = list(_lacking(next(each for each in _field(response, "rest") if each["mode"] == "server")))
    except (*UNEXPECTED, StopIteration):
        raise ScreeningError(f"{peer} does not say what it can do, so it may not take transactions.") from None
    if lacking:
        raise ScreeningError(f"{peer} cannot take our results: it does not offer {', or '.join(lacking)}.")
    return f"{peer} speaks FHIR R4, and takes transactions."


def _lacking(server: dict[str, Any]) -> Iterator[str]:
    """Name what our transactions need that a capability statement does not offer."""

    def offers(part: dict[str, Any], interaction: str) -> bool:
        return any(each["code"] == interaction for each in part.get("interaction", ()))

    if not offers(server, "transaction"):
        yield "transactions"
    resources = {each["type"]: each for each in server.get("resource", ())}
    for name in RESOURCES:
        resource = resources.get(name, {})
        if not offers(resource, "update") or resource.get("updateCreate") is False:
            yield f"creating {name} resources by PUT"


def _transact(client: httpx2.Client, bundle: bytes, peer: Peer) -> SendOutcome:
    def post() -> httpx2.Response:
        return client.post(str(client.base_url).rstrip("/"), content=bundle, headers={"Content-Type": FHIR_JSON})

    response = post()
    if _may_be_unmatched(response) and (search := _patient_search(bundle)):
        # Each server words this fault in its own way, so ask whether it finds the patient.
        if fault := _unmatched(_field(client.get(f"{search}&_summary=count"), "total")):
            return SendOutcome(State.FAILED, f"{peer} answered HTTP {response.status_code}. {fault}")
        # The patient may have been registered between the two requests.
        response = post()
    return _judge(response, peer)


def _may_be_unmatched(response: httpx2.Response) -> bool:
    return response.status_code in MAY_BE_UNMATCHED and _field(response, "resourceType") == "OperationOutcome"


def _patient_search(bundle: bytes) -> str | None:
    """Return the bundle's conditional reference to its patient, if it has one."""
    search: str | None = json.loads(bundle)["entry"][0]["resource"]["subject"].get("reference")
    return search


def _unmatched(patients: object) -> str | None:
    if not isinstance(patients, int):
        return "It would not say whether it knows the patient. Its own log has the cause."
    return {0: "It does not know the patient yet.", 1: None}.get(patients, "It has several patients with this ID.")


def _judge(response: httpx2.Response, peer: Peer) -> SendOutcome:
    status = response.status_code
    if status == HTTPStatus.CONFLICT:
        return SendOutcome(State.FAILED, f"{peer} answered HTTP {status}: another change got in the way.")
    if _may_be_unmatched(response):
        state = State.REFUSED if status == HTTPStatus.BAD_REQUEST else State.FAILED
        cure = "Run `screening doctor`, and see the server's log."
        return SendOutcome(state, f"{peer} turned down the transaction itself (HTTP {status}). {cure}")
    outcome = http.outcome_of(response, peer)
    if outcome == TAKEN and response.content and not _field(response, "resourceType"):
        return SendOutcome(State.OUTAGE, f"{peer} does not answer in FHIR. Check its URL.")
    return outcome


def _field(response: httpx2.Response, name: str) -> Any:
    try:
        return response.json()[name]
    except UNEXPECTED:
        return None
