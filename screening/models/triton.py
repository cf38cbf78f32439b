"""The networks on a Triton server. A request holds squares of pixels and nothing else."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np
from tritonclient.grpc import InferenceServerClient, InferenceServerException, InferInput, InferResult

from screening.errors import ScreeningError, UnavailableError
from screening.eye.photograph import Pixels
from screening.models.presets import Name, Outputs
from screening.models.weights import triton_version

TIMEOUT_SECONDS = 30
LARGEST_BATCH = 32  # the models' `max_batch_size`
BATCHING_SECONDS = 0.06
"""Pictures are sent once no more have come for this long, so that photographs which were just answered can join."""
CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.enable_http_proxy", 0),
]


class WrongModelError(ScreeningError):
    pass


class _Request(NamedTuple):
    name: Name
    picture: Pixels
    answer: Future[Outputs]


class TritonRunner:
    """Sends all waiting pictures together, and waits for the answers. So a busier Triton gets larger batches."""

    def __init__(self, url: str, names: list[Name], version: str) -> None:
        self._address = url.removeprefix("grpc://").rstrip("/")
        self._client = InferenceServerClient(self._address, channel_args=CHANNEL)
        self._version = triton_version(version)
        self._waiting: SimpleQueue[list[_Request]] = SimpleQueue()
        self._sender = ThreadPoolExecutor(1)
        with self._as_outage():
            if not self._client.is_server_ready(client_timeout=TIMEOUT_SECONDS):
                raise UnavailableError(f"Triton at {self._address} has not loaded its models.")
            for name in names:
                if not self._client.is_model_ready(name, self._version, client_timeout=TIMEOUT_SECONDS):
                    raise WrongModelError(
                        f"Triton at {self._address} does not serve {name} of model version {version}. "
                        "Run `screening export` into its repository with this worker's weights, and restart it."
                    )

    def __call__(self, pictures: Sequence[tuple[Name, Pixels]]) -> list[Outputs]:
        requests = [_Request(name, picture, Future()) for name, picture in pictures]
        self._waiting.put(requests)
        self._sender.submit(self._send_waiting)
        return [request.answer.result() for request in requests]

    def _send_waiting(self) -> None:
        """Send all that is waiting, a batch for each network, and hand out the answers."""
        requests = [] if self._waiting.empty() else self._gather(BATCHING_SECONDS)
        try:
            with self._as_outage():
                for batch, result in [(batch, self._ask(batch)) for batch in _batches(requests)]:
                    for request, *outputs in zip(batch, *_outputs(result.result()), strict=True):
                        request.answer.set_result(outputs)
        except Exception as error:  # noqa: BLE001 (each caller raises it)
            # Those that came meanwhile are told too, or a Triton that hangs would keep them twice as long.
            for request in requests + self._gather(0):
                if not request.answer.done():
                    request.answer.set_exception(error)

    def _gather(self, seconds: float) -> list[_Request]:
        """Take what is waiting, until nothing more has come for so long."""
        requests = []
        with suppress(Empty):
            while True:
                requests += self._waiting.get(timeout=seconds)
        return requests

    def _ask(self, batch: list[_Request]) -> Future[InferResult]:
        """Send a batch, without waiting. Triton may join it to other workers'."""
        answer: Future[InferResult] = Future()

        def hear(result: InferResult, error: InferenceServerException | None) -> None:
            if error:
                answer.set_exception(error)
            else:
                answer.set_result(result)

        pictures = np.stack([request.picture for request in batch])
        tensor = InferInput("pictures__0", list(pictures.shape), "UINT8").set_data_from_numpy(pictures)
        self._client.async_infer(batch[0].name, [tensor], hear, self._version, client_timeout=TIMEOUT_SECONDS)
        return answer

    @contextmanager
    def _as_outage(self) -> Iterator[None]:
        """Turn any failure into an outage. Every picture has the same shape, so none is the photograph's fault."""
        try:
            yield
        except InferenceServerException as error:
            raise UnavailableError(f"Triton at {self._address} did not answer: {error.message()}") from error


def _batches(requests: list[_Request]) -> Iterator[list[_Request]]:
    for name in dict.fromkeys(request.name for request in requests):
        same = [request for request in requests if request.name == name]
        yield from (same[start : start + LARGEST_BATCH] for start in range(0, len(same), LARGEST_BATCH))


def _outputs(result: InferResult) -> Outputs:
    names = sorted((output.name for output in result.get_response().outputs), key=lambda name: name[-1])
    return [result.as_numpy(name) for name in names]
