"""Progress on standard error, for work that turns out to be long."""

import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def progress(total: int | None, unit: str) -> Any:
    """Make a progress bar. In a terminal it appears after a second. In a log it writes a line every half minute."""
    from tqdm import tqdm

    delay, interval = (1, 0.2) if sys.stderr.isatty() else (30, 30)
    return tqdm(total=total, unit=f" {unit}", delay=delay, mininterval=interval, maxinterval=30, leave=False)


def tracked(items: Iterable[T], unit: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, and move a progress bar as each is done."""
    with progress(len(items) if isinstance(items, Collection) else total, unit) as bar:
        for item in items:
            yield item
            bar.update()


def say(bar: Any, line: str) -> None:
    """Print a line of results without tearing the bar."""
    if sys.stdout.isatty():
        bar.clear()
    print(line, flush=True)
