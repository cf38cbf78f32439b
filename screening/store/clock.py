"""The service's clock. It follows the database's, so that every host agrees on what is due."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

# A host's clock that is this close is left alone, since a correction would only add the network's jitter.
TOLERANCE = timedelta(seconds=1)
COMPARE_SECONDS = 1


class Clock:
    """This host's clock, corrected by how far it was last seen to be from the database's."""

    def __init__(self) -> None:
        self._error = timedelta()
        self._compared = -float("inf")

    def now(self) -> datetime:
        return datetime.now(UTC) - self._error

    def follow(self, read_clock: Callable[[], datetime]) -> None:
        """Compare with another clock, unless that was done a moment ago."""
        if time.monotonic() - self._compared < COMPARE_SECONDS:
            return
        before, theirs, after = datetime.now(UTC), read_clock(), datetime.now(UTC)
        self._compared = time.monotonic()
        if not before - self._error - TOLERANCE <= theirs <= after - self._error + TOLERANCE:
            agrees = before - TOLERANCE <= theirs <= after + TOLERANCE
            self._error = timedelta() if agrees else after - theirs


CLOCK = Clock()
