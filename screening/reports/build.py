"""From a study's result to the bytes that go to a PACS or a health record."""

import io
import json
from collections.abc import Collection, Iterator

import hl7
from pydicom import dcmread, uid

from screening.dicom.identity import MANUFACTURER, MODEL_NAME
from screening.dicom.writing import Attributes, as_file
from screening.reports.encapsulated import encapsulated_pdf
from screening.reports.fhir_bundle import Json, result_bundle, withdrawal_bundle
from screening.reports.filing import filed_under
from screening.reports.oru import result_message, withdrawal_message
from screening.reports.rejection import rejection_note
from screening.reports.result import Report, StudyResult, Withdrawal
from screening.reports.segmentation import segmentation
from screening.reports.series import SERIES
from screening.reports.structured_report import structured_report
from screening.reports.summary import summary
from screening.settings import ResultKind


def build_reports(result: StudyResult, kinds: Collection[ResultKind], *, deflate: bool = True) -> list[Report]:
    """Build one report of each kind, but one for each upload and each SEG. An unchanged SEG keeps its UID.

    Deflating makes a SEG two hundred times smaller, but some tools cannot read it.
    """
    reports = list(_uploads(result)) if ResultKind.PHOTOGRAPH in kinds else []
    if ResultKind.SEG in kinds:
        reports += _segmentations(result, deflate)
    if ResultKind.SR in kinds:
        reports.append(_file(ResultKind.SR, structured_report(result), result))
    if ResultKind.SUMMARY in kinds:
        reports.append(_file(ResultKind.SUMMARY, summary(result), result, uid.JPEGBaseline8Bit))
    pdf = _pdf(result) if ResultKind.PDF in kinds or ResultKind.FHIR in kinds else b""
    if ResultKind.PDF in kinds:
        reports.append(_file(ResultKind.PDF, encapsulated_pdf(result, pdf), result))
    if ResultKind.HL7 in kinds:
        reports.append(_text(result_message(result)))
    if ResultKind.FHIR in kinds:
        reports.append(_json(result_bundle(result, pdf)))
    return reports


def build_withdrawal(withdrawal: Withdrawal, kinds: Collection[ResultKind]) -> list[Report]:
    """Build a rejection note, if any DICOM object is withdrawn, and a correction for each kind of health record."""
    reports = []
    if ResultKind.REJECTION in kinds and any(each.kind in SERIES for each in withdrawal.objects):
        reports.append(_file(ResultKind.REJECTION, rejection_note(withdrawal), withdrawal))
    if ResultKind.HL7 in kinds:
        reports.append(_text(withdrawal_message(withdrawal)))
    if ResultKind.FHIR in kinds:
        reports.append(_json(withdrawal_bundle(withdrawal)))
    return reports


def _uploads(result: StudyResult) -> Iterator[Report]:
    """Give each uploaded photograph as this service's own object, which it then ignores if a PACS routes it back."""
    for photograph in result.photographs:
        if photograph.uploaded:
            dataset = dcmread(io.BytesIO(photograph.uploaded))
            dataset.update(photograph.header)
            dataset.ManufacturerModelName, dataset.Manufacturer = MODEL_NAME, MANUFACTURER
            dataset.InstitutionName = result.institution[:64]
            dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
            yield Report(ResultKind.PHOTOGRAPH, str(dataset.SOPInstanceUID), file.getvalue(), photograph.key)


def _segmentations(result: StudyResult, deflate: bool) -> Iterator[Report]:
    syntax = uid.DeflatedExplicitVRLittleEndian if deflate else uid.ExplicitVRLittleEndian
    for photograph in result.photographs:
        if nerve_head := photograph.assessment.nerve_head:
            seg = segmentation(result, photograph, nerve_head)
            content = as_file(filed_under(seg, photograph.header, result.created_at), syntax)
            yield Report(ResultKind.SEG, seg["SOPInstanceUID"], content, photograph.key)


def _file(
    kind: ResultKind, attributes: Attributes, of: StudyResult | Withdrawal, syntax: uid.UID = uid.ExplicitVRLittleEndian
) -> Report:
    content = as_file(filed_under(attributes, of.header, of.created_at), syntax)
    return Report(kind, attributes["SOPInstanceUID"], content)


def _pdf(result: StudyResult) -> bytes:
    # The PDF library is slow to import, and by default no destination wants one.
    from screening.reports.pdf import draw_report

    return draw_report(result)


def _text(message: hl7.Message) -> Report:
    return Report(ResultKind.HL7, str(message["MSH.F10"]), str(message).encode())


def _json(bundle: Json) -> Report:
    return Report(ResultKind.FHIR, bundle["id"], json.dumps(bundle, ensure_ascii=False).encode())
