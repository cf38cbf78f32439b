"""A decoded colour photograph."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from screening.eye.terms import Eye, Spacing

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Appearance:
    """How the retina looks as a whole: its mean level, its fine detail over that level, and its blue over its red."""

    brightness: float
    contrast: float
    pallor: float


@dataclass(frozen=True, eq=False)
class DecodedPhotograph:
    """RGB pixels, rows by columns by 3, each the mean of `reduction` by `reduction` pixels of the source.

    `width`, `height` and `spacing` are the source's. `eye` is the one that the file names. `frames` is how many the
    file has. `aspect` is a pixel's height over its width, which a file may give without a usable spacing.
    `inverted` means that the file or its camera's setting says that the view is upside down, as through a lens.
    `in_full` decodes a reduced picture again at its full size.
    """

    pixels: Pixels
    width: int
    height: int
    reduction: int = 1
    eye: Eye | None = None
    spacing: Spacing | None = None
    frames: int = 1
    aspect: float = 1
    inverted: bool = False
    in_full: "Callable[[], DecodedPhotograph] | None" = None
