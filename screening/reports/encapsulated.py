"""The Encapsulated PDF that carries a study's one-page report to a PACS."""

from screening.dicom.writing import Attributes
from screening.reports import codes, wording
from screening.reports.references import cite_source, predecessors
from screening.reports.result import StudyResult
from screening.reports.series import placement
from screening.settings import ResultKind


def encapsulated_pdf(result: StudyResult, pdf: bytes) -> Attributes:
    return {
        **placement(result.header, ResultKind.PDF, result.fingerprint, result.revision),
        **predecessors(result, ResultKind.PDF),
        "ConversionType": "WSD",
        "BurnedInAnnotation": "YES",
        "AcquisitionDateTime": None,
        "DocumentTitle": f"{wording.TITLE} report. {wording.revision(result)}",
        "ConceptNameCodeSequence": codes.IMAGING_REPORT,
        "VerificationFlag": "VERIFIED" if result.signature else "UNVERIFIED",
        "SourceInstanceSequence": [cite_source(each).reference for each in result.sources],
        "MIMETypeOfEncapsulatedDocument": "application/pdf",
        "EncapsulatedDocument": pdf,
        "EncapsulatedDocumentLength": len(pdf),
    }
