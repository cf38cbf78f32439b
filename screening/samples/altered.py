"""The sample photograph, altered to look cupped, notched or blurred. None of these shows a real patient's disease."""

from enum import StrEnum
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from screening.eye.photograph import Pixels
from screening.eye.terms import Eye
from screening.samples import LEFT_EYE

# A square of the sample with the disc at its middle, the disc's radii in pixels, and the cup's share of them.
AROUND_THE_DISC, DISC_RADII, OWN_CUP = (85, 520, 345, 780), (96, 105), 0.4
# The sample's cup lies this many pixels to the temporal side of the middle.
CUP_OFFSET = 14
CUP_COLOUR, RIM_COLOUR = (255, 240, 200), (250, 140, 95)
BLUR_PIXELS = 14


class Variant(StrEnum):
    NORMAL = "normal"
    CUPPED = "cupped"
    NOTCHED = "notched"
    BLURRED = "blurred"


# The painted cup's radius as a share of the disc's: at twelve o'clock, then at one, and so on.
CUP_RADII = {
    Variant.CUPPED: (0.88, 0.88, 0.87, 0.86, 0.88, 0.9, 0.9, 0.84, 0.74, 0.7, 0.74, 0.82),
    Variant.NOTCHED: (0.6, 0.64, 0.68, 0.72, 0.88, 1.0, 0.98, 0.68, 0.52, 0.48, 0.5, 0.56),
}


def sample_picture(eye: Eye, variant: Variant = Variant.NORMAL) -> Image.Image:
    """Give the sample as a left eye, or mirrored as a right one. An altered picture says so in its corner."""
    picture = ImageOps.mirror(_left_eye(variant)) if eye is Eye.RIGHT else _left_eye(variant).copy()
    if variant is not Variant.NORMAL:
        ImageDraw.Draw(picture).text((16, 12), f"Altered sample:\n{variant}", fill="silver", font_size=30)
    return picture


@cache
def _left_eye(variant: Variant) -> Image.Image:
    with Image.open(LEFT_EYE) as file:
        picture = file.convert("RGB")
    if variant in CUP_RADII:
        disc = _with_cup(np.asarray(picture.crop(AROUND_THE_DISC)), CUP_RADII[variant])
        picture.paste(Image.fromarray(disc), AROUND_THE_DISC)
    return picture.filter(ImageFilter.GaussianBlur(BLUR_PIXELS)) if variant is Variant.BLURRED else picture


def _with_cup(disc: Pixels, cup_radii: tuple[float, ...]) -> Pixels:
    """Enlarge the cup as glaucoma does: the vessels are pushed out towards the rim, and the floor turns pale."""
    middle = len(disc) / 2
    down, across = np.indices(disc.shape[:2]) - middle
    x, y = across / DISC_RADII[0], down / DISC_RADII[1]
    radius, clock_hour = np.hypot(x, y), np.arctan2(x, -y) * 6 / np.pi
    cup = cv2.GaussianBlur(np.interp(clock_hour, range(12), cup_radii, period=12), (0, 0), 5)

    # Each pixel is taken from nearer the cup's centre. The stretch fades to nothing at the disc's edge.
    depth = np.clip(1 - radius**3, 0, 1)
    inwards = 1 - 0.8 * (1 - OWN_CUP / cup) * depth
    sources = np.dstack([across * inwards + CUP_OFFSET * depth, down * inwards]) + middle
    stretched = cv2.remap(disc, sources[..., 0].astype(np.float32), sources[..., 1].astype(np.float32), cv2.INTER_CUBIC)

    # Closing removes the vessels. Dividing by what is left gives their shadows, which are laid over the new colours.
    tissue = cv2.morphologyEx(stretched, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (29, 29)))
    in_cup = np.clip((cup - radius) / 0.1 + 0.5, 0, 1)[..., None]
    painted = stretched / np.maximum(tissue, 1) * (in_cup * CUP_COLOUR + (1 - in_cup) * RIM_COLOUR)
    opacity = 0.8 * np.clip((1.02 - radius) / 0.06, 0, 1)[..., None]
    return np.asarray((opacity * painted + (1 - opacity) * stretched).round().clip(0, 255), np.uint8)
