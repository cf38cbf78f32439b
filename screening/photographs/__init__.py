"""Decoding a photograph's pixels from a DICOM file or a picture."""

from screening.photographs.declined import DeclinedError
from screening.photographs.reading import read_photograph, same_picture

__all__ = ["DeclinedError", "read_photograph", "same_picture"]
