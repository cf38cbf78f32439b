"""Folders that stand at the repository's root, and inside the package once it is a wheel."""

from importlib.resources import files
from pathlib import Path
from typing import Literal


def bundled(name: Literal["migrations", "triton_models"]) -> Path:
    package = Path(str(files("screening")))
    return package / name if (package / name).is_dir() else package.parent / name
