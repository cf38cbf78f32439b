"""Drawn pictures with no optic disc in them, so that the networks learn to say so."""

import string
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from screening.eye.photograph import Pixels
from screening.training.augment import as_pixels, smooth


def drawn_negative(side: int, rng: Generator) -> Pixels:
    draw = (_leaves, _leaves, _outer_eye, _document, _glow, _texture)[rng.integers(6)]
    picture = draw(side, rng)
    shading = cv2.resize(
        rng.normal(1, 0.12, (*2 * [rng.integers(2, 40)], 1)), (side, side), None, 0, 0, cv2.INTER_CUBIC
    )
    return as_pixels(picture * shading[..., None])


def _colour(rng: Generator, warm: bool) -> list[int]:
    colour = rng.integers(0, 256, 3).tolist()
    return sorted(colour, reverse=True) if warm else list(colour)


def _point(side: int, rng: Generator) -> Any:
    return rng.integers(0, side, 2).tolist()


def _leaves(side: int, rng: Generator) -> Pixels:
    """Draw overlapping shapes of all sizes, which have the statistics of everyday photographs."""
    warm = rng.random() < 0.7
    picture = np.full((side, side, 3), _colour(rng, warm), np.uint8)
    for size in np.sort(side / 2 * rng.random(rng.integers(3, 120)) ** 3)[::-1].astype(int) + 2:
        at, colour, kind = _point(side, rng), _colour(rng, warm), rng.random()
        if kind < 0.6:
            cv2.ellipse(picture, at, (size, int(size * rng.uniform(0.6, 1))), rng.uniform(0, 180), 0, 360, colour, -1)
        elif kind < 0.85:
            cv2.rectangle(picture, at, (at[0] + size, at[1] + int(rng.integers(2 * size))), colour, -1)
        else:
            cv2.line(picture, at, _point(side, rng), colour, int(rng.integers(1, 4)))
    return picture


def _texture(side: int, rng: Generator) -> Pixels:
    """Draw blotches of several sizes, as of foliage, cloth or a sensor's noise."""
    sizes = rng.integers(4, side, rng.integers(1, 4))
    blotches = sum(
        smooth(rng.normal(0, 45, (size, size, 1)) + rng.normal(0, 15, (size, size, 3)), side) for size in sizes
    )
    return as_pixels(np.add(blotches, _colour(rng, rng.random() < 0.6)))


def _outer_eye(side: int, rng: Generator) -> Pixels:
    """Draw skin, sclera, iris, and a pupil that may glow with the red reflex."""
    picture = np.full((side, side, 3), _colour(rng, True), np.uint8)
    centre = (side * rng.uniform(0.35, 0.65, 2)).astype(int)
    iris = int(side * rng.uniform(0.1, 0.4))
    cv2.ellipse(picture, centre.tolist(), (int(2.3 * iris), iris), 0, 0, 360, (235, 215, 205), -1)
    cv2.circle(picture, centre.tolist(), iris, [value // 2 for value in _colour(rng, rng.random() < 0.6)], -1)
    for angle in rng.uniform(0, 2 * np.pi, 60):
        end = centre + iris * rng.uniform(0.6, 1) * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(picture, centre.tolist(), end.astype(int).tolist(), [v // 2 for v in _colour(rng, True)])
    pupil = _colour(rng, True) if rng.random() < 0.6 else (8, 8, 8)
    cv2.circle(picture, centre.tolist(), int(iris * rng.uniform(0.3, 0.8)), pupil, -1)
    glint = centre + rng.integers(-iris // 2, iris // 2, 2)
    cv2.circle(picture, glint.tolist(), max(int(iris * rng.uniform(0, 0.25)), 1), (255, 255, 255), -1)
    return picture


def _document(side: int, rng: Generator) -> Pixels:
    picture = np.full((side, side, 3), rng.integers(190, 256, 3), np.uint8)
    height = int(rng.integers(6, 30))
    for top in range(height, side, height):
        words = "".join(rng.choice(list(string.ascii_letters + 12 * " "), 60))
        cv2.putText(picture, words, (4, top), cv2.FONT_HERSHEY_SIMPLEX, height / 40, _colour(rng, False))
    return picture


def _glow(side: int, rng: Generator) -> Pixels:
    """Draw a bright round patch without vessels, as a flash or a lamp leaves."""
    picture = np.full((side, side, 3), [value // 2 for value in _colour(rng, True)], np.uint8)
    centre = (side * rng.uniform(0.3, 0.7, 2)).astype(int).tolist()
    cv2.circle(picture, centre, int(side * rng.uniform(0.04, 0.3)), (255, *_colour(rng, True)[:2]), -1)
    return cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 6)).astype(np.uint8)
