"""Writing a stored photograph's file again with less in it: its header alone, or all but whom it names."""

import struct
from io import BytesIO

from pydicom import Dataset, dcmwrite, uid

from screening.dicom.files import PIXEL_DATA, parse, read_dataset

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
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    start = struct.pack(f"{order}HH2s2xL", *divmod(PIXEL_DATA, 0x10000), file.pixel_vr.encode(), file.pixel_length)
    return encode_header(header, syntax) + (start + file.pixel_data if file.pixel_data else b"")


def encode_header(header: Dataset, syntax: uid.UID = uid.ExplicitVRLittleEndian) -> bytes:
    """Write attributes as a file, in a syntax with explicit VRs."""
    encoded, little = BytesIO(), syntax != uid.ExplicitVRBigEndian
    header.ensure_file_meta()
    header.preamble, header.file_meta.TransferSyntaxUID = bytes(128), syntax
    dcmwrite(encoded, header, implicit_vr=False, little_endian=little, force_encoding=True)
    return encoded.getvalue()
