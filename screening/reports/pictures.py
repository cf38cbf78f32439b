"""Pictures of the disc. The close-up is cut once, so that nothing later decodes the photograph again.

Windows here are in the source's pixels, as outlines are.
"""

import io
import json
from dataclasses import astuple

import cv2
import numpy as np
from PIL import Image

from screening.eye.outline import NerveHead
from screening.eye.photograph import DecodedPhotograph, Pixels
from screening.photographs import read_photograph
from screening.photographs.window import Window

Colour = tuple[int, int, int]

CLOSE_UP_PIXELS = 448
OVERLAY_PIXELS = 896
DISC_COLOUR = (0, 230, 118)
CUP_COLOUR = (20, 70, 255)
SUBPIXEL_BITS = 4


def close_up(photograph: DecodedPhotograph, nerve_head: NerveHead | None) -> bytes:
    """Make a square JPEG of the disc, or of the whole photograph if none was found. Its comment records its window."""
    window = Window.around(nerve_head.disc.bounds) if nerve_head else _whole(photograph)
    return _jpeg(_cut(photograph, window, CLOSE_UP_PIXELS), json.dumps(astuple(window)))


def close_up_of_file(content: bytes, frame: int, nerve_head: NerveHead | None) -> bytes:
    return close_up(read_photograph(content, frame=frame), nerve_head)


def window_of(jpeg: bytes) -> Window:
    return Window(*json.loads(Image.open(io.BytesIO(jpeg)).info["comment"]))


def outlined(jpeg: bytes, nerve_head: NerveHead | None) -> Pixels:
    """Draw thin outlines on a close-up."""
    return draw(np.array(Image.open(io.BytesIO(jpeg))), window_of(jpeg), nerve_head)


def overlay(photograph: DecodedPhotograph, nerve_head: NerveHead) -> bytes:
    """Make a JPEG of the whole photograph beside its enlarged disc, both with outlines."""
    windows = _whole(photograph), Window.around(nerve_head.disc.bounds)
    return _jpeg(np.hstack([draw(_cut(photograph, each, OVERLAY_PIXELS), each, nerve_head) for each in windows]))


def draw(
    cut: Pixels, window: Window, nerve_head: NerveHead | None, disc: Colour = DISC_COLOUR, cup: Colour = CUP_COLOUR
) -> Pixels:
    if nerve_head is None:
        return cut
    for outline, colour in ((nerve_head.disc, disc), (nerve_head.cup, cup)):
        if outline:
            # OpenCV counts from the centre of the first pixel, and outlines from its corner.
            points = np.rint((window.place(outline, len(cut)) - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(cut, [points], True, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    return cut


def _whole(photograph: DecodedPhotograph) -> Window:
    return Window.around((0, 0, photograph.width, photograph.height), 1)


def _cut(photograph: DecodedPhotograph, window: Window, side: int) -> Pixels:
    return window.reduced(photograph.reduction).cut(photograph.pixels, side)


def _jpeg(pixels: Pixels, comment: str = "") -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, subsampling="4:4:4", comment=comment)
    return stream.getvalue()
