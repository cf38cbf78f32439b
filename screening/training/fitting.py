"""The training loop: seeded, resumable, and the same for every network."""

import hashlib
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from tqdm import tqdm

from screening.cores import usable_cores
from screening.errors import ScreeningError
from screening.models.building import store
from screening.models.network import Network
from screening.training.examples import Source
from screening.training.losses import Batch, loss

CHECKPOINT_EVERY = 200
AVERAGE_EVERY = 8

Parts = dict[str, torch.nn.Module | torch.optim.Optimizer]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int = 8
    rate: float = 1e-3
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """Return the learning rate, which warms up over the first twentieth of the steps and then follows a cosine."""
        progress = (step + 0.5) / self.steps
        return self.rate * min(20 * progress, 1) * (0.51 + 0.49 * math.cos(math.pi * progress))


def fit(network: Network, examples: Source, schedule: Schedule, out: Path) -> None:
    """Write the running average of the weights to `out`, and resume from the checkpoint beside it."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    if network.ignores_blue:
        _ignore_blue(network)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    decay = max(1 - AVERAGE_EVERY / (0.06 * schedule.steps), 0)
    blend = get_ema_multi_avg_fn(decay)  # type: ignore[no-untyped-call]
    average = AveragedModel(network, multi_avg_fn=blend, use_buffers=True)
    if device == "cpu":
        _keep_depthwise_in_float32(network)
    parts: Parts = {"network": network, "optimizer": optimizer, "average": average}
    checkpoint = out.with_suffix(".checkpoint")
    recipe = repr((asdict(schedule), network.sizes, len(examples.rows)))
    run = {"recipe": recipe, "rows": _digest_of(examples)}
    start = _resume(checkpoint, run, parts)

    batches = _batches(examples, schedule, start, device)
    with tqdm(batches, out.stem, schedule.steps, initial=start, mininterval=2) as progress:
        for step, batch in enumerate(progress, start):
            torch.manual_seed(schedule.seed * schedule.steps + step)
            for group in optimizer.param_groups:
                group["lr"] = schedule.rate_at(step)
            error = loss(network, batch, step / schedule.steps)
            optimizer.zero_grad()
            error.backward()  # type: ignore[no-untyped-call]
            size = torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
            optimizer.step()
            done = step + 1
            # Reading a figure makes the CPU wait for a GPU, so it is not done at every step.
            if done % AVERAGE_EVERY == 0 or done == schedule.steps:
                if not size.isfinite():
                    raise ScreeningError("Training has diverged. Start again in another --out, with a lower --rate.")
                progress.set_postfix(loss=f"{error.item():.3f}", refresh=False)
                average.update_parameters(network)
            if done % CHECKPOINT_EVERY == 0 or done == schedule.steps:
                store(average.module, out)  # type: ignore[arg-type]
                state = {key: part.state_dict() for key, part in parts.items()} | run | {"step": done}
                torch.save(state, partial := out.with_suffix(".partial"))
                partial.replace(checkpoint)


def _ignore_blue(network: Network) -> None:
    """Move the first layers' weights for blue onto green, which is most like it, and let them learn no others."""
    for layer in network.backbone.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.in_channels == 3:
            red_and_green = layer.weight.new_tensor([1, 1, 0]).view(3, 1, 1)
            layer.weight.data[:, 1] += layer.weight.data[:, 2]
            layer.weight.data *= red_and_green
            layer.weight.register_hook(red_and_green.mul)  # type: ignore[no-untyped-call]


def _keep_depthwise_in_float32(network: Network) -> None:
    """Exempt depthwise convolutions from bfloat16, in which their gradient is up to fifty times slower on a CPU."""

    def in_float32(convolve: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
        def forward(maps: Tensor) -> Tensor:
            with torch.autocast("cpu", enabled=False):
                return convolve(maps.float()).to(maps.dtype)

        return forward

    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.groups > 1:
            layer.forward = in_float32(layer.forward)  # type: ignore[method-assign]


def _batches(examples: Source, schedule: Schedule, start: int, device: str) -> Iterator[Batch]:
    """Draw each step's batch from the seed alone. With a GPU, the other cores draw them in advance."""

    def draw(step: int) -> Batch:
        return examples.batch(schedule.batch, np.random.default_rng([schedule.seed, step]))

    steps: Any = range(start, schedule.steps)
    if device == "cpu" or sys.platform != "linux":
        batches: Iterable[Batch] = map(draw, steps)
    else:
        examples.prepare()
        batches = DataLoader(
            steps,
            batch_size=None,
            collate_fn=draw,  # type: ignore[arg-type]
            num_workers=max(usable_cores() - 1, 1),
            multiprocessing_context="fork",
            worker_init_fn=lambda _: cv2.setNumThreads(0),
            pin_memory=True,
        )
    return (Batch(*(part.to(device, non_blocking=True) for part in batch)) for batch in batches)


def _digest_of(examples: Source) -> str:
    """Return a digest that changes with any row's files, labels or share, but not with the folder that they are in."""
    rows = [
        (
            [(file.name, file.stat().st_size) for file in (row.image, *row.masks)],
            (row.has_cup, row.glaucoma, row.eye, row.quality, row.myopic, round(float(chance), 9)),
        )
        for row, chance in zip(examples.rows, examples.chances, strict=True)
    ]
    return hashlib.sha256(repr(rows).encode()).hexdigest()


def _resume(checkpoint: Path, run: dict[str, str], parts: Parts) -> int:
    if not checkpoint.exists():
        return 0
    state = torch.load(checkpoint, "cpu")
    if any(state.get(key, value) != value for key, value in run.items()):
        raise ScreeningError(
            f"{checkpoint} is from a run with other options or rows. Choose another --out, or delete it."
        )
    for key, part in parts.items():
        part.load_state_dict(state[key])
    return int(state["step"])
