"""What is watched of each camera. None of it needs a diagnosis."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import partial
from operator import attrgetter
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from screening.eye.assessment import Assessment
from screening.eye.photograph import Appearance
from screening.eye.reasons import Code
from screening.eye.terms import Grade
from screening.store.watch_values import CameraObservation

Values = NDArray[np.float64]
MEAN, LOWEST, HIGHEST = range(3)


@dataclass(frozen=True)
class Signal:
    """One thing to watch: a share of photographs, or the median of a measure.

    `of` gives None for a photograph that says nothing about it. A `fault` matters only when it rises.
    """

    title: str
    of: Callable[[CameraObservation], float | None]
    check: str
    written: Callable[[float], str] = "{:.0%}".format
    is_share: bool = True
    fault: bool = False
    rests_on_weights: bool = True


def observe(
    found: Assessment, width: int | None, height: int | None, appearance: Appearance | None
) -> CameraObservation:
    looks = asdict(appearance) if appearance else {}
    if not found.measures or not found.nerve_head:
        return CameraObservation(width, found.reason_codes[0].code, **looks)
    disc = round(found.nerve_head.disc.bounds.height / height, 4) if height else None
    cdr, flagged = round(found.measures.vertical_cdr, 3), found.grade is not Grade.LOW
    return CameraObservation(width, None, flagged, cdr, found.glaucoma_probability, found.expected_error, disc, **looks)


def _refused(why: str, check: str, *codes: Code) -> Signal:
    return Signal(f"Refused: {why}", lambda each: each.refusal in codes, check, fault=True)


_measure = partial(Signal, is_share=False)
_of_the_picture = partial(Signal, is_share=False, rests_on_weights=False)
_CLEAN = "Clean the lens, and check the focus."
_SETTINGS = "Check whether the camera, its software or its settings have changed"
_READ_SOME = f"{_SETTINGS}, or who is being screened. If not, have a reader look through its recent studies."

SIGNALS = {
    "flagged": Signal("Flagged", attrgetter("flagged"), _READ_SOME),
    "refused": Signal(
        "Refused", lambda each: each.refusal is not None, "Look at the reasons, with the photographer.", fault=True
    ),
    "glare": _refused("burnt out", "Lower the flash, and centre the camera on the pupil.", Code.GLARE),
    "dark": _refused("too dark", "Raise the flash, and darken the room so that pupils widen.", Code.DARK),
    "blurred": _refused(
        "blurred or hazy",
        _CLEAN,
        *(Code.BLURRED, Code.UNREADABLE_RIM, Code.UNCERTAIN_OUTLINES, Code.NO_CUP),
    ),
    "framing": _refused(
        "off target", "Check the fixation target, and the camera's alignment.", Code.NO_DISC, Code.CUT_OFF
    ),
    "export": _refused(
        "unusable files",
        "Check the camera's export: it should send each colour photograph by itself, upright and at full size.",
        *(Code.TOO_SMALL, Code.GREY, Code.SWAPPED_COLOURS, Code.MISSING_COLOUR, Code.SIDEWAYS),
        *(Code.SEVERAL_EYES, Code.PAGE, Code.FILE_DECLINED, Code.FRAME_NOT_EXAMINED),
        *(Code.TINTED, Code.NOT_A_FUNDUS),
    ),
    "cdr": _measure("Median vertical CDR", attrgetter("cdr"), _READ_SOME, "{:.2f}".format),
    "risk": _measure("Median risk", attrgetter("risk"), _READ_SOME, "{:.1%}".format),
    "haze": _measure("Median doubt in the outlines", attrgetter("haze"), _CLEAN, "{:.1%}".format, fault=True),
    "brightness": _of_the_picture("Median brightness", attrgetter("brightness"), "Check the flash and the exposure."),
    "contrast": _of_the_picture("Median contrast", attrgetter("contrast"), _CLEAN, "{:.1%}".format),
    "pallor": _of_the_picture("Median pallor", attrgetter("pallor"), "Clean the lens, and check the colour settings."),
    "width": _of_the_picture("Median picture width", attrgetter("width"), f"{_SETTINGS}.", "{:,.0f} px".format),
    "disc": _measure("Median disc height", attrgetter("disc"), f"{_SETTINGS}, such as its angle.", "{:.1%}".format),
}
CAUSES = ("glare", "dark", "blurred", "framing", "export")


@dataclass(frozen=True)
class SignalSeries:
    """One camera's studies, in the order that they arrived.

    `values` holds, for each study and each signal, the mean, lowest and highest value among the study's photographs, or
    NaN. The study is the unit, because one patient's photographs are much alike.
    """

    ids: NDArray[np.int64]
    days: NDArray[np.datetime64]
    values: Values

    @classmethod
    def of(cls, studies: Sequence[tuple[int, date, Sequence[CameraObservation]]]) -> Self:
        values = [[_summary(map(signal.of, found)) for signal in SIGNALS.values()] for _, _, found in studies]
        ids, days = [study[0] for study in studies], [study[1] for study in studies]
        shape = len(studies), len(SIGNALS), 3
        return cls(np.array(ids, np.int64), np.array(days, "datetime64[D]"), np.reshape(values, shape))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: slice | NDArray[np.bool_]) -> "SignalSeries":
        return SignalSeries(self.ids[which], self.days[which], self.values[which])

    def known(self, signal: str, part: int = MEAN) -> Values:
        """Return one signal's value in each study that has one."""
        column = self.values[:, list(SIGNALS).index(signal), part]
        return column[~np.isnan(column)]


def typical(signal: str, values: Values) -> float:
    return float(np.mean(values) if SIGNALS[signal].is_share else np.median(values))


def _summary(values: Iterable[float | None]) -> tuple[float, float, float]:
    known = [value for value in values if value is not None] or [np.nan]
    return fmean(known), min(known), max(known)
