"""One received instance: its bytes, the facts in its header, and a fingerprint of its pixels."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

import xxhash
from pydicom import Dataset

from screening.dicom import limits
from screening.dicom.bounds import UnreadableError
from screening.dicom.files import ITEM, DicomFile, items, number, parse, read_bytes, term, text
from screening.dicom.header import Header, Kind
from screening.dicom.kinds import classify, sent_from_here
from screening.eye.terms import Eye

EYES = {
    **dict.fromkeys(("R", "RIGHT", "OD", "RE", "RT", "24028007", "GA100"), Eye.RIGHT),
    **dict.fromkeys(("L", "LEFT", "OS", "LE", "LT", "7771000", "GA101"), Eye.LEFT),
}


@dataclass(frozen=True)
class Instance:
    """A received file, with its header and a fingerprint of its pixels.

    The fingerprint outlasts changes to the header and to how the pixels are split into fragments.
    """

    data: bytes
    header: Header
    fingerprint: str


def read_instance(source: Path | bytes) -> Instance:
    """Parse a received file. Decodes no pixels. Raises UnreadableError."""
    data = read_bytes(source)
    file = parse(data)
    header = read_header(file)
    digest = xxhash.xxh3_128()
    for part in fragments(file.pixel_data) if file.encapsulated else [file.pixel_data]:
        digest.update(part)
    return Instance(data, header, digest.hexdigest())


def read_header(file: DicomFile) -> Header:
    """Take from a file the facts that it is filed by.

    Raises UnreadableError for a picture that cannot be filed under a study, or is past a limit.
    """
    dataset = file.dataset
    kind, reason = classify(file)
    if kind is Kind.PHOTOGRAPH:
        check_size(number(dataset, "Columns"), number(dataset, "Rows"), count_frames(dataset))
    if kind in (Kind.PHOTOGRAPH, Kind.OTHER_PICTURE):
        _check_uids(file)
    return Header(
        kind=kind,
        sop_class_uid=file.sop_class_uid[:64],
        sop_instance_uid=instance_uid(file),
        series_uid=text(dataset, "SeriesInstanceUID")[:64],
        study_uid=text(dataset, "StudyInstanceUID"),
        patient_id=text(dataset, "PatientID"),
        issuer=text(dataset, "IssuerOfPatientID"),
        patient_name=text(dataset, "PatientName"),
        birth_date=parse_date(text(dataset, "PatientBirthDate")),
        sex=sex(dataset),
        accession_number=text(dataset, "AccessionNumber"),
        taken_at=_taken_at(dataset),
        camera=_camera(dataset),
        eye=named_eye(dataset),
        reason=reason,
        sent_from_here=sent_from_here(dataset),
        serial_number=text(dataset, "DeviceSerialNumber")[:64],
        has_station_name=bool(text(dataset, "StationName")),
        ethnic_group=_ethnic_group(dataset)[:64],
    )


def instance_uid(file: DicomFile) -> str:
    return text(file.dataset, "SOPInstanceUID") or text(file.dataset.file_meta, "MediaStorageSOPInstanceUID")


def named_eye(dataset: Dataset) -> Eye | None:
    """Return the eye that a file names. The image's laterality outranks its series', even if it says "both"."""
    spellings = [text(dataset, "ImageLaterality"), text(dataset, "Laterality")]
    for region in items(dataset, "AnatomicRegionSequence"):
        spellings += [text(modifier, "CodeValue") for modifier in items(region, "AnatomicRegionModifierSequence")]
    return EYES.get(term(next(filter(None, spellings), "")))


def sex(dataset: Dataset) -> str:
    letter = term(text(dataset, "PatientSex"))[:1]
    return letter if letter in ("F", "M", "O") else ""


def count_frames(dataset: Dataset) -> int:
    return max(number(dataset, "NumberOfFrames"), 1)


def check_size(width: int, height: int, frames: int = 1) -> None:
    if width * height > limits.MAX_PIXELS:
        raise too_large()
    if frames > limits.MAX_FRAMES:
        raise UnreadableError(f"The file has more than the limit of {limits.MAX_FRAMES} frames.")


def too_large() -> UnreadableError:
    return UnreadableError(f"The picture is larger than the limit of {limits.MAX_PIXELS // 10**6} megapixels.")


def fragments(pixel_data: memoryview) -> Iterator[memoryview]:
    """Yield a view of each item after the offset table (PS3.5 A.4). The last may be cut short."""
    start = 0
    for index in range(limits.MAX_ATTRIBUTES):
        if len(pixel_data) < start + 8 or pixel_data[start : start + 4] != ITEM:
            return
        end = start + 8 + struct.unpack_from("<L", pixel_data, start + 4)[0]
        if index:
            yield pixel_data[start + 8 : end]
        start = end
    raise UnreadableError(f"The pixels are in more than the limit of {limits.MAX_ATTRIBUTES:,} fragments.")


def _check_uids(file: DicomFile) -> None:
    """Refuse UIDs that nothing can be filed under.

    Letters and leading zeros break the standard, but cameras send them and they still tell instances apart.
    """
    uids = {
        "SOP": instance_uid(file),
        "Study": text(file.dataset, "StudyInstanceUID"),
        "Series": text(file.dataset, "SeriesInstanceUID") or "0",
    }
    for level, found in uids.items():
        if not re.fullmatch(r"[^\\]{1,64}", found) or not found.isascii():
            raise UnreadableError(f"The {level} Instance UID is missing or malformed.")


def _camera(dataset: Dataset) -> str:
    make = " ".join(filter(None, (text(dataset, "Manufacturer"), text(dataset, "ManufacturerModelName"))))
    station = text(dataset, "StationName")
    return (f"{make} ({station})" if make and station else make or station)[:255]


def _ethnic_group(dataset: Dataset) -> str:
    coded = [text(code, "CodeMeaning") for code in items(dataset, "EthnicGroupCodeSequence")]
    return next(filter(None, [*coded, text(dataset, "EthnicGroup")]), "")


def _taken_at(dataset: Dataset) -> datetime | None:
    for prefix in ("Study", "Content", "Acquisition", "Series"):
        if day := parse_date(text(dataset, f"{prefix}Date")):
            return datetime.combine(day, parse_time(text(dataset, f"{prefix}Time")))
    stamp = text(dataset, "AcquisitionDateTime")
    return datetime.combine(day, parse_time(stamp[8:])) if (day := parse_date(stamp[:8])) else None


def parse_date(spelling: str) -> date | None:
    """Read a date, or give None.

    Takes 1958.02.14 and 1958-02-14 too. A date whose year comes last is ambiguous, and is left out.
    """
    parts = re.fullmatch(r"(1[89]\d\d|2\d\d\d)[-./]?(\d\d)[-./]?(\d\d)", spelling)
    try:
        return date(*map(int, parts.groups())) if parts else None
    except ValueError:
        return None


def parse_time(spelling: str) -> time:
    parts = re.match(r"([01]\d|2[0-3]):?([0-5]\d)?:?([0-5]\d)?", spelling)
    hour, minute, second = map(int, parts.groups("0")) if parts else (0, 0, 0)
    return time(hour, minute, second)
