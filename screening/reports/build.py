"""From a study's result to the bytes that go to a PACS or a health record."""

from collections.abc import Collection

from screening.reports.result import Report, StudyResult, Withdrawal
from screening.settings import ResultKind


def build_reports(result: StudyResult, kinds: Collection[ResultKind], *, deflate: bool = True) -> list[Report]:
    """One report of each kind, but one SEG for each graded photograph. An unchanged SEG keeps its UID."""
    raise NotImplementedError


def build_withdrawal(withdrawal: Withdrawal, kinds: Collection[ResultKind]) -> list[Report]:
    """A rejection note for the withdrawn objects, an HL7 correction, or both."""
    raise NotImplementedError
