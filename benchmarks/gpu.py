"""The TorchScript that Triton hosts, on CUDA: how far it moves the CDR, and photographs a second by batch size.

python -m benchmarks.gpu MANIFEST... [--split val]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from screening.analysis.examination import examine
from screening.analysis.networks import Networks
from screening.analysis.refusal import NotGradedError
from screening.eye.measures import measure
from screening.models.export import best_precision, export
from screening.models.presets import NAMES
from screening.models.weights import read_sizes, weights_file
from screening.photographs import read_photograph
from screening.settings import load_settings
from screening.training.manifest import read_manifests

BATCHES = 1, 8, 32


class Scripts:
    """Runs the exported networks as Triton does: one by one, and without the JIT's optimiser."""

    def __init__(self, weights, target, precision, device):
        self.device, self.networks = device, {}
        self.sides = {name: read_sizes(weights_file(weights, name), name).pixels for name in NAMES}
        with tempfile.TemporaryDirectory() as folder:
            for name in NAMES:
                export(name, weights_file(weights, name), target, precision, Path(folder, name))
                self.networks[name] = torch.jit.load(Path(folder, name), device)

    def run(self, name, pictures):
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            outputs = self.networks[name](torch.from_numpy(pictures).to(self.device))
        return [output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

    def __call__(self, pictures):
        return [[output[0] for output in self.run(name, picture[None])] for name, picture in pictures]

    def photographs_a_second(self, batch):
        rng = np.random.default_rng(0)
        pictures = {name: rng.integers(0, 256, (batch, side, side, 3), np.uint8) for name, side in self.sides.items()}
        times = []
        for _ in range(20):
            start = time.perf_counter()
            for name in NAMES:
                self.run(name, pictures[name])
            times.append(time.perf_counter() - start)
        return batch / np.median(times)


def vertical_cdr(networks, photograph):
    try:
        return measure(examine(networks, photograph).nerve_head, None, None).vertical_cdr
    except NotGradedError:
        return np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", nargs="+", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    settings = load_settings()
    gpu = Scripts(settings.weights, "gpu", best_precision("gpu"), arguments.device)
    both = [Networks(settings, runner) for runner in (Scripts(settings.weights, "cpu", "float32", "cpu"), gpu)]
    rows = [row for manifest in read_manifests(arguments.manifests, arguments.split) for row in manifest.rows]
    photographs = (read_photograph(row.image) for row in rows)
    usual, found = np.transpose([[vertical_cdr(each, photograph) for each in both] for photograph in photographs])
    print(
        f"Against float32 on the CPU, over {len(rows)} photographs, the vertical CDR moves by "
        f"{np.nanmax(abs(found - usual)):.4f} at most; {(np.isnan(usual) != np.isnan(found)).sum()} graded by one only."
    )
    for batch in BATCHES:
        print(f"Batches of {batch}: {gpu.photographs_a_second(batch):.0f} photographs a second")


if __name__ == "__main__":
    main()
