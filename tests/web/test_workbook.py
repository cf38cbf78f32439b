import os
from datetime import date, datetime, time
from io import BytesIO

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from screening.errors import ScreeningError
from screening.web import workbook as module
from screening.web.workbook import ROWS_MEASURED, workbook
from tests.support.programs import wait_until
from tests.support.web import serving

TEXTS = ["0012", "=1+1", "{=1}", "", " padded ", "a\nb\tc", "<t>&amp;\"'", "<r><t>&</r>", "見本", "https://a.example"]
OTHERS = [None, 7, 2**40, 0.825, 1e-7, True, False, date(1958, 4, 17), date(1900, 3, 1)]
MOMENT = datetime(2026, 3, 10, 9, 30, 15)  # noqa: DTZ001


def sheet_of(content):
    return openpyxl.load_workbook(BytesIO(content)).active


def cells_of(content):
    return [(cell.value, cell.data_type, cell.number_format) for cell in sheet_of(content)[2]]


def test_text_stays_text_whatever_it_looks_like():
    assert cells_of(workbook("studies", TEXTS, [TEXTS]).body) == [(text, "s", "@") for text in TEXTS]


def test_control_characters_and_what_looks_like_their_escapes_read_back():
    texts = ["a\rb", "\x00\x1b", "_x0041_", "<r>\x00_x0041_</r>"]
    cells = cells_of(workbook("studies", [""] * len(texts), [texts]).body)
    # Excel undoes these escapes as it reads. openpyxl leaves that to its caller.
    assert [(unescape(value), *rest) for value, *rest in cells] == [(text, "s", "@") for text in texts]


@pytest.mark.parametrize("text", ["x" * 40_000, f"<r>{'x' * 40_000}</r>"], ids=["plain", "like markup"])
def test_text_too_long_for_a_cell_keeps_as_much_as_excel_holds(text):
    cells = cells_of(workbook("studies", ["note", "id"], [[text, "1"]]).body)
    assert cells == [(text[:32_767], "s", "@"), ("1", "s", "@")]


def test_numbers_days_and_times_keep_their_types():
    row = [*OTHERS, MOMENT, MOMENT.astimezone()]
    cells = cells_of(workbook("studies", [""] * len(row), [row]).body)
    days = [datetime.combine(each, time.min) for each in OTHERS[-2:]]
    assert [value for value, *_ in cells] == [*OTHERS[:-2], *days, MOMENT, MOMENT]
    assert [kind for _, kind, _ in cells] == [*"nnnnnbbdddd"]


def test_a_second_sheet_says_what_the_export_is_of():
    book = openpyxl.load_workbook(BytesIO(workbook("audit", ["id"], [], about={"User": "=a", "From": MOMENT}).body))
    assert (book.active.title, list(book["about"].values)) == ("audit", [("User", "=a"), ("From", MOMENT)])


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


def test_no_rows_stay_on_disk_after_an_export_even_if_it_was_killed(clinic, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    workbook("studies", ["name"], [["Findable"]])
    assert list(folder.iterdir()) == []
    killed, running = (folder / f"{module.FOLDER_PREFIX}{name}" for name in ("killed", "running"))
    for each in (killed, running):
        each.mkdir()
        (each / "rows").write_text("Findable")
    os.utime(killed, (0, 0))
    with serving(clinic):
        wait_until(lambda: not killed.exists())
    assert running.exists()
