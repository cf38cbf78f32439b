"""The short data sets of queries and of storage commitment, to and from their bytes in a little-endian syntax."""

from io import BytesIO

from pydicom import Dataset, uid
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset
from pydicom.filewriter import write_dataset


def decode(data_set: bytes, syntax: str) -> Dataset:
    """Raises one of `bounds.MALFORMED`, now or when a value is read."""
    return read_dataset(BytesIO(data_set), syntax == uid.ImplicitVRLittleEndian, is_little_endian=True)


def encode(attributes: Dataset, syntax: str) -> bytes:
    stream = DicomBytesIO()
    stream.is_implicit_VR, stream.is_little_endian = syntax == uid.ImplicitVRLittleEndian, True
    write_dataset(stream, attributes)
    return stream.getvalue()
