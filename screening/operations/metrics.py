"""Prometheus metrics. They come from the database, so one address gives those of every listener and worker."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import select

from screening.eye.terms import Grade
from screening.pipeline.timings import BOUNDS
from screening.store.database import Store
from screening.store.overview import read_overview
from screening.store.terms import DeliveryState, PhotographState, Step, StudyState, now
from screening.store.work_tables import StepTiming


def exposition(store: Store) -> bytes:
    """Return the text that Prometheus scrapes."""
    registry = CollectorRegistry()
    registry.register(_Collector(store))
    return generate_latest(registry)


class _Collector(Collector):
    def __init__(self, store: Store) -> None:
        self.store = store

    def collect(self) -> Iterator[Metric]:
        yield from self._states()
        yield from self._steps()
        yield GaugeMetricFamily("screening_disk_free_bytes", "Free space", self.store.files.free_megabytes() * 1e6)

    def _states(self) -> Iterator[Metric]:
        seen, moment = read_overview(self.store.settings), now()
        ages = {lane.name: (moment - (lane.oldest or moment)).total_seconds() for lane in seen.lanes}
        outages = {lane.name: (moment - (lane.outage_since or moment)).total_seconds() for lane in seen.lanes}
        yield _gauge("queue_jobs", "Pending jobs", "lane", {lane.name: lane.waiting for lane in seen.lanes})
        yield _gauge("queue_age_seconds", "Age of the oldest pending job", "lane", ages)
        yield _gauge("set_aside_jobs", "Jobs given up on", "lane", {lane.name: lane.set_aside for lane in seen.lanes})
        yield _gauge("outage_seconds", "How long a lane's outage has lasted", "lane", outages)
        yield _gauge("processes", "Running processes", "role", dict.fromkeys(["listen", *Step], 0) | seen.running)
        yield _gauge("studies", "Studies", "state", dict.fromkeys(map(str, StudyState), 0) | seen.studies)
        yield _gauge("unread_studies", "Unread studies", "grade", dict.fromkeys(map(str, Grade), 0) | seen.unread)
        photographs = dict.fromkeys(map(str, PhotographState), 0) | seen.photographs
        yield _gauge("photographs", "Photographs", "state", photographs)
        deliveries = GaugeMetricFamily("screening_deliveries", "Deliveries", labels=["destination", "state"])
        for destination, counts in seen.deliveries.items():
            for state in DeliveryState:
                deliveries.add_metric([destination, state], counts.get(state, 0))
        yield deliveries
        alerts = GaugeMetricFamily("screening_camera_alerts", "Alerts on a camera", labels=["site", "camera"])
        for camera in seen.cameras:
            alerts.add_metric([camera.site, camera.name], len(camera.alerts))
        yield alerts

    def _steps(self) -> Iterator[Metric]:
        by_step = defaultdict(list)
        counts: Counter[tuple[str, str]] = Counter()
        with self.store.read() as session:
            for tally in session.scalars(select(StepTiming)):
                by_step[tally.step].append(tally)
                counts[tally.step, tally.outcome] += tally.count
        outcomes = CounterMetricFamily("screening_steps", "Steps run", labels=["step", "outcome"])
        for labels, count in sorted(counts.items()):
            outcomes.add_metric(labels, count)
        yield outcomes
        times = HistogramMetricFamily("screening_step_seconds", "Time that a step takes", labels=["step"])
        for step, rows in sorted(by_step.items()):
            within = [sum(row.count for row in rows if row.bound <= bound) for bound in BOUNDS]
            buckets = list(zip([*map(str, BOUNDS[:-1]), "+Inf"], within, strict=True))
            times.add_metric([step], buckets, sum(row.seconds for row in rows))
        yield times


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"screening_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
