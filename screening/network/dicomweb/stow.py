"""Answering a STOW-RS request (PS3.18 10.5). The web layer supplies the route and checks who is asking."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from itertools import islice
from typing import IO, Any, Generic, TypeVar

from screening.dicom.bounds import UnreadableError
from screening.dicom.instance import Instance, read_instance
from screening.dicom.limits import MAX_INSTANCE_BYTES, MEBIBYTE
from screening.network import statuses
from screening.network.dicomweb import multipart

T = TypeVar("T")

MAX_BODY_BYTES = 2 * MAX_INSTANCE_BYTES
MAX_PARTS = 1000
CHUNK_BYTES = MEBIBYTE // 4
REFERENCED, FAILED, OTHER_FAILURES, FAILURE_REASON = "00081199", "00081198", "0008119A", "00081197"


@dataclass(frozen=True)
class Stored(Generic[T]):
    """The status and the JSON body of the response, and what `on_instance` returned for each instance."""

    status: int
    body: dict[str, Any]
    results: list[T]


def store_instances(
    content_type: str, body: IO[bytes], on_instance: Callable[[Instance], T], study_uid: str | None = None
) -> Stored[T]:
    """Store a request's instances.

    If any should be sent again the status is 503, because many senders take 202 for success. The body is read twice, a
    part at a time, so that a request with too many instances stores none.
    """
    if not (boundary := multipart.boundary_of(content_type)):
        return Stored(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, {}, [])
    with suppress(UnreadableError):
        if next(islice(_parts(boundary, body), MAX_PARTS, None), None) is not None:
            return Stored(HTTPStatus.BAD_REQUEST, {}, [])
    results: list[T] = []
    answers: dict[str, list[dict[str, Any]]] = {}
    seen: set[int] = set()

    def store(part: bytes, answer: dict[str, Any]) -> T:
        instance = read_instance(part)
        answer["00081150"] = {"vr": "UI", "Value": [instance.header.sop_class_uid]}
        answer["00081155"] = {"vr": "UI", "Value": [instance.header.sop_instance_uid]}
        if study_uid not in (None, instance.header.study_uid):
            raise UnreadableError("The instance is not of the study that the URL names.")
        return on_instance(instance)

    try:
        for part in _parts(boundary, body):
            answer: dict[str, Any] = {}
            status, _ = statuses.attempt_store(partial(store, part, answer), results, "a STOW-RS sender")
            sequence = REFERENCED if status == statuses.SUCCESS else FAILED if answer else OTHER_FAILURES
            if status != statuses.SUCCESS:
                answer[FAILURE_REASON] = {"vr": "US", "Value": [status]}
            answers.setdefault(sequence, []).append(answer)
            seen.add(status)
    except UnreadableError:
        seen.clear()
    return Stored(_status(seen), {tag: {"vr": "SQ", "Value": answers[tag]} for tag in sorted(answers)}, results)


def _parts(boundary: bytes, body: IO[bytes]) -> Iterator[bytes]:
    body.seek(0)
    return multipart.split(boundary, iter(partial(body.read, CHUNK_BYTES), b""))


def _status(seen: set[int]) -> int:
    if not seen:
        return HTTPStatus.BAD_REQUEST
    if statuses.OUT_OF_RESOURCES in seen:
        return HTTPStatus.SERVICE_UNAVAILABLE
    if statuses.SUCCESS not in seen:
        return HTTPStatus.CONFLICT
    return HTTPStatus.OK if len(seen) == 1 else HTTPStatus.ACCEPTED
