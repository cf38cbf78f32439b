"""Referring to photographs and to earlier results."""

from pydicom import Dataset

from screening.dicom.files import text
from screening.reports.result import PhotographResult, Reference
from screening.reports.series import SERIES, derived_uid, series_uid


def _stand_in(header: Dataset, class_uid: str, series: str, instance: str) -> Dataset:
    """An instance with no patient, for highdicom, which rejects what cameras write and quotes names in warnings."""
    dataset = Dataset()
    dataset.SOPClassUID = class_uid
    for level, found in (("Study", text(header, "StudyInstanceUID")), ("Series", series), ("SOP", instance)):
        setattr(dataset, f"{level}InstanceUID", found.partition("\\")[0])
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"):
        setattr(dataset, keyword, None)
    dataset.StudyDate = dataset.StudyTime = None
    return dataset


def source_stand_in(photograph: PhotographResult) -> Dataset:
    header = photograph.header
    series = text(header, "SeriesInstanceUID") or derived_uid(header, "source")
    return _stand_in(header, photograph.class_uid, series, photograph.uid)


def earlier_stand_in(header: Dataset, earlier: Reference) -> Dataset:
    series = series_uid(header, earlier.kind, earlier.photograph_uid)
    return _stand_in(header, SERIES[earlier.kind].class_uid, series, earlier.uid)


def sop_reference(instance: Dataset) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = instance.SOPClassUID, instance.SOPInstanceUID
    return item


def study_reference(instances: list[Dataset]) -> Dataset:
    """Instances of one series, by the Hierarchical SOP Instance Reference Macro (PS3.3 C.17.2.1)."""
    series, study = Dataset(), Dataset()
    series.SeriesInstanceUID = instances[0].SeriesInstanceUID
    series.ReferencedSOPSequence = [sop_reference(instance) for instance in instances]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = instances[0].StudyInstanceUID, [series]
    return study
