"""Colour profiles. The networks were trained on sRGB, while phones save Display P3 and some cameras Adobe RGB."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

from screening.eye.photograph import Pixels

# The corners of the colour cube and the points between them. A profile that leaves these alone is sRGB by another name.
TEST_COLOURS = np.stack(np.meshgrid(*[np.arange(0, 256, 51, dtype=np.uint8)] * 3), axis=-1).reshape(1, -1, 3)


def in_srgb(pixels: Pixels, profile: object) -> Pixels:
    """Convert pixels from the ICC profile that their file holds, if it holds one."""
    transform = _transform_from(profile) if isinstance(profile, bytes) else None
    return _apply(transform, pixels) if transform else pixels


@lru_cache(maxsize=4)
def _transform_from(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Give no transform for sRGB itself. A profile that is damaged or is not for RGB is ignored, as viewers do."""
    try:
        transform = ImageCms.buildTransform(
            BytesIO(profile), ImageCms.createProfile("sRGB"), "RGB", "RGB", ImageCms.Intent.RELATIVE_COLORIMETRIC
        )
    except ImageCms.PyCMSError:
        return None
    return transform if np.abs(_apply(transform, TEST_COLOURS).astype(int) - TEST_COLOURS).max() > 1 else None


def _apply(transform: ImageCms.ImageCmsTransform, pixels: Pixels) -> Pixels:
    return np.array(transform.apply(Image.fromarray(pixels)))
