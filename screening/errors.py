"""Errors whose message is meant for a user, and the wording of a list in such a message."""

from collections.abc import Iterable


class ScreeningError(Exception):
    """A problem that a user can put right. The message names the cause and, if there is one, the cure."""


class UnavailableError(ScreeningError):
    """Another system is unavailable. The job is not at fault, so this does not count as one of its attempts."""


class StaleError(ScreeningError):
    """The record has changed since the user last saw it."""


def as_list(words: Iterable[str]) -> str:
    """Join words as a sentence lists them, such as "name, birth date and sex"."""
    every = list(words)
    return " and ".join(filter(None, (", ".join(every[:-1]), *every[-1:])))
