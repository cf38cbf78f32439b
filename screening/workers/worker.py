"""Running one step's jobs: claiming them, keeping their leases, and deciding what a failure means.

Both runners end here. Celery's tasks call `run_next` and `drain`, and the sweep calls `drain`.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy.orm import Session

from screening.errors import UnavailableError
from screening.pipeline.timings import timed
from screening.store import jobs
from screening.store.database import Store
from screening.store.jobs import Claim, LostClaimError
from screening.store.terms import Step, now
from screening.workers.active_jobs import ActiveJobs
from screening.workers.repeating import Repeating

# A sweep starts at most this many more threads than are busy, because each thread that finds no job costs a query.
SWEEP_GROWTH = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StepHandler:
    """One step, and how many of its jobs may run at once in each lane.

    A step that has `set_aside` works on what a sender supplied, which may crash or hang it. Its attempts and its time
    are therefore limited. Any other step is tried until it succeeds.
    """

    lanes: tuple[str, ...]
    threads: int
    perform: Callable[[Store, Claim], str]
    set_aside: Callable[[Store, Claim], None] | None = None


class Worker:
    """Runs one step's jobs. Given `active_jobs` with a time limit, a job that overruns ends the process."""

    def __init__(self, store: Store, handler: StepHandler, active_jobs: ActiveJobs | None = None) -> None:
        self.store, self.handler, self.settings = store, handler, store.settings
        self._slots = {lane: threading.Semaphore(handler.threads) for lane in handler.lanes}
        self._threads = ThreadPoolExecutor(max(handler.threads * len(handler.lanes), 1))
        self._active_jobs = active_jobs or ActiveJobs()
        self._to_drain: set[str] = set()
        self._waiting_for_a_slot: set[int] = set()
        self._stopping = threading.Event()

    @contextmanager
    def running(self, sweep_seconds: float) -> Iterator[None]:
        """Look for due jobs at intervals, and renew leases. Leaving the block waits for the jobs in progress."""
        with Repeating(self._renew, self.settings.lease_seconds / 4):
            try:
                with Repeating(self._sweep, sweep_seconds):
                    yield
            finally:
                self._stopping.set()
                with self._active_jobs.turn:
                    self._active_jobs.turn.wait_for(lambda: not self._claims())

    def run_next(self, lane: str) -> bool:
        """Wait for a free thread, and run the lane's most urgent job. Return whether there was one."""
        self._waiting_for_a_slot.add(threading.get_ident())
        with self._slots[lane]:
            self._waiting_for_a_slot.remove(threading.get_ident())
            return self._run_one(lane)

    def drain(self, lane: str) -> int:
        """Run the lane's due jobs until none is left or `run_next` needs the thread. Return how many were run.

        If every thread is busy, this returns at once, and one of those threads looks for jobs again before it ends.
        """
        count = 0
        self._to_drain.add(lane)
        while lane in self._to_drain and self._slots[lane].acquire(blocking=False):
            self._to_drain.discard(lane)
            try:
                while not self._waiting_for_a_slot and self._run_one(lane):
                    count += 1
            finally:
                self._slots[lane].release()
        return count

    def _sweep(self) -> None:
        for lane in self.handler.lanes:
            busy = sum(claim.lane == lane for claim in self._claims())
            if busy < self.handler.threads and jobs.peek(self.store, lane) is not None:
                for _ in range(min(self.handler.threads - busy, busy + SWEEP_GROWTH)):
                    self._threads.submit(self._drain_swept, lane)

    def _drain_swept(self, lane: str) -> None:
        try:
            self.drain(lane)
        except Exception:
            log.exception("A lane could not be worked", extra={"lane": lane})

    def _claims(self) -> dict[Claim, float]:
        """Return this step's claims, with the time when each was made."""
        return {claim: since for claim, since in self._active_jobs.since.copy().items() if claim.lane in self._slots}

    def _run_one(self, lane: str) -> bool:
        try:
            if claim := self._take(lane):
                try:
                    self._run(claim)
                finally:
                    with self._active_jobs.turn:
                        self._active_jobs.remove(claim)
        except UnavailableError as error:
            log.warning("%s", error)
            return False
        return claim is not None

    def _take(self, lane: str) -> Claim | None:
        """Claim the next job.

        A job that has failed before runs alone, so that its crash is not counted against others.
        """
        active_jobs = self._active_jobs
        with active_jobs.turn:
            while not self._stopping.is_set() and (attempts := jobs.peek(self.store, lane)) is not None:
                suspect = attempts > 0 or any(claim.attempts > 1 for claim in active_jobs.since)
                if self.handler.set_aside and suspect and active_jobs.since:
                    active_jobs.turn.wait()
                    continue
                if claim := jobs.claim(self.store, lane):
                    active_jobs.add(claim)
                return claim
        return None

    def _run(self, claim: Claim) -> None:
        step = jobs.step_of(claim.lane)
        fields: dict[str, object] = {"lane": claim.lane, "study": claim.study_id, "attempt": claim.attempts}
        try:
            with timed(step) as timing:
                timing.outcome = self._perform(claim)
        except UnavailableError as error:
            reason = str(error)
            # A destination's own words may hold a patient's name.
            told = "The destination is away. `screening status` says why." if step is Step.DELIVER else reason
            log.warning("%s: %s", step, told, extra=fields)
            self._insist(lambda session: self._pause(session, claim, reason))
        except Exception as error:
            log.exception("%s failed", step, extra=fields)
            seconds = min(jobs.FIRST_RETRY_SECONDS * 2 ** min(claim.attempts, 20), self.settings.max_retry_seconds)
            retry = now() + timedelta(seconds=seconds), type(error).__name__
            self._insist(lambda session: jobs.reschedule(session, claim, *retry))
            self.store.on_queued(claim.lane, retry[0])
        else:
            log.info("%s: %s", step, timing.outcome, extra=fields | {"seconds": round(timing.seconds, 3)})
            if claim.during_outage:
                jobs.end_outage(self.store, claim.lane)

    def _perform(self, claim: Claim) -> str:
        try:
            if self.handler.set_aside and claim.attempts > self.settings.max_attempts:
                self.handler.set_aside(self.store, claim)
                return "set aside"
            return self.handler.perform(self.store, claim)
        except LostClaimError:
            return "lost claim"

    def _pause(self, session: Session, claim: Claim, reason: str) -> None:
        # The job goes to the back of its lane, in case this job is what makes the other system fail.
        jobs.requeue_uncounted(session, claim)
        jobs.pause_lane(session, claim.lane, reason, self.settings.max_retry_seconds)

    def _insist(self, change: Callable[[Session], None]) -> None:
        """Make a change, and wait for the database if it is unavailable.

        Giving up would count an attempt against the job, since no other process knows that it was not at fault.
        """
        while True:
            with suppress(UnavailableError):
                with self.store.write() as session:
                    change(session)
                return
            if self._stopping.wait(1):
                return
            self._active_jobs.restart_the_clock()

    def _renew(self) -> None:
        fresh = time.monotonic() - self.settings.lease_seconds / 4
        if claims := [claim for claim, since in self._claims().items() if since < fresh]:
            jobs.renew(self.store, claims)
