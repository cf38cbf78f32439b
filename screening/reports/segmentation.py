"""The SEG of one photograph: its disc, and the cup inside it."""

import msgspec
import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from screening.dicom.files import number, text
from screening.dicom.identity import MODEL_NAME
from screening.dicom.writing import Attributes
from screening.eye.assessment import Assessment
from screening.eye.outline import CUP_LEVEL, NerveHead
from screening.photographs.instances import usable_spacing
from screening.reports import codes
from screening.reports.references import cite_source, graded_frame
from screening.reports.result import PhotographResult, StudyResult
from screening.reports.series import derived_uid, placement, series_uid
from screening.settings import ResultKind

# Each with its colour in the pictures, as DICOM's CIELab (PS3.3 C.10.7.1.1).
SEGMENTS = {1: ("Optic disc", codes.DISC, (52876, 14782, 43584)), 2: ("Optic cup", codes.CUP, (26748, 47057, 8819))}

BINARY_FRAMES = {
    "ImageType": ("DERIVED", "PRIMARY"),
    "SegmentationType": "BINARY",
    "SegmentsOverlap": "YES",
    "NumberOfFrames": len(SEGMENTS),
    "PhotometricInterpretation": "MONOCHROME2",
    "PresentationLUTShape": "IDENTITY",
    "SamplesPerPixel": 1,
    "BitsAllocated": 1,
    "BitsStored": 1,
    "HighBit": 0,
    "PixelRepresentation": 0,
}


def segmentation(result: StudyResult, photograph: PhotographResult, nerve_head: NerveHead) -> Attributes:
    header, assessment, source = photograph.header, photograph.assessment, cite_source(photograph)
    width, height = number(header, "Columns"), number(header, "Rows")
    findings = msgspec.json.encode(
        (photograph.uid, nerve_head, assessment.model_version, assessment.corrected, assessment.eye)
    )
    origin = f"Corrected in revision {result.revision}" if assessment.corrected else "Outlined by the networks"
    placed = placement(header, ResultKind.SEG, findings.decode() + "+" * photograph.rejections, result.revision)
    return {
        **placed,
        **BINARY_FRAMES,
        **_by_segment(derived_uid(header, "dimensions", placed["SOPInstanceUID"])),
        "SeriesInstanceUID": series_uid(header, ResultKind.SEG, photograph.key),
        "SeriesDescription": placed["SeriesDescription"] + (f", {assessment.eye.label} eye" if assessment.eye else ""),
        "DeviceSerialNumber": "1",
        "ContentLabel": "DISC_AND_CUP",
        "ContentDescription": origin,
        "CodingSchemeIdentificationSequence": [codes.DECLARATION],
        "SegmentSequence": [_segment(index, assessment) for index in SEGMENTS],
        "SourceImageSequence": [source.reference],
        "ReferencedSeriesSequence": [
            {"SeriesInstanceUID": source.series_uid, "ReferencedInstanceSequence": [source.reference]}
        ],
        "PatientOrientation": None,
        "SharedFunctionalGroupsSequence": [_geometry(header, width)],
        "PerFrameFunctionalGroupsSequence": [_frame(index, photograph) for index in SEGMENTS],
        "LossyImageCompression": "01" if text(header, "LossyImageCompression") == "01" else "00",
        "Rows": height,
        "Columns": width,
        "PixelData": _packed(nerve_head, width, height),
    }


def _by_segment(organisation_uid: str) -> Attributes:
    """The frames' one dimension (PS3.3 C.7.6.17)."""
    organisation = {"DimensionOrganizationUID": organisation_uid}
    index = {
        "DimensionIndexPointer": Tag("ReferencedSegmentNumber"),
        "FunctionalGroupPointer": Tag("SegmentIdentificationSequence"),
        "DimensionDescriptionLabel": "Referenced Segment Number",
    }
    return {"DimensionOrganizationSequence": [organisation], "DimensionIndexSequence": [organisation | index]}


def _segment(index: int, assessment: Assessment) -> Attributes:
    label, structure, colour = SEGMENTS[index]
    algorithm = {
        "AlgorithmFamilyCodeSequence": codes.ARTIFICIAL_INTELLIGENCE,
        "AlgorithmName": MODEL_NAME,
        "AlgorithmVersion": assessment.model_version,
    }
    return {
        "SegmentNumber": index,
        "SegmentLabel": label,
        "SegmentedPropertyCategoryCodeSequence": codes.ANATOMICAL_STRUCTURE,
        "SegmentedPropertyTypeCodeSequence": structure,
        "SegmentAlgorithmType": "SEMIAUTOMATIC" if assessment.corrected else "AUTOMATIC",
        "SegmentAlgorithmName": MODEL_NAME,
        "SegmentationAlgorithmIdentificationSequence": [algorithm],
        "RecommendedDisplayCIELabValue": colour,
    }


def _geometry(header: Dataset, width: int) -> Attributes:
    """A photograph has no place in the patient, but OHIF opens a SEG only with an orientation and pixel measures."""
    measures: Attributes = {"SliceThickness": 1}
    if spacing := usable_spacing(header, width):
        measures["PixelSpacing"] = f"{spacing.y:.8g}", f"{spacing.x:.8g}"
    return {
        "PlaneOrientationSequence": [{"ImageOrientationPatient": (1, 0, 0, 0, 1, 0)}],
        "PixelMeasuresSequence": [measures],
    }


def _frame(segment: int, photograph: PhotographResult) -> Attributes:
    use = {"SpatialLocationsPreserved": "YES", "PurposeOfReferenceCodeSequence": codes.SOURCE_IMAGE}
    return {
        "DerivationImageSequence": [
            {"SourceImageSequence": [graded_frame(photograph) | use], "DerivationCodeSequence": codes.SEGMENTATION}
        ],
        "FrameContentSequence": [{"DimensionIndexValues": segment}],
        "SegmentIdentificationSequence": [{"ReferencedSegmentNumber": segment}],
    }


def _packed(nerve_head: NerveHead, width: int, height: int) -> bytes:
    """Two frames of one bit a pixel, with no padding between them (PS3.5 8.1.1). Only the disc's rows are worked on."""
    bounds = nerve_head.disc.bounds
    top, bottom = np.clip([int(bounds.top), int(bounds.bottom) + 1], 0, height).tolist()
    rows = nerve_head.mask(width, height)[top:bottom]
    packed = np.zeros((2 * height * width + 7) // 8, np.uint8)
    for frame, bits in enumerate((rows > 0, rows == CUP_LEVEL)):
        start, spare = divmod((frame * height + top) * width, 8)
        band = np.packbits(np.concatenate([np.zeros(spare, np.bool_), bits.ravel()]), bitorder="little")
        packed[start : start + len(band)] |= band
    return packed.tobytes()
