"""Filing a result object under its source's patient and study, and writing it."""

import re
from datetime import datetime
from io import BytesIO
from typing import Any

from pydicom import DataElement, Dataset, FileMetaDataset, config, uid
from pydicom.datadict import dictionary_VR

from screening.dicom.files import items, text, texts
from screening.dicom.header import Demographics
from screening.dicom.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION
from screening.dicom.instance import parse_date, parse_time, sex
from screening.reports.character_sets import character_set_for

ALWAYS_COPIED = ("PatientName", "PatientID", "StudyInstanceUID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
COPIED_SEQUENCES = (
    "IssuerOfPatientIDQualifiersSequence",
    "OtherPatientIDsSequence",
    "IssuerOfAccessionNumberSequence",
)


def file_under(
    instance: Dataset, header: Dataset, created_at: datetime, series_began_at: datetime | None = None
) -> None:
    """Give an object its source's patient and study. This comes last, as the character set depends on all its text."""
    # The offset holds for the study's time too, so the source's comes first.
    zone = datetime.strptime(offset, "%z").tzinfo if (offset := offset_of(header)) else None
    created = created_at.astimezone(zone)
    instance.update(
        unchecked(
            **{keyword: text(header, keyword) for keyword in ALWAYS_COPIED},
            **{keyword: value for keyword in COPIED_IF_PRESENT if (value := text(header, keyword))},
            **{keyword: found for keyword in COPIED_SEQUENCES if (found := _decoded_items(header, keyword))},
            **dict.fromkeys(("InstanceCreationDate", "ContentDate"), f"{created:%Y%m%d}"),
            **dict.fromkeys(("InstanceCreationTime", "ContentTime"), f"{created:%H%M%S}"),
            PatientSex=sex(header),
            PatientBirthDate=parse_date(text(header, "PatientBirthDate")),
            StudyDate=parse_date(text(header, "StudyDate")),
            StudyTime=_study_time(text(header, "StudyTime")),
            TimezoneOffsetFromUTC=f"{created:%z}",
        )
    )
    if series_began_at:
        began = series_began_at.astimezone(created.tzinfo)
        instance.SeriesDate, instance.SeriesTime = f"{began:%Y%m%d}", f"{began:%H%M%S}"
    # highdicom records itself with the present time. An object that is built again must have the same bytes.
    for equipment in instance.get("ContributingEquipmentSequence", ()):
        equipment.ContributionDateTime = f"{created:%Y%m%d%H%M%S}"
    if any(character_set := character_set_for(instance, texts(header, "SpecificCharacterSet"))):
        instance.SpecificCharacterSet = character_set


def as_file(instance: Dataset, syntax: uid.UID = uid.ExplicitVRLittleEndian) -> bytes:
    instance.file_meta = FileMetaDataset()
    instance.file_meta.TransferSyntaxUID = syntax
    instance.file_meta.ImplementationClassUID = uid.UID(IMPLEMENTATION_UID)
    instance.file_meta.ImplementationVersionName = IMPLEMENTATION_VERSION
    instance.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()


def unchecked(**attributes: Any) -> Dataset:
    """Make a data set of values that may be too long for their VR. A PACS would misfile an ID that was cut short."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    return dataset


def _decoded_items(header: Dataset, keyword: str) -> list[Dataset]:
    """Copy a sequence's items with their text decoded, because the object may need another character set."""
    return [Dataset({element.tag: element for element in item}) for item in items(header, keyword)]


def offset_of(header: Dataset) -> str:
    """Return a source's offset from UTC, such as +0100, or an empty string."""
    offset = text(header, "TimezoneOffsetFromUTC")
    return offset if re.fullmatch(r"[+-](0\d|1[0-4])[0-5]\d", offset, re.ASCII) else ""


def _study_time(spelling: str) -> str:
    if re.fullmatch(r"(([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?)?", spelling, re.ASCII):
        return spelling
    return f"{parse_time(spelling):%H%M%S}"


def with_demographics(header: Dataset, demographics: Demographics | None) -> Dataset:
    """Put a study's details in a source's header, where they were corrected after it was sent."""
    if demographics:
        if text(header, "PatientID") != demographics.patient_id:
            # They may be another person's, and would file the object under that one.
            for keyword in ("IssuerOfPatientIDQualifiersSequence", "OtherPatientIDsSequence"):
                header.pop(keyword, None)
        born = f"{demographics.birth_date:%Y%m%d}" if demographics.birth_date else ""
        for keyword, value in (
            ("PatientID", demographics.patient_id),
            ("IssuerOfPatientID", demographics.issuer),
            ("PatientName", demographics.patient_name),
            ("PatientBirthDate", born),
            ("PatientSex", demographics.sex),
            ("AccessionNumber", demographics.accession_number),
        ):
            if text(header, keyword) != value:
                header.update(unchecked(**{keyword: value}))
    return header
