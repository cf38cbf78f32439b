"""Finding the photographs in folders."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from screening.dicom.files import PREFIX_LENGTH, is_dicom

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".heic", ".heif", ".webp", ".bmp")
DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
OWN_OUTPUT = re.compile(r".+\.(mask\.png|overlay\.jpg|(seg|sr|summary|pdf)\.dcm)")
SYSTEM_NAMES = ("__macosx", "@eadir", "dicomdir")


@dataclass
class Found:
    photographs: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)


def find_photographs(paths: Iterable[Path | str]) -> Found:
    """List the photographs in these paths, each once. Folders are searched in order of name.

    A file that is named directly is listed whatever it holds.
    """
    found = Found()
    for path in map(Path, paths):
        if not path.is_dir():
            found.photographs.append(path)
            continue
        for file in _walk(path, set()):
            (found.photographs if _is_photograph(file) else found.others).append(file)
    return Found(list(dict.fromkeys(found.photographs)), found.others)


def holds_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return is_dicom(file.read(PREFIX_LENGTH))
    except OSError:
        return False


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield the files under a folder. A folder that cannot be listed is yielded itself, so that the results show it."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in SYSTEM_NAMES:
            continue
        if os.path.isdir(entry):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            yield from _walk(entry, seen)
        else:
            yield entry


def _is_photograph(path: Path) -> bool:
    """Return whether a file may be a photograph. A DICOM file often has no suffix, so its content is checked too."""
    if OWN_OUTPUT.fullmatch(path.name):
        return False
    try:
        if path.exists() and not path.is_file():
            return path.is_dir()
    except OSError:
        return True
    return path.suffix.lower() in (*PICTURE_SUFFIXES, *DICOM_SUFFIXES) or holds_dicom(path)
