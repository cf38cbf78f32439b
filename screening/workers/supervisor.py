"""The workers of `serve` and `worker`: child processes for each step, which are started again if they die.

A photograph that crashes a decoder or a network therefore ends one child, and never the listener. With a broker, each
child is a Celery worker. Without one, the children look for jobs in the database more often.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from multiprocessing.process import BaseProcess
from typing import Self

from screening.errors import ScreeningError
from screening.logs import configure_logging
from screening.settings import Settings
from screening.store.terms import Step
from screening.workers.handlers import Assessor, load_networks, processes_of
from screening.workers.repeating import Repeating
from screening.workers.service import open_store, run_until, stop_on_signals
from screening.workers.steps import Steps
from screening.workers.worker import Worker

RESTART_SECONDS = 1

log = logging.getLogger(__name__)


class Workers:
    """Starts, replaces and stops the children. An `assessor` replaces the networks, and must be importable."""

    def __init__(self, settings: Settings, assessor: Assessor | None = None, steps: Iterable[Step] = Step) -> None:
        if settings.triton_url:
            # If the client is not installed, stop the command here with advice. Otherwise each child would fail in
            # turn.
            import tritonclient  # noqa: F401
        self._arguments = (settings, assessor or load_networks)
        self._places = [(step, number) for step in steps for number in range(processes_of(step, settings))]
        self._children: dict[tuple[Step, int], BaseProcess] = {}
        self._supervisor = Repeating(self._replace_the_dead, RESTART_SECONDS)

    def start(self) -> Self:
        self._supervisor.__enter__()
        return self

    def stop(self) -> None:
        """Stop the children, once they have finished their jobs in progress."""
        self._supervisor.__exit__()
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + self._arguments[0].step_timeout_seconds
        for child in self._children.values():
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _replace_the_dead(self) -> None:
        for step, number in self._places:
            if child := self._children.get((step, number)):
                if child.is_alive():
                    continue
                if child.exitcode:
                    log.error("A worker died and is being replaced", extra={"step": step, "status": child.exitcode})
            # A forked child would inherit threads' locks, database connections and gRPC's channels.
            child = multiprocessing.get_context("spawn").Process(target=_child, args=(step, number, *self._arguments))
            child.start()
            self._children[step, number] = child


def _child(step: Step, number: int, settings: Settings, assessor: Assessor) -> None:
    configure_logging(settings)
    stopping = stop_on_signals()
    # Ctrl-C reaches the whole process group, and it is for the parent to say when to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_stop_with_parent, args=(stopping,), daemon=True).start()
    status = 0
    try:
        _work(step, number, settings, assessor, stopping)
    except ScreeningError as error:
        log.error("%s", error, extra={"step": step})
        status = 1
    except Exception:
        log.exception("A worker failed", extra={"step": step})
        status = 1
    if status:
        # The next start will probably fail in the same way, so it is delayed.
        stopping.wait(settings.max_retry_seconds / 2)
    sys.stderr.flush()
    # Celery's and the networks' threads are idle by now, and would only delay or upset the interpreter's shutdown.
    os._exit(status)


def _work(step: Step, number: int, settings: Settings, assessor: Assessor, stopping: threading.Event) -> None:
    workers: dict[Step, Worker] = {}
    with (
        open_store(settings, stopping) as store,
        Steps(store, assessor, stopping, workers).at_work(step, housekeeping=number == 0),
    ):
        if settings.broker_url and workers:
            from screening.workers.celery_app import consume

            consume(settings, step, workers, stopping)
        run_until(stopping)


def _stop_with_parent(stopping: threading.Event) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        stopping.set()
