"""The files of photographs and results, and the folder that holds them by default.

A file's name is made of a day, a random part and the content's checksum. So nothing that a sender wrote becomes part
of a path, and the name alone is enough to verify the file.
"""

import errno
import os
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import xxhash

from screening.errors import ScreeningError, UnavailableError
from screening.store.terms import now

# These errors mean that one file is lost. Any other means that the disk is unavailable for now.
LOST = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EIO)


class DamagedFileError(ScreeningError):
    """One file is missing or fails its checksum, while the others can be reached."""


class Files(ABC):
    """One installation's files, which never change. Each method raises UnavailableError if none can be reached."""

    def __init__(self, installation: str) -> None:
        self.installation = installation

    def write(self, content: bytes) -> str:
        """Store a new file durably, so that a row may name it. Returns its name."""
        name = f"{now():%Y-%m-%d}/{secrets.token_hex(8)}.{xxhash.xxh3_128_hexdigest(content)}"
        self.put(name, content)
        return name

    def read(self, name: str) -> bytes:
        """Return the file's content, after verifying it. Raises DamagedFileError."""
        if (content := self._get(name)) is None:
            self.check()
            # The whole store may have been unavailable at the first try, and be back by now.
            if (content := self._get(name)) is None:
                self.check()
                raise DamagedFileError(f"The file {name} is missing.")
        if not content or checksum_in(name) not in ("", xxhash.xxh3_128_hexdigest(content)):
            raise DamagedFileError(f"The file {name} is damaged.")
        return content

    def is_sound(self, name: str) -> bool:
        try:
            self.read(name)
        except DamagedFileError:
            return False
        return True

    def check(self) -> None:
        """Raise UnavailableError unless the files can be reached."""
        if not self.exists():
            raise UnavailableError(f"The files are away: there is no {self}.")

    @abstractmethod
    def exists(self) -> bool:
        """Return whether the folder or bucket that `create` made can be found."""

    @abstractmethod
    def create(self) -> None:
        """Make the folder for a new installation's files."""

    @abstractmethod
    def put(self, name: str, content: bytes) -> None:
        """Store a file under a given name, as a backup or a restore does. Any damaged copy is replaced."""

    @abstractmethod
    def remove(self, names: Iterable[str | None]) -> None:
        """Delete files, passing over any that are gone already."""

    @abstractmethod
    def days(self) -> list[str]:
        """List the days that have files, oldest first."""

    @abstractmethod
    def written_on(self, day: str) -> Iterator[tuple[str, datetime]]:
        """Yield the name of each file of that day, with the time when it was stored here."""

    @abstractmethod
    def free_megabytes(self) -> float: ...

    @abstractmethod
    def _get(self, name: str) -> bytes | None:
        """Return the file's content, or None if the file is lost."""


class Folder(Files):
    """Files in a folder that only the service's user can read. It is named for the installation."""

    def __init__(self, folder: Path, called: str = "data folder") -> None:
        super().__init__(folder.name)
        self.folder, self._called = folder, called

    def __str__(self) -> str:
        return f"folder {self.folder}"

    def path(self, name: str) -> Path:
        return self.folder / name

    def exists(self) -> bool:
        with self._as_outage("read"):
            return self.folder.is_dir()

    def create(self) -> None:
        make_private_folder(self.folder)

    def put(self, name: str, content: bytes) -> None:
        """Write and sync the file and its folder. A write that fails leaves nothing."""
        path = self.path(name)
        with self._as_outage("written"):
            if not path.parent.exists():
                # Its parents are never made. If the disk is not mounted, they would be made on the mount point.
                path.parent.mkdir(mode=0o700, exist_ok=True)
                sync(self.folder)
            try:
                with open(path, "wb", opener=open_private) as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                sync(path.parent)
            except OSError:
                with suppress(OSError):
                    path.unlink()
                raise

    def remove(self, names: Iterable[str | None]) -> None:
        with self._as_outage("written"):
            for name in filter(None, names):
                try:
                    self.path(name).unlink()
                except FileNotFoundError:
                    self.check()

    def days(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("????-??-??"))

    def written_on(self, day: str) -> Iterator[tuple[str, datetime]]:
        for path in self.path(day).glob("*"):
            with suppress(FileNotFoundError):
                yield f"{day}/{path.name}", datetime.fromtimestamp(path.stat().st_mtime, UTC)

    def free_megabytes(self) -> float:
        with self._as_outage("read"):
            return shutil.disk_usage(self.folder).free / 1e6

    def _get(self, name: str) -> bytes | None:
        with self._as_outage("read"):
            try:
                return self.path(name).read_bytes()
            except OSError as error:
                if error.errno not in LOST:
                    raise
        return None

    @contextmanager
    def _as_outage(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(f"The {self._called} cannot be {verb}: {error.strerror}.") from error


def checksum_in(name: str) -> str:
    """Return the XXH3 digest that ends a file's name. The names from release 0.1 have none."""
    return name.partition(".")[2]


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
