"""Refusing a form that was opened before someone else changed what it shows, or that a reload sends again.

A page puts `version_of` the values that it shows into a hidden field named `version`. The route that saves the form
takes its locks, works the version out again, and calls `require_version`.
"""

import hashlib
from typing import Annotated

from fastapi import Form

from screening.errors import StaleError

Version = Annotated[str, Form()]


def version_of(*values: object) -> str:
    """Return a digest of values whose `repr` is the same in every process, as that of a set is not."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def require_version(sent: str, current: str, what: str) -> None:
    """Raise StaleError unless the form was made from the current values. `what` begins the message: "This user"."""
    if sent != current:
        raise StaleError(
            f"{what} changed after the page was opened, so nothing was saved. Check the page and try again."
        )
