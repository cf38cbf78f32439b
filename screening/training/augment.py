"""Augmentations that imitate other cameras, other framing and poorer photographs."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from screening.eye.photograph import Pixels

NO_BLUE_CHANCE = 0.3


@dataclass(frozen=True)
class Framing:
    """A square of the source. `swell` magnifies its middle, where the disc is, and so changes the cup's size."""

    centre: tuple[float, float]
    side: float
    mirrored: bool
    degrees: float = 0
    aspect: float = 1
    swell: float = 0

    def grid(self, side: int) -> NDArray[np.float32]:
        """Return where in the source each pixel comes from, as `cv2.remap` wants it."""
        steps = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
        x, y = np.meshgrid(-steps if self.mirrored else steps, steps)
        scale = self.side * (1 - self.swell * np.maximum(1 - 16 * (x * x + y * y), 0))
        x, y = x * scale * self.aspect, y * scale / self.aspect
        cos, sin = float(np.cos(np.radians(self.degrees))), float(np.sin(np.radians(self.degrees)))
        grid = np.dstack([cos * x - sin * y + self.centre[0] - 0.5, sin * x + cos * y + self.centre[1] - 0.5])
        return grid.astype(np.float32)

    def cut(self, source: Pixels, side: int) -> Pixels:
        """Cut the square out at `side` pixels, with all of the source's channels."""
        grid = self.grid(side)
        parts = np.dsplit(source, [3]) if source.shape[2] > 3 else [source]
        return as_pixels(np.dstack([cv2.remap(part, grid, None, cv2.INTER_LINEAR) for part in parts]))


def recoloured(picture: Pixels, rng: Generator, strength: float, hazy: bool = True) -> Pixels:
    """Vary the colours, the lighting, the exposure and the gamma. With `hazy`, sometimes add haze and flare."""
    side = picture.shape[0]
    grey = rng.uniform(-0.3, 0.5) * strength
    mix = (1 - grey) * np.eye(3) + grey / 3 + rng.normal(0, 0.05 * strength, (3, 3))
    light: Any = cv2.transform(picture.astype(np.float32), mix)
    lit = light[..., :1] > 8
    light *= smooth(np.exp(rng.normal(0, 0.2 * strength, (3, 3, 1)) + rng.normal(0, 0.03, (3, 3, 3))), side)
    if hazy and rng.random() < 0.4 * strength:
        veil = smooth(rng.uniform(0.1, 0.7) * rng.uniform(0.5, 1.2, (4, 4, 1)).repeat(3, 2), side) * lit
        light += veil * (np.sort(rng.uniform(40, 220, 3)).astype(np.float32)[::-1] - light)
    if hazy and rng.random() < 0.2 * strength:
        flare = np.zeros((32, 32, 3), np.float32)
        cv2.circle(flare, rng.integers(0, 32, 2).tolist(), int(rng.integers(1, 6)), [rng.uniform(15, 90)] * 3, -1)
        light += smooth(cv2.GaussianBlur(flare, (0, 0), rng.uniform(0.5, 3)), side) * lit
    gain = np.exp(rng.uniform(-0.6, 0.2) * strength + rng.normal(0, 0.08 * strength, 3))
    gamma = np.exp(rng.normal(0, 0.22 * strength) + rng.normal(0, 0.08 * strength, 3))
    curve = np.clip(255 * gain * np.linspace(0, 1, 256)[:, None] ** gamma, 0, 255).round().astype(np.uint8)
    return as_pixels(cv2.LUT(as_pixels(light), curve[None]))


def without_blue(picture: Pixels, rng: Generator) -> Pixels:
    """Sometimes empty the blue channel, or nearly, as some cameras do."""
    if rng.random() > NO_BLUE_CHANCE:
        return picture
    return as_pixels(cv2.transform(picture, np.diag([1, 1, max(rng.uniform(-0.1, 0.1), 0)])))


def degraded(picture: Pixels, rng: Generator, strength: float) -> Pixels:
    """Sometimes blur or sharpen the picture, shrink it, add noise or compress it."""
    side = picture.shape[0]
    result: Any = picture
    if (chance := rng.random()) < 0.35 * strength:
        result = cv2.GaussianBlur(result, (0, 0), side * rng.uniform(0.002, 0.011))
    elif chance > 1 - 0.1 * strength:
        result = cv2.addWeighted(result, 1.8, cv2.GaussianBlur(result, (0, 0), 2), -0.8, 0)
    if rng.random() < 0.35 * strength:
        result = cv2.resize(result, 2 * [int(side * rng.uniform(0.35, 0.9))], interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3 * strength:
        noise = rng.standard_normal(result.shape, np.float32) * rng.uniform(1, 4)
        result = cv2.add(result, noise, dtype=cv2.CV_8U)
    if rng.random() < 0.4 * strength:
        jpeg = cv2.imencode(".jpg", result[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))))[1]
        result = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)
    return as_pixels(cv2.resize(result, (side, side), interpolation=cv2.INTER_CUBIC))


def atrophied(picture: Pixels, disc: Pixels, rng: Generator) -> Pixels:
    """Paint pale atrophy around or beside the disc, as in myopia. The networks must not take it for the disc."""
    side = picture.shape[0]
    left, top, width, height = cv2.boundingRect(disc)
    y, x = np.ogrid[:side, :side]
    size = max(height, 8) * rng.uniform(0.5, 1.3)
    centre = np.array([left + width / 2, top + height / 2]) + size * rng.normal(0, (0.45, 0.25))
    ragged = smooth(rng.normal(0, 0.1, 2 * [int(2 + 3 * side / size)]), side)
    patch = np.clip((1 + ragged - np.hypot(x - centre[0], y - centre[1]) / size) * rng.uniform(5, 25), 0, 1)
    patch *= (1 - disc / 255) * (picture[..., 0] > 12) * smooth(rng.uniform(0.6, 1, (side // 8, side // 8)), side)
    pale = picture * rng.uniform(1.05, 1.5) + rng.uniform(0, 1) * np.array([35, 70, rng.uniform(30, 80)])
    return as_pixels(picture + patch[..., None] * (pale - picture))


def reframed(region: Pixels, rng: Generator, close_up: bool = False) -> Pixels:
    """Blacken a region's border, as in a close-up or at the field's edge, so that framing cannot reveal the diagnosis.

    A `close_up` is nearly always cut closer still, because some sets crop their sick eyes more tightly.
    """
    side = region.shape[0]
    keep = np.zeros((side, side, 1), np.uint8)
    if (chance := rng.random()) < (0.9 if close_up else 0.2):
        margin = rng.uniform(0.06 if close_up else 0.02, 0.18)
        top, left, bottom, right = (side * (margin + rng.uniform(-0.02, 0.02, 4))).astype(int)
        keep[top : side - bottom, left : side - right] = 1
    elif chance < 0.45:
        angle, radius = rng.uniform(0, 2 * np.pi), 1.8 * side
        centre = side / 2 + (radius - side * rng.uniform(0.3, 0.5)) * np.array([np.cos(angle), np.sin(angle)])
        cv2.circle(keep, centre.astype(int).tolist(), int(radius), (1,), -1)
    else:
        return region
    return region * keep


def as_pixels(values: NDArray[Any]) -> Pixels:
    return values if values.dtype == np.uint8 else np.asarray(values.clip(0, 255), np.uint8)


def smooth(coarse: NDArray[Any], side: int) -> NDArray[Any]:
    """Spread a coarse grid of values over a square picture."""
    return cv2.resize(coarse.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
