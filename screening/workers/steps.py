"""Running steps in this process, with the heartbeat and the sweep of each, and the housekeeping."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from screening.errors import ScreeningError
from screening.store import jobs
from screening.store.database import Store
from screening.store.terms import Step
from screening.workers.active_jobs import ActiveJobs
from screening.workers.handlers import Assessor, handler_of
from screening.workers.heartbeat import HeartbeatThread
from screening.workers.repeating import Repeating
from screening.workers.worker import StepHandler, Worker

EMBEDDED_SWEEP_SECONDS = 0.1
BROKERED_SWEEP_SECONDS = 1.0
HOUSEKEEPING_SECONDS = 3600
WATCH_SECONDS = 300
CLOCK_SECONDS = 10

log = logging.getLogger(__name__)


class Steps:
    """The steps of one process. Each puts its worker in `workers` once it is ready, for Celery's tasks to call."""

    def __init__(
        self, store: Store, assessor: Assessor, stopping: threading.Event, workers: dict[Step, Worker]
    ) -> None:
        self._store, self._assessor, self._stopping, self._workers = store, assessor, stopping, workers
        self._timed = ActiveJobs(store.settings.step_timeout_seconds)

    @contextmanager
    def at_work(self, step: Step, housekeeping: bool = True) -> Iterator[None]:
        """Run a step.

        Entering the block waits until the step can start, and leaving it waits for the jobs in progress.
        """
        with ExitStack() as stack:
            if handler := self._await_handler(step):
                worker = self._workers[step] = Worker(self._store, handler, self._timed if handler.set_aside else None)
                if step is Step.REPORT and housekeeping:
                    from screening.operations.retention import tidy
                    from screening.programme.watching import Watcher

                    stack.enter_context(Repeating(lambda: tidy(self._store, self._stopping), HOUSEKEEPING_SECONDS))
                    stack.enter_context(Repeating(lambda: jobs.undo_fast_clock(self._store), CLOCK_SECONDS))
                    stack.enter_context(Repeating(Watcher(self._store), WATCH_SECONDS))
                stack.enter_context(HeartbeatThread(self._store, step, handler.lanes))
                stack.enter_context(worker.running(self._sweep_seconds()))
                log.info("A worker is ready", extra={"step": step, "pid": os.getpid()})
            yield

    def _sweep_seconds(self) -> float:
        settings = self._store.settings
        return settings.sweep_seconds or (BROKERED_SWEEP_SECONDS if settings.broker_url else EMBEDDED_SWEEP_SECONDS)

    def _await_handler(self, step: Step) -> StepHandler | None:
        """Load the step, trying again until told to stop. A failure to load the networks is recorded as an outage."""
        store = self._store
        while not self._stopping.is_set():
            try:
                handler = handler_of(step, store.settings, self._assessor)
                if step is Step.ANALYSE:
                    from screening.programme.weights import note_weights, weights_of

                    note_weights(store, weights_of(store.settings))
            except ScreeningError as error:
                log.warning("%s", error, extra={"step": step})
                with store.write() as session:
                    # Other workers may be running, so the reason is recorded but the lane is not paused.
                    jobs.pause_lane(session, step, str(error), longest_seconds=0)
                self._stopping.wait(min(3, store.settings.max_retry_seconds))
            else:
                jobs.end_outage(store, step)
                return handler
        return None
