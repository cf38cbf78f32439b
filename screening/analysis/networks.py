"""Calling the networks on windows of a photograph, with their answers in that photograph's own pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from screening.eye.photograph import Pixels
from screening.models.presets import TYPICAL_ERROR, Layout, Name, Outputs
from screening.models.runner import Runner, open_runner
from screening.models.weights import model_version, read_sizes, weights_file
from screening.photographs.window import Box, Window
from screening.settings import Settings

View = tuple[Name, Window]


class Detection(NamedTuple):
    score: float
    box: Box


class DiscScores(NamedTuple):
    """What the classifier and the inspector make of a region. All but `error` are logits.

    `disc` is the classifier's logit that the region holds a disc. `is_the_disc` is the inspector's logit that the
    disc is what was outlined.
    """

    glaucoma: float
    right_eye: float
    disc: float
    is_the_disc: float
    readable: float
    error: float


@dataclass(frozen=True)
class ProbabilityMaps:
    """One network's probabilities of disc and of cup over a window."""

    maps: np.ndarray
    window: Window


class Networks:
    def __init__(self, settings: Settings, runner: Runner | None = None) -> None:
        self.outliners: list[Name] = ["mapnet", "red-rcnn"] if settings.network == "fusion" else [settings.network]
        names: list[Name] = ["surveyor", "locator", *self.outliners, "classifier", "inspector"]
        self.version = model_version(settings.weights)
        self._sizes = {name: read_sizes(weights_file(settings.weights, name), name) for name in names}
        self._runner = runner or open_runner(settings, names, self.version)

    def survey(self, pixels: Pixels, field: Window) -> tuple[Detection, Layout]:
        """Find the disc, and see how the picture is laid out."""
        (score, box), (surveyed,) = self.run(pixels, [("locator", field), ("surveyor", field)])
        detection = Detection(score.item(), field.to_photograph(box.tolist(), self._sizes["locator"].pixels))
        return detection, Layout(*surveyed.tolist())

    def outline(self, pixels: Pixels, field: Window, region: Window) -> list[ProbabilityMaps]:
        views = self._outlining(field, region)
        return _as_maps(self.run(pixels, views), views)

    def judge(
        self, pixels: Pixels, field: Window, region: Window, outline: bool
    ) -> tuple[DiscScores, list[ProbabilityMaps]]:
        """Classify and inspect the region and, with `outline`, outline it in the same round."""
        views = self._outlining(field, region) if outline else []
        (classified,), (inspected,), *maps = self.run(pixels, [("classifier", region), ("inspector", region), *views])
        glaucoma, right_eye, disc, _ = classified.tolist()
        is_the_disc, readable, error = inspected.tolist()
        error = TYPICAL_ERROR * float(np.exp(error))
        return DiscScores(glaucoma, right_eye, disc, is_the_disc, readable, error), _as_maps(maps, views)

    def _outlining(self, field: Window, region: Window) -> list[View]:
        return [(name, field if self._sizes[name].whole_photograph else region) for name in self.outliners]

    def run(self, pixels: Pixels, views: Sequence[View]) -> list[Outputs]:
        """Show each network its window. They go together, which on Triton is one round trip."""
        cut = cache(lambda window, side: window.cut(pixels, side))

        def picture(name: Name, window: Window) -> Pixels:
            side = self._sizes[name].pixels
            return window.sketch(pixels, side) if name in ("surveyor", "locator") else cut(window, side)

        return self._runner([(name, picture(name, window)) for name, window in views])


def _as_maps(outputs: Sequence[Outputs], views: Sequence[View]) -> list[ProbabilityMaps]:
    return [ProbabilityMaps(maps, window) for (maps,), (_, window) in zip(outputs, views, strict=True)]
