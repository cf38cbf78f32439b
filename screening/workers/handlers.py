"""What each step's worker does. A step's libraries are imported only in the process that runs it."""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

from screening.cores import usable_cores
from screening.settings import Settings
from screening.store.jobs import delivery_lane
from screening.store.terms import Step
from screening.workers.worker import StepHandler

if TYPE_CHECKING:
    from screening.programme.thresholds import Assess

Assessor = Callable[[Settings], "Assess"]

# Past this, threads mostly wait for the interpreter's lock. More cores are for more workers.
MOST_ANALYSIS_THREADS = 8
# These threads mostly wait for Triton. The requests that they make meanwhile form its next batches.
IN_FLIGHT_TO_TRITON = 48
THREADS_FOR_EACH_DESTINATION = 2
# Building reports holds the interpreter's lock, so it takes processes. It is about half of a photograph's work.
CORES_FOR_EACH_REPORTER, MOST_REPORTERS = 2, 4


def threads_of(step: Step, settings: Settings) -> int:
    """Return how many jobs one process runs at once, in each of the step's lanes."""
    if step is Step.ANALYSE:
        usual = IN_FLIGHT_TO_TRITON if settings.triton_url else min(usable_cores(), MOST_ANALYSIS_THREADS)
        return settings.workers or usual
    return 1 if step is Step.REPORT else THREADS_FOR_EACH_DESTINATION


def processes_of(step: Step, settings: Settings) -> int:
    """Return how many child processes `serve` and `worker` start for the step."""
    if step is Step.REPORT:
        return settings.report_workers or min(ceil(usable_cores() / CORES_FOR_EACH_REPORTER), MOST_REPORTERS)
    return 0 if step is Step.DELIVER and not settings.all_destinations else 1


def load_networks(settings: Settings) -> "Assess":
    from screening.analysis.analyzer import Analyzer

    return Analyzer(settings).assess


def handler_of(step: Step, settings: Settings, assessor: Assessor = load_networks) -> StepHandler:
    threads = threads_of(step, settings)
    if step is Step.ANALYSE:
        from screening.pipeline import analyse

        return StepHandler((step,), threads, partial(analyse.analyse, assess=assessor(settings)), analyse.set_aside)
    if step is Step.REPORT:
        from screening.pipeline import report
        from screening.reports.build import warm_up

        warm_up()
        return StepHandler((step,), threads, report.report, report.set_aside)

    from screening.pipeline import deliver

    lanes = tuple(delivery_lane(destination.name) for destination in settings.all_destinations)
    return StepHandler(lanes, threads, deliver.deliver)
