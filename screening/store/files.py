"""The folder of photographs and results. Names are random, so nothing that a sender wrote reaches a path."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from screening.errors import UnavailableError
from screening.store.terms import now


class Files:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / name

    def read(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def write(self, content: bytes) -> str:
        """The new file's name. The file and its folder are synced, so a row that names it may be committed."""
        name = f"{now():%Y-%m-%d}/{secrets.token_hex(16)}"
        path = self.path(name)
        try:
            if not path.parent.exists():
                make_private_folder(path.parent)
            with open(path, "xb", opener=open_private) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            sync(path.parent)
        except OSError as error:
            with suppress(OSError):
                path.unlink()
            raise UnavailableError(f"The data folder cannot be written: {error.strerror}.") from error
        return name

    def remove(self, names: Iterable[str | None]) -> None:
        for name in filter(None, names):
            self.path(name).unlink(missing_ok=True)

    def free_megabytes(self) -> float:
        return shutil.disk_usage(self.folder).free / 1e6


def open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


def make_private_folder(folder: Path) -> None:
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    sync(folder.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
