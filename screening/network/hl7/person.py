"""What an HL7 message says about a patient: their IDs, demographics, address and doctor (HL7 v2.5.1 3.4.2)."""

from dataclasses import dataclass, replace
from itertools import takewhile

from screening.dicom.contact import ADDRESS_LINE_LENGTH, ContactUpdate
from screening.dicom.header import Demographics
from screening.dicom.instance import parse_date
from screening.errors import ScreeningError
from screening.network.hl7.message import Message, Segment, Value

# The types of ID, from HL7 table 0203, that hospitals give their own record numbers.
RECORD_NUMBERS = ("MR", "MRN", "PI")
LONGEST = 64  # of an ID or a name in DICOM


@dataclass(frozen=True)
class Identifier:
    """One of a patient's IDs. It is `local` if it may be the hospital's own record number, and not a national one."""

    patient_id: str
    namespace: str = ""
    oid: str = ""
    local: bool = True

    @property
    def issuer(self) -> str:
        return self.namespace or self.oid

    def shares_authority_with(self, other: "Identifier") -> bool:
        """Whether the two name one assigning authority, or either names none."""
        names, others = ({each.namespace, each.oid} - {""} for each in (self, other))
        return bool(names & others) or not (names and others)


@dataclass(frozen=True)
class Person:
    """A patient as the hospital knows them. The local IDs come first, and `demographics` has no ID."""

    identifiers: tuple[Identifier, ...]
    demographics: Demographics

    def known_as(self, identifier: Identifier) -> Demographics:
        return replace(self.demographics, patient_id=identifier.patient_id, issuer=identifier.issuer)


def person_in(pid: Segment, id_field: int = 3) -> Person:
    if not (identifiers := identifiers_in(pid, id_field)):
        raise ScreeningError(f"The message needs a patient's ID in PID-{id_field}.")
    born, sex = parse_date(pid.text(7)[:8]), pid.text(8).upper()
    sex = sex if sex in ("F", "M", "O") else ""
    return Person(identifiers, Demographics(patient_name=_legal_name(pid.values(5)), birth_date=born, sex=sex))


def identifiers_in(segment: Segment, field: int) -> tuple[Identifier, ...]:
    """Read the IDs in a field, and put the local ones first."""
    values = [each for each in segment.values(field) if each.text()]
    types = [each.text(5).upper() for each in values]
    local_types = next((each for each in (RECORD_NUMBERS, ("",)) if set(each) & set(types)), types[:1])
    found = [
        Identifier(checked(each.text()), checked(each.text(4)), checked(each.text(4, 2)), kind in local_types)
        for each, kind in zip(values, types, strict=True)
    ]
    return tuple(sorted(found, key=lambda each: not each.local))


def checked(text: str) -> str:
    """Refuse text that no DICOM object could carry."""
    if len(text) > LONGEST or "\\" in text:
        raise ScreeningError(f"An ID, a number or a name has at most {LONGEST} characters, and no backslash.")
    return text


def dicom_name(value: Value, first_component: int = 1) -> str:
    """Write a name as DICOM does. HL7 puts the suffix before the prefix, and DICOM after it."""
    parts = [value.text(first_component + offset) for offset in (0, 1, 2, 4, 3)]
    parts = [part.replace("^", " ").replace("=", " ") for part in parts]
    # A long name loses its titles and middle names before it is refused.
    spellings = ["^".join(parts[:count]).rstrip("^") for count in (5, 3, 2)]
    return checked(next((each for each in spellings if len(each) <= LONGEST), spellings[-1]))


def _legal_name(names: list[Value]) -> str:
    """Choose the legal name, or else one of no stated type, in each script that it is given in (PS3.5 6.2.1).

    A maiden name, an alias or a phonetic spelling never stands in for it.
    """
    legal = [each for each in names if each.text(7).upper() == "L"] or [each for each in names if not each.text(7)]
    by_script = {each.text(8).upper() or "A": each for each in reversed(legal)}
    groups = [dicom_name(by_script[script]) if script in by_script else "" for script in "AIP"]
    if not any(groups[:2]):
        return ""
    groups = list(takewhile(bool, groups if groups[0] else groups[1:]))
    return name if len(name := "=".join(groups)) <= LONGEST else groups[0]


def contact_in(message: Message) -> ContactUpdate:
    """Read the patient's address from PID-11, and their own doctor from a ROL of role PP or else from PD1-4.

    HL7's null removes an address or a doctor, and a deleted role removes the doctor, so that no more letters go there.
    """
    roles = [each for each in message.segments if each.name == "ROL" and each.text(3) == "PP"]
    current = [each for each in roles if each.text(2) != "DE"]
    role, further = next(iter(current), Segment(message)), message.first("PD1")
    named = role.value(4) if role.text(4, 2) else further.value(4)
    doctor = " ".join(filter(None, (named.text(part) for part in (6, 3, 2)))) or further.text(3)
    deleted = bool(roles) and not current
    no_doctor = deleted or any(each.is_null() for each in (role.value(4), further.value(4), further.value(3)))
    # From HL7 table 0190: mailing, current, home, permanent and unstated. A birthplace or a bad address is none.
    address = _address(message.first("PID").values(11), ("M", "C", "H", "P", ""))
    doctor_address = _address(role.values(11), ("M", "O", "B", ""))
    return ContactUpdate(address, doctor[:ADDRESS_LINE_LENGTH] or ("" if no_doctor else None), doctor_address)


def _address(values: list[Value], types: tuple[str, ...]) -> tuple[str, ...] | None:
    """Write the address of the most wanted type in lines: street, further lines, town, region, postcode and country."""
    usable = [each for wanted in types for each in values if each.text(7).upper() == wanted]
    for value in usable:
        street = value.text(1) or " ".join(filter(None, (value.text(1, 3), value.text(1, 2))))
        if street or value.text(2):
            lines = (street, *(value.text(part) for part in range(2, 7)))
            return tuple(line[:ADDRESS_LINE_LENGTH] for line in lines if line)
    return () if any(each.is_null() for each in usable) else None
