"""The SOP class, the series and the UIDs of each result object."""

import uuid
from importlib.metadata import version
from typing import Any, NamedTuple

from pydicom import Dataset, uid

from screening.dicom.files import text
from screening.dicom.identity import IMPLEMENTATION_UID, MANUFACTURER, MODEL_NAME
from screening.dicom.ophthalmic import series_of
from screening.settings import ResultKind

SOFTWARE_VERSION = version("glaucoma-screening")
NAMESPACE = uuid.UUID(int=int(IMPLEMENTATION_UID.removeprefix("2.25.")))


class Series(NamedTuple):
    class_uid: str
    modality: str
    number: int
    description: str


SERIES = {
    ResultKind.PHOTOGRAPH: Series(uid.OphthalmicPhotography8BitImageStorage, "OP", 1, "Fundus photograph"),
    ResultKind.SUMMARY: Series(uid.SecondaryCaptureImageStorage, "OT", 901, "Glaucoma screening summary"),
    ResultKind.SEG: Series(uid.SegmentationStorage, "SEG", 902, "Disc and cup"),
    ResultKind.SR: Series(uid.ComprehensiveSRStorage, "SR", 903, "Glaucoma screening measures"),
    ResultKind.PDF: Series(uid.EncapsulatedPDFStorage, "DOC", 904, "Glaucoma screening report"),
    ResultKind.REJECTION: Series(uid.KeyObjectSelectionDocumentStorage, "KO", 905, "Glaucoma screening rejection note"),
}


def derived_uid(header: Dataset, *parts: str) -> str:
    """Derive a UID from the study, its patient and these parts, so that it is the same each time (PS3.5 B.2)."""
    study = [text(header, keyword) for keyword in ("StudyInstanceUID", "PatientID", "IssuerOfPatientID")]
    return f"2.25.{uuid.uuid5(NAMESPACE, repr([*study, *map(str, parts)])).int}"


def instance_uid(header: Dataset, kind: ResultKind, findings: str) -> str:
    """Derive an object's UID. It changes with the demographics, as a PACS refuses a UID that it was told to reject."""
    demographics = ("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber")
    return derived_uid(header, kind, findings, *(text(header, keyword) for keyword in demographics))


def series_uid(header: Dataset, kind: ResultKind, photograph_uid: str | None = None) -> str:
    """Derive a series' UID. Each photograph's SEGs have their own series, as OHIF shows only the last SEG of one."""
    if kind is ResultKind.PHOTOGRAPH and photograph_uid:
        return series_of(photograph_uid)
    return derived_uid(header, kind, photograph_uid or "")


def placement(header: Dataset, kind: ResultKind, findings: str, revision: int) -> dict[str, Any]:
    """Return an object's series, UID and maker, as the arguments that each of highdicom's classes takes."""
    return {
        "sop_instance_uid": instance_uid(header, kind, findings),
        "instance_number": revision,
        "series_instance_uid": series_uid(header, kind),
        "series_number": SERIES[kind].number,
        "series_description": SERIES[kind].description,
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MODEL_NAME,
        "software_versions": SOFTWARE_VERSION,
    }
