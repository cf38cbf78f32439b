"""Parsing DICOM files: tolerant of what cameras get wrong, and bounded whatever the bytes hold."""

import re
import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom import Dataset, FileMetaDataset, Sequence, filereader, uid
from pydicom.charset import convert_encodings, python_encoding
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag

from screening.dicom import limits
from screening.dicom.bounds import MALFORMED, CountedStream, UnreadableError, check_header, inflate, too_deep

# pydicom warns of every irregular value by quoting it, and the value may be a patient's name.
warnings.filterwarnings("ignore", module="pydicom")

PICTURE_CLASSES = (
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
DECODED_SYNTAXES = (
    *uid.UncompressedTransferSyntaxes,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *(syntax for syntax in uid.JPEG2000TransferSyntaxes if "Part 2" not in syntax.name),
    uid.RLELossless,
)
PREFIX_LENGTH = 132
UNDEFINED_LENGTH = 0xFFFFFFFF
PIXEL_DATA = 0x7FE00010
NO_PIXELS = memoryview(b"")
ITEM = b"\xfe\xff\x00\xe0"
SEQUENCE_END = b"\xfe\xff\xdd\xe0\0\0\0\0"
AFTER_IMAGE_DESCRIPTION = 0x00290000


@dataclass(frozen=True)
class DicomFile:
    """A file, parsed as far as its pixels.

    `pixel_data` is a view of as much of that element's value as there is. An undefined length runs to the end.
    """

    dataset: Dataset
    sop_class_uid: str
    transfer_syntax: uid.UID
    pixel_data: memoryview = NO_PIXELS
    pixel_vr: str = "OB"
    pixel_length: int = 0

    @property
    def encapsulated(self) -> bool:
        """Whether the pixels are in items. Against PS3.5 A.4, some writers state those items' length."""
        in_items = self.pixel_data[:4] == ITEM and self.transfer_syntax not in uid.UncompressedTransferSyntaxes
        return in_items or self.pixel_length == UNDEFINED_LENGTH

    @property
    def cut_short(self) -> bool:
        """Whether the file ends before its pixels do.

        Only decoding can tell whether the pixels themselves are damaged.
        """
        if self.pixel_length == UNDEFINED_LENGTH:
            return SEQUENCE_END not in self.pixel_data.tobytes()
        return self.sop_class_uid in PICTURE_CLASSES and len(self.pixel_data) < max(self.pixel_length, 1)


def is_dicom(start: bytes) -> bool:
    """Return whether a file with this start has the DICM prefix or, without that, an element of group 2 or 8."""
    return start[128:PREFIX_LENGTH] == b"DICM" or start.startswith((b"DICM", b"\x02\x00", b"\x08\x00"))


def read_bytes(source: Path | bytes) -> bytes:
    size = source.stat().st_size if isinstance(source, Path) else len(source)
    if size > limits.MAX_INSTANCE_BYTES:
        raise UnreadableError(f"The file is larger than the limit of {limits.MAX_INSTANCE_BYTES >> 20} MiB.")
    return source.read_bytes() if isinstance(source, Path) else source


def read_dataset(source: Path | bytes) -> Dataset:
    """Read a photograph's attributes, leaving out its pixels, the private ones and any that cannot be parsed."""
    file = parse(source)
    dataset = file.dataset
    _drop_malformed(dataset)
    _drop_malformed(dataset.file_meta)
    dataset.add_new("SOPClassUID", "UI", file.sop_class_uid)
    return dataset


def parse(source: Path | bytes) -> DicomFile:
    """Parse a picture as far as its pixels. Any other class is parsed only far enough to identify its patient."""
    data = read_bytes(source)
    if not is_dicom(data[:PREFIX_LENGTH]):
        raise UnreadableError("The file is not DICOM.")
    try:
        return _parse(data)
    except RecursionError as error:
        raise too_deep() from error
    except MALFORMED as error:
        if isinstance(error.__context__, UnreadableError):
            raise error.__context__ from None
        raise UnreadableError("The DICOM header is damaged or cut short. Send or export the file again.") from error


def _value(dataset: Dataset, keyword: str) -> Any:
    try:
        return dataset.get(keyword)
    except MALFORMED:
        return None


def texts(dataset: Dataset, keyword: str) -> list[str]:
    """Return each of an attribute's values, without padding or control characters, or none if it cannot be parsed."""
    found = _value(dataset, keyword)
    if found is None or isinstance(found, Sequence):
        return []
    values = found if isinstance(found, MultiValue | list) else [found]
    spelt = (each.decode("latin-1") if isinstance(each, bytes) else each for each in values)
    # pydicom decodes ISO 2022 IR 58, but leaves its escape sequence in the text.
    return [re.sub(r"\x1b\$\)A|[\x00-\x1f\x7f]", "", str(each)).strip() for each in spelt]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(texts(dataset, keyword))[:255]


def number(dataset: Dataset, keyword: str, default: int = 0) -> int:
    digits = re.match(r"\+?(\d{1,9})", text(dataset, keyword), re.ASCII)
    return int(digits[1]) if digits else default


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    found = _value(dataset, keyword)
    return list(found) if isinstance(found, Sequence) else []


def term(spelling: str) -> str:
    """Return a defined term in upper case and without punctuation, which is what cameras get wrong."""
    return re.sub(r"[^A-Z0-9]", "", spelling.upper())


def split_meta(data: bytes) -> tuple[FileMetaDataset, int]:
    """Return the file meta information, and the offset of the data set that follows it."""
    stream = CountedStream(data)
    stream.seek(PREFIX_LENGTH if data[128:PREFIX_LENGTH] == b"DICM" else 4 if data.startswith(b"DICM") else 0)
    meta = filereader.read_dataset(stream, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2)
    return FileMetaDataset(meta), stream.tell()


def _parse(data: bytes) -> DicomFile:
    meta, start = split_meta(data)
    syntax = uid.UID(text(meta, "TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        data, start = inflate(data[start:]), 0
    stream = CountedStream(data)
    stream.seek(start)
    implicit, little = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    dataset = filereader.read_dataset(stream, implicit, little, stop_when=_from(AFTER_IMAGE_DESCRIPTION))
    implicit = bool(dataset.original_encoding[0])
    sop_class_uid = _sop_class(dataset, meta)
    if not sop_class_uid or (stream.tell() >= len(data) and not text(dataset, "StudyInstanceUID")):
        raise EOFError
    _respell_character_set(dataset)
    dataset.file_meta = meta
    if sop_class_uid not in PICTURE_CLASSES:
        return DicomFile(dataset, sop_class_uid, syntax)
    encoding = dataset.original_character_set
    rest = filereader.read_dataset(stream, implicit, little, stop_when=_from(PIXEL_DATA), parent_encoding=encoding)
    dataset.update({tag: element for tag, element in rest.items() if not tag.is_private})
    check_header(dataset)
    pixels = _pixel_data(memoryview(data)[stream.tell() :], "<" if little else ">")
    return DicomFile(dataset, sop_class_uid, syntax, *pixels)


def _sop_class(dataset: Dataset, meta: Dataset) -> str:
    """Choose between the SOP classes of the data set and the file meta information.

    Other classes are dropped, so where the two disagree it counts as a picture if either says so.
    """
    named = text(dataset, "SOPClassUID"), text(meta, "MediaStorageSOPClassUID")
    return next((each for each in named if each in PICTURE_CLASSES), named[0] or named[1])


def _from(first: int) -> Callable[[BaseTag, str | None, int], bool]:
    return lambda tag, vr, length: int(tag) >= first


def _pixel_data(element: memoryview, order: str) -> tuple[memoryview, str, int]:
    if len(element) < 12 or element[:4] != struct.pack(f"{order}HH", *divmod(PIXEL_DATA, 0x10000)):
        return NO_PIXELS, "OB", 0
    vr = bytes(element[4:6])
    start = 12 if vr in (b"OB", b"OW", b"UN") and not any(element[6:8]) else 8
    (length,) = struct.unpack_from(f"{order}L", element, start - 4)
    return element[start : start + length], "OW" if vr == b"OW" else "OB", length


_CHARACTER_SETS = {term(name): name for name in python_encoding} | {"UTF8": "ISO_IR 192", "ISOIR6": ""}


def _respell_character_set(dataset: Dataset) -> None:
    """Put right a misspelt character set.

    An unknown set becomes Latin-1, under which every byte survives into the results.
    """
    names = texts(dataset, "SpecificCharacterSet")
    spelt = [_CHARACTER_SETS.get(term(name), "ISO_IR 100") for name in names]
    if spelt != names:
        dataset.SpecificCharacterSet = spelt
        implicit, little = dataset.original_encoding
        dataset.set_original_encoding(implicit, little, convert_encodings(spelt))


def _drop_malformed(dataset: Dataset) -> None:
    for tag in list(dataset.keys()):
        try:
            element = dataset[tag]
        except MALFORMED:
            del dataset[tag]
            continue
        if element.VR == "SQ":
            for item in element.value:
                _drop_malformed(item)
