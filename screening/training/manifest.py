"""Manifests: tables of photographs and what is known of each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from screening.errors import ScreeningError
from screening.eye.terms import Eye
from screening.sheets import Line, read_table

T = TypeVar("T")

GLAUCOMA = {"": None} | dict.fromkeys(("1", "1.0", "1,0", "1.00", "true", "yes"), True)
GLAUCOMA |= dict.fromkeys(("0", "0.0", "0,0", "0.00", "false", "no"), False)
EYES = {"": None} | dict.fromkeys(("l", "left", "os"), Eye.LEFT) | dict.fromkeys(("r", "right", "od"), Eye.RIGHT)
SPLITS = {"": "train", "train": "train", "val": "val", "test": "test"}
MYOPIC = {"": None, "none": False, "high": False, "pathological": True}
HAS_CUP = {"": True, "disc+cup": True, "disc": False}
COLUMNS = (
    *("image", "masks", "outlines", "outlined_by", "glaucoma", "eye"),
    *("patient", "visit", "split", "quality", "myopia"),
)
EARLIER_HEADINGS = {"masks_from": "outlined_by"}
"""Release 0.2.0's `screening label` wrote this heading, with `model-labelled` under it."""


class Quality(StrEnum):
    """What someone made of the place that a row's masks outline."""

    READABLE = "readable"
    DOUBTFUL = "doubtful"
    UNREADABLE = "unreadable"
    NOT_THE_DISC = "not-the-disc"


QUALITIES = {"": None} | {quality.value: quality for quality in Quality}


@dataclass(frozen=True)
class Row:
    """One photograph. `has_cup` says whether the masks outline the cup too. `myopic` means pathological myopia.

    `cells` holds every cell of the row, under its column's `column_key`.
    """

    image: Path
    masks: tuple[Path, ...]
    has_cup: bool
    glaucoma: bool | None
    eye: Eye | None
    patient: str
    split: str
    quality: Quality | None = None
    myopic: bool | None = None
    cells: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def study(self) -> str:
        """A key that the rows of one patient's visit share. It is empty if the row names no patient."""
        return self.patient and f"{self.patient}, visit {self.cells.get('visit', '')}"

    @property
    def model_labelled(self) -> bool:
        """Whether networks drew the masks, as `screening manifest` and `screening label` record."""
        return self.cells.get("outlined_by", "").lower().startswith("model")

    @property
    def has_experts_masks(self) -> bool:
        """Whether outlines can be scored against the masks. Networks would only agree with their own."""
        return bool(self.masks) and not self.model_labelled


@dataclass(frozen=True)
class Manifest:
    name: str
    rows: tuple[Row, ...]
    columns: tuple[str, ...] = ()


def column_key(heading: str) -> str:
    """Return the one spelling of a heading, so that "Outlined by" and "outlined_by" name the same column."""
    key = re.sub(r"[\s_-]+", "_", heading.strip().lower())
    return EARLIER_HEADINGS.get(key, key)


def read_manifests(paths: Iterable[Path], split: str | None = None) -> list[Manifest]:
    """Read manifests, and give each a name of its own. With `split`, keep only its rows."""
    manifests: dict[str, Manifest] = {}
    for number, path in enumerate(paths, 1):
        manifest = read_manifest(path)
        rows = tuple(row for row in manifest.rows if split in (None, row.split))
        if not rows:
            raise ScreeningError(f"{path} has no row whose split is '{split}'.")
        name = f"{manifest.name} ({number})" if manifest.name in manifests else manifest.name
        manifests[name] = Manifest(name, rows, manifest.columns)
    return list(manifests.values())


def read_manifest(path: Path) -> Manifest:
    """Read a CSV file or an Excel workbook, or a folder's `manifest.csv` or `manifest.xlsx`."""
    if path.is_dir():
        files = [path / "manifest.csv", path / "manifest.xlsx"]
        path = next(filter(Path.exists, files), files[0])
    path = path.absolute()
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ScreeningError(f"Cannot read {path}: {error.strerror}.") from error
    table = read_table(data, str(path), lambda cells: "image" in map(column_key, cells))
    (_, header), *lines = table or [(0, [])]
    try:
        rows = [_row(cells, path.parent, line) for line, cells in _records(list(map(column_key, header)), lines)]
    except ValueError as error:
        raise ScreeningError(f"{path}: {error}.") from error
    if not rows:
        raise ScreeningError(f"{path} lists no photographs. It needs a column headed 'image', and a row for each.")
    name = path.parent.name if path.stem == "manifest" else path.stem
    return Manifest(name, tuple(rows), tuple(filter(None, header)))


def require_truth(manifests: Iterable[Manifest]) -> None:
    """Refuse a manifest that has nothing to compare a result with."""
    for manifest in manifests:
        if all(row.glaucoma is None and not row.has_experts_masks for row in manifest.rows):
            raise ScreeningError(
                f"The manifest '{manifest.name}' has neither diagnoses nor masks that people drew. Fill in a column "
                f"headed 'glaucoma' or 'masks'. Its columns are: {', '.join(manifest.columns)}."
            )


def require_column(manifests: Iterable[Manifest], column: str) -> None:
    for manifest in manifests:
        if column_key(column) not in map(column_key, manifest.columns):
            raise ScreeningError(
                f"The manifest '{manifest.name}' has no column headed '{column}'. "
                f"Its columns are: {', '.join(manifest.columns)}."
            )


def _records(header: list[str], lines: list[Line]) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := [column for column in COLUMNS if header.count(column) > 1]:
        raise ValueError(f"two columns are headed '{twice[0]}'")
    for line, cells in lines:
        if any(cells[len(header) :]):
            raise ValueError(f"line {line} has more cells than the header; quote a cell that holds the delimiter")
        if any(cells):
            yield line, dict(zip(header, cells, strict=False))


def _row(cells: Mapping[str, str], folder: Path, line: int) -> Row:
    def choice(column: str, values: Mapping[str, T]) -> T:
        value = cells.get(column, "")
        if value.lower() not in values:
            allowed = ", ".join(key for key in values if key)
            raise ValueError(f"line {line} has '{value}' under {column}; leave it empty or use one of: {allowed}")
        return values[value.lower()]

    def file(name: str) -> Path:
        """Find a file, although macOS and other systems spell the same accent in different code points."""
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
        quality=choice("quality", QUALITIES),
        myopic=choice("myopia", MYOPIC),
        cells=cells,
    )
