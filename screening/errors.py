"""Errors whose message is meant for a user."""


class ScreeningError(Exception):
    """A problem that a user can put right. The message names the cause and, if there is one, the cure."""


class UnavailableError(ScreeningError):
    """Another system is unavailable. The job is not at fault, so this does not count as one of its attempts."""


class StaleError(ScreeningError):
    """The record has changed since the user last saw it."""
