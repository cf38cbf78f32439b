"""A folder of weights, read without torch. What a site's folder lacks comes from the shipped one."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from safetensors import SafetensorError, safe_open

from screening.errors import ScreeningError
from screening.models.presets import NAMES, SIZES_OF, Name, Sizes

if TYPE_CHECKING:
    import numpy as np

SHIPPED = Path(__file__).with_name("shipped")
CALIBRATION = "calibration.json"


def find(folder: Path | None, file_name: str) -> Path:
    if folder is None:
        return SHIPPED / file_name
    if not any(folder.glob("*.safetensors")) and not (folder / CALIBRATION).exists():
        raise ScreeningError(f"There are no weights in {folder}. Name the folder that `screening train` wrote.")
    return folder / file_name if (folder / file_name).exists() else SHIPPED / file_name


def weights_file(folder: Path | None, name: Name) -> Path:
    return find(folder, f"{name}.safetensors")


def read_sizes(path: Path, name: Name) -> Sizes:
    with _opened(path) as file:
        return msgspec.json.decode((file.metadata() or {}).get("sizes", ""), type=SIZES_OF[name])


def read_tensors(path: Path, name: Name) -> dict[str, "np.ndarray"]:
    """Read weights that any release wrote, in the form that today's network has."""
    with _opened(path) as file:
        tensors = {key: file.get_tensor(key) for key in file.offset_keys()}
    if name == "inspector":
        # Release 0.2.0's had three more outputs, for what the surveyor now judges.
        tensors |= {key: tensors[key][:3] for key in ("head.2.weight", "head.2.bias") if key in tensors}
    return tensors


def graph_name(weights: Path, name: Name) -> str:
    """Return the file name of the ONNX graph for these weights. It depends only on their sizes."""
    return f"{name}-{hashlib.sha256(msgspec.json.encode(read_sizes(weights, name))).hexdigest()[:8]}.onnx.gz"


def read_graph(weights: Path, name: Name) -> bytes:
    """Read the shipped ONNX graph for weights of these sizes, or else the one beside them."""
    file_name = graph_name(weights, name)
    cure = f"Install the 'training' extra on any machine, and run `screening convert {weights.parent}` there."
    for path in (SHIPPED / file_name, weights.with_name(file_name)):
        try:
            if graph := gzip.decompress(path.read_bytes()):
                return graph
            raise EOFError("it is empty")
        except FileNotFoundError:
            continue
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ScreeningError(f"{path} is damaged: {error}. {cure}") from error
    raise ScreeningError(f"{weights} has other sizes than the shipped network, and no graph beside it. {cure}")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except (SafetensorError, msgspec.DecodeError) as error:
        raise ScreeningError(f"{path} is damaged, or was not written by `screening train`: {error}.") from error


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_version(folder: Path | None) -> str:
    """Return twelve hexadecimal digits that change with any network's weights or with the calibration."""
    paths = [*(weights_file(folder, name) for name in NAMES), find(folder, CALIBRATION)]
    return hashlib.sha256("".join(map(digest, paths)).encode()).hexdigest()[:12]


def triton_version(version: str) -> str:
    """Convert a model version to the whole number that Triton wants."""
    return str(int(version, 16))
