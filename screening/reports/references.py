"""The photographs and earlier results that an object refers to, as the data sets that highdicom takes.

They name no patient. highdicom refuses some values that real cameras write, and quotes others in its warnings, so
`filing` gives each object its patient afterwards.
"""

from pydicom import Dataset

from screening.dicom.files import number, text
from screening.dicom.instance import count_frames
from screening.reports.filing import unchecked
from screening.reports.result import PhotographResult, Reference, StudyResult
from screening.reports.series import SERIES, derived_uid, series_uid
from screening.settings import ResultKind

IMAGES = (ResultKind.PHOTOGRAPH, ResultKind.SEG, ResultKind.SUMMARY)
# highdicom reads these type 2 attributes from every source.
LEFT_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def source_image(photograph: PhotographResult) -> Dataset:
    header = photograph.header
    series = text(header, "SeriesInstanceUID") or derived_uid(header, "source")
    image = _instance(header, photograph.class_uid, series, photograph.uid)
    image.Rows, image.Columns, image.Modality = number(header, "Rows"), number(header, "Columns"), "OP"
    return image


def graded_frames(photograph: PhotographResult) -> list[int] | None:
    """Return the number of the frame that was graded, if the photograph has several."""
    return [photograph.assessment.frame] if count_frames(photograph.header) > 1 else None


def earlier_object(header: Dataset, earlier: Reference) -> Dataset:
    series = earlier.series_uid or series_uid(header, earlier.kind, earlier.photograph_uid)
    instance = _instance(header, SERIES[earlier.kind].class_uid, series, earlier.uid)
    if earlier.kind in IMAGES:
        # highdicom tells an image from a document by these two attributes.
        instance.Rows = instance.Columns = None
    return instance


def predecessors(result: StudyResult, kind: ResultKind) -> list[Dataset]:
    """List the documents of this kind that a revision supersedes."""
    return [earlier_object(result.header, each) for each in dict.fromkeys(result.supersedes) if each.kind is kind]


def sop_reference(instance: Dataset) -> Dataset:
    """An item of the SOP Instance Reference Macro (PS3.3 10.8)."""
    return unchecked(ReferencedSOPClassUID=instance.SOPClassUID, ReferencedSOPInstanceUID=instance.SOPInstanceUID)


def study_uid(header: Dataset) -> str:
    return _first(text(header, "StudyInstanceUID"))


def _instance(header: Dataset, class_uid: str, series: str, uid: str) -> Dataset:
    return unchecked(
        **dict.fromkeys(LEFT_EMPTY),
        StudyInstanceUID=study_uid(header),
        SeriesInstanceUID=_first(series),
        SOPClassUID=class_uid,
        SOPInstanceUID=_first(uid),
    )


def _first(values: str) -> str:
    return values.partition("\\")[0]
