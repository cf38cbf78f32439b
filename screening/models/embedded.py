"""The networks in this process, on the CPU, through ONNX Runtime."""

import ctypes
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from screening.eye.photograph import Pixels
from screening.models.presets import Name, Outputs
from screening.models.weights import read_graph, read_tensors, weights_file

# ONNX Runtime reports its use to Microsoft, unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime import InferenceSession, SessionOptions

ONLY_ERRORS = 3


class EmbeddedRunner:
    """Runs each picture in its caller's thread. A core for each photograph is faster than all cores for one."""

    def __init__(self, folder: Path | None, names: list[Name]) -> None:
        self._networks = {name: _load(name, weights_file(folder, name)) for name in names}
        if sys.platform == "linux":
            # Loading leaves freed copies of the weights, as large again as they are, which glibc would keep.
            ctypes.CDLL(None).malloc_trim(0)

    def __call__(self, pictures: Sequence[tuple[Name, Pixels]]) -> list[Outputs]:
        batches = (self._networks[name].run(None, {"pictures": picture[None]}) for name, picture in pictures)
        return [[output[0] for output in batch] for batch in batches]


def _load(name: Name, weights: Path) -> InferenceSession:
    """Fill a network's graph with its weights, in float32. The graph asks for each tensor as a file of its own."""
    tensors = read_tensors(weights, name)
    values = [tensor.astype(np.float32).ravel() for tensor in tensors.values()]
    options = SessionOptions()
    options.add_external_initializers_from_files_in_memory(list(tensors), values, [each.nbytes for each in values])
    options.intra_op_num_threads, options.log_severity_level = 1, ONLY_ERRORS
    # Pools of its own would keep each network's peak for each thread, and save no time.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return InferenceSession(read_graph(weights, name), options, ["CPUExecutionProvider"])
