"""Comparing one photograph's mask with the experts', by the figures that both papers use."""

import cv2
import numpy as np

from screening.eye.outline import CUP_LEVEL, RIM_LEVEL, NerveHead
from screening.eye.photograph import Pixels

OVERLAPS = ("dice", "jaccard", "sensitivity", "specificity", "accuracy", "precision")


def ratios(mask: Pixels) -> tuple[float, float, float]:
    """Count pixels for the vertical CDR, the horizontal CDR and the area ratio. They are 0 if there is no disc."""
    disc, cup = mask >= RIM_LEVEL, mask == CUP_LEVEL
    (_, _, disc_width, disc_height), (_, _, cup_width, cup_height) = (
        cv2.boundingRect(shape.view(np.uint8)) for shape in (disc, cup)
    )
    area = np.count_nonzero(cup) / max(int(np.count_nonzero(disc)), 1)
    return cup_height / max(disc_height, 1), cup_width / max(disc_width, 1), float(area)


def overlaps(found: Pixels, truth: Pixels, level: int) -> dict[str, float]:
    """Return the precision and the MAPNet paper's equations 14 to 18, over the whole photograph."""
    ours, theirs = found >= level, truth >= level
    both, marked, wanted = (int(np.count_nonzero(shape)) for shape in (ours & theirs, ours, theirs))
    neither = truth.size - marked - wanted + both
    fractions = [
        (2 * both, marked + wanted),
        (both, marked + wanted - both),
        (both, wanted),
        (neither, truth.size - wanted),
        (both + neither, truth.size),
        (both, marked),
    ]
    return {name: part / max(whole, 1) for name, (part, whole) in zip(OVERLAPS, fractions, strict=True)}


def radius_errors(found: NerveHead, truth: NerveHead) -> dict[str, float]:
    """Return the MAPNet paper's equations 11 to 13.

    Radii are measured from the true disc's centroid. Angles at which the true radius is under a pixel are left out.
    """

    def radii(head: NerveHead) -> np.ndarray:
        disc, cup = (
            outline.radii(truth.disc.centroid, 360) if outline else np.zeros(360) for outline in (head.disc, head.cup)
        )
        return np.array([disc, cup, np.abs(disc - cup)])

    return {
        f"{name}_radius_error": float(np.mean(np.abs(ours - theirs)[theirs >= 1] / theirs[theirs >= 1]))
        for name, ours, theirs in zip(("disc", "cup", "rim"), radii(found), radii(truth), strict=True)
        if (theirs >= 1).any()
    }
