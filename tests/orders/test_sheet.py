"""The day's list, as people save it."""

import io
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest

from screening.dicom.contact import Contact
from screening.dicom.header import Demographics
from screening.errors import ScreeningError
from screening.orders.placing import Entry
from screening.orders.sheet import DateOrder, read_sheet

DAY = date(2030, 3, 11)
ANN = Entry(Demographics("007", "", "Müller^Ann", date(1960, 3, 1), "F"), DAY, time(14, 30))
HEADINGS = "Patient ID,Family name,Given name,Birth date,Sex,Time\n"


def read(text, order=None):
    return [row.entry or row.problem for row in read_sheet(text.encode(), DAY, order).rows]


@pytest.mark.parametrize(
    "text",
    [
        HEADINGS + "007,Müller,Ann,1960-03-01,F,14:30",
        "\ufeffEye clinic, Monday\r\n\r\nMRN;Surname;First Name;D.O.B.;Gender;Time\r\n"
        "007;Müller;Ann;1 March 1960;female;2:30 PM\r\n;;",
        "ID\tName\tDate of birth (d/m/y)\tSex\tAppointment\n'007\tMüller, Ann\tMar 1st, 1960\tf\t2030-03-11T14:30:00",
        f"{HEADINGS}{HEADINGS} 007 , Müller , Ann ,19600301,F,1430",
    ],
)
def test_a_list_gives_the_same_order_however_it_was_saved(text):
    assert read(text) == [ANN]


def test_a_workbook_gives_its_dates_and_the_zeros_that_it_shows():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    sheet = workbook.create_sheet()
    sheet.append([*HEADINGS.strip().split(","), "Notes"])
    sheet.append([7, "Müller", "Ann", datetime(1960, 3, 1), "F", time(14, 30)])  # noqa: DTZ001
    sheet["A2"].number_format = "000"
    workbook.save(file)
    found = read_sheet(file.getvalue(), DAY)
    assert ([row.entry for row in found.rows], found.unused_headings) == ([ANN], ["Notes"])


def test_a_date_that_can_be_read_two_ways_is_never_guessed():
    def born(*dates, order=None):
        found = read("ID,Name,Born\n" + "\n".join(f"1,A,{each}" for each in dates), order)[0]
        return found if isinstance(found, str) else found.demographics.birth_date

    assert "two ways" in born("01/03/1960")
    assert "two ways" in born("01/03/1960", "25/12/1950", "12/25/1950")
    assert born("01/03/1960", "25.12.1950") == born("01/03/1960", order=DateOrder.DAY_FIRST) == date(1960, 3, 1)
    assert born("01/03/1960", "12/25/1950") == born("1/3/1960", order=DateOrder.MONTH_FIRST) == date(1960, 1, 3)
    assert "no such date" in born("25/12/1950", order=DateOrder.MONTH_FIRST)
    assert "four digits" in born("25/12/50")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("1.23457E+11,A,B,,,", "Format that column as text"),
        ("1,A,B,21976,,", "cannot be read as a date"),
        ("1,A,B,,2,", "not F, M or O"),
        ("1,A,B,,,25:00", "cannot be read as a time"),
        ("1,A,Jr,B,,,9:00", "more cells"),
    ],
)
def test_a_line_that_cannot_be_read_says_why(line, problem):
    assert problem in read(HEADINGS + line)[0]


def test_an_address_may_be_spread_over_columns():
    (entry,) = read("ID,Name,Address 1,Town,Postcode,GP\n1,A,12 High Street,Newtown,NT1 2AB,Dr Lee")
    assert entry.contact == Contact(("12 High Street", "Newtown", "NT1 2AB"), "Dr Lee")


def test_a_file_that_is_no_list_or_is_past_a_limit_is_refused():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (9 << 20))
    for data, why in [
        (b"a,b\n1,2", "headings"),
        (b"ID,MRN,Name\n1,2,A", "mean the same"),
        (b"ID,Name\n" + b"1,A\n" * 501, "500"),
        ("ID,Name\n1,Müller".encode("cp1252"), "CSV UTF-8"),
        (packed.getvalue(), "limit"),
    ]:
        with pytest.raises(ScreeningError, match=why):
            read_sheet(data, DAY)
