"""Rewriting a stored photograph's file without its pixels, or without its patient's identity."""

from io import BytesIO

from pydicom import Dataset, dcmwrite, uid
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag

from screening.dicom.files import ITEM, PIXEL_DATA, SEQUENCE_END, UNDEFINED_LENGTH, DicomFile, parse, read_dataset

PATIENT_GROUP = 0x0010


def without_patient(source: bytes) -> bytes:
    """Empty every attribute of the patient, and the accession number. The pixels keep their very bytes."""
    file, header = parse(source), read_dataset(source)
    for element in header.iterall():
        if element.tag.group == PATIENT_GROUP or element.keyword == "AccessionNumber":
            element.clear()
    # Pixels that are neither compressed nor big-endian are the same in every other syntax.
    syntax = file.transfer_syntax
    if syntax in (uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian):
        syntax = uid.ExplicitVRLittleEndian
    return encode_header(header, syntax) + (_encode_pixels(file, syntax) if file.pixel_data else b"")


def _encode_pixels(file: DicomFile, syntax: uid.UID) -> bytes:
    """Write Pixel Data as it came. `dcmwrite` would refuse pixels that do not match their transfer syntax."""
    value, little = file.pixel_data.tobytes(), syntax != uid.ExplicitVRBigEndian
    in_items = little and file.pixel_length == UNDEFINED_LENGTH and value.startswith(ITEM)
    if in_items:
        value = value.rpartition(SEQUENCE_END)[0] or value
    stream, length = DicomBytesIO(), UNDEFINED_LENGTH if in_items else len(value)
    stream.is_implicit_VR, stream.is_little_endian = False, little
    write_data_element(stream, RawDataElement(Tag(PIXEL_DATA), file.pixel_vr, length, value, 0, False, little))
    return stream.getvalue()


def encode_header(header: Dataset, syntax: uid.UID = uid.ExplicitVRLittleEndian) -> bytes:
    """Write attributes as a file, in a syntax with explicit VRs."""
    encoded, little = BytesIO(), syntax != uid.ExplicitVRBigEndian
    header.ensure_file_meta()
    header.preamble, header.file_meta.TransferSyntaxUID = bytes(128), syntax
    dcmwrite(encoded, header, implicit_vr=False, little_endian=little, force_encoding=True)
    return encoded.getvalue()
