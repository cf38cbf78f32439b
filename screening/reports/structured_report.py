"""The SR of a study (TID 1500): a measurement group for each eye, and one for each outline."""

from collections.abc import Iterator

import highdicom as hd
import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code

from screening.dicom.files import text
from screening.dicom.identity import IMPLEMENTATION_UID, MANUFACTURER, MODEL_NAME
from screening.dicom.instance import count_frames
from screening.eye.grades import EyeVerdict
from screening.eye.terms import NOT_A_DEVICE
from screening.reports import codes, wording
from screening.reports.identity import (
    derived_uid,
    earlier_stand_in,
    placement,
    private_scheme,
    source_stand_in,
    stamp,
)
from screening.reports.quantities import Quantity, decimal, quantities
from screening.reports.result import PhotographResult, Signature, StudyResult
from screening.settings import ResultKind

CONTAINS = sr.RelationshipTypeValues.CONTAINS
HAS_PROPERTIES = sr.RelationshipTypeValues.HAS_PROPERTIES


def structured_report(result: StudyResult) -> Dataset:
    header, signature = result.header, result.signature
    sources = [source_stand_in(photograph) for photograph in result.sources]
    earlier = [earlier_stand_in(header, found) for found in result.supersedes if found.kind is ResultKind.SR]
    document = sr.ComprehensiveSR(
        evidence=sources,
        content=_outline_of_content(sources),
        is_complete=not result.verdict.incomplete or signature is not None,
        is_final=signature is not None,
        previous_versions=earlier or None,
        coding_schemes=[private_scheme()],
        **placement(header, ResultKind.SR, result.fingerprint, result.revision),
    )
    document.update(_content(result))
    if signature:
        _verify(document, signature, result.institution or text(header, "InstitutionName") or MANUFACTURER)
    return stamp(document, header, result.created_at)


def _outline_of_content(sources: list[Dataset]) -> sr.ContainerContentItem:
    """Enough for highdicom to list the evidence. It would copy and parse the real content, tripling the cost."""
    root = sr.ContainerContentItem(standard.DCM.ImagingMeasurementReport)
    root.ContentSequence = [
        sr.SourceImageForMeasurementGroup(each.SOPClassUID, each.SOPInstanceUID) for each in sources
    ]
    return root


def _content(result: StudyResult) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(IMPLEMENTATION_UID, name=MANUFACTURER)
    report = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(standard.DCM.Device, device)
        ),
        procedure_reported=codes.PROCEDURE,
        imaging_measurements=[group for eye in result.verdict.eyes for group in _groups(result, eye)],
    )
    root: Dataset = report[0]
    measurements = root.ContentSequence[-1]
    for container in (root, measurements, *measurements.ContentSequence):
        container.ContinuityOfContent = "SEPARATE"
    for item in reversed(sr.AlgorithmIdentification(MODEL_NAME, result.model_version)):
        measurements.ContentSequence.insert(0, item)
    evaluations = sr.ContainerContentItem(codes.QUALITATIVE_EVALUATIONS, False, relationship_type=CONTAINS)
    evaluations.ContentSequence = list(_study_evaluations(result))
    root.ContentSequence.append(evaluations)
    return root


def _study_evaluations(result: StudyResult) -> Iterator[sr.ContentItem]:
    verdict, signature = result.verdict, result.signature
    yield sr.CodeContentItem(codes.STUDY_GRADE, codes.GRADES[verdict.grade], CONTAINS)
    yield from (sr.TextContentItem(standard.DCM.Finding, reason, CONTAINS) for reason in verdict.reasons)
    if verdict.asymmetry is not None:
        yield sr.TextContentItem(codes.ASYMMETRY, f"{verdict.asymmetry:.2f}", CONTAINS)
    if signature and signature.action:
        yield sr.CodeContentItem(codes.ACTION, codes.ACTIONS[signature.action], CONTAINS)
    if signature and signature.note.strip():
        yield sr.TextContentItem(standard.DCM.Impression, wording.printable(signature.note, "\r\n"), CONTAINS)
    yield sr.TextContentItem(standard.DCM.Comment, f"{wording.revision(result)}. {NOT_A_DEVICE}", CONTAINS)


def _groups(result: StudyResult, eye: EyeVerdict) -> Iterator[sr.MeasurementsAndQualitativeEvaluations]:
    """An eye's findings, and then its outlines. The findings are there even if it was not photographed."""
    photograph = result.photograph_of(eye)
    site = sr.FindingSite(codes.EYE, codes.LATERALITY[eye.eye] if eye.eye else None)
    group = sr.MeasurementsAndQualitativeEvaluations(
        _tracking(result, eye.label),
        finding_type=codes.DISC_MEASUREMENTS,
        finding_sites=[site],
        measurements=[_measurement(quantity) for quantity in quantities(photograph.assessment)] if photograph else None,
        qualitative_evaluations=[sr.QualitativeEvaluation(codes.EYE_GRADE, codes.GRADES[eye.grade])],
        source_images=[sr.SourceImageForMeasurementGroup(*_image(photograph))]
        if photograph in result.sources
        else None,
    )
    group[0].ContentSequence.extend(
        sr.TextContentItem(concept, value, CONTAINS) for concept, value in _remarks(eye, photograph) if value
    )
    yield group
    if photograph and (nerve_head := photograph.assessment.nerve_head):
        for name, structure, outline in (("disc", codes.DISC, nerve_head.disc), ("cup", codes.CUP, nerve_head.cup)):
            if outline:
                closed = np.array([*outline.points, outline.points[0]])
                yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                    _tracking(result, f"{eye.label} {name}"),
                    referenced_region=sr.ImageRegion("POLYLINE", closed, sr.SourceImageForRegion(*_image(photograph))),
                    finding_type=structure,
                    finding_sites=[site],
                )


def _remarks(eye: EyeVerdict, photograph: PhotographResult | None) -> Iterator[tuple[Code | sr.CodedConcept, str]]:
    if photograph and (measures := photograph.assessment.measures):
        yield codes.RIM_RULES, wording.rim_rules(measures)
        yield codes.NOTCH, wording.notches(measures)
        if not (measures.sizes and measures.sizes.calibrated):
            yield standard.DCM.Comment, "DDLS is staged for a disc of average size."
        if photograph.assessment.corrected:
            yield standard.DCM.Comment, "A reader corrected the outlines."
    yield from ((standard.DCM.Finding, reason) for reason in eye.reasons)


def _tracking(result: StudyResult, name: str) -> sr.TrackingIdentifier:
    return sr.TrackingIdentifier(derived_uid(result.header, name), name)


def _image(photograph: PhotographResult) -> tuple[str, str, list[int] | None]:
    """Only the first of several frames is graded."""
    return photograph.class_uid, photograph.uid, [1] if count_frames(photograph.header) > 1 else None


def _measurement(quantity: Quantity) -> sr.Measurement:
    measurement = sr.Measurement(quantity.concept, decimal(quantity.value), quantity.unit, method=quantity.scale)
    if interval := quantity.interval:
        measurement[0].ContentSequence = [
            sr.NumContentItem(concept, decimal(bound), quantity.unit, relationship_type=HAS_PROPERTIES)
            for concept, bound in ((codes.LOWER_BOUND, interval.low), (codes.UPPER_BOUND, interval.high))
        ]
    return measurement


def _verify(document: hd.SOPClass, signature: Signature, organisation: str) -> None:
    observer = Dataset()
    observer.VerifyingObserverName = _short_text(signature.reader).replace("=", " ")
    observer.VerifyingOrganization = _short_text(organisation)
    observer.VerificationDateTime = f"{signature.signed_at.astimezone():%Y%m%d%H%M%S%z}"
    observer.VerifyingObserverIdentificationCodeSequence = []
    document.VerificationFlag = "VERIFIED"
    document.VerifyingObserverSequence = [observer]


def _short_text(value: str) -> str:
    """Fit for LO and PN: one value of at most 64 characters."""
    return wording.printable(value).replace("\\", "/")[:64]
