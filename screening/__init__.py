"""Glaucoma screening from fundus photographs. An aid to screening, not a cleared medical device.

>>> import screening
>>> for result in screening.analyze("photographs/"):  # doctest: +SKIP
...     print(result.path, result.assessment.grade)
"""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from screening.batch.assessing import Assessed
    from screening.settings import Settings

__all__ = ["analyze"]


def analyze(*paths: str | PathLike[str], settings: "Settings | None" = None) -> Iterator["Assessed"]:
    """Grade files and folders in order, as `screening analyze` does. A bad file comes back declined."""
    # Imported here, since every command imports this package and most need no network.
    from screening.analysis.analyzer import Analyzer
    from screening.batch.assessing import assess_paths
    from screening.batch.folders import find_photographs
    from screening.settings import load_settings

    given = [Path(path).expanduser() for path in paths]
    for path in given:
        path.stat()
    return assess_paths(find_photographs(given).photographs, Analyzer(settings or load_settings()))
