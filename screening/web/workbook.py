"""Excel workbooks whose cells keep their types: an ID stays text, and a time is a time.

XlsxWriter writes the workbook, its styles and its heading. The rows are spelt here as it would spell them (ECMA-376
18.3.1.4), since it takes five times as long over each cell.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from zipfile import ZIP_DEFLATED, ZipFile

import xlsxwriter
from fastapi import Response
from xlsxwriter.utility import xl_col_to_name

from screening.errors import ScreeningError

MOST_ROWS, MOST_CHARACTERS = 1_048_575, 32_767
FORMATS = {str: "@", date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", float: "0.00"}
# Styles are numbered as they are first used, after the plain one and the heading's.
STYLES = {kind: number for number, kind in enumerate(FORMATS, 2)}
NARROWEST, WIDEST, ROWS_MEASURED = 10, 22, 1000
SHEET = "xl/worksheets/sheet1.xml"
# Excel counts days from the first, but wrongly until the second: it has a 29 February 1900.
EPOCH, FIRST_DAY = datetime(1899, 12, 30), datetime(1900, 3, 1)  # noqa: DTZ001
# What XML would take for markup or cannot hold, and text that Excel would take for its own escape of that.
SPECIAL = re.compile(r"[&<>\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}

Cell = str | date | float | None
Row = Sequence[Cell]


class Workbook(Response):
    media_type = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def workbook(name: str, columns: Sequence[str], rows: Iterable[Iterable[Cell]]) -> Workbook:
    """Make a workbook of one sheet, to download. The rows are compressed as they come."""
    rest = map(tuple, rows)
    first, content = list(islice(rest, ROWS_MEASURED)), BytesIO()
    with _blank(name, columns, first) as blank, ZipFile(content, "w", ZIP_DEFLATED, compresslevel=3) as book:
        for part in blank.namelist():
            if part != SHEET:
                book.writestr(part, blank.read(part))
        # The sheet's extent is optional, and not yet known.
        blank_sheet = re.sub("<dimension .*?/>", "", blank.read(SHEET).decode())
        before, after = re.split('<row r="2".*</row>', blank_sheet)
        with TextIOWrapper(book.open(SHEET, "w"), "utf-8", newline="") as sheet:
            sheet.writelines(chain([before], _rows(chain(first, rest), len(columns)), [after]))
    return Workbook(content.getvalue(), headers={"Content-Disposition": f'attachment; filename="{name}.xlsx"'})


def _blank(name: str, columns: Sequence[str], first: Sequence[Row]) -> ZipFile:
    """A workbook with the heading, and a second row that uses each style."""
    with xlsxwriter.Workbook(content := BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet(name)
        sheet.write_row(0, 0, columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for index, pattern in enumerate(FORMATS.values()):
            sheet.write_blank(1, index, None, book.add_format({"num_format": pattern}))
        for index, column in enumerate(columns):
            # A column that starts empty may come to hold times, which Excel hides if they do not fit.
            longest = max((len(str(row[index])) for row in first if row[index] is not None), default=WIDEST)
            sheet.set_column(index, index, max(len(column) + 2, NARROWEST, min(longest + 2, WIDEST)))
    return ZipFile(content)


def _rows(rows: Iterable[Row], width: int) -> Iterator[str]:
    letters = [xl_col_to_name(index) for index in range(width)]
    for number, row in enumerate(rows, 2):
        if number - 1 > MOST_ROWS:
            raise ScreeningError(f"A spreadsheet holds only {MOST_ROWS:,} rows. Narrow the filters.")
        filled = ((letter, cell) for letter, cell in zip(letters, row, strict=True) if cell is not None)
        cells = "".join([f'<c r="{letter}{number}" {_typed(cell)}</c>' for letter, cell in filled])
        yield f'<row r="{number}">{cells}</row>'


def _typed(cell: str | date | float) -> str:
    """The rest of a cell's opening tag, and its value."""
    if isinstance(cell, str):
        text = SPECIAL.sub(_escape, cell[:MOST_CHARACTERS])
        spaces = "" if text == text.strip() else ' xml:space="preserve"'
        return f's="{STYLES[str]}" t="inlineStr"><is><t{spaces}>{text}</t></is>'
    if isinstance(cell, date):
        if (moment := _local(cell)) < FIRST_DAY:
            return _typed(str(cell))
        return f's="{STYLES[type(cell)]}"><v>{(moment - EPOCH) / timedelta(days=1)}</v>'
    return f't="b"><v>{cell:d}</v>' if isinstance(cell, bool) else f's="{STYLES.get(type(cell), 0)}"><v>{cell}</v>'


def _escape(special: re.Match[str]) -> str:
    return ENTITIES.get(special[0]) or f"_x{ord(special[0]):04X}_"


def _local(cell: date) -> datetime:
    """Put a time in the server's zone, as the pages do. A spreadsheet has no zones."""
    if not isinstance(cell, datetime):
        return datetime.combine(cell, time.min)
    return cell.astimezone().replace(tzinfo=None) if cell.tzinfo else cell
