"""The Noto fonts that travel with the package, under the SIL Open Font License beside them.

`Text` is Noto Sans cut down to Latin-1, so that a usual report loads quickly. The others each add a script.
"""

from functools import cache
from pathlib import Path

import uharfbuzz

FOLDER = Path(__file__).parent
REGULAR = FOLDER / "Text-Regular.ttf"
BOLD = FOLDER / "Text-Bold.ttf"


def font_for(character: str) -> Path | None:
    fonts = (REGULAR, *sorted(FOLDER.glob("Noto*")))
    return next((font for font in fonts if ord(character) in _repertoire(font)), None)


@cache
def _repertoire(font: Path) -> frozenset[int]:
    return frozenset(uharfbuzz.Face(uharfbuzz.Blob.from_file_path(font)).unicodes)
