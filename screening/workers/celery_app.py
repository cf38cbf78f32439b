"""The distributed runner's Celery app. It has the tasks `analyse`, `report` and `deliver`, each on its own queue.

One task is sent for each job, after the commit that queues the job. The task does not name the job: it claims its
step's most urgent job from the database. So live work overtakes a backfill, and no message holds anything about a
patient. If a message is lost, the periodic sweep finds its job. If it comes twice, it costs one query.
"""

import os
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any

from celery import Celery

from screening.errors import ScreeningError
from screening.network.tls import redis_options
from screening.settings import Settings
from screening.store.jobs import delivery_lane
from screening.store.terms import Step
from screening.workers.handlers import threads_of
from screening.workers.worker import Worker


def name_of(step: Step) -> str:
    """Return the name of a step's task, which is also the name of its queue."""
    return f"screening.{step}"


def make_app(read_settings: Callable[[], Settings], workers: Mapping[Step, Worker]) -> Celery:
    """Build the app, which reads the settings when it is first used.

    A task does nothing until its step is in `workers`. The step then finds the waiting jobs by its sweep.
    """
    app = Celery("screening", set_as_current=False, fixups=[])
    app.add_defaults(lambda: _configuration(read_settings()))

    def analyse() -> bool:
        """Analyse the most urgent photograph. Returns whether one was waiting."""
        return Step.ANALYSE in workers and workers[Step.ANALYSE].run_next(Step.ANALYSE)

    def report() -> bool:
        """Report the most urgent study. Returns whether one was due."""
        return Step.REPORT in workers and workers[Step.REPORT].run_next(Step.REPORT)

    def deliver(destination: str) -> int:
        """Send a destination its pending results. This never waits for a thread, so one that hangs delays no other."""
        worker, lane = workers.get(Step.DELIVER), delivery_lane(destination)
        return worker.drain(lane) if worker and lane in worker.handler.lanes else 0

    for task in (analyse, report, deliver):
        app.task(task, name=name_of(Step(task.__name__)), shared=False)
    return app


def pool_size(settings: Settings, *steps: Step) -> int:
    """Return how many threads these steps need, with a spare one for a task that finds its destination busy."""
    lanes = {Step.DELIVER: len(settings.all_destinations)}
    return sum(threads_of(step, settings) * lanes.get(step, 1) + (step is Step.DELIVER) for step in steps)


def _configuration(settings: Settings) -> dict[str, Any]:
    if not settings.broker_url:
        raise ScreeningError("Celery needs SCREENING_BROKER_URL, such as redis://queue.example:6379/0.")
    names = [name_of(step) for step in Step]
    return {
        "broker_url": settings.broker_url,
        "broker_use_ssl": redis_options(settings),
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_transport_options": {"socket_connect_timeout": 2, "socket_timeout": 10, "socket_keepalive": True},
        "task_queues": {name: {"exchange": name, "routing_key": name} for name in names},
        "task_routes": {name: {"queue": name} for name in names},
        "task_default_queue": names[0],
        "task_create_missing_queues": False,
        "task_ignore_result": True,
        "task_publish_retry": False,
        # The threads share the networks and the database's connections, which a fork would not survive.
        "worker_pool": "threads",
        "worker_concurrency": pool_size(settings, *Step),
        "worker_prefetch_multiplier": 1,
        "worker_hijack_root_logger": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
    }


def consume(settings: Settings, step: Step, workers: Mapping[Step, Worker], stopping: threading.Event) -> None:
    """Start a Celery worker on one step's queue, in a thread. If Celery is told to shut down, `stopping` is set."""
    app = make_app(lambda: settings, workers)
    # The pool's threads look tasks up in the default app, and drop those that they cannot find without a word.
    app.set_default()
    celery_worker = app.WorkController(
        hostname=f"{step}.{os.getpid()}@{socket.gethostname()}",
        queues=[name_of(step)],
        concurrency=pool_size(settings, step),
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )

    def run() -> None:
        try:
            celery_worker.start()
        finally:
            stopping.set()

    threading.Thread(target=run, daemon=True).start()
