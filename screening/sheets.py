"""A table's cells, from a CSV file or an Excel workbook as people save them."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from screening.errors import ScreeningError

Line = tuple[int, list[str]]
"""A line's number, and its cells."""

IsHeader = Callable[[list[str]], bool]

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MOST_TITLE_LINES, MOST_COLUMNS, EXCELS_ROWS = 1000, 256, 2**20


def read_table(data: bytes, name: str, is_header: IsHeader, most_unpacked_bytes: int = 2**31) -> list[Line]:
    """Give the lines from the header on, or none if no line is the header. Messages call the file by its `name`."""
    if data.startswith(OLD_EXCEL):
        raise ScreeningError(f"{name} is an old or protected workbook. Save it as .xlsx, without a password.")
    try:
        if not data.startswith(ZIP):
            return _from_text(data.decode("utf-8-sig"), is_header)
        if sum(each.file_size for each in ZipFile(io.BytesIO(data)).infolist()) > most_unpacked_bytes:
            raise ScreeningError(f"{name} unpacks to more than the limit of {most_unpacked_bytes >> 20} MiB.")
        return _from_workbook(data, is_header)
    except UnicodeDecodeError as error:
        raise ScreeningError(f"{name} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise ScreeningError(f"{name}: {error}.") from error
    except (BadZipFile, LookupError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise ScreeningError(f"{name} is damaged, or is no Excel workbook. Save it as .xlsx or CSV.") from error


def _from_text(text: str, is_header: IsHeader) -> list[Line]:
    lines = io.StringIO(text, newline=None).readlines()
    for start, first in enumerate(lines[:MOST_TITLE_LINES]):
        for delimiter in ",;\t|":
            if is_header(next(csv.reader([first], delimiter=delimiter, skipinitialspace=True), [])):
                reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
                return [(start + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return []


def _from_workbook(data: bytes, is_header: IsHeader) -> list[Line]:
    """Read the first sheet that has the header. Each line is at least as long as the header."""
    from openpyxl import load_workbook

    # The warnings are about styles and validation rules, which are not used here.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as workbook,
    ):
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # A sheet's own account of its size is often wrong.
            rows = enumerate(islice(sheet.rows, EXCELS_ROWS), 1)
            lines = ((number, list(_as_text(row[:MOST_COLUMNS]))) for number, row in rows if row)
            if header := next((line for line in lines if is_header(line[1])), None):
                width = len(header[1])
                return [(number, cells + [""] * (width - len(cells))) for number, cells in chain([header], lines)]
    return []


def _as_text(cells: Iterable[Any]) -> Iterator[str]:
    for cell in cells:
        value = int(cell.value) if isinstance(cell.value, float) and cell.value.is_integer() else cell.value
        # A format such as 000000 is how a spreadsheet shows an ID's leading zeros.
        padded = isinstance(value, int) and re.fullmatch(r"0{2,64}", cell.number_format)
        yield "" if value is None else str(value).zfill(len(cell.number_format) if padded else 0).strip()
