"""The SR of a study (TID 1500): measurement groups for each graded eye, and then the grades and reasons."""

import warnings
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
from highdicom import sr
from highdicom.sr import RelationshipTypeValues as Relationship
from pydicom import Dataset

from screening.dicom.files import text
from screening.dicom.identity import IMPLEMENTATION_UID, MANUFACTURER, MODEL_NAME
from screening.dicom.order_reference import OrderReference
from screening.eye.assessment import Assessment
from screening.eye.outline import Outline
from screening.eye.study import EyeVerdict
from screening.eye.terms import NOT_A_DEVICE
from screening.reports import codes, measures, sr_items, wording
from screening.reports.codes import Concept
from screening.reports.filing import unchecked
from screening.reports.quantities import Quantity, decimal, quantities
from screening.reports.references import graded_frames, predecessors, source_image, study_uid
from screening.reports.result import PhotographResult, StudyResult
from screening.reports.rim_plot import about_the_limits, rim_plot
from screening.reports.series import derived_uid, placement
from screening.reports.sr_items import coded
from screening.settings import ResultKind

# A reader's name is kept as one string, since we cannot tell which part of it is the family name.
warnings.filterwarnings("ignore", "The string .* contains only a single component", module="highdicom")


def structured_report(result: StudyResult) -> sr.ComprehensiveSR:
    header, signature = result.header, result.signature
    organisation = result.institution or text(header, "InstitutionName") or MANUFACTURER
    document = sr.ComprehensiveSR(
        evidence=[source_image(each) for each in result.sources],
        content=_measurement_report(result),
        is_complete=bool(signature) or not result.verdict.incomplete,
        is_final=bool(signature),
        is_verified=bool(signature),
        verifying_observer_name=_short_text(signature.reader).replace("=", " ") if signature else None,
        verifying_organization=_short_text(organisation),
        requested_procedures=[_request(result.order, header)] if result.order else None,
        previous_versions=predecessors(result, ResultKind.SR) or None,
        coding_schemes=[sr_items.private_scheme()],
        **placement(header, ResultKind.SR, result.fingerprint, result.revision),
    )
    if signature:
        document.VerifyingObserverSequence[
            0
        ].VerificationDateTime = f"{signature.signed_at.astimezone():%Y%m%d%H%M%S%z}"
    return document


def _measurement_report(result: StudyResult) -> sr.ContainerContentItem:
    """Assemble TID 1500's rows. highdicom's `MeasurementReport` has no place for a study with no measurement."""
    device = sr.DeviceObserverIdentifyingAttributes(IMPLEMENTATION_UID, name=MANUFACTURER)
    groups = [group for eye in result.verdict.eyes for group in _groups(result, eye)]
    for group in groups:
        group["ContinuityOfContent"].value = "SEPARATE"
    report = sr.ContainerContentItem(coded(codes.MEASUREMENT_REPORT), is_content_continuous=False, template_id="1500")
    rows = [
        *sr.LanguageOfContentItemAndDescendants(coded(codes.ENGLISH)),
        *sr.ObserverContext(coded(codes.DEVICE), device),
        sr_items.code(codes.PROCEDURE_REPORTED, codes.PROCEDURE, Relationship.HAS_CONCEPT_MOD),
        *([_section(codes.IMAGING_MEASUREMENTS, groups, result)] if groups else []),
        _section(codes.QUALITATIVE_EVALUATIONS, _evaluations(result), result),
    ]
    report.ContentSequence = sr.ContentSequence(rows)
    return report


def _section(name: Concept, items: Iterable[sr.ContentItem], result: StudyResult) -> sr.ContentItem:
    return sr_items.container(name, [*sr.AlgorithmIdentification(MODEL_NAME, result.model_version), *items])


def _evaluations(result: StudyResult) -> Iterator[sr.ContentItem]:
    verdict, signature = result.verdict, result.signature
    yield sr_items.code(codes.STUDY_GRADE, codes.GRADES[verdict.grade])
    for eye in verdict.eyes:
        grade = sr_items.code(codes.EYE_GRADE, codes.NOT_PHOTOGRAPHED if eye.index is None else codes.GRADES[eye.grade])
        if eye.eye:
            side = sr_items.code(codes.SIDE, codes.LATERALITY[eye.eye], Relationship.HAS_CONCEPT_MOD)
            grade.ContentSequence = sr.ContentSequence([side])
        yield grade
    yield from (sr_items.text(codes.FINDING, reason) for reason in wording.reasons(result))
    yield from (sr_items.text(codes.COMMENT, each) for each in wording.assumptions(result))
    if verdict.asymmetry is not None:
        yield sr_items.text(codes.ASYMMETRY, f"{verdict.asymmetry:.2f}")
    if signature and signature.action:
        yield sr_items.code(codes.ACTION, codes.ACTIONS[signature.action])
    if result.urgency:
        yield sr_items.code(codes.URGENCY, codes.URGENCIES[result.urgency])
    if signature and signature.note.strip():
        yield sr_items.text(codes.IMPRESSION, wording.printable(signature.note, "\r\n"))
    yield sr_items.text(codes.COMMENT, f"{wording.revision(result)}. {NOT_A_DEVICE}")


def _groups(result: StudyResult, eye: EyeVerdict) -> Iterator[sr.ContentItem]:
    """Give an eye's measures, in a group shaped as TID 2120, and then a planar group (TID 1410) for each outline.

    The first two share a tracking UID, by which OHIF joins them. It shows nothing if a group has no outline.
    """
    photograph = result.photograph_of(eye)
    if photograph is None or (nerve_head := photograph.assessment.nerve_head) is None:
        return
    plot = rim_plot(photograph.assessment)
    marks = {codes.RIM_SECTORS[sector]: codes.MARKS[mark] for sector, mark in plot.marks.items()} if plot else {}
    evaluations = {codes.EYE_GRADE: codes.GRADES[eye.grade]} | marks
    (group,) = sr.MeasurementsAndQualitativeEvaluations(
        _tracking(result, eye.label),
        finding_sites=[sr.FindingSite(coded(codes.EYE), coded(codes.LATERALITY[eye.eye]) if eye.eye else None)],
        measurements=[_measurement(each) for each in quantities(photograph.assessment)],
        qualitative_evaluations=[sr.QualitativeEvaluation(*map(coded, each)) for each in evaluations.items()],
        source_images=[sr.SourceImageForMeasurementGroup(*_graded_image(photograph))],
    )
    group.ContentSequence.extend(list(_remarks(photograph.assessment)))
    if marks:
        group.ContentSequence.append(sr_items.text(codes.RIM_LIMITS, about_the_limits()))
    yield cast(sr.ContentItem, group)
    for name, structure, outline in (
        (eye.label, codes.DISC, nerve_head.disc),
        (f"{eye.label} cup", codes.CUP, nerve_head.cup),
    ):
        if outline:
            yield from sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                _tracking(result, name), _region(outline, photograph), finding_type=coded(structure)
            )


def _tracking(result: StudyResult, name: str) -> sr.TrackingIdentifier:
    return sr.TrackingIdentifier(derived_uid(result.header, name), name)


def _graded_image(photograph: PhotographResult) -> tuple[str, str, list[int] | None]:
    image = source_image(photograph)
    return image.SOPClassUID, image.SOPInstanceUID, graded_frames(photograph)


def _remarks(assessment: Assessment) -> Iterator[sr.ContentItem]:
    if found := assessment.measures:
        yield sr_items.text(codes.RIM_RULES, measures.rim_rules(found))
        if found.notches:
            yield sr_items.text(codes.NOTCH, measures.notches(found))
        if not (found.sizes and found.sizes.calibrated):
            yield sr_items.text(codes.COMMENT, "DDLS is staged for a disc of average size.")
    if assessment.corrected:
        yield sr_items.text(codes.COMMENT, "A reader corrected the outlines.")


def _region(outline: Outline, photograph: PhotographResult) -> sr.ImageRegion:
    """Give an outline as a closed polyline. It starts at its lowest point, beside which viewers write."""
    points = outline.array
    closed = points.take(np.arange(len(points) + 1) + points[:, 1].argmax(), axis=0, mode="wrap")
    return sr.ImageRegion(sr.GraphicTypeValues.POLYLINE, closed, sr.SourceImageForRegion(*_graded_image(photograph)))


def _measurement(quantity: Quantity) -> sr.Measurement:
    unit, method = coded(quantity.unit), coded(quantity.scale) if quantity.scale else None
    measurement = sr.Measurement(coded(quantity.concept), decimal(quantity.value), unit, method=method)
    if interval := quantity.interval:
        # Only a ratio has an interval, and a ratio has no method for these to displace.
        measurement[0].ContentSequence = [
            sr.NumContentItem(coded(name), decimal(bound), unit, relationship_type=Relationship.HAS_PROPERTIES)
            for name, bound in ((codes.LOWER_BOUND, interval.low), (codes.UPPER_BOUND, interval.high))
        ]
    return measurement


def _request(order: OrderReference, header: Dataset) -> Dataset:
    """An item of the Referenced Request Sequence (PS3.3 C.17.2). The order's numbers are kept whole."""
    procedure = order.procedure
    description = _short_text(procedure.meaning)
    code = sr.CodedConcept(procedure.code, procedure.scheme, description or _short_text(procedure.code))
    request = unchecked(
        StudyInstanceUID=order.study_uid or study_uid(header),
        ReferencedStudySequence=[],
        AccessionNumber=order.accession_number,
        PlacerOrderNumberImagingServiceRequest=order.placer_number,
        FillerOrderNumberImagingServiceRequest=order.filler_number,
        RequestedProcedureID=order.requested_procedure_id,
        RequestedProcedureDescription=description,
        RequestedProcedureCodeSequence=[code] if procedure.code and procedure.scheme else [],
    )
    if order.placer_issuer:
        request.OrderPlacerIdentifierSequence = [unchecked(LocalNamespaceEntityID=order.placer_issuer)]
    if order.filler_issuer:
        request.OrderFillerIdentifierSequence = [unchecked(LocalNamespaceEntityID=order.filler_issuer)]
    return request


def _short_text(value: str) -> str:
    """Make text fit for LO and PN: one value of at most 64 characters."""
    return wording.printable(value).replace("\\", "/")[:64]
