"""Exporting the weights as TorchScript, in a model repository for Triton."""

import os
import warnings
from pathlib import Path
from typing import Literal
from uuid import uuid4

import torch

from screening.bundled import bundled
from screening.models.building import load
from screening.models.hardware import has_bfloat16
from screening.models.presets import NAMES, Name
from screening.models.weights import model_version, triton_version, weights_file

Precision = Literal["float32", "bfloat16", "float16"]
Target = Literal["cpu", "gpu"]


def best_precision(target: Target) -> Precision:
    if target == "gpu":
        return "float16"
    return "bfloat16" if has_bfloat16("cpu") else "float32"


def export(name: Name, weights: Path, target: Target, precision: Precision, out: Path) -> None:
    """Write one network's TorchScript. A GPU's is left unfrozen, so that loading can move its weights to the device."""
    network = load(name, weights).to(memory_format=torch.channels_last)
    network.backbone.to(getattr(torch, precision))
    side = network.sizes.pixels
    partial = out.with_name(f"{out.name}.{uuid4().hex}.partial")
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        example = torch.zeros(2, side, side, 3, dtype=torch.uint8)
        traced = torch.jit.trace(network, example, check_trace=False)  # type: ignore[no-untyped-call]
        script = torch.jit.freeze(traced) if target == "cpu" else traced
        with partial.open("wb") as file:
            torch.jit.save(script, file)
            file.flush()
            os.fsync(file.fileno())
    partial.replace(out)


def write_repository(folder: Path, weights: Path | None, target: Target, precision: Precision) -> None:
    """Write every network, numbered after the model version, so that Triton itself refuses other weights."""
    for name in NAMES:
        model = folder / name
        version = model / triton_version(model_version(weights))
        version.mkdir(parents=True, exist_ok=True)
        export(name, weights_file(weights, name), target, precision, version / "model.pt")
        description = (bundled("triton_models") / name / "config.pbtxt").read_text()
        (model / "config.pbtxt").write_text(
            f"{description}instance_group [{{ kind: KIND_{target.upper()} }}]\n"
            f"version_policy {{ specific {{ versions: [{version.name}] }} }}\n"
        )
