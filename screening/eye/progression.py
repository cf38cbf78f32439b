"""Whether a cup has changed since the patient's earlier visits, by more than measuring it again would explain."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from screening.eye.grades import Criterion, as_shown
from screening.eye.reasons import Code, Reason
from screening.eye.terms import Eye, Grade

CHANGES = (Code.CUP_GROWN, Code.CUP_SHRUNK)


@dataclass(frozen=True)
class ComparableCdr:
    """A vertical CDR that other visits may be compared with, because its photograph is surely of that eye."""

    eye: Eye
    cdr: float
    photograph: int


@dataclass(frozen=True)
class EarlierCdr:
    """One eye's vertical CDR at an earlier visit, and the photograph that it was measured on.

    A visit at `another_site` is compared like any other, but its day and ratio are not for this site to see.
    """

    eye: Eye
    day: date
    cdr: float
    photograph: int
    another_site: bool = False


def baselines(measured: Sequence[EarlierCdr]) -> tuple[EarlierCdr, ...]:
    """Choose what each eye is compared with: its last visit, and its first to show slow change.

    `measured` comes oldest first.
    """
    of_each = ([each for each in measured if each.eye is eye] for eye in Eye)
    return tuple(each for own in of_each for each in dict.fromkeys(own[-1:] + own[:1]))


def changes(cdrs: Mapping[Eye, float], earlier: Sequence[EarlierCdr], least: float) -> Iterator[Criterion]:
    """Give a reason to look at each eye whose vertical CDR has moved by `least` or more.

    A cup does not shrink, so a fall means a wrong date, a wrong eye or a wrong patient.
    """
    for eye, cdr in cdrs.items():
        moved = (each for each in earlier if each.eye is eye and abs(as_shown(cdr - as_shown(each.cdr))) >= least)
        if since := next(moved, None):
            values: dict[str, int | float | str] = {"cdr": cdr}
            if not since.another_site:
                values |= {"before": as_shown(since.cdr), "day": str(since.day)}
            yield Grade.SUSPECT, Reason(Code.CUP_GROWN if cdr > since.cdr else Code.CUP_SHRUNK, values, eye.value)
