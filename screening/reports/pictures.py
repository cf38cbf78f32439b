"""Pictures of the disc. The close-up is cut once, so that nothing later decodes the photograph again."""

import io
import json
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from screening.eye.outline import Floats, NerveHead, Outline
from screening.eye.photograph import Photograph, Pixels

CLOSE_UP_PIXELS = 448
CLOSE_UP_DISCS = 2.0
OVERLAY_PIXELS = 896
DISC_COLOUR = (0, 230, 118)
CUP_COLOUR = (20, 70, 255)
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Region:
    """A square of the source, in its pixels. It may reach past the edges."""

    left: float
    top: float
    side: float

    @classmethod
    def around_disc(cls, nerve_head: NerveHead) -> "Region":
        disc = nerve_head.disc.bounds
        side = CLOSE_UP_DISCS * max(disc.width, disc.height)
        return cls((disc.left + disc.right - side) / 2, (disc.top + disc.bottom - side) / 2, side)

    @classmethod
    def whole(cls, photograph: Photograph) -> "Region":
        side = max(photograph.width, photograph.height)
        return cls((photograph.width - side) / 2, (photograph.height - side) / 2, side)

    def place(self, outline: Outline, size: float) -> Floats:
        """An outline's points in a picture of this region that is `size` across."""
        return (outline.array - (self.left, self.top)) * size / self.side

    @classmethod
    def of_close_up(cls, jpeg: bytes) -> "Region":
        return cls(*json.loads(Image.open(io.BytesIO(jpeg)).info["comment"]))


def close_up(photograph: Photograph, nerve_head: NerveHead | None) -> bytes:
    """A square JPEG of the disc, or of the whole photograph if none was found. Its comment holds its region."""
    region = Region.around_disc(nerve_head) if nerve_head else Region.whole(photograph)
    comment = json.dumps([region.left, region.top, region.side])
    return _jpeg(_cut(photograph, region, CLOSE_UP_PIXELS), comment)


def outlined(jpeg: bytes, nerve_head: NerveHead | None) -> Pixels:
    """A close-up with thin outlines."""
    return _draw(np.array(Image.open(io.BytesIO(jpeg))), Region.of_close_up(jpeg), nerve_head)


def overlay(photograph: Photograph, nerve_head: NerveHead) -> bytes:
    """A JPEG of the whole photograph beside its enlarged disc, both outlined."""
    regions = Region.whole(photograph), Region.around_disc(nerve_head)
    panels = [_draw(_cut(photograph, region, OVERLAY_PIXELS), region, nerve_head) for region in regions]
    return _jpeg(np.hstack(panels))


def _cut(photograph: Photograph, region: Region, size: int) -> Pixels:
    pixels, reduction = photograph.pixels, photograph.reduction
    # Interpolation reads only neighbouring pixels, so a large step needs averaging first.
    if (factor := int(region.side / size / reduction)) > 1:
        pixels, reduction = np.asarray(Image.fromarray(pixels).reduce(factor)), reduction * factor
    step = region.side / size / reduction
    # OpenCV counts from the centre of the first pixel, and outlines from its corner.
    x, y = (np.array([region.left, region.top]) / reduction) + (step - 1) / 2
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if step < 1 else cv2.INTER_LINEAR)
    return np.asarray(cv2.warpAffine(pixels, np.array([[step, 0, x], [0, step, y]]), (size, size), flags=flags))


def _draw(pixels: Pixels, region: Region, nerve_head: NerveHead | None) -> Pixels:
    if nerve_head is None:
        return pixels
    for outline, colour in ((nerve_head.disc, DISC_COLOUR), (nerve_head.cup, CUP_COLOUR)):
        if outline:
            points = region.place(outline, len(pixels)) - 0.5
            fixed_point = np.rint(points * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(pixels, [fixed_point], True, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    return pixels


def _jpeg(pixels: Pixels, comment: str = "") -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, subsampling="4:4:4", comment=comment)
    return stream.getvalue()
