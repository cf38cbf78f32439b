"""The networks in this process, on the CPU."""

import warnings
from importlib import import_module

import torch

from screening.eye.photograph import Pixels
from screening.models.export import best_precision, cached
from screening.models.presets import Name
from screening.models.runner import Outputs
from screening.models.weights import weights_file
from screening.settings import Settings


class EmbeddedRunner:
    """Each call takes one thread: photographs side by side use cores better than one network spread over them."""

    def __init__(self, settings: Settings, names: list[Name]) -> None:
        import_module("torchvision")  # registers the RoIAlign operator
        precision = best_precision("cpu") if settings.precision == "auto" else settings.precision
        files = {
            name: cached(name, weights_file(settings.weights, name), precision, settings.cache_dir) for name in names
        }
        torch.set_num_threads(1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*torch.jit")
            self._scripts = {name: torch.jit.load(file) for name, file in files.items()}  # type: ignore[no-untyped-call]

    def __call__(self, name: Name, picture: Pixels) -> Outputs:
        # The optimising executor spends its first calls profiling, and finds nothing to gain in a frozen graph.
        with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            result = self._scripts[name](torch.from_numpy(picture)[None])
        return [output[0].numpy() for output in (result if isinstance(result, tuple) else [result])]
