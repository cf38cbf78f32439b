"""The checks that a picture has the colours of a fundus, which has more red than green, and more green than blue."""

import numpy as np

from screening.analysis.refusal import NotGradedError
from screening.analysis.searching import Look
from screening.eye.reasons import Code

SAMPLES_ACROSS = 48
ONE_HUE = 2.0
"""A picture counts as tinted if its median pixel is within this many levels of a single hue."""


def check_picture(look: Look) -> None:
    """Refuse what cannot be a colour fundus photograph at all."""
    lit = lit_sample(look)
    if (np.ptp(lit, axis=0) < 4).mean() > 0.9:
        raise NotGradedError(Code.GREY)
    red, green, blue = np.median(lit, axis=1)
    if red < 0.75 * max(green, blue):
        raise NotGradedError(_why_off_colour(look, lit))


def check_disc(look: Look, colour: np.ndarray) -> None:
    """Refuse a picture whose disc and field are both off colour. Haze can discolour one, but seldom both."""
    if _is_off_colour(colour) and _is_off_colour(np.median(lit := lit_sample(look), axis=1)):
        raise NotGradedError(_why_off_colour(look, lit))


def lit_sample(look: Look) -> np.ndarray:
    """Sample the field's lit pixels, and return their red, green and blue as three rows."""
    field, step = look.field, max(int(look.field.side) // SAMPLES_ACROSS, 1)
    rows, columns = (slice(max(int(start), 0), int(start + field.side) + 1, step) for start in (field.top, field.left))
    sample = look.framed.pixels[rows, columns].reshape(-1, 3).T.astype(np.float32, order="C")
    lit: np.ndarray = sample[:, sample.max(0) > 16]
    if not lit.size > 0.02 * sample.size:
        raise NotGradedError(Code.DARK)
    return lit


def _is_off_colour(colour: np.ndarray) -> bool:
    red, green, blue = colour
    return bool(red < max(0.95 * green, blue) or blue > 1.25 * green + 8)


def _why_off_colour(look: Look, lit: np.ndarray) -> Code:
    """Name the cause of wrong colours.

    A green filter leaves almost no red, and a tinted grey picture has only one hue. Swapped channels do neither.
    """
    if not (look.fundus or look.found):
        return Code.NOT_A_FUNDUS
    red, green, blue = np.median(lit, axis=1)
    brightness = lit.sum(0)
    hue = np.median(lit / brightness, axis=1, keepdims=True)
    one_hue = np.median(np.linalg.norm(lit - hue * brightness, axis=0)) < ONE_HUE
    return Code.TINTED if one_hue or (red < 0.25 * green and blue < green) else Code.SWAPPED_COLOURS
