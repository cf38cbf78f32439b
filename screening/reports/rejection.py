"""The rejection note: a Key Object Selection (TID 2010) that asks a PACS to hide the objects that it lists."""

from screening.dicom.writing import Attributes
from screening.reports import codes, content, wording
from screening.reports.references import by_series, cite_earlier
from screening.reports.result import Withdrawal
from screening.reports.series import SERIES, placement
from screening.settings import ResultKind

IMAGES = (ResultKind.PHOTOGRAPH, ResultKind.SEG, ResultKind.SUMMARY)


def rejection_note(withdrawal: Withdrawal) -> Attributes:
    header = withdrawal.header
    rejected = {each: cite_earlier(header, each) for each in withdrawal.objects if each.kind in SERIES}
    rows = [content.text(codes.KEY_OBJECT_DESCRIPTION, wording.WITHDRAWN[withdrawal.cause])]
    for each, cited in rejected.items():
        rows.append((content.image if each.kind in IMAGES else content.composite)(codes.SOURCE, cited.reference))
    return {
        **placement(header, ResultKind.REJECTION, withdrawal.fingerprint, withdrawal.revision),
        # An archive may go on showing what was rejected for quality, so that title would not do for wrong figures.
        **content.root(codes.REJECTED_FOR_PATIENT_SAFETY, rows, "2010"),
        "ContinuityOfContent": "CONTINUOUS",
        "CurrentRequestedProcedureEvidenceSequence": by_series(header, rejected.values()),
        "ReferencedPerformedProcedureStepSequence": [],
    }
