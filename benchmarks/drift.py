"""How soon the watch on a camera notices a change, and how often it is wrong, on streams drawn from real photographs.

python -m benchmarks.drift MANIFEST... [--cache FOLDER] [--trials 20] [--seed 0]

Each manifest stands for one camera. Its photographs are analysed once, and a third of them again with haze and with
glare. A stream draws studies of two photographs from those at random, and the watch looks after every study.
"""

import argparse
import itertools
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path

import cv2
import msgspec
import numpy as np

from screening.analysis.analyzer import Analyzer
from screening.models.weights import model_version
from screening.photographs import read_photograph
from screening.photographs.appearance import appearance_of
from screening.programme.drift import alerts
from screening.programme.signals import SignalSeries, observe
from screening.settings import load_settings
from screening.store.watch_values import CameraObservation
from screening.training.manifest import read_manifests

MOST_PHOTOGRAPHS = 600
GOAL_STUDIES = 50  # 100 photographs
PASTS = {"its first week": 40, "an established camera": 400}
STEADY_STUDIES = 500


def haze(pixels, rng):
    """A slight blur under a pale veil, as from a smeared lens."""
    blurred = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), len(pixels) * rng.uniform(0.002, 0.006))
    return blurred + (pixels[..., :1] > 15) * rng.uniform(0.3, 0.6) * (np.float32([190, 165, 140]) - blurred)


def glare(pixels, rng):
    """Too strong a flash."""
    return pixels * np.float32(rng.uniform(1.5, 2.5))


@dataclass
class Analysed:
    patient: str
    fault: str
    observation: CameraObservation


@cache
def analyzer():
    return Analyzer(load_settings())


def analyse(manifest):
    rng = np.random.default_rng(0)
    for index, row in enumerate(manifest.rows[:MOST_PHOTOGRAPHS]):
        clean = read_photograph(row.image)
        faults = () if index % 3 else (haze, glare)
        altered = {fault.__name__: fault(clean.pixels, rng).clip(0, 255).astype(np.uint8) for fault in faults}
        for fault, pixels in {"": clean.pixels, **altered}.items():
            found = analyzer().assess(replace(clean, pixels=pixels))
            observation = observe(found, clean.width, clean.height, appearance_of(pixels))
            yield Analysed(row.patient or f"row {index}", fault, observation)


def cached(manifest, folder):
    path = folder / f"{manifest.name}-{model_version(load_settings().weights)}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(list(analyse(manifest)), enc_hook=float))
    return msgspec.json.decode(path.read_bytes(), type=list[Analysed])


class Camera:
    def __init__(self, analysed, rng):
        self.rng, self.altered, patients = rng, defaultdict(list), defaultdict(list)
        for each in analysed:
            (self.altered[each.fault] if each.fault else patients[each.patient]).append(each.observation)
        self.patients, self.clean = list(patients.values()), [one for own in patients.values() for one in own]

    def studies(self, count, fault=None):
        """Both photographs are one patient's, where the set has two. A `fault` strikes a third of the photographs."""
        for _ in range(count):
            own = self.pick(self.patients)
            pair = [own[each] for each in self.rng.permutation(len(own))[:2]] + [self.pick(self.clean)]
            yield [self.pick(self.altered[fault]) if fault and self.rng.random() < 1 / 3 else one for one in pair[:2]]

    def pick(self, items):
        return items[self.rng.integers(len(items))]


def series(*runs):
    return SignalSeries.of([(number, date.min, found) for number, found in enumerate(itertools.chain(*runs))])


def delay(stream, past):
    """Return how many photographs after the change the first new alert comes, or infinity if not within the goal."""
    false = {alert.signal for alert in alerts(stream[:past], [])}
    for count in range(1, GOAL_STUDIES + 1):
        if {alert.signal for alert in alerts(stream[: past + count], [])} - false:
            return 2 * count
    return np.inf


def false_alerts(camera):
    """Count the times that a steady camera goes from no alert to some, beside two others like it."""
    stream, *others = (series(camera.studies(STEADY_STUDIES)) for _ in range(3))
    count, standing = 0, []
    for end in range(1, len(stream) + 1):
        before, standing = standing, alerts(stream[:end], [other[:end] for other in others], standing)
        count += bool(standing and not before)
    return count


def show(title, delays):
    every = np.concatenate(list(delays.values()))
    noticed = {name: np.isfinite(each).mean() for name, each in delays.items()}
    median = np.quantile(every, 0.5, method="higher")
    print(f"{title}: {np.isfinite(every).sum()} of {len(every)} noticed within 100 photographs; median {median:.0f}")
    for name in (name for name, share in noticed.items() if share < 0.95):
        print(f"    {name}: {noticed[name]:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("runs/drift"))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, trials = np.random.default_rng(arguments.seed), range(arguments.trials)
    cameras = {each.name: Camera(cached(each, arguments.cache), rng) for each in read_manifests(arguments.manifests)}

    for age, past in PASTS.items():

        def delays(before, after, fault=None, past=past):
            return [delay(series(before.studies(past), after.studies(GOAL_STUDIES, fault)), past) for _ in trials]

        pairs = itertools.permutations(cameras, 2)
        show(f"Another camera, {age}", {f"{a} to {b}": delays(cameras[a], cameras[b]) for a, b in pairs})
        for fault in ("haze", "glare"):
            show(f"A third with {fault}, {age}", {name: delays(each, each, fault) for name, each in cameras.items()})

    false = {name: sum(false_alerts(each) for _ in trials) for name, each in cameras.items()}
    photographs = 2 * STEADY_STUDIES * len(trials) * len(cameras)
    print(f"Steady streams: {sum(false.values())} false alerts in {photographs:,} photographs; by set, {false}")


if __name__ == "__main__":
    main()
