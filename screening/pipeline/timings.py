"""Counts and times of steps. Each process gathers its own and adds them to the database now and then."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from screening.errors import UnavailableError
from screening.store.database import Store, upsert
from screening.store.work_tables import StepTiming

# Seconds. The last stands for infinity.
BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 1e9)

_lock = threading.Lock()
_gathered: defaultdict[tuple[str, str, float], tuple[int, float]] = defaultdict(lambda: (0, 0.0))


@dataclass
class Timing:
    outcome: str = "error"
    seconds: float = 0


@contextmanager
def timed(step: str) -> Iterator[Timing]:
    """Count the block under the outcome that it sets."""
    timing, start = Timing(), time.monotonic()
    try:
        yield timing
    except UnavailableError:
        timing.outcome = "outage"
        raise
    finally:
        timing.seconds = time.monotonic() - start
        count_step(step, timing.outcome, timing.seconds)


def count_step(step: str, outcome: str, seconds: float) -> None:
    bound = next(bound for bound in BOUNDS if seconds <= bound)
    _add((step, str(outcome), bound), 1, seconds)


def flush(store: Store) -> None:
    with _lock:
        taken = sorted(_gathered.items())
        _gathered.clear()
    if not taken:
        return
    rows = [dict(zip(("step", "outcome", "bound", "count", "seconds"), key + sums, strict=True)) for key, sums in taken]
    try:
        with store.write() as session:
            new = upsert(session, StepTiming)
            totals = {
                "count": StepTiming.count + new.excluded["count"],
                "seconds": StepTiming.seconds + new.excluded["seconds"],
            }
            adding = new.on_conflict_do_update(index_elements=["step", "outcome", "bound"], set_=totals)
            session.connection().execute(adding, rows)
    except UnavailableError:
        for key, (count, seconds) in taken:
            _add(key, count, seconds)
        raise


def _add(key: tuple[str, str, float], count: int, seconds: float) -> None:
    with _lock:
        _gathered[key] = (_gathered[key][0] + count, _gathered[key][1] + seconds)
