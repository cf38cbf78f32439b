"""The folder that `analyze --out` fills."""

import csv
import json
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Self

import cv2

from screening.batch.assessing import Assessed
from screening.batch.folders import DICOM_SUFFIXES, PICTURE_SUFFIXES, holds_dicom
from screening.batch.records import COLUMNS, as_row
from screening.batch.studies import Studies
from screening.errors import ScreeningError
from screening.reports.pictures import overlay
from screening.settings import Settings

MAX_STEM_BYTES = 200
ENDINGS = ("mask.png", "overlay.jpg", "seg.dcm", "sr.dcm", "summary.dcm", "pdf.dcm")


class Outputs:
    """Writes the folder. For each photograph, call `draw` from any thread, and then `add` from one thread, in order."""

    def __init__(self, folder: Path, paths: Sequence[Path], settings: Settings) -> None:
        self._folder = folder
        self._stems = dict(zip(paths, unique_stems(paths), strict=True))
        self._studies = None
        if instances := [path for path in paths if holds_dicom(path)]:
            self._studies = Studies(instances, settings)

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as files:
            self._lines = files.enter_context((self._folder / "results.jsonl").open("w", 1, "utf-8"))
            # Without the byte-order mark, Excel garbles accents.
            sheet = (self._folder / "measures.csv").open("w", 1, "utf-8-sig", "backslashreplace", newline="")
            self._rows = csv.DictWriter(files.enter_context(sheet), COLUMNS)
            self._rows.writeheader()
            self._files = files.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def draw(self, assessed: Assessed) -> dict[str, str | None]:
        """Write the mask and overlay in place of any from an earlier run, and return their names."""
        for ending in ENDINGS:
            self._file(assessed.path, ending).unlink(missing_ok=True)
        photograph, nerve_head = assessed.photograph, assessed.assessment.nerve_head
        if not photograph or not nerve_head:
            return {"mask": None, "overlay": None}
        mask_file, overlay_file = self._file(assessed.path, "mask.png"), self._file(assessed.path, "overlay.jpg")
        mask_file.write_bytes(cv2.imencode(".png", nerve_head.mask(photograph.width, photograph.height))[1].tobytes())
        overlay_file.write_bytes(overlay(photograph, nerve_head))
        return {"mask": mask_file.name, "overlay": overlay_file.name}

    def add(self, assessed: Assessed, record: dict[str, Any]) -> str | None:
        """Write a file's results. If its DICOM objects could not be made, return a sentence that says why."""
        print(json.dumps(record), file=self._lines)
        self._rows.writerow(as_row(assessed))
        try:
            reports = self._studies.add(assessed) if self._studies else []
        except ScreeningError as error:
            return str(error)
        for path, report in reports:
            self._file(path, f"{report.kind}.dcm").write_bytes(report.content)
        return None

    def _file(self, path: Path, ending: str) -> Path:
        return self._folder / f"{self._stems[path]}.{ending}"


def unique_stems(paths: Sequence[Path]) -> list[str]:
    """Give each path a stem of its own. The first with a stem keeps it, and later ones get -2, -3 and so on.

    Some file systems ignore case and how an accent is composed, so those do not tell two stems apart.
    """
    stems = [_stem(path) for path in paths]
    reserved = set(map(_folded, stems))
    numbers: dict[str, count[int]] = {}
    unique = []
    for stem in stems:
        if (folded := _folded(stem)) in numbers:
            stem += f"-{next(number for number in numbers[folded] if f'{folded}-{number}' not in reserved)}"
        numbers.setdefault(folded, count(2))
        unique.append(stem)
    return unique


def _stem(path: Path) -> str:
    stem = path.stem if path.suffix.lower() in (*PICTURE_SUFFIXES, *DICOM_SUFFIXES) else path.name
    return stem.encode(errors="replace")[:MAX_STEM_BYTES].decode(errors="ignore")


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()
