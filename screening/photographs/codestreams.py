"""Decoding the JPEG family. A stream is known by its own markers, since transfer syntaxes get mislabelled."""

import re
import struct
from dataclasses import dataclass
from io import BytesIO
from math import ceil
from typing import cast

import imagecodecs
import numpy as np
import simplejpeg  # type: ignore[import-untyped]
from PIL import Image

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
# A decoder's time grows with the scans and its memory with the tiles, however few bytes they take.
MAX_SEGMENTS, MAX_SCANS, MAX_TILES = 4096, 100, 4096

# libjpeg's warnings about streams whose pixels are whole.
HARMLESS = ("extraneous bytes", "Invalid SOS parameters", "JFIF", "Adobe", "subsampling")


@dataclass(frozen=True)
class Codestream:
    """`marker` names the coding process. `model_unstated` means that the components might be RGB or YCbCr."""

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


def decode_jpeg(stream: Codestream, reduction: int) -> Pixels:
    """RGB, reduced in the DCT domain. Decoders fill in for missing data with only a warning, so warnings count."""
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
    """The components as they were encoded, with no colour conversion."""
    return _decode_leniently(stream, reduction, "YCbCr")


def decode_samples(stream: Codestream) -> Samples:
    """Any other process, at full size. Only JPEG 2000 undoes a colour transform of its own."""
    if END_OF_IMAGE not in stream.data.rstrip(b"\0")[-64:]:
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


def _is_harmless(warning: str, stream: Codestream) -> bool:
    """Bytes left over after a scan mean that the decoder lost its place in it, unless they are plain padding."""
    if left_over := re.search(r"(\d+) extraneous bytes before marker 0xd[0-79]", warning):
        return bytes(int(left_over[1])) + END_OF_IMAGE in stream.data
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
    """Where the data ran out, libjpeg has filled in with mid grey."""
    if (samples[-1] == 1 << (depth - 1)).all():
        raise cut_short()


def _describe_jpeg(data: bytes) -> Codestream:
    """ITU-T T.81 B.2.2. The colour model is stated by a segment, by the components' names, or by subsampling."""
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
    """ITU-T T.800 A.5.1. Some cameras wrap the stream in a JP2 file, which is taken off."""
    start = data.find(JPEG_2000_START)
    if start < 0 or not is_codestream(data):
        raise damaged()
    right, bottom, left, top, tile_width, tile_height = struct.unpack_from(">6L", data, start + 8)
    if ceil(right / max(tile_width, 1)) * ceil(bottom / max(tile_height, 1)) > MAX_TILES:
        raise DeclinedError(f"The JPEG 2000 picture has more than the limit of {MAX_TILES:,} tiles.")
    components, precision = struct.unpack_from(">HB", data, start + 40)
    return Codestream(data[start:], JPEG_2000, right - left, bottom - top, components, (precision & 0x7F) + 1)
