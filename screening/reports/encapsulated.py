"""The Encapsulated PDF that carries a study's printed report to a PACS."""

from highdicom import SOPClass
from pydicom import Dataset

from screening.reports import codes, wording
from screening.reports.filing import unchecked
from screening.reports.references import predecessors, sop_reference, source_image, study_uid
from screening.reports.result import StudyResult
from screening.reports.series import SERIES, placement
from screening.reports.sr_items import coded
from screening.settings import ResultKind


def encapsulated_pdf(result: StudyResult, pdf: bytes) -> SOPClass:
    document = SOPClass(
        study_instance_uid=study_uid(result.header),
        sop_class_uid=SERIES[ResultKind.PDF].class_uid,
        modality=SERIES[ResultKind.PDF].modality,
        **placement(result.header, ResultKind.PDF, result.fingerprint, result.revision),
    )
    document.ConversionType = "WSD"
    document.BurnedInAnnotation = "YES"
    document.AcquisitionDateTime = None
    document.DocumentTitle = f"{wording.TITLE} report. {wording.revision(result)}"
    document.ConceptNameCodeSequence = [coded(codes.IMAGING_REPORT)]
    document.VerificationFlag = "VERIFIED" if result.signature else "UNVERIFIED"
    document.SourceInstanceSequence = [sop_reference(source_image(each)) for each in result.sources]
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument, document.EncapsulatedDocumentLength = pdf, len(pdf)
    if earlier := predecessors(result, ResultKind.PDF):
        document.PredecessorDocumentsSequence = [_in_one_series(earlier)]
    return document


def _in_one_series(instances: list[Dataset]) -> Dataset:
    """An item of the Hierarchical SOP Instance Reference Macro (PS3.3 C.17.2.1)."""
    first, references = instances[0], [sop_reference(each) for each in instances]
    series = unchecked(SeriesInstanceUID=first.SeriesInstanceUID, ReferencedSOPSequence=references)
    return unchecked(StudyInstanceUID=first.StudyInstanceUID, ReferencedSeriesSequence=[series])
