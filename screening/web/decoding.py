"""Decoding photographs in separate processes.

Under `serve`, a crash in the web's process would stop the listener too.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache
from multiprocessing import get_context
from typing import TypeVar

from fastapi import Request

from screening.photographs import jpeg
from screening.photographs.declined import DeclinedError
from screening.store.database import Store

# A decoded photograph can take hundreds of megabytes, and its JPEG one or two.
PROCESSES = 2
JPEGS_KEPT = 32

Decoded = TypeVar("Decoded")


class Decoder:
    """Makes JPEGs of stored files, and caches the latest. Its processes start when the first picture is asked for."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.jpeg_of = lru_cache(JPEGS_KEPT)(self._decode)
        self._pool: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(PROCESSES)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def run(self, decode: Callable[..., Decoded], *arguments: object) -> Decoded:
        """Call a function of `photographs` in one of the processes."""
        with self._turns:
            # A crash fails every picture that is being decoded, so each gets a second try.
            for _ in range(2):
                pool = self._running_pool()
                try:
                    return pool.submit(
                        jpeg.within, self.store.settings.step_timeout_seconds, decode, *arguments
                    ).result()
                except BrokenProcessPool:
                    self._forget(pool)
        raise DeclinedError("The picture crashed or hung its decoder.")

    def _decode(self, file: str, frame: int) -> bytes:
        return self.run(jpeg.as_jpeg, self.store.files.read(file), frame)

    def _running_pool(self) -> ProcessPoolExecutor:
        with self._lock:
            self._pool = self._pool or ProcessPoolExecutor(PROCESSES, get_context("spawn"), jpeg.follow_parent)
            return self._pool

    def _forget(self, broken: ProcessPoolExecutor) -> None:
        with self._lock:
            if self._pool is broken:
                self._pool = None


def decoder_of(request: Request) -> Decoder:
    decoder: Decoder = request.app.state.decoder
    return decoder
