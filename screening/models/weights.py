"""A folder of weights, read without torch. What a site's folder lacks comes from the shipped one."""

import hashlib
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open

from screening.errors import ScreeningError
from screening.models.presets import NAMES, SIZES_OF, Name, Sizes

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
    try:
        with safe_open(path, "numpy") as file:
            return msgspec.json.decode((file.metadata() or {}).get("sizes", ""), type=SIZES_OF[name])
    except (SafetensorError, msgspec.DecodeError) as error:
        raise ScreeningError(f"{path} is damaged, or was not written by `screening train`: {error}.") from error


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_version(folder: Path | None) -> str:
    """Twelve hexadecimal digits that change with any network's weights or with the calibration."""
    paths = [*(weights_file(folder, name) for name in NAMES), find(folder, CALIBRATION)]
    return hashlib.sha256("".join(map(digest, paths)).encode()).hexdigest()[:12]


def triton_version(version: str) -> str:
    """Triton's versions are whole numbers."""
    return str(int(version, 16))
