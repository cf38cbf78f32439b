"""Giving a result object its source's patient, study and character set."""

import re
from datetime import datetime

from pydicom import DataElement, Dataset, config
from pydicom.charset import convert_encodings, custom_encoders, default_encoding
from pydicom.datadict import dictionary_VR

from screening.dicom.files import items, text, texts
from screening.dicom.header import Details
from screening.dicom.instance import parse_date, parse_time, sex
from screening.dicom.writing import Attributes, texts_in

UTF_8 = "ISO_IR 192"

ALWAYS_COPIED = ("PatientName", "PatientID", "StudyInstanceUID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
COPIED_SEQUENCES = (
    "IssuerOfPatientIDQualifiersSequence",
    "OtherPatientIDsSequence",
    "IssuerOfAccessionNumberSequence",
)


def filed_under(attributes: Attributes, header: Dataset, created_at: datetime) -> Attributes:
    """Give an object its source's patient and study. This comes last, as the character set depends on all its text."""
    # The offset holds for the study's time too, so the source's comes first.
    local = created_at.astimezone(datetime.strptime(offset, "%z").tzinfo if (offset := offset_of(header)) else None)
    filed = {
        **attributes,
        **{keyword: text(header, keyword) for keyword in ALWAYS_COPIED},
        **{keyword: value for keyword in COPIED_IF_PRESENT if (value := text(header, keyword))},
        **{keyword: found for keyword in COPIED_SEQUENCES if (found := _decoded_items(header, keyword))},
        "PatientSex": sex(header),
        "PatientBirthDate": parse_date(text(header, "PatientBirthDate")),
        "StudyDate": parse_date(text(header, "StudyDate")),
        "StudyTime": _study_time(text(header, "StudyTime")),
        "TimezoneOffsetFromUTC": f"{local:%z}",
        **dict.fromkeys(("InstanceCreationDate", "ContentDate"), f"{local:%Y%m%d}"),
        **dict.fromkeys(("InstanceCreationTime", "ContentTime"), f"{local:%H%M%S}"),
    }
    names = _character_set(filed, texts(header, "SpecificCharacterSet"))
    return filed | {"SpecificCharacterSet": tuple(names)} if any(names) else filed


def _decoded_items(header: Dataset, keyword: str) -> list[Dataset]:
    """Copies that hold text and not the source's bytes, since the object may need another character set."""
    return [Dataset({element.tag: element for element in item}) for item in items(header, keyword)]


def offset_of(header: Dataset) -> str:
    """A source's offset from UTC, such as +0100, or nothing."""
    offset = text(header, "TimezoneOffsetFromUTC")
    return offset if re.fullmatch(r"[+-](0\d|1[0-4])[0-5]\d", offset, re.ASCII) else ""


def _set(dataset: Dataset, keyword: str, value: str) -> None:
    """Set an attribute even if it is too long for its VR, or the PACS would file the object elsewhere."""
    dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))


def _study_time(spelling: str) -> str:
    if re.fullmatch(r"(([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?)?", spelling, re.ASCII):
        return spelling
    return f"{parse_time(spelling):%H%M%S}"


def _character_set(attributes: Attributes, names: list[str]) -> list[str]:
    """The source's character set, unless some text, such as a reader's name, cannot be written in it."""
    characters = {character for value in texts_in(attributes) if not value.isascii() for character in value}
    encodings = convert_encodings(names) if any(names) else []
    spelt = all(each.isascii() or any(_encodes(each, encoding) for encoding in encodings) for each in characters)
    # Where the first repertoire is ASCII, pydicom writes Latin-1's signs bare, with no escape sequence before them.
    bare = default_encoding in encodings and any("\x80" <= each <= "\xff" for each in characters)
    return names if spelt and not bare else [UTF_8]


def _encodes(character: str, encoding: str) -> bool:
    try:
        if encoding in custom_encoders:
            custom_encoders[encoding](character)
        else:
            # pydicom reads the default repertoire as Latin-1, but it is only ASCII.
            character.encode("ascii" if encoding == default_encoding else encoding)
    except UnicodeError:
        return False
    return True


def with_details(header: Dataset, details: Details | None) -> Dataset:
    """Put a study's details in a source's header, where they were corrected after it was sent."""
    if details:
        if text(header, "PatientID") != details.patient_id:
            # They may be another person's, and would file the object under that one.
            for keyword in ("IssuerOfPatientIDQualifiersSequence", "OtherPatientIDsSequence"):
                header.pop(keyword, None)
        born = f"{details.birth_date:%Y%m%d}" if details.birth_date else ""
        for keyword, value in (
            ("PatientID", details.patient_id),
            ("IssuerOfPatientID", details.issuer),
            ("PatientName", details.patient_name),
            ("PatientBirthDate", born),
            ("PatientSex", details.sex),
            ("AccessionNumber", details.accession_number),
        ):
            if text(header, keyword) != value:
                _set(header, keyword, value)
    return header
