"""Progress on standard error, for work that turns out to be long."""

import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def progress(total: int | None, unit: str) -> Any:
    """A tqdm bar. In a terminal it shows after a second and leaves no trace; in a log it comes every half minute."""
    from tqdm import tqdm

    delay, interval = (1, 0.2) if sys.stderr.isatty() else (30, 30)
    return tqdm(total=total, unit=f" {unit}", delay=delay, mininterval=interval, maxinterval=30, leave=False)


def tracked(items: Iterable[T], unit: str, total: int | None = None) -> Iterator[T]:
    """The items, with a bar that moves as each is done with."""
    with progress(len(items) if isinstance(items, Collection) else total, unit) as bar:
        for item in items:
            yield item
            bar.update()


def say(bar: Any, line: str) -> None:
    """Print a line of results without tearing the bar."""
    if sys.stdout.isatty():
        bar.clear()
    print(line, flush=True)
