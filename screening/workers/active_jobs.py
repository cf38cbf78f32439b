"""The jobs that a process is working on, and the timer that ends it if one of them hangs."""

import faulthandler
import threading
import time

from screening.store.jobs import Claim


class ActiveJobs:
    """The claimed jobs, each with the time when its limit began. Nothing is timed if there is no limit.

    Steps that share a process share one of these, because a process has only one timer and a crash ends them all.
    Acquire `turn` before you add or remove a claim.
    """

    def __init__(self, limit_seconds: float | None = None) -> None:
        self.turn = threading.Condition()
        self.since: dict[Claim, float] = {}
        self._limit = limit_seconds

    def add(self, claim: Claim) -> None:
        self.since[claim] = time.monotonic()
        self._watch()

    def remove(self, claim: Claim) -> None:
        del self.since[claim]
        self._watch()
        self.turn.notify_all()

    def restart_the_clock(self) -> None:
        with self.turn:
            self.since = dict.fromkeys(self.since, time.monotonic())
            self._watch()

    def _watch(self) -> None:
        """Arm the fault handler's timer, which fires even while a hung decoder holds the interpreter's lock."""
        if self._limit and self.since:
            left = min(self.since.values()) + self._limit - time.monotonic()
            faulthandler.dump_traceback_later(max(left, 0.001), exit=True)
        elif self._limit:
            faulthandler.cancel_dump_traceback_later()
