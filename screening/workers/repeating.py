"""A thread that repeats an action at intervals, even after the action has failed."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from screening.errors import UnavailableError

log = logging.getLogger(__name__)


class Repeating:
    def __init__(self, action: Callable[[], object], seconds: float) -> None:
        self._action, self._seconds = action, seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _repeat(self) -> None:
        in_outage = False
        while not self._stopping.is_set():
            try:
                self._action()
                in_outage = False
            except UnavailableError as error:
                if not in_outage:
                    log.warning("%s", error)
                in_outage = True
            except Exception:
                log.exception("A periodic task failed")
            self._stopping.wait(max(self._seconds, 1) if in_outage else self._seconds)
