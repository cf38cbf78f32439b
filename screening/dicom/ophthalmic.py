"""Making an Ophthalmic Photography instance (PS3.3 A.41) of a picture that a camera saved as a plain file."""

import io
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from screening.dicom.header import Demographics
from screening.dicom.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION, PRIVATE_SCHEME
from screening.eye.terms import Eye

UNIVERSAL_TIME = "1.2.840.10008.15.1.1"
INVERTED = ["R", "H"]
"""Patient Orientation: rows run to the patient's right and columns to the head. An upright fundus has L and F."""

# Type 2: they must be there, and a plain file does not say.
UNKNOWN = (
    *("ReferringPhysicianName", "StudyID", "AcquisitionContextSequence", "DetectorType"),
    *("PatientEyeMovementCommanded", "HorizontalFieldOfView", "RefractiveStateSequence", "EmmetropicMagnification"),
    *("IntraOcularPressure", "PupilDilated", "IlluminationTypeCodeSequence", "LightPathFilterTypeStackCodeSequence"),
    *("ImagePathFilterTypeStackCodeSequence", "LensesCodeSequence"),
)


@dataclass(frozen=True)
class Frame:
    """A picture as DICOM holds one: a baseline JPEG stream, or plain RGB.

    `lossy_method` names the compression that it has been through, if any, and `file_size` what that left of it.
    `inverted` marks the upside-down view of a hand-held lens.
    """

    data: bytes
    width: int
    height: int
    is_jpeg: bool
    lossy_method: str = ""
    file_size: int = 0
    camera: str = ""
    inverted: bool = False


@dataclass(frozen=True)
class StudyIdentity:
    demographics: Demographics
    study_uid: str
    began_at: datetime


def series_of(instance_uid: str) -> str:
    """Give the series of a picture that was wrapped here. Each has its own."""
    return f"{instance_uid}.1"


def laterality(eye: Eye | None) -> dict[Any, Any]:
    """Give the attributes that say which eye a wrapped picture shows."""
    return {
        "ImageLaterality": eye,
        "SeriesNumber": 2 if eye is Eye.LEFT else 1,
        "SeriesDescription": f"Fundus photograph, {eye.label} eye" if eye else "Fundus photograph",
    }


def ophthalmic_photograph(
    frame: Frame, visit: StudyIdentity, instance_uid: str, eye: Eye | None, taken_at: datetime
) -> bytes:
    demographics, instance = visit.demographics, Dataset()
    attributes: dict[Any, Any] = dict.fromkeys(UNKNOWN) | _pixels(frame)
    attributes |= {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": demographics.patient_name,
        "PatientID": demographics.patient_id,
        "IssuerOfPatientID": demographics.issuer,
        "PatientBirthDate": f"{demographics.birth_date:%Y%m%d}" if demographics.birth_date else "",
        "PatientSex": demographics.sex,
        "AccessionNumber": demographics.accession_number,
        "StudyInstanceUID": visit.study_uid,
        "StudyDate": f"{visit.began_at:%Y%m%d}",
        "StudyTime": f"{visit.began_at:%H%M%S}",
        "SeriesInstanceUID": series_of(instance_uid),
        "SOPClassUID": uid.OphthalmicPhotography8BitImageStorage,
        "SOPInstanceUID": instance_uid,
        "InstanceNumber": 1,
        "Modality": "OP",
        "Manufacturer": frame.camera,
        "ImageType": ["ORIGINAL", "PRIMARY", "", "COLOR"],
        **laterality(eye),
        "PatientOrientation": INVERTED if frame.inverted else None,
        "AnatomicRegionSequence": _coded("5665001", "SCT", "Retina"),
        # The standard's code for a fundus camera calls for a pixel spacing (C.8.17.2), and no scale is ever invented.
        "AcquisitionDeviceTypeCodeSequence": _coded(
            "UNKNOWN_CAMERA", PRIVATE_SCHEME, "Retinal camera of unknown scale"
        ),
        "AcquisitionDateTime": f"{taken_at:%Y%m%d%H%M%S}",
        "ContentDate": f"{taken_at:%Y%m%d}",
        "ContentTime": f"{taken_at:%H%M%S}",
        "BurnedInAnnotation": "NO",
        "SynchronizationFrameOfReferenceUID": UNIVERSAL_TIME,
        "SynchronizationTrigger": "NO TRIGGER",
        "AcquisitionTimeSynchronized": "N",
    }
    instance.update(attributes)
    instance.file_meta = FileMetaDataset()
    instance.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit if frame.is_jpeg else uid.ExplicitVRLittleEndian
    instance.file_meta.ImplementationClassUID = uid.UID(IMPLEMENTATION_UID)
    instance.file_meta.ImplementationVersionName = IMPLEMENTATION_VERSION
    file = io.BytesIO()
    instance.save_as(file, enforce_file_format=True)
    return file.getvalue()


def _pixels(frame: Frame) -> dict[str, Any]:
    lossy = {
        "LossyImageCompressionMethod": frame.lossy_method,
        "LossyImageCompressionRatio": f"{3 * frame.width * frame.height / (frame.file_size or len(frame.data)):.2f}",
    }
    return (lossy if frame.lossy_method else {}) | {
        "LossyImageCompression": "01" if frame.lossy_method else "00",
        "NumberOfFrames": 1,
        "FrameIncrementPointer": 0x00181063,
        "FrameTime": 0,
        "Rows": frame.height,
        "Columns": frame.width,
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "YBR_FULL_422" if frame.is_jpeg else "RGB",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
        "PixelData": encapsulate([frame.data]) if frame.is_jpeg else frame.data,
    }


def _coded(value: str, scheme: str, meaning: str) -> list[Dataset]:
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, scheme, meaning
    return [item]
