"""TorchScript from the weights. The embedded runner and Triton load the same files."""

import hashlib
import os
import shutil
import warnings
from pathlib import Path
from typing import Literal
from uuid import uuid4

import torch

from screening.bundled import bundled
from screening.errors import ScreeningError
from screening.models.hardware import has_bfloat16
from screening.models.presets import NAMES, Name
from screening.models.weights import digest, model_version, triton_version, weights_file

Precision = Literal["float32", "bfloat16", "float16"]
Target = Literal["cpu", "gpu"]

SOURCES = ("classifier", "export", "mapnet", "network", "rcnn", "rednet")


def best_precision(target: Target) -> Precision:
    if target == "gpu":
        return "float16"
    return "bfloat16" if has_bfloat16("cpu") else "float32"


def export(name: Name, weights: Path, target: Target, precision: Precision, out: Path) -> None:
    """Writes atomically. A GPU's file is left unfrozen, so that loading it can move its weights to the device."""
    from screening.models.building import load  # timm takes a second to import, and a cached start needs none of it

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


def cached(name: Name, weights: Path, precision: Precision, cache: Path) -> Path:
    """For the CPU, keyed by the weights, the networks' code, torch's version and the precision."""
    code = [digest(Path(__file__).with_name(f"{module}.py")) for module in SOURCES]
    key = hashlib.sha256(repr((digest(weights), code, torch.__version__)).encode()).hexdigest()[:16]
    path = cache / f"{name}-{precision}-{key}.pt"
    if not path.exists():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            export(name, weights, "cpu", precision, path)
        except OSError as error:
            raise ScreeningError(f"Cannot write to {cache}: {error.strerror}. Set SCREENING_CACHE_DIR.") from error
    return path


def write_repository(folder: Path, weights: Path | None, target: Target, precision: Precision, cache: Path) -> None:
    """Each model's one version is numbered after the model version, so Triton itself refuses other weights."""
    for name in NAMES:
        model = folder / name
        version = model / triton_version(model_version(weights))
        version.mkdir(parents=True, exist_ok=True)
        if target == "cpu":
            shutil.copyfile(cached(name, weights_file(weights, name), precision, cache), version / "model.pt")
        else:
            export(name, weights_file(weights, name), target, precision, version / "model.pt")
        description = (bundled("triton_models") / name / "config.pbtxt").read_text()
        (model / "config.pbtxt").write_text(
            f"{description}instance_group [{{ kind: KIND_{target.upper()} }}]\n"
            f"version_policy {{ specific {{ versions: [{version.name}] }} }}\n"
        )
