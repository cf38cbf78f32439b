"""The rejection note: a Key Object Selection (TID 2010) that asks a PACS to hide the objects that it lists."""

from highdicom.ko import KeyObjectSelection, KeyObjectSelectionDocument

from screening.reports import codes, wording
from screening.reports.references import earlier_object
from screening.reports.result import Withdrawal
from screening.reports.series import SERIES, placement
from screening.reports.sr_items import coded
from screening.settings import ResultKind


def rejection_note(withdrawal: Withdrawal) -> KeyObjectSelectionDocument:
    header = withdrawal.header
    rejected = [earlier_object(header, each) for each in dict.fromkeys(withdrawal.objects) if each.kind in SERIES]
    # An archive may go on showing what was rejected for quality, so that title would not do for wrong figures.
    title = coded(codes.REJECTED_FOR_PATIENT_SAFETY)
    return KeyObjectSelectionDocument(
        evidence=rejected,
        content=KeyObjectSelection(title, rejected, description=wording.WITHDRAWN[withdrawal.cause]),
        **placement(header, ResultKind.REJECTION, withdrawal.fingerprint, withdrawal.revision),
    )
