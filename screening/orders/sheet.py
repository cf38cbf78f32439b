"""Reading the day's list of patients from a spreadsheet."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from enum import StrEnum

from screening.dicom.header import Demographics
from screening.errors import ScreeningError
from screening.orders.placing import Entry
from screening.sheets import read_table
from screening.store.contacts import typed_contact
from screening.store.search import words_of

MOST_ROWS, MOST_UNPACKED_BYTES = 500, 8 << 20
# The headings that each column is known by, without case, spaces or punctuation.
HEADINGS = {
    "patient_id": "patientid id mrn patientnumber patientno recordnumber medicalrecordnumber hospitalnumber hospitalno",
    "family_name": "familyname surname lastname",
    "given_name": "givenname givennames firstname firstnames forename forenames",
    "name": "name patientname patientsname fullname patient",
    "birth_date": "birthdate dateofbirth dob born",
    "sex": "sex gender",
    "day": "date day appointment appointmentdate apptdate",
    "time": "time appointmenttime appttime",
    "accession_number": "accession accessionnumber accessionno",
    "address": "address address1 address2 address3 addressline1 addressline2 addressline3 street town city postcode"
    " postalcode zip zipcode",
    "doctor": "doctor gp gpname doctorname doctorsname",
    "doctor_address": "doctoraddress doctorsaddress gpaddress",
}
COLUMNS = {heading: column for column, headings in HEADINGS.items() for heading in headings.split()}
SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M", "o": "O", "other": "O"}
SEXES |= {"": "", "u": "", "unknown": ""}
BLANKS = ("-", "–", "—", "n/a", "#n/a", "null")
MONTHS = "january february march april may june july august september october november december"
_YEAR_LAST = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)")
_CLOCK = r"(\d\d?)(?:[:.h]?(\d\d))?(?::\d\d(?:\.\d+)?)? ?(?:([ap])\.?m\.?)?"


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class SheetRow:
    """A line of the list: the order in it, or else what is wrong with it."""

    line: int
    entry: Entry | None = None
    problem: str = ""


@dataclass(frozen=True)
class Sheet:
    rows: list[SheetRow]
    unused_headings: list[str]


def read_sheet(data: bytes, day: date, date_order: DateOrder | None = None) -> Sheet:
    """Read a list. `day` is for lines that give none. Without a `date_order`, the list's own dates must settle it."""
    if not (lines := read_table(data, "The list", _is_header, MOST_UNPACKED_BYTES)):
        raise ScreeningError("The list needs a line of headings, with “Patient ID” and either “Family name” or “Name”.")
    (_, headings), *lines = lines
    columns = [_column(each) for each in headings]
    for column in set(columns) - {None, "address"}:
        if len(same := [heading for heading, each in zip(headings, columns, strict=True) if each == column]) > 1:
            raise ScreeningError(f"The columns “{same[0]}” and “{same[1]}” mean the same. Remove or rename one.")
    lines = [(number, cells) for number, cells in lines if any(cells) and not _is_header(cells)]
    if not 0 < len(lines) <= MOST_ROWS:
        raise ScreeningError(f"A list has from 1 to {MOST_ROWS} lines under its headings. This has {len(lines):,}.")
    records = [_by_column(columns, cells) for _, cells in lines]
    date_order = date_order or _order_shown_by([each[column] for each in records for column in ("birth_date", "day")])

    def rows() -> Iterator[SheetRow]:
        for (number, cells), record in zip(lines, records, strict=True):
            try:
                if any(cells[len(headings) :]):
                    raise ScreeningError("It has more cells than there are headings. Put quotes around any comma.")
                yield SheetRow(number, _entry(record, day, date_order))
            except ScreeningError as error:
                yield SheetRow(number, problem=str(error))

    return Sheet(list(rows()), [each for each, column in zip(headings, columns, strict=True) if each and not column])


def person_name(family: str, given: str) -> str:
    """Write a name as DICOM does, with the plain apostrophe that every camera can show."""
    parts = (re.sub(r"[\^=]", " ", part).replace("’", "'") for part in (family, given))
    return "^".join(" ".join(part.split()) for part in parts).rstrip("^")


def _column(heading: str) -> str | None:
    """Say which column a heading names. A note in brackets, such as (dd/mm/yyyy), is left out."""
    return COLUMNS.get("".join(words_of(heading[:100].partition("(")[0])))


def _is_header(cells: list[str]) -> bool:
    columns = set(map(_column, cells)) if len(cells) > 1 else set()
    return "patient_id" in columns and bool(columns & {"family_name", "name"})


def _by_column(columns: list[str | None], cells: list[str]) -> dict[str, str]:
    record = dict.fromkeys(HEADINGS, "")
    for column, cell in zip(columns, cells, strict=False):
        if column and cell.casefold() not in BLANKS:
            record[column] = f"{record[column]}\n{cell[:1000]}".strip()
    return record


def _entry(record: dict[str, str], day: date, date_order: DateOrder | None) -> Entry:
    family, given = record["family_name"], record["given_name"]
    if not family:
        family, *others = re.split(r"[,^]", record["name"])
        given = " ".join(others) or given
    if (sex := SEXES.get(record["sex"].casefold())) is None:
        raise ScreeningError(f"The sex “{record['sex']}” is not F, M or O.")
    born, _ = _moment(record["birth_date"], date_order, is_birth=True)
    booked, at = _moment(record["day"], date_order)
    demographics = Demographics(
        _identifier(record["patient_id"]),
        patient_name=person_name(family, given),
        birth_date=born,
        sex=sex,
        accession_number=_identifier(record["accession_number"]),
    )
    contact = typed_contact(record["address"], record["doctor"], record["doctor_address"])
    return Entry(demographics, booked or day, _time(record["time"]) or at, contact)


def _identifier(cell: str) -> str:
    """Read an ID. A spreadsheet may have taken it for a number, or have been told not to."""
    if re.fullmatch(r"\d[.,]\d+E\+\d+|\d{1,3}(,\d{3})+|\d+\.0+|#[A-Z/0]+[!?]", cell, re.IGNORECASE):
        raise ScreeningError(f"The spreadsheet has rewritten the ID or number “{cell}”. Format that column as text.")
    return re.sub(r"^'(.*)$|^=\"(.*)\"$", r"\1\2", cell)


def _order_shown_by(cells: list[str]) -> DateOrder | None:
    """Work out which comes first from the dates that can be read only one way, if those all agree."""
    pairs = [(int(found[1]), int(found[2])) for cell in cells if (found := _YEAR_LAST.match(cell))]
    shown = {DateOrder.DAY_FIRST if a > 12 else DateOrder.MONTH_FIRST for a, b in pairs if (a > 12) != (b > 12)}
    return shown.pop() if len(shown) == 1 else None


def _moment(cell: str, date_order: DateOrder | None, is_birth: bool = False) -> tuple[date | None, time | None]:
    """Read a date, and the time that may follow it."""
    if not cell:
        return None, None
    plain = " ".join(cell.casefold().split())
    parts = re.fullmatch(r"(.+?)(?:(?:,? |t)(\d\d?:\d\d.*|\d\d? ?[ap]m))?", plain)
    assert parts
    written, clock = parts[1], parts[2] or ""
    year, month, day = _year_month_day(written, date_order, cell)
    if is_birth and len(year) < 4:
        raise ScreeningError(f"The birth date “{cell}” needs all four digits of its year.")
    with suppress(ValueError):
        # A workbook gives midnight for a date with no time.
        at = None if is_birth else _time(clock)
        return date(int(year.rjust(4, "0")) + 2000 * (len(year) < 4), month, day), None if at == time.min else at
    raise ScreeningError(f"There is no such date as “{cell}”.")


def _year_month_day(written: str, date_order: DateOrder | None, cell: str) -> tuple[str, int, int]:
    if found := re.fullmatch(r"(\d{4})[-./](\d\d?)[-./](\d\d?)", written) or re.fullmatch(
        r"([12]\d{3})(\d\d)(\d\d)", written
    ):
        return found[1], int(found[2]), int(found[3])
    if found := _YEAR_LAST.fullmatch(written):
        first, second = int(found[1]), int(found[2])
        if date_order is None and first != second and max(first, second) <= 12:
            raise ScreeningError(f"“{cell}” can be read two ways. Say whether the day or the month comes first.")
        month_first = second > 12 if date_order is None else date_order is DateOrder.MONTH_FIRST
        return (found[3], first, second) if month_first else (found[3], second, first)
    numbers, words = re.findall(r"\d+", written), re.findall(r"[a-z]{3,}", written)
    months = [number for number, name in enumerate(MONTHS.split(), 1) if any(map(name.startswith, words))]
    if len(months) == 1 and len(numbers) == 2 and len(numbers[0]) <= 2 and len(numbers[1]) in (2, 4):
        return numbers[1], months[0], int(numbers[0])
    raise ScreeningError(f"“{cell}” cannot be read as a date. Format it as a date, or write it like 1960-03-01.")


def _time(cell: str) -> time | None:
    if not cell:
        return None
    if found := re.fullmatch(_CLOCK, " ".join(cell.casefold().split())):
        hour, half = int(found[1]), found[3]
        with suppress(ValueError):
            return time(hour % 12 + 12 * (half == "p") if half and hour <= 12 else hour, int(found[2] or 0))
    raise ScreeningError(f"“{cell}” cannot be read as a time. Write it like 09:30.")
