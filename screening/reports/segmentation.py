"""The SEG of one photograph: its disc, and the cup inside it."""

import highdicom as hd
import msgspec
import numpy as np
from numpy.typing import NDArray

from screening.dicom.files import text
from screening.dicom.identity import MODEL_NAME
from screening.eye.assessment import Assessment
from screening.eye.outline import CUP_LEVEL, NerveHead
from screening.photographs.instances import usable_spacing
from screening.reports import codes
from screening.reports.filing import unchecked
from screening.reports.pictures import CUP_COLOUR, DISC_COLOUR
from screening.reports.references import graded_frames, source_image
from screening.reports.result import PhotographResult
from screening.reports.series import derived_uid, instance_uid, placement, series_uid
from screening.reports.sr_items import coded, private_scheme
from screening.settings import ResultKind

SEGMENTS = {1: ("Optic disc", codes.DISC, DISC_COLOUR), 2: ("Optic cup", codes.CUP, CUP_COLOUR)}
# OHIF needs pixel measures, highdicom needs a spacing among them, and dciodvfy refuses one that is empty or zero.
NO_SCALE = "The photograph has no scale. The pixel spacing of 1 stands for one pixel, not for one millimetre."


def segmentation_uid(photograph: PhotographResult) -> str:
    """Return the UID of a photograph's SEG. It stays the same for as long as the outlines do."""
    return instance_uid(photograph.header, ResultKind.SEG, _findings(photograph))


def segmentation(photograph: PhotographResult, nerve_head: NerveHead, revision: int) -> hd.seg.Segmentation:
    header, assessment, source = photograph.header, photograph.assessment, source_image(photograph)
    spacing = usable_spacing(header, source.Columns)
    measures = hd.PixelMeasuresSequence((spacing.y, spacing.x) if spacing else (1, 1), slice_thickness=1)
    # highdicom takes an Ophthalmic Photography source only as a single frame with functional groups.
    source.NumberOfFrames, source.SharedFunctionalGroupsSequence = 1, [unchecked(PixelMeasuresSequence=measures)]
    # The Wide Field classes must have one. The SEG claims no place in it.
    source.FrameOfReferenceUID = derived_uid(header, "frame of reference")
    source.LossyImageCompression = "01" if text(header, "LossyImageCompression") == "01" else "00"
    placed = placement(header, ResultKind.SEG, _findings(photograph), revision)
    placed["series_instance_uid"] = series_uid(header, ResultKind.SEG, photograph.series_key or photograph.key)
    placed["series_description"] += f", {assessment.eye.label} eye" if assessment.eye else ""
    seg = hd.seg.Segmentation(
        source_images=[source],
        pixel_array=_masks(nerve_head, source.Columns, source.Rows),
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_segment(number, assessment) for number in SEGMENTS],
        pixel_measures=measures,
        omit_empty_frames=False,
        device_serial_number="1",
        content_label="DISC_AND_CUP",
        content_description=f"Corrected in revision {revision}" if assessment.corrected else "Outlined by the networks",
        coding_schemes=[private_scheme()],
        **placed,
    )
    del seg.FrameOfReferenceUID, seg.PositionReferenceIndicator
    # A photograph has no place in the patient, but dciodvfy needs the first and OHIF the second.
    seg.PatientOrientation = None
    orientation = hd.PlaneOrientationSequence(hd.CoordinateSystemNames.PATIENT, (1, 0, 0, 0, 1, 0))
    seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence = orientation
    # highdicom makes this UID at random. An object that is built again must have the same bytes.
    for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
        item.DimensionOrganizationUID = derived_uid(header, "dimensions", seg.SOPInstanceUID)
    if spacing is None:
        seg.ImageComments = NO_SCALE
    if frames := graded_frames(photograph):
        for frame in seg.PerFrameFunctionalGroupsSequence:
            frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = frames
    return seg


def _findings(photograph: PhotographResult) -> str:
    found = photograph.assessment
    outlined = photograph.uid, found.nerve_head, found.model_version, found.corrected, found.eye
    return msgspec.json.encode(outlined).decode() + "+" * photograph.rejections


def _segment(number: int, assessment: Assessment) -> hd.seg.SegmentDescription:
    label, structure, colour = SEGMENTS[number]
    family = coded(codes.ARTIFICIAL_INTELLIGENCE)
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=label,
        segmented_property_category=coded(codes.ANATOMICAL_STRUCTURE),
        segmented_property_type=coded(structure),
        algorithm_type="SEMIAUTOMATIC" if assessment.corrected else "AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(MODEL_NAME, family, assessment.model_version),
        display_color=hd.color.CIELabColor.from_rgb(*colour),
    )


def _masks(nerve_head: NerveHead, width: int, height: int) -> NDArray[np.uint8]:
    """Return one frame of masks, as rows by columns by segments. highdicom is fastest if each segment is contiguous."""
    levels = nerve_head.mask(width, height)
    return np.moveaxis(np.stack([levels > 0, levels == CUP_LEVEL]), 0, -1)[np.newaxis].view(np.uint8)
