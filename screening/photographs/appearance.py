"""Measuring how a photograph looks as a whole. A smeared lens shows in this long before photographs are refused."""

import numpy as np

from screening.eye.photograph import Appearance, Pixels

SAMPLES_ACROSS = 128
DARKEST_RETINA = 20


def appearance_of(pixels: Pixels) -> Appearance | None:
    """Measure the retina on a coarse grid of pixels. Return None for a picture that is nearly all black."""
    step = max(min(pixels.shape[:2]) // SAMPLES_ACROSS, 1)
    red, green, blue = np.moveaxis(pixels[::step, ::step], -1, 0).astype(np.float32)
    lit = red > DARKEST_RETINA
    lit_pairs = lit[1:] & lit[:-1]
    if not lit_pairs.any():
        return None
    brightness = (red + green + blue)[lit].mean() / 3
    contrast = np.abs(np.diff(green, axis=0))[lit_pairs].mean() / max(green[lit].mean(), 1)
    pallor = blue[lit].mean() / red[lit].mean()
    return Appearance(*(round(float(each), 4) for each in (brightness / 255, contrast, pallor)))
