"""Uncompressed and run-length pixels (PS3.5 8.1, 8.2.2), whose layout only the header gives."""

from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self, cast

import imagecodecs
import numpy as np
from pydicom.uid import ExplicitVRBigEndian

from screening.dicom.files import DicomFile, number
from screening.dicom.instance import count_frames, fragments
from screening.photographs.declined import DeclinedError, cut_short, damaged, wrong_size
from screening.photographs.samples import Samples

ROW_CHECKS = 20_000
ROWS_FIT_BETTER = 0.9


@dataclass(frozen=True)
class PixelLayout:
    """How a frame's samples are stored. Each takes `word` bytes, of which `depth` bits are used."""

    width: int
    height: int
    components: int
    word: int
    depth: int
    by_plane: bool

    @classmethod
    def of(cls, file: DicomFile, usual_components: int) -> Self:
        dataset = file.dataset
        components, allocated = (
            number(dataset, "SamplesPerPixel", usual_components),
            number(dataset, "BitsAllocated", 8),
        )
        check_samples(components, allocated, depths=(8, 16))
        depth = min(max(number(dataset, "BitsStored", allocated), number(dataset, "HighBit") + 1, 8), allocated)
        size = number(dataset, "Columns"), number(dataset, "Rows")
        return cls(*size, components, allocated // 8, depth, by_plane=number(dataset, "PlanarConfiguration") == 1)

    @property
    def plane_bytes(self) -> int:
        return self.width * self.height * self.word

    def arrange(self, samples: Samples, by_plane: bool) -> Samples:
        if self.components == 1:
            return samples.reshape(self.height, self.width)
        if by_plane:
            return np.dstack(list(samples.reshape(3, self.height, self.width)))
        return samples.reshape(self.height, self.width, 3)


def check_samples(components: int, depth: int, depths: Container[int]) -> None:
    if components not in (1, 3) or depth not in depths:
        raise DeclinedError(
            f"Pixels of {components} samples and {depth} bits cannot be read. Send the photograph as 8 or 16-bit RGB."
        )


def frame_bytes(file: DicomFile) -> int:
    return len(file.pixel_data) // count_frames(file.dataset)


def unpack(file: DicomFile, layout: PixelLayout, frame: int) -> Samples:
    return layout.arrange(_frame(file, layout, layout.components, frame), layout.by_plane)


def unpack_subsampled(file: DicomFile, layout: PixelLayout, frame: int) -> Samples:
    """Unpack a frame in which each two pixels are stored as Y, Y, Cb and Cr."""
    if layout.width % 2:
        raise wrong_size()
    pairs = _frame(file, replace(layout, by_plane=False), 2, frame).reshape(-1, 4)
    return layout.arrange(pairs[:, [0, 2, 3, 1, 2, 3]], by_plane=False)


def unpack_run_length(file: DicomFile, layout: PixelLayout, index: int) -> Samples:
    parts = list(fragments(file.pixel_data))
    frame = b"".join(parts if count_frames(file.dataset) == 1 else parts[index : index + 1])
    if file.cut_short or not frame:
        raise cut_short()
    segments = layout.components * layout.word
    if int.from_bytes(frame[:4], "little") != segments:
        raise damaged()
    starts = [*np.frombuffer(frame[4:64].ljust(60), "<u4")[:segments].tolist(), len(frame)]
    planes = np.stack([_unpack_segment(frame[start:end], layout) for start, end in pairwise(starts)])
    if layout.word == 2:
        planes = planes[::2].astype(np.uint16) << 8 | planes[1::2]
    return layout.arrange(planes, by_plane=True)


def _unpack_segment(segment: bytes, layout: PixelLayout) -> Samples:
    """Decode one byte of each pixel from PackBits. A segment's padding may decode to a few more."""
    size = layout.width * layout.height
    try:
        unpacked = imagecodecs.packbits_decode(segment + b"\x80", out=size + 128)
    except RuntimeError as error:
        raise damaged() from error
    if len(unpacked) < size:
        raise cut_short()
    return np.frombuffer(unpacked, np.uint8, size)


def _frame(file: DicomFile, layout: PixelLayout, planes: int, index: int) -> Samples:
    """Return one frame's samples as they are stored. Any data after the last frame must be blank padding."""
    size, data = layout.plane_bytes * planes, file.pixel_data
    if frame_bytes(file) < size:
        raise cut_short()
    padding = np.frombuffer(data[size * count_frames(file.dataset) :], np.uint8)
    if frame_bytes(file) >= size + layout.width and np.ptp(padding):
        raise wrong_size()
    if file.transfer_syntax == ExplicitVRBigEndian and (layout.word == 2 or file.pixel_vr == "OW"):
        data = np.frombuffer(bytes(data) + b"\0", ">u2", (len(data) + 1) // 2).astype("<u2").data.cast("B")
    samples = cast(Samples, np.frombuffer(data, f"<u{layout.word}", size // layout.word, index * size))
    _check_rows(samples, layout, planes, frame_bytes(file) // layout.word)
    return samples


def _check_rows(samples: Samples, layout: PixelLayout, planes: int, stored: int) -> None:
    """Refuse pixels that a wrong header would scramble. Their rows match one another better at another row length."""
    step = 1 if layout.by_plane else planes
    other_step = planes // step
    places = np.arange(0, len(samples), max(len(samples) // ROW_CHECKS, 1) | 1)

    def roughness(length: int) -> float:
        return float(np.abs(samples[places].astype(np.int32) - samples.take(places + length, mode="wrap")).mean()) + 0.1

    longer, wider = stored // layout.height // other_step, stored // layout.height // planes * step
    other_size = min(map(roughness, (layout.height * step, longer, wider)))
    other_order = roughness(layout.width * other_step)
    if min(other_size, other_order) >= ROWS_FIT_BETTER * roughness(layout.width * step):
        return
    if other_size < other_order:
        raise wrong_size()
    raise DeclinedError(
        "The pixels are scrambled: they are not in the order that Planar Configuration says. "
        "Send the photograph as the camera wrote it."
    )
