"""The rows that we spell ourselves, read back beside those that XlsxWriter writes."""

from datetime import date, datetime
from io import BytesIO

import openpyxl
import pytest
import xlsxwriter

from screening.errors import ScreeningError
from screening.web import workbook as module
from screening.web.workbook import FORMATS, ROWS_MEASURED, workbook

TEXTS = ["0012", "=1+1", "", " padded ", "a\nb\tc", "a\rb", "\x00\x1b", "_x0041_", "<t>&amp;\"'", "見本", "x" * 40_000]
OTHERS = [None, 7, 2**40, 0.825, 1e-7, True, False, date(1958, 4, 17), date(1900, 3, 1)]
MOMENT = datetime(2026, 3, 10, 9, 30, 15)  # noqa: DTZ001


def sheet_of(content):
    return openpyxl.load_workbook(BytesIO(content)).active


def cells_of(content):
    return [(cell.value, cell.data_type, cell.number_format) for cell in sheet_of(content)[2]]


def test_every_kind_of_cell_reads_back_as_xlsxwriters_does(tmp_path):
    row = [*TEXTS, *OTHERS, MOMENT] * 2
    with xlsxwriter.Workbook(theirs := BytesIO(), {"constant_memory": True, "tmpdir": tmp_path}) as book:
        sheet, formats = (
            book.add_worksheet(),
            {kind: book.add_format({"num_format": FORMATS[kind]}) for kind in FORMATS},
        )
        for index, cell in enumerate(row):
            (sheet.write_string if isinstance(cell, str) else sheet.write)(1, index, cell, formats.get(type(cell)))
    ours = workbook("studies", [f"column {index}" for index in range(len(row))], [row])
    assert cells_of(ours.body) == cells_of(theirs.getvalue())


def test_a_day_that_excel_cannot_count_is_text():
    assert cells_of(workbook("studies", ["born"], [[date(1899, 1, 2)]]).body) == [("1899-01-02", "s", "@")]


@pytest.mark.parametrize("count", [0, ROWS_MEASURED + 2])
def test_every_row_is_there_under_a_frozen_heading(count):
    rows = [(number, MOMENT if number > ROWS_MEASURED else None) for number in range(count)]
    sheet = sheet_of(workbook("studies", ["id", "signed"], iter(rows)).body)
    assert list(sheet.values) == [("id", "signed"), *rows]
    assert (sheet.title, sheet.freeze_panes, sheet["A1"].font.bold) == ("studies", "A2", True)
    assert [each.width > len(str(MOMENT)) for each in sheet.column_dimensions.values()][-1]


def test_more_rows_than_a_sheet_holds_are_refused(monkeypatch):
    monkeypatch.setattr(module, "MOST_ROWS", 2)
    assert sheet_of(workbook("studies", ["id"], [[1], [2]]).body).max_row == 3
    with pytest.raises(ScreeningError, match="only 2 rows"):
        workbook("studies", ["id"], [[1], [2], [3]])
