"""Referring to photographs and to earlier results."""

from collections.abc import Iterable
from typing import NamedTuple

from pydicom import Dataset

from screening.dicom.files import text
from screening.dicom.instance import count_frames
from screening.dicom.writing import Attributes
from screening.reports.result import PhotographResult, Reference, StudyResult
from screening.reports.series import SERIES, derived_uid, series_uid
from screening.settings import ResultKind


class Cited(NamedTuple):
    """An instance of the study that an object refers to."""

    class_uid: str
    series_uid: str
    uid: str

    @property
    def reference(self) -> Attributes:
        return {"ReferencedSOPClassUID": self.class_uid, "ReferencedSOPInstanceUID": self.uid}


def cite_source(photograph: PhotographResult) -> Cited:
    series = text(photograph.header, "SeriesInstanceUID") or derived_uid(photograph.header, "source")
    return Cited(photograph.class_uid, _first(series), _first(photograph.uid))


def cite_earlier(header: Dataset, earlier: Reference) -> Cited:
    return Cited(SERIES[earlier.kind].class_uid, series_uid(header, earlier.kind, earlier.photograph_uid), earlier.uid)


def graded_frame(photograph: PhotographResult) -> Attributes:
    """A reference to a photograph and, if it has several, to the frame that was graded."""
    frame = {"ReferencedFrameNumber": photograph.assessment.frame} if count_frames(photograph.header) > 1 else {}
    return cite_source(photograph).reference | frame


def predecessors(result: StudyResult, kind: ResultKind) -> Attributes:
    """The attribute that lists the documents of this kind that a revision supersedes, if there are any."""
    earlier = [cite_earlier(result.header, each) for each in result.supersedes if each.kind is kind]
    return {"PredecessorDocumentsSequence": by_series(result.header, earlier)} if earlier else {}


def by_series(header: Dataset, instances: Iterable[Cited]) -> list[Attributes]:
    """List each instance once, by the Hierarchical SOP Instance Reference Macro (PS3.3 C.17.2.1)."""
    references: dict[str, list[Attributes]] = {}
    for each in dict.fromkeys(instances):
        references.setdefault(each.series_uid, []).append(each.reference)
    series = [{"SeriesInstanceUID": uid, "ReferencedSOPSequence": items} for uid, items in references.items()]
    return [{"StudyInstanceUID": _first(text(header, "StudyInstanceUID")), "ReferencedSeriesSequence": series}]


def _first(values: str) -> str:
    return values.partition("\\")[0]
