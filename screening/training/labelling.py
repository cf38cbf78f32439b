"""Model-labelled outlines for photographs that no expert outlined, kept where the networks are sure."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from screening.analysis.fusion import fuse
from screening.analysis.networks import Networks, ProbabilityMaps
from screening.eye.outline import NerveHead, Outline
from screening.eye.photograph import Pixels
from screening.photographs import DeclinedError, read_photograph
from screening.photographs.window import Box, Window, lit_field
from screening.training.manifest import COLUMNS, Quality, Row

SURE_OF_PLACE = 0.25
SURE_OF_DISC = 0.6
SURE_OF_CUP = 0.18
PLAUSIBLE_CDR = {True: (0.58, 1), False: (0, 0.62), None: (0, 1)}
"""For each diagnosis, the CDRs at which a model's cup is kept.

A small cup in a glaucomatous eye is more often a miss than the truth, and would teach the networks that miss.
"""


def label(networks: Networks, rows: Iterable[Row], out: Path) -> int:
    """Write masks and a manifest of the rows that have one, and return their number.

    Experts' masks are kept, and so is every other cell of a row.
    """
    (out / "masks").mkdir(parents=True, exist_ok=True)
    table = []
    for number, row in enumerate(rows):
        masks, has_cup = row.masks, row.has_cup
        if not masks and (found := _model_mask(networks, row)):
            masks, has_cup = (out / "masks" / f"{number}-{row.image.stem}.png",), found[1]
            Image.fromarray(found[0]).save(masks[0], compress_level=1)
        if masks:
            image, *paths = (os.path.relpath(path, out) for path in (row.image, *masks))
            cells = {**row.cells, "image": image, "masks": ";".join(paths)}
            cells["outlines"] = "disc+cup" if has_cup else "disc"
            table.append(cells if row.has_experts_masks else cells | {"outlined_by": "model"})
    headings = dict.fromkeys((*COLUMNS, *(heading for cells in table for heading in cells)))
    with (out / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        manifest = csv.DictWriter(file, headings)
        manifest.writeheader()
        manifest.writerows(table)
    return len(table)


def _model_mask(networks: Networks, row: Row) -> tuple[Pixels, bool] | None:
    """Fuse both networks' outlines of the picture and its mirror image. Return the mask, and whether it has a cup."""
    try:
        pixels = read_photograph(row.image, reduce=False).pixels
    except DeclinedError:
        return None
    field = Window.around(lit_field(pixels), 1)
    if row.quality in (Quality.UNREADABLE, Quality.NOT_THE_DISC):
        return _as_outlined(networks, pixels, field), False
    if (box := _agreed_box(networks, pixels, field)) is None:
        return None
    width, flipped, region = pixels.shape[1], pixels[:, ::-1], Window.around(box)
    mirrored = networks.outline(flipped, field.mirrored(width), region.mirrored(width))
    predictions = networks.outline(pixels, field, region)
    predictions += [
        ProbabilityMaps(np.ascontiguousarray(one.maps[..., ::-1]), one.window.mirrored(width)) for one in mirrored
    ]
    fusion = fuse(predictions)
    if fusion is None or fusion.disagreement > SURE_OF_DISC:
        return None
    disc, cup = fusion.nerve_head.disc, fusion.nerve_head.cup
    smallest, largest = PLAUSIBLE_CDR[row.glaucoma]
    if cup and fusion.disagreement < SURE_OF_CUP and smallest < cup.bounds.height / disc.bounds.height < largest:
        return fusion.nerve_head.mask(width, len(pixels)), True
    return NerveHead(disc, None).mask(width, len(pixels)), False


def _as_outlined(networks: Networks, pixels: Pixels, field: Window) -> Pixels:
    """Return a mask of whatever the networks take for the disc, right or wrong, for the inspector to learn from."""
    box = networks.survey(pixels, field)[0].box
    fusion = fuse(networks.outline(pixels, field, region := Window.around(box)))
    disc = fusion.nerve_head.disc if fusion else Outline.ellipse(region.centre, box[2] - box[0], box[3] - box[1])
    return NerveHead(disc, None).mask(pixels.shape[1], len(pixels))


def _agreed_box(networks: Networks, pixels: Pixels, field: Window) -> Box | None:
    """Locate the disc. If in doubt, look again at a mirrored and an equalised copy, and require two to agree."""
    detections = [networks.survey(pixels, field)[0]]
    if detections[0].score < 0.95:
        width = pixels.shape[1]
        equalised = cv2.merge([cv2.createCLAHE(2, (4, 4)).apply(channel) for channel in cv2.split(pixels)])
        score, (left, top, right, bottom) = networks.survey(pixels[:, ::-1], field.mirrored(width))[0]
        detections.append(detections[0]._replace(score=score, box=(width - right, top, width - left, bottom)))
        detections.append(networks.survey(equalised.astype(np.uint8), field)[0])
    best = max(detections)
    near = [
        one.box
        for one in detections
        if np.abs(np.subtract(one.box, best.box)).max() < 0.4 * (best.box[2] - best.box[0])
    ]
    if best.score < SURE_OF_PLACE or 2 * len(near) <= len(detections):
        return None
    left, top, right, bottom = np.mean(near, 0).tolist()
    return left, top, right, bottom
