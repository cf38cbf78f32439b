"""Building the files and messages that carry a study's result to a PACS or a health record."""

import gc
import io
from collections.abc import Callable, Collection, Iterator
from functools import cache

import highdicom
import hl7
from pydicom import Dataset, dcmread, uid

from screening.dicom.identity import MANUFACTURER, MODEL_NAME
from screening.reports.encapsulated import encapsulated_pdf
from screening.reports.fhir_bundle import Json, as_bytes, result_bundle, withdrawal_bundle
from screening.reports.filing import as_file, file_under
from screening.reports.oru import result_message, withdrawal_message
from screening.reports.rejection import rejection_note
from screening.reports.result import Report, StudyResult, Withdrawal
from screening.reports.segmentation import segmentation, segmentation_uid
from screening.reports.series import SERIES
from screening.reports.structured_report import structured_report
from screening.reports.summary import summary
from screening.settings import ResultKind

PRINTED_KINDS = frozenset([ResultKind.PDF, ResultKind.FHIR])

Stored = Callable[[str], bytes | None]
"""Gives the file of the object with a UID, if it was built before and is still sound."""


def build_reports(
    result: StudyResult, kinds: Collection[ResultKind], *, deflate: bool = True, stored: Stored = lambda uid: None
) -> list[Report]:
    """Build a report of each kind that is asked for. Each upload and each SEG is a report of its own.

    An unchanged SEG keeps its UID, and is not built again if it is `stored`. Deflating makes a SEG two hundred times
    smaller, but some tools cannot read it.
    """
    reports = list(_uploads(result)) if ResultKind.PHOTOGRAPH in kinds else []
    if ResultKind.SEG in kinds:
        reports += _segmentations(result, deflate, stored)
    if ResultKind.SR in kinds:
        reports.append(_file(ResultKind.SR, structured_report(result), result))
    if ResultKind.SUMMARY in kinds:
        reports.append(_file(ResultKind.SUMMARY, summary(result), result, uid.JPEGBaseline8Bit))
    pdf = b"" if PRINTED_KINDS.isdisjoint(kinds) else _pdf(result)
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
        note = rejection_note(withdrawal)
        file_under(note, withdrawal.header, withdrawal.created_at)
        reports.append(Report(ResultKind.REJECTION, str(note.SOPInstanceUID), as_file(note)))
    if ResultKind.HL7 in kinds:
        reports.append(_text(withdrawal_message(withdrawal)))
    if ResultKind.FHIR in kinds:
        reports.append(_json(withdrawal_bundle(withdrawal)))
    return reports


@cache
def warm_up() -> None:
    """Have highdicom read its tables of the standard, so that the first study does not wait a third of a second."""
    highdicom.SOPClass("1", "1", 1, "1", uid.ComprehensiveSRStorage, 1, "SR")
    # The tables are 100 MB that never change. Searching them for garbage would add 8% to every report's time.
    gc.freeze()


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


def _segmentations(result: StudyResult, deflate: bool, stored: Stored) -> Iterator[Report]:
    syntax = uid.DeflatedExplicitVRLittleEndian if deflate else uid.ExplicitVRLittleEndian
    for photograph in result.photographs:
        if nerve_head := photograph.assessment.nerve_head:
            instance_uid = segmentation_uid(photograph)
            if (content := stored(instance_uid)) is None:
                seg = segmentation(photograph, nerve_head, result.revision)
                content = _filed(seg, photograph.header, result, syntax)
            yield Report(ResultKind.SEG, instance_uid, content, photograph.key)


def _file(
    kind: ResultKind, instance: Dataset, result: StudyResult, syntax: uid.UID = uid.ExplicitVRLittleEndian
) -> Report:
    return Report(kind, str(instance.SOPInstanceUID), _filed(instance, result.header, result, syntax))


def _filed(instance: Dataset, header: Dataset, result: StudyResult, syntax: uid.UID) -> bytes:
    file_under(instance, header, result.created_at, result.first_created_at or result.created_at)
    return as_file(instance, syntax)


def _pdf(result: StudyResult) -> bytes:
    # The PDF library is slow to import, and by default no destination wants one.
    from screening.reports.pdf import draw_report

    return draw_report(result)


def _text(message: hl7.Message) -> Report:
    return Report(ResultKind.HL7, str(message["MSH.F10"]), str(message).encode())


def _json(bundle: Json) -> Report:
    return Report(ResultKind.FHIR, bundle["id"], as_bytes(bundle))
