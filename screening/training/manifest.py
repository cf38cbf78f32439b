"""Manifests: tables of photographs and what is known of each."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from screening.errors import ScreeningError
from screening.eye.terms import Eye

T = TypeVar("T")

GLAUCOMA = {"": None} | dict.fromkeys(("1", "1.0", "1,0", "1.00", "true", "yes"), True)
GLAUCOMA |= dict.fromkeys(("0", "0.0", "0,0", "0.00", "false", "no"), False)
EYES = {"": None} | dict.fromkeys(("l", "left", "os"), Eye.LEFT) | dict.fromkeys(("r", "right", "od"), Eye.RIGHT)
SPLITS = {"": "train", "train": "train", "val": "val", "test": "test"}
HAS_CUP = {"": True, "disc+cup": True, "disc": False}
COLUMNS = ("image", "masks", "outlines", "glaucoma", "eye", "patient", "split")


@dataclass(frozen=True)
class Row:
    """`has_cup` says whether the masks outline the cup as well as the disc."""

    image: Path
    masks: tuple[Path, ...]
    has_cup: bool
    glaucoma: bool | None
    eye: Eye | None
    patient: str
    split: str


@dataclass(frozen=True)
class Manifest:
    name: str
    rows: tuple[Row, ...]


def read_manifests(paths: Iterable[Path], split: str | None = None) -> list[Manifest]:
    """Each under a name of its own, and with only the rows of `split` if one is named."""
    manifests: dict[str, Manifest] = {}
    for number, path in enumerate(paths, 1):
        manifest = read_manifest(path)
        rows = tuple(row for row in manifest.rows if split in (None, row.split))
        if not rows:
            raise ScreeningError(f"{path} has no row whose split is '{split}'.")
        name = f"{manifest.name} ({number})" if manifest.name in manifests else manifest.name
        manifests[name] = Manifest(name, rows)
    return list(manifests.values())


def read_manifest(path: Path) -> Manifest:
    """From a CSV file, or from a folder's `manifest.csv`."""
    path = (path / "manifest.csv" if path.is_dir() else path).absolute()
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise ScreeningError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ScreeningError(f"{path} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from error
    rows = []
    try:
        for line, cells in _records(text):
            rows.append(_row(cells, path.parent, line))
    except (ValueError, csv.Error) as error:
        raise ScreeningError(f"{path}: {error}.") from error
    if not rows:
        raise ScreeningError(f"{path} lists no photographs. It needs a column headed 'image', and a row for each.")
    return Manifest(path.parent.name if path.stem == "manifest" else path.stem, tuple(rows))


def _records(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, which is the first line that has an `image` cell with any usual delimiter."""
    lines = io.StringIO(text, newline=None).readlines()
    for start, first in enumerate(lines):
        for delimiter in ",;\t|":
            header = [cell.strip().lower() for cell in next(csv.reader([first], delimiter=delimiter), [])]
            if "image" not in header:
                continue
            if twice := [column for column in COLUMNS if header.count(column) > 1]:
                raise ValueError(f"two columns are headed '{twice[0]}'")
            reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
            for cells in reader:
                line, cells = start + 1 + reader.line_num, [cell.strip() for cell in cells]
                if any(cells[len(header) :]):
                    raise ValueError(f"line {line} has more cells than the header; quote a cell with '{delimiter}'")
                if any(cells):
                    yield line, dict(zip(header, cells, strict=False))
            return


def _row(cells: Mapping[str, str], folder: Path, line: int) -> Row:
    def choice(column: str, values: Mapping[str, T]) -> T:
        value = cells.get(column, "")
        if value.lower() not in values:
            allowed = ", ".join(key for key in values if key)
            raise ValueError(f"line {line} has '{value}' under {column}; leave it empty or use one of: {allowed}")
        return values[value.lower()]

    def file(name: str) -> Path:
        """macOS and other systems spell the same accent in different code points."""
        typed = name.strip().replace("\\", "/")
        spellings = (typed, normalize("NFC", typed), normalize("NFD", typed))
        path = next((folder / spelling for spelling in spellings if (folder / spelling).is_file()), None)
        if path is None:
            raise ValueError(f"line {line} names '{name}', which is no file; paths start from the manifest's folder")
        return path

    masks = tuple(file(name) for name in cells.get("masks", "").split(";") if name.strip())
    return Row(
        image=file(cells.get("image", "")),
        masks=masks,
        has_cup=choice("outlines", HAS_CUP) and bool(masks),
        glaucoma=choice("glaucoma", GLAUCOMA),
        eye=choice("eye", EYES),
        patient=cells.get("patient", ""),
        split=choice("split", SPLITS),
    )
