"""The SR of a study (TID 1500): measurement groups for each graded eye, and then the grades and reasons."""

from collections.abc import Iterable, Iterator

import numpy as np

from screening.dicom.files import text
from screening.dicom.identity import IMPLEMENTATION_UID, MANUFACTURER, MODEL_NAME
from screening.dicom.writing import Attributes, CodedConcept
from screening.eye.assessment import Assessment
from screening.eye.outline import Outline
from screening.eye.study import EyeVerdict
from screening.eye.terms import NOT_A_DEVICE
from screening.reports import codes, content, measures, wording
from screening.reports.content import HAS_CONCEPT_MOD, HAS_OBS_CONTEXT, HAS_PROPERTIES, SELECTED_FROM
from screening.reports.quantities import Quantity, decimal, quantities
from screening.reports.references import by_series, cite_source, graded_frame, predecessors
from screening.reports.result import Signature, StudyResult
from screening.reports.series import derived_uid, placement
from screening.settings import ResultKind


def structured_report(result: StudyResult) -> Attributes:
    header, signature = result.header, result.signature
    document = {
        **placement(header, ResultKind.SR, result.fingerprint, result.revision),
        **content.root(codes.MEASUREMENT_REPORT, _rows(result), "1500"),
        **predecessors(result, ResultKind.SR),
        "CurrentRequestedProcedureEvidenceSequence": by_series(header, map(cite_source, result.sources)),
        "CodingSchemeIdentificationSequence": [codes.DECLARATION],
        "ReferencedPerformedProcedureStepSequence": [],
        "PerformedProcedureCodeSequence": [],
        "CompletionFlag": "COMPLETE" if signature or not result.verdict.incomplete else "PARTIAL",
        "PreliminaryFlag": "FINAL" if signature else "PRELIMINARY",
        "VerificationFlag": "VERIFIED" if signature else "UNVERIFIED",
    }
    if signature:
        organisation = result.institution or text(header, "InstitutionName") or MANUFACTURER
        document["VerifyingObserverSequence"] = [_verifying_observer(signature, organisation)]
    return document


def _rows(result: StudyResult) -> Iterator[Attributes]:
    yield content.code(codes.LANGUAGE, codes.ENGLISH, HAS_CONCEPT_MOD)
    yield content.code(codes.OBSERVER_TYPE, codes.DEVICE, HAS_OBS_CONTEXT)
    yield content.uid(codes.DEVICE_UID, IMPLEMENTATION_UID, HAS_OBS_CONTEXT)
    yield content.text(codes.DEVICE_NAME, MANUFACTURER, HAS_OBS_CONTEXT)
    yield content.code(codes.PROCEDURE_REPORTED, codes.PROCEDURE, HAS_CONCEPT_MOD)
    if groups := [group for eye in result.verdict.eyes for group in _groups(result, eye)]:
        yield _section(codes.IMAGING_MEASUREMENTS, groups, result)
    yield _section(codes.QUALITATIVE_EVALUATIONS, _evaluations(result), result)


def _section(name: CodedConcept, items: Iterable[Attributes], result: StudyResult) -> Attributes:
    algorithm = (
        content.text(codes.ALGORITHM_NAME, MODEL_NAME, HAS_CONCEPT_MOD),
        content.text(codes.ALGORITHM_VERSION, result.model_version, HAS_CONCEPT_MOD),
    )
    return content.container(name, [*algorithm, *items])


def _evaluations(result: StudyResult) -> Iterator[Attributes]:
    verdict, signature = result.verdict, result.signature
    yield content.code(codes.STUDY_GRADE, codes.GRADES[verdict.grade])
    yield from (content.having(_grade(eye), _side(eye)) for eye in verdict.eyes)
    yield from (content.text(codes.FINDING, reason) for reason in wording.reasons(result))
    if verdict.asymmetry is not None:
        yield content.text(codes.ASYMMETRY, f"{verdict.asymmetry:.2f}")
    if signature and signature.action:
        yield content.code(codes.ACTION, codes.ACTIONS[signature.action])
    if signature and signature.note.strip():
        yield content.text(codes.IMPRESSION, wording.printable(signature.note, "\r\n"))
    yield content.text(codes.COMMENT, f"{wording.revision(result)}. {NOT_A_DEVICE}")


def _grade(eye: EyeVerdict) -> Attributes:
    return content.code(codes.EYE_GRADE, codes.NOT_PHOTOGRAPHED if eye.index is None else codes.GRADES[eye.grade])


def _side(eye: EyeVerdict) -> list[Attributes]:
    return [content.code(codes.SIDE, codes.LATERALITY[eye.eye], HAS_CONCEPT_MOD)] if eye.eye else []


def _groups(result: StudyResult, eye: EyeVerdict) -> Iterator[Attributes]:
    """An eye's measures, in a group shaped as TID 2120, and then a planar group (TID 1410) for each outline.

    The first two share a tracking UID, by which OHIF joins them. It shows nothing if a group has no outline.
    """
    photograph = result.photograph_of(eye)
    if photograph is None or (nerve_head := photograph.assessment.nerve_head) is None:
        return
    source = graded_frame(photograph)
    findings = [
        content.having(content.code(codes.FINDING_SITE, codes.EYE, HAS_CONCEPT_MOD), _side(eye)),
        *map(_measurement, quantities(photograph.assessment)),
        _grade(eye),
        content.image(codes.SOURCE_OF_MEASUREMENT, source),
        *_remarks(photograph.assessment),
    ]
    yield _group(result, eye.label, findings, "1501")
    for name, structure, outline in (
        (eye.label, codes.DISC, nerve_head.disc),
        (f"{eye.label} cup", codes.CUP, nerve_head.cup),
    ):
        if outline:
            yield _group(result, name, [content.code(codes.FINDING, structure), _region(outline, source)], "1410")


def _group(result: StudyResult, name: str, items: list[Attributes], template: str) -> Attributes:
    tracking = (
        content.text(codes.TRACKING_IDENTIFIER, name, HAS_OBS_CONTEXT),
        content.uid(codes.TRACKING_UID, derived_uid(result.header, name), HAS_OBS_CONTEXT),
    )
    return content.container(codes.MEASUREMENT_GROUP, [*tracking, *items], template)


def _remarks(assessment: Assessment) -> Iterator[Attributes]:
    if found := assessment.measures:
        yield content.text(codes.RIM_RULES, measures.rim_rules(found))
        if found.notches:
            yield content.text(codes.NOTCH, measures.notches(found))
        if not (found.sizes and found.sizes.calibrated):
            yield content.text(codes.COMMENT, "DDLS is staged for a disc of average size.")
    if assessment.corrected:
        yield content.text(codes.COMMENT, "A reader corrected the outlines.")


def _region(outline: Outline, source: Attributes) -> Attributes:
    """An outline as a closed polyline. It starts at its lowest point, beside which viewers write."""
    points = outline.array
    closed = points.take(np.arange(len(points) + 1) + points[:, 1].argmax(), axis=0, mode="wrap")
    region = content.polyline(codes.IMAGE_REGION, closed.ravel().tolist())
    return content.having(region, [content.image(codes.SOURCE, source, SELECTED_FROM)])


def _measurement(quantity: Quantity) -> Attributes:
    details = [content.code(codes.METHOD, quantity.scale, HAS_CONCEPT_MOD)] if quantity.scale else []
    if interval := quantity.interval:
        for concept, bound in ((codes.LOWER_BOUND, interval.low), (codes.UPPER_BOUND, interval.high)):
            details.append(content.number(concept, decimal(bound), quantity.unit, HAS_PROPERTIES))
    return content.having(content.number(quantity.concept, decimal(quantity.value), quantity.unit), details)


def _verifying_observer(signature: Signature, organisation: str) -> Attributes:
    return {
        "VerifyingObserverName": _short_text(signature.reader).replace("=", " "),
        "VerifyingOrganization": _short_text(organisation),
        "VerificationDateTime": f"{signature.signed_at.astimezone():%Y%m%d%H%M%S%z}",
        "VerifyingObserverIdentificationCodeSequence": [],
    }


def _short_text(value: str) -> str:
    """Make text fit for LO and PN: one value of at most 64 characters."""
    return wording.printable(value).replace("\\", "/")[:64]
