"""Excel workbooks whose cells keep their types: an ID stays text, and a time is a time."""

import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import xlsxwriter
from fastapi import Response
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from screening.errors import ScreeningError

MOST_ROWS = 1_048_575
FORMATS = {str: "@", date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", float: "0.00"}
NARROWEST, WIDEST, ROWS_MEASURED = 10, 22, 1000
# Excel counts earlier days wrongly, since it has a 29 February 1900.
FIRST_DAY = date(1900, 3, 1)
FOLDER_PREFIX, ABANDONED_SECONDS = "screening-export-", 1800

Cell = str | date | float | None


class Workbook(Response):
    media_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def workbook(
    name: str, columns: Sequence[str], rows: Iterable[Iterable[Cell]], about: Mapping[str, Cell] | None = None
) -> Workbook:
    """Make a workbook to download. `about` goes on a second sheet, as a label and a value in each row.

    The rows pass through a private temporary folder, so that memory does not grow with their number.
    """
    rest = map(tuple, rows)
    first, content = list(islice(rest, ROWS_MEASURED)), BytesIO()
    with (
        TemporaryDirectory(prefix=FOLDER_PREFIX) as folder,
        xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in FORMATS.items()}
        sheet = book.add_worksheet(name)
        sheet.write_row(0, 0, columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for index, column in enumerate(columns):
            # A column that starts empty may come to hold times, which Excel hides if they do not fit.
            longest = max((len(str(row[index])) for row in first if row[index] is not None), default=WIDEST)
            sheet.set_column(index, index, max(len(column) + 2, NARROWEST, min(longest + 2, WIDEST)))
        _write_rows(sheet, chain(first, rest), formats, start=1)
        if about:
            notes = book.add_worksheet("about")
            notes.set_column(0, 1, 2 * WIDEST)
            _write_rows(notes, about.items(), formats, start=0)
    return Workbook(content.getvalue(), headers={"Content-Disposition": f'attachment; filename="{name}.xlsx"'})


def remove_abandoned_exports() -> None:
    """Remove the rows that a process left behind because it was killed during an export."""
    for folder in Path(gettempdir()).glob(f"{FOLDER_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_mtime < time.time() - ABANDONED_SECONDS:
                shutil.rmtree(folder)


def _write_rows(sheet: Worksheet, rows: Iterable[Sequence[Cell]], formats: Mapping[type, Format], start: int) -> None:
    for number, row in enumerate(rows, start):
        if number > MOST_ROWS:
            raise ScreeningError(f"A spreadsheet holds only {MOST_ROWS:,} rows. Narrow the filters.")
        for index, cell in enumerate(map(_as_excel_holds_it, row)):
            if isinstance(cell, str):
                sheet.write_string(number, index, cell, formats[str])
            elif cell is not None:
                sheet.write(number, index, cell, formats.get(type(cell)))


def _as_excel_holds_it(cell: Cell) -> Cell:
    """Put a time in the server's zone, as the pages do, and make text of a day that Excel cannot count."""
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.astimezone().replace(tzinfo=None)
    return str(cell) if isinstance(cell, date) and cell.toordinal() < FIRST_DAY.toordinal() else cell
