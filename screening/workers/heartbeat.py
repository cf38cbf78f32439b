"""Each process's heartbeat, by which `screening status` knows what is running."""

import os
import secrets
import socket
import time
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete

from screening.errors import UnavailableError
from screening.pipeline import timings
from screening.store import counts, work_tables
from screening.store.database import Store
from screening.store.overview import sign_of_life
from screening.store.terms import now
from screening.workers.repeating import Repeating

SECONDS = 3
MISSED_BEATS = 4


class HeartbeatThread(Repeating):
    """Marks a role as running for the length of a `with` block.

    Each beat also saves this process's timings, and sums up the table of counts.
    """

    def __init__(self, store: Store, role: str, lanes: tuple[str, ...] = ()) -> None:
        super().__init__(self._beat, SECONDS)
        self._store = store
        self._row = {"id": secrets.token_hex(8), "role": role, "host": socket.gethostname(), "pid": os.getpid()}
        self._row["lanes"] = " ".join(lanes)
        self._stand_in = sign_of_life(store.settings, str(self._row["id"]))

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._remove_stand_in()
        with suppress(UnavailableError):
            timings.flush(self._store)
            with self._store.write() as session:
                session.execute(delete(work_tables.Heartbeat).where(work_tables.Heartbeat.id == self._row["id"]))

    def _beat(self) -> None:
        seconds = SECONDS * MISSED_BEATS
        try:
            with self._store.write() as session:
                session.merge(work_tables.Heartbeat(**self._row, expires_at=now() + timedelta(seconds=seconds)))
                counts.fold(session.connection())
        except UnavailableError:
            # Even on a full disk, an empty file can be made and its time set.
            with suppress(OSError):
                self._stand_in.touch(0o600)
                os.utime(self._stand_in, (time.time(), time.time() + seconds))
            raise
        self._remove_stand_in()
        timings.flush(self._store)

    def _remove_stand_in(self) -> None:
        with suppress(OSError):
            self._stand_in.unlink()
