"""Writing DICOM files from plain dictionaries, in explicit VR little endian.

pydicom encodes each value, once for as long as it keeps recurring, and this frames them (PS3.5 7.1.2, 7.5). A report
has some two thousand attributes, nearly all as in the last one, and pydicom's own data sets take many times as long.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from imagecodecs import zlibng_encode
from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_dataset
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from screening.dicom.files import ITEM, SEQUENCE_END, UNDEFINED_LENGTH
from screening.dicom.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION

Attributes = dict[str, Any]
"""Values by keyword. A tuple is several values, a list a sequence, and a `CodedConcept` a sequence of that one code.

A sequence's items are attributes too, or data sets that were read from a file.
"""

CharacterSet = tuple[str, ...]


class CodedConcept(NamedTuple):
    value: str
    scheme_designator: str
    meaning: str


class Encapsulated(bytes):
    """Pixel data that is in items already (PS3.5 A.4)."""


def as_file(attributes: Attributes, syntax: uid.UID = uid.ExplicitVRLittleEndian) -> bytes:
    """Encode an instance as a file (PS3.10 7.1). Values are not checked, so a camera's irregular ID is kept whole."""
    meta = {
        "FileMetaInformationVersion": b"\0\1",
        "MediaStorageSOPClassUID": attributes["SOPClassUID"],
        "MediaStorageSOPInstanceUID": attributes["SOPInstanceUID"],
        "TransferSyntaxUID": syntax,
        "ImplementationClassUID": IMPLEMENTATION_UID,
        "ImplementationVersionName": IMPLEMENTATION_VERSION,
    }
    meta["FileMetaInformationGroupLength"] = len(_data_set(meta, ()))
    body = _data_set(attributes, attributes.get("SpecificCharacterSet", ()))
    if syntax.is_deflated:
        # zlib-ng takes an eighth of zlib's time over a mask. DICOM has no use for its header and checksum (PS3.5 A.5).
        body = _even(bytes(zlibng_encode(body)[2:-4]))
    return bytes(128) + b"DICM" + _data_set(meta, ()) + body


def texts_in(attributes: Attributes | Dataset) -> Iterator[str]:
    """Every text, at any depth, that a character set may have to spell. Our codes are all ASCII."""
    if isinstance(attributes, Dataset):
        yield from (str(element.value) for element in attributes.iterall() if element.VR in CUSTOMIZABLE_CHARSET_VR)
        return
    for value in attributes.values():
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            for item in value:
                yield from texts_in(item)


def _data_set(attributes: Attributes | Dataset, character_set: CharacterSet) -> bytes:
    if isinstance(attributes, Dataset):
        write_dataset(stream := _stream(), attributes, list(character_set))
        return stream.getvalue()
    keywords = sorted(attributes, key=keyword_dict.__getitem__)
    return b"".join([_element(keyword, attributes[keyword], character_set) for keyword in keywords])


def _element(keyword: str, value: Any, character_set: CharacterSet) -> bytes:
    if isinstance(value, list):
        items = (_data_set(item, character_set) for item in value)
        return _framed(keyword, b"SQ", b"".join([ITEM + struct.pack("<L", len(item)) + item for item in items]))
    if isinstance(value, Encapsulated):
        return _framed(keyword, b"OB", value + SEQUENCE_END, UNDEFINED_LENGTH)
    if isinstance(value, bytes):
        return _framed(keyword, b"OB", _even(value))
    return _small_element(keyword, value, character_set)


@lru_cache(maxsize=4096, typed=True)
def _small_element(keyword: str, value: Any, character_set: CharacterSet) -> bytes:
    if isinstance(value, CodedConcept):
        code = {"LongCodeValue" if len(value.value) > 16 else "CodeValue": value.value}
        code |= {"CodingSchemeDesignator": value.scheme_designator, "CodeMeaning": value.meaning}
        return _element(keyword, [code], character_set)
    tag, values = keyword_dict[keyword], list(value) if isinstance(value, tuple) else value
    element = DataElement(tag, dictionary_VR(tag), values, validation_mode=config.IGNORE)
    write_data_element(stream := _stream(), element, list(character_set))
    return stream.getvalue()


def _framed(keyword: str, vr: bytes, value: bytes, length: int | None = None) -> bytes:
    return struct.pack("<HH2s2xL", *divmod(keyword_dict[keyword], 0x10000), vr, length or len(value)) + value


def _even(value: bytes) -> bytes:
    return value + bytes(len(value) % 2)


def _stream() -> DicomBytesIO:
    stream = DicomBytesIO()
    stream.is_implicit_VR, stream.is_little_endian = False, True
    return stream
