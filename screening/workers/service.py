"""The parts of the long-running commands: opening the store, running the listeners, and stopping on a signal."""

import gc
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from screening.errors import UnavailableError
from screening.operations.destinations import enrol
from screening.settings import Settings
from screening.store.database import Store
from screening.workers.heartbeat import HeartbeatThread
from screening.workers.repeating import Repeating

if TYPE_CHECKING:
    from screening.network.dimse.storage_scp import Listener
    from screening.pipeline.receive import Receipt

log = logging.getLogger(__name__)


def stop_on_signals() -> threading.Event:
    """Return an event that SIGTERM and Ctrl-C set."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, since the handler may interrupt code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    return stopping


def run_until(stopping: threading.Event) -> None:
    """Wait until told to stop. What is loaded by now is never freed, so the garbage collector is told to skip it."""
    gc.freeze()
    stopping.wait()


def open_store(settings: Settings, stopping: threading.Event | None = None, *, upgrades: bool = True) -> Store:
    """Open a store that, if there is a broker, sends a Celery task for each job that it commits.

    A long-running command passes `stopping`. This then waits for a database that is unavailable, and records the
    destinations in the settings.
    """
    while True:
        try:
            store = Store(settings, upgrades=upgrades)
            if stopping:
                enrol(store)
            break
        except UnavailableError as error:
            if stopping is None or stopping.is_set():
                raise
            log.warning("%s", error)
            stopping.wait(2)
    if settings.broker_url:
        from screening.workers.publisher import Publisher

        store.on_queued = Publisher(settings)
    return store


@contextmanager
def listening(store: Store) -> Iterator["Listener[Receipt]"]:
    """Receive photographs and HL7 messages, answer worklist queries, and search the archive for missed studies.

    Leaving the block waits for the requests in progress.
    """
    from screening.network.dimse.storage_scp import Listener
    from screening.operations.integrity import safe_among
    from screening.orders.modality_worklist import answer_query
    from screening.pipeline.receive import receive, release

    settings, stopping = store.settings, threading.Event()
    listener = Listener(
        settings,
        partial(receive, store),
        partial(release, store),
        partial(safe_among, store),
        partial(answer_query, store),
    )
    with HeartbeatThread(store, "listen"), listener, ExitStack() as stack:
        if settings.adt_port is not None:
            from screening.network.hl7.listener import listening_for_hl7
            from screening.orders import feed
            from screening.pipeline.timings import count_step

            apply, refused = partial(feed.apply, store), partial(feed.record_refusal, store)
            stack.enter_context(listening_for_hl7(settings, apply, partial(count_step, "hl7"), refused))
        if settings.archive and settings.look_back_days:
            from screening.operations import look_back

            stack.enter_context(Repeating(partial(look_back.look_back, store, stopping), look_back.SECONDS))
            stack.callback(stopping.set)
        yield listener
