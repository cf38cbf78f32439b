"""What every result object has in common: its UIDs, our equipment, and the source's patient and study."""

import re
import uuid
from datetime import datetime
from importlib.metadata import version
from typing import Any, NamedTuple

import highdicom as hd
from pydicom import DataElement, Dataset, config, uid
from pydicom.charset import convert_encodings, custom_encoders, default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from screening.dicom.files import items, term, text, texts
from screening.dicom.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION, MANUFACTURER, MODEL_NAME
from screening.dicom.instance import parse_date, parse_time
from screening.reports import codes
from screening.reports.result import PhotographResult, Reference
from screening.settings import ResultKind

SOFTWARE_VERSION = version("glaucoma-screening")
NAMESPACE = uuid.UUID(int=int(IMPLEMENTATION_UID.removeprefix("2.25.")))
UTF_8 = "ISO_IR 192"

ALWAYS_COPIED = ("PatientName", "PatientID", "StudyInstanceUID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
COPIED_SEQUENCES = (
    "IssuerOfPatientIDQualifiersSequence",
    "OtherPatientIDsSequence",
    "IssuerOfAccessionNumberSequence",
)


class Series(NamedTuple):
    class_uid: str
    number: int
    description: str


SERIES = {
    ResultKind.SUMMARY: Series(uid.SecondaryCaptureImageStorage, 901, "Glaucoma screening summary"),
    ResultKind.SEG: Series(uid.SegmentationStorage, 902, "Disc and cup"),
    ResultKind.SR: Series(uid.ComprehensiveSRStorage, 903, "Glaucoma screening measures"),
    ResultKind.PDF: Series(uid.EncapsulatedPDFStorage, 904, "Glaucoma screening report"),
    ResultKind.REJECTION: Series(uid.KeyObjectSelectionDocumentStorage, 905, "Glaucoma screening rejection note"),
}


def derived_uid(header: Dataset, *parts: str) -> str:
    """The same UID each time for these parts of this study of this patient (PS3.5 B.2)."""
    study = [text(header, keyword) for keyword in ("StudyInstanceUID", "PatientID", "IssuerOfPatientID")]
    return f"2.25.{uuid.uuid5(NAMESPACE, repr([*study, *map(str, parts)])).int}"


def instance_uid(header: Dataset, kind: ResultKind, findings: str) -> str:
    """Corrected details make a new object, since a PACS will not take again one that it was told to reject."""
    details = ("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber")
    return derived_uid(header, kind, findings, *(text(header, keyword) for keyword in details))


def series_uid(header: Dataset, kind: ResultKind, photograph_uid: str | None = None) -> str:
    """A study has a series for each kind, but one for each photograph's SEGs, as OHIF shows only a series' last."""
    return derived_uid(header, kind, photograph_uid or "")


def placement(header: Dataset, kind: ResultKind, findings: str, revision: int) -> dict[str, Any]:
    """The arguments that every highdicom constructor takes."""
    return {
        "series_instance_uid": series_uid(header, kind),
        "series_number": SERIES[kind].number,
        "series_description": SERIES[kind].description,
        "sop_instance_uid": instance_uid(header, kind, findings),
        "instance_number": revision,
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MODEL_NAME,
        "software_versions": SOFTWARE_VERSION,
        "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
    }


def private_scheme() -> hd.coding_schemes.CodingSchemeIdentificationItem:
    return hd.coding_schemes.CodingSchemeIdentificationItem(
        codes.SCHEME, name=codes.SCHEME_NAME, responsible_organization=MANUFACTURER
    )


def stand_in(header: Dataset, class_uid: str, series: str, instance: str) -> Dataset:
    """An instance with no patient, for highdicom, which rejects what cameras write and quotes names in warnings."""
    dataset = Dataset()
    dataset.SOPClassUID, dataset.SeriesInstanceUID, dataset.SOPInstanceUID = class_uid, series, instance
    dataset.StudyInstanceUID = text(header, "StudyInstanceUID")
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"):
        setattr(dataset, keyword, None)
    dataset.StudyDate = dataset.StudyTime = None
    return dataset


def source_stand_in(photograph: PhotographResult) -> Dataset:
    header = photograph.header
    series = text(header, "SeriesInstanceUID") or derived_uid(header, "source")
    return stand_in(header, photograph.class_uid, series, photograph.uid)


def earlier_stand_in(header: Dataset, earlier: Reference) -> Dataset:
    series = series_uid(header, earlier.kind, earlier.photograph_uid)
    return stand_in(header, SERIES[earlier.kind].class_uid, series, earlier.uid)


def sop_reference(instance: Dataset) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = instance.SOPClassUID, instance.SOPInstanceUID
    return item


def study_reference(instances: list[Dataset]) -> Dataset:
    """Instances of one series, by the Hierarchical SOP Instance Reference Macro (PS3.3 C.17.2.1)."""
    series, study = Dataset(), Dataset()
    series.SeriesInstanceUID = instances[0].SeriesInstanceUID
    series.ReferencedSOPSequence = [sop_reference(instance) for instance in instances]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = instances[0].StudyInstanceUID, [series]
    return study


def sex(header: Dataset) -> str:
    letter = term(text(header, "PatientSex"))[:1]
    return letter if letter in ("F", "M", "O") else ""


def stamp(dataset: Dataset, header: Dataset, created_at: datetime) -> Dataset:
    """File a finished object under the source's patient and study."""
    for keyword in (*ALWAYS_COPIED, *(keyword for keyword in COPIED_IF_PRESENT if text(header, keyword))):
        _set(dataset, keyword, text(header, keyword))
    for keyword in COPIED_SEQUENCES:
        if found := items(header, keyword):
            setattr(dataset, keyword, [Dataset({element.tag: element for element in item}) for item in found])
    dataset.PatientSex = sex(header)
    dataset.PatientBirthDate = parse_date(text(header, "PatientBirthDate"))
    dataset.StudyDate = parse_date(text(header, "StudyDate"))
    dataset.StudyTime = _study_time(text(header, "StudyTime"))

    local = created_at.astimezone()
    dataset.InstanceCreationDate = dataset.ContentDate = f"{local:%Y%m%d}"
    dataset.InstanceCreationTime = dataset.ContentTime = f"{local:%H%M%S}"
    dataset.file_meta.ImplementationClassUID = uid.UID(IMPLEMENTATION_UID)
    dataset.file_meta.ImplementationVersionName = IMPLEMENTATION_VERSION
    _keep_character_set(dataset, texts(header, "SpecificCharacterSet"))
    return dataset


def _set(dataset: Dataset, keyword: str, value: str) -> None:
    """An identifier that is too long for its VR is kept all the same, or the PACS would file it elsewhere."""
    element = DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE)
    dataset.add(element)


def _study_time(spelling: str) -> str:
    if re.fullmatch(r"(([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?)?", spelling, re.ASCII):
        return spelling
    return f"{parse_time(spelling):%H%M%S}"


def _keep_character_set(dataset: Dataset, names: list[str]) -> None:
    """The source's, unless some text, such as a reader's name, cannot be written in it."""
    written = (str(element.value) for element in dataset.iterall() if element.VR in CUSTOMIZABLE_CHARSET_VR)
    characters = {character for value in written if not value.isascii() for character in value}
    encodings = convert_encodings(names) if any(names) else []
    if not all(each.isascii() or any(_encodes(each, encoding) for encoding in encodings) for each in characters):
        dataset.SpecificCharacterSet = UTF_8
    elif any(names):
        dataset.SpecificCharacterSet = names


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
