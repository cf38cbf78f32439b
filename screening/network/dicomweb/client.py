"""Sending by STOW-RS."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import httpx2

from screening.dicom.bounds import MALFORMED
from screening.dicom.files import split_meta
from screening.dicom.recoding import PLAIN_SYNTAXES, can_recode, recoded
from screening.network import http
from screening.network.connections import unavailable
from screening.network.dicomweb import multipart
from screening.network.dicomweb.stow import FAILED, FAILURE_REASON, OTHER_FAILURES
from screening.network.peer import Peer
from screening.network.statuses import CANNOT_UNDERSTAND, SendOutcome, State, broken_off, outcome_of
from screening.settings import Settings


def connect(peer: Peer, settings: Settings) -> AbstractContextManager[httpx2.Client]:
    return http.connect(peer, settings, multipart.DICOM_JSON)


def store(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> Iterator[SendOutcome]:
    """Post each object in a request of its own, since servers may fail a whole request for one of its parts."""
    with connect(peer, settings) as client:
        for payload in payloads:
            outcome = _post(client, payload, peer)
            if outcome.state in (State.REFUSED, State.FAILED) and (plain := _uncompressed(payload)):
                second = _post(client, plain, peer)
                outcome = replace(second, unanswered=True) if outcome.unanswered else second
            yield outcome
            if outcome.state is State.OUTAGE and (outcome.retry_after or outcome.unanswered):
                return


def post_nothing(client: httpx2.Client) -> httpx2.Response:
    """Make a request that stores nothing, to see whether the server answers."""
    return client.post("studies", content=b"--none--", headers={"Content-Type": multipart.content_type("none")})


def _post(client: httpx2.Client, payload: bytes, peer: Peer) -> SendOutcome:
    content_type, body = multipart.join(payload)
    try:
        response = client.post("studies", content=body, headers={"Content-Type": content_type})
    except (httpx2.ReadError, httpx2.WriteError, httpx2.ReadTimeout, httpx2.RemoteProtocolError):
        return _after_breaking_off(client, peer)
    if not http.retry_after(response) and (reason := _failure_reason(response)) is not None:
        return outcome_of(reason, peer)
    return http.outcome_of(response, peer)


def _after_breaking_off(client: httpx2.Client, peer: Peer) -> SendOutcome:
    """Make another request, to find out whether the server is unavailable or only this object made it break off."""
    try:
        post_nothing(client)
    except httpx2.HTTPError as error:
        return SendOutcome(State.OUTAGE, str(unavailable(peer, error)), unanswered=True)
    return broken_off(peer)


def _failure_reason(response: httpx2.Response) -> int | None:
    try:
        answer = response.json()
        failures = [item for tag in (FAILED, OTHER_FAILURES) for item in answer.get(tag, {}).get("Value") or []]
        return int(failures[0].get(FAILURE_REASON, {}).get("Value", [CANNOT_UNDERSTAND])[0]) if failures else None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _uncompressed(payload: bytes) -> bytes | None:
    """Return the object in an uncompressed transfer syntax, or None if it has one already or cannot be converted."""
    try:
        syntax = split_meta(payload)[0].TransferSyntaxUID
        return recoded(payload, PLAIN_SYNTAXES[0]) if can_recode(syntax) and syntax not in PLAIN_SYNTAXES else None
    except MALFORMED:
        return None
