"""Progress on standard error, for work that turns out to be long."""

import sys
from typing import Any


def progress(total: int | None, unit: str) -> Any:
    """A tqdm bar. In a terminal it shows after a second and leaves no trace; in a log it comes every half minute."""
    from tqdm import tqdm

    delay, interval = (1, 0.2) if sys.stderr.isatty() else (30, 30)
    return tqdm(total=total, unit=f" {unit}", delay=delay, mininterval=interval, maxinterval=30, leave=False)


def say(bar: Any, line: str) -> None:
    """Print a line of results without tearing the bar."""
    if sys.stdout.isatty():
        bar.clear()
    print(line, flush=True)
