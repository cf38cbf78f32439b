"""Decoding the JPEG family. A stream is known by its own markers, since transfer syntaxes get mislabelled."""

import re
import struct
from dataclasses import dataclass
from io import BytesIO
from math import ceil
from typing import cast

import cv2
import imagecodecs
import numpy as np
import simplejpeg  # type: ignore[import-untyped]
from PIL import Image
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from screening.eye.photograph import Pixels
from screening.photographs.declined import DeclinedError, cut_short, damaged
from screening.photographs.samples import Samples

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
JPEG_2000_START, JP2_START = b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP"
JPEG_2000, JPEG_LS = 0x51, 0xF7
DCT = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
FRAME_MARKERS = (*DCT, 0xC3, 0xCB, JPEG_LS)
START_OF_SCAN = b"\xff\xda"
PROGRESSIVE = (0xC2, 0xCA)
# In JPEG 2000's SIZ segment: three components, each unsigned, of 8 bits and not subsampled.
PLAIN_COMPONENTS = b"\x00\x03" + b"\x07\x01\x01" * 3
# A decoder's time grows with the scans and its memory with the tiles, however few bytes they take.
MAX_SEGMENTS, MAX_SCANS, MAX_TILES = 4096, 100, 4096
# A marker that starts a segment or ends the picture. Stuffed zeros and restart markers are part of a scan (T.81 B.1.1).
NEXT_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
METADATA_MARKERS = (*range(0xE0, 0xF0), 0xFE)
# Encoders pad a restart interval only as far as a word or a block of memory. A longer run of zeros is lost data.
MAX_RESTART_PADDING = 64

# libjpeg's warnings about streams whose pixels are whole.
HARMLESS = ("extraneous bytes", "Invalid SOS parameters", "JFIF", "Adobe", "subsampling")


@dataclass(frozen=True)
class Codestream:
    """A compressed frame. `marker` names its kind of compression. If `model_unstated`, it may be RGB or YCbCr."""

    data: bytes
    marker: int
    width: int
    height: int
    components: int
    depth: int
    model_unstated: bool = False

    @property
    def is_ordinary_jpeg(self) -> bool:
        return self.marker in DCT and self.depth == 8 and self.components == 3


def is_codestream(start: bytes) -> bool:
    return start.startswith((START_OF_IMAGE + b"\xff", JPEG_2000_START, JP2_START))


def describe(data: bytes) -> Codestream:
    """Read the stream's size, so that it can be checked before a decoder allocates for it."""
    try:
        return _describe_jpeg(data) if data.startswith(START_OF_IMAGE) else _describe_jpeg_2000(data)
    except (IndexError, struct.error) as error:
        raise cut_short() from error


def without_metadata(jpeg: bytes) -> bytes:
    """Copy a JPEG without its application segments, its comments and whatever follows its end. Nothing is decoded."""
    kept, position = [START_OF_IMAGE], len(START_OF_IMAGE)
    for _ in range(MAX_SEGMENTS):
        found = NEXT_MARKER.search(jpeg, position)
        if not found:
            raise cut_short()
        if found[0] == END_OF_IMAGE:
            return b"".join([*kept, END_OF_IMAGE])
        position = found.end() + int.from_bytes(jpeg[found.end() : found.end() + 2])
        if found[0] == START_OF_SCAN and (end_of_scan := NEXT_MARKER.search(jpeg, position)):
            position = end_of_scan.start()
        if found[0][1] not in METADATA_MARKERS:
            kept.append(jpeg[found.start() : position])
    raise damaged()


def colour_profile(jpeg: bytes) -> object:
    """Give the ICC profile in a JPEG's own segments, if it has one."""
    try:
        with Image.open(BytesIO(jpeg), formats=["JPEG"]) as picture:
            return picture.info.get("icc_profile")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def decode_jpeg(stream: Codestream, reduction: int) -> Pixels:
    """Decode to RGB, reduced in the DCT domain. Decoders only warn of missing data, so a warning counts as an error."""
    width, height = (ceil(side / reduction) for side in (stream.width, stream.height))
    try:
        return cast(Pixels, simplejpeg.decode_jpeg(stream.data, min_width=width, min_height=height, strict=True))
    except ValueError as error:
        if "premature end" in str(error).lower():
            raise cut_short() from error
        if not _is_harmless(str(error), stream):
            raise damaged() from error
    return _decode_leniently(stream, reduction, "RGB")


def decode_components(stream: Codestream, reduction: int) -> Pixels:
    """Decode the components as they were encoded, with no colour conversion."""
    return _decode_leniently(stream, reduction, "YCbCr")


def decode_samples(stream: Codestream) -> Samples:
    """Decode any other process, at full size. Only JPEG 2000 undoes a colour transform of its own."""
    if not _has_its_end(stream):
        raise cut_short()
    try:
        if stream.marker == JPEG_2000:
            return cast(Samples, imagecodecs.jpeg2k_decode(stream.data))
        if stream.marker == JPEG_LS:
            return cast(Samples, imagecodecs.jpegls_decode(stream.data))
        space = "RGB" if stream.components == 3 else "GRAYSCALE"
        samples = cast(Samples, imagecodecs.jpeg8_decode(stream.data, colorspace=space, outcolorspace=space))
    except (RuntimeError, ValueError) as error:
        raise damaged() from error
    _check_last_row(samples, stream.depth)
    return samples


def decode_wavelets(stream: Codestream, reduction: int) -> Pixels | None:
    """Decode only the coarser levels of an 8-bit colour JPEG 2000, which takes a quarter of the time for each halving.

    None for any other stream, or one without those levels: `decode_samples` then reads it, or says what is wrong.
    """
    plain = stream.marker == JPEG_2000 and stream.data[16:24] == bytes(8) and stream.data[40:51] == PLAIN_COMPONENTS
    if reduction == 1 or not plain or not _has_its_end(stream):
        return None
    try:
        with Jpeg2KImageFile(BytesIO(stream.data)) as picture:
            picture.reduce = reduction.bit_length() - 1
            picture.load()
            pixels = np.array(picture)
    except (OSError, SyntaxError, ValueError):
        return None
    # A level's samples lie on the first pixel of each block (T.800 F.3), and are moved to its middle.
    shift = (reduction - 1) / (2 * reduction)
    weights = np.array([1 - shift, shift])
    centred = cv2.sepFilter2D(pixels, -1, weights, weights, anchor=(0, 0), borderType=cv2.BORDER_REPLICATE)
    return cast(Pixels, np.ascontiguousarray(centred[: stream.height // reduction, : stream.width // reduction]))


def _has_its_end(stream: Codestream) -> bool:
    return END_OF_IMAGE in stream.data.rstrip(b"\0")[-64:]


def _is_harmless(warning: str, stream: Codestream) -> bool:
    """Return whether a decoder's warning leaves the pixels whole.

    Bytes that are left after a scan mean that the decoder lost its place, unless they are padding.
    """
    if left_over := re.search(r"(\d+) extraneous bytes before marker 0x(d[0-79])", warning):
        zeros, marker = bytes(int(left_over[1])), bytes.fromhex(f"ff{left_over[2]}")
        return zeros + marker in stream.data and (marker == END_OF_IMAGE or len(zeros) <= MAX_RESTART_PADDING)
    return any(harmless in warning for harmless in HARMLESS)


def _decode_leniently(stream: Codestream, reduction: int, mode: str) -> Pixels:
    try:
        with Image.open(BytesIO(stream.data), formats=["JPEG"]) as picture:
            if picture.size != (stream.width, stream.height):
                raise damaged()
            picture.draft(mode, (stream.width // reduction, stream.height // reduction))
            pixels = np.array(picture)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise (cut_short() if "truncated" in str(error) else damaged()) from error
    _check_last_row(pixels, stream.depth)
    return pixels


def _check_last_row(samples: Samples, depth: int) -> None:
    """Refuse a picture whose data ran out, where libjpeg has filled in with mid grey."""
    if (samples[-1] == 1 << (depth - 1)).all():
        raise cut_short()


def _describe_jpeg(data: bytes) -> Codestream:
    """Read the frame header (ITU-T T.81 B.2.2).

    The colour model counts as stated if an application segment, the components' names or subsampling shows it.
    """
    position, stated = len(START_OF_IMAGE), False
    for _ in range(MAX_SEGMENTS):
        position = data.find(b"\xff", position) % (len(data) + 1)
        marker = data[position + 1]
        if marker in FRAME_MARKERS:
            depth, height, width, components = struct.unpack_from(">BHHB", data, position + 4)
            if marker in PROGRESSIVE and data.count(START_OF_SCAN, position) > MAX_SCANS:
                raise DeclinedError(f"The JPEG has more than the limit of {MAX_SCANS} scans.")
            each = data[position + 10 : position + 10 + 3 * components]
            stated |= each[::3] == b"RGB" or len(set(each[1::3])) > 1
            return Codestream(data, marker, width, height, components, depth, model_unstated=not stated)
        stated |= data.startswith((b"JFIF", b"Exif", b"Adobe"), position + 4)
        position += 1 if marker in (0x00, 0xFF) else 2 + struct.unpack_from(">H", data, position + 2)[0]
    raise damaged()


def _describe_jpeg_2000(data: bytes) -> Codestream:
    """Read the SIZ segment (ITU-T T.800 A.5.1). Some cameras wrap the stream in a JP2 file, which is taken off."""
    start = data.find(JPEG_2000_START)
    if start < 0 or not is_codestream(data):
        raise damaged()
    right, bottom, left, top, tile_width, tile_height = struct.unpack_from(">6L", data, start + 8)
    if ceil(right / max(tile_width, 1)) * ceil(bottom / max(tile_height, 1)) > MAX_TILES:
        raise DeclinedError(f"The JPEG 2000 picture has more than the limit of {MAX_TILES:,} tiles.")
    components, precision = struct.unpack_from(">HB", data, start + 40)
    return Codestream(data[start:], JPEG_2000, right - left, bottom - top, components, (precision & 0x7F) + 1)
