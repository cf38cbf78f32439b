"""The numbers by which a result names its order, and reading them from a photograph."""

from dataclasses import dataclass

from pydicom import Dataset

from screening.dicom.files import items, text


@dataclass(frozen=True)
class Procedure:
    """What was ordered, in the placer's own code. Any part may be empty."""

    code: str = ""
    scheme: str = ""
    meaning: str = ""


@dataclass(frozen=True)
class OrderReference:
    """What identifies an order. The placer asked for it, and the filler scheduled it. What is unknown is empty."""

    accession_number: str = ""
    placer_number: str = ""
    placer_issuer: str = ""
    filler_number: str = ""
    filler_issuer: str = ""
    requested_procedure_id: str = ""
    step_id: str = ""
    study_uid: str = ""
    procedure: Procedure = Procedure()


def reference_in(header: Dataset) -> OrderReference | None:
    """Read the order that a camera copied from its worklist into the Request Attributes Sequence (PS3.3 10.6)."""
    request = _first(header, "RequestAttributesSequence")
    code = _first(request, "RequestedProcedureCodeSequence")

    def value(keyword: str) -> str:
        return text(request, keyword) or text(header, keyword)

    def issuer(keyword: str) -> str:
        return text(_first(request, keyword) or _first(header, keyword), "LocalNamespaceEntityID")

    found = OrderReference(
        accession_number=value("AccessionNumber"),
        placer_number=value("PlacerOrderNumberImagingServiceRequest"),
        placer_issuer=issuer("OrderPlacerIdentifierSequence"),
        filler_number=value("FillerOrderNumberImagingServiceRequest"),
        filler_issuer=issuer("OrderFillerIdentifierSequence"),
        requested_procedure_id=value("RequestedProcedureID"),
        step_id=value("ScheduledProcedureStepID"),
        study_uid=value("StudyInstanceUID"),
        procedure=Procedure(
            text(code, "CodeValue"),
            text(code, "CodingSchemeDesignator"),
            text(code, "CodeMeaning") or value("RequestedProcedureDescription"),
        ),
    )
    numbers = found.placer_number, found.filler_number, found.requested_procedure_id, found.step_id
    return found if any(numbers) or text(request, "AccessionNumber") else None


def _first(dataset: Dataset, keyword: str) -> Dataset:
    return next(iter(items(dataset, keyword)), Dataset())
