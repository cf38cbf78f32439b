"""Types and checks for the settings' values."""

import re
from typing import Annotated

from msgspec import Meta

AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")

Port = Annotated[int, Meta(ge=0, le=65535)]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, Meta(ge=0, le=1e6)]
Probability = Annotated[float, Meta(ge=0, le=1)]


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def require_scheme(name: str, url: str | None, *schemes: str) -> None:
    starts = tuple(f"{scheme}://" for scheme in schemes)
    require(url is None or url.lower().startswith(starts), f"{name} must be a URL that starts {' or '.join(starts)}")
