"""Storage statuses (PS3.4 B.2.3, PS3.7 C), which STOW-RS shares, and what each means for the sender."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from screening.errors import ScreeningError, UnavailableError

log = logging.getLogger(__name__)
T = TypeVar("T")

SUCCESS = 0x0000
PROCESSING_FAILURE = 0x0110
DUPLICATE = 0x0111
CLASS_NOT_SUPPORTED = 0x0122
RESOURCE_LIMITATION = 0x0213
OUT_OF_RESOURCES = 0xA700
IDENTIFIER_MISMATCH = 0xA900
CANNOT_UNDERSTAND = 0xC000
CANCELLED = 0xFE00
PENDING = 0xFF00
# The last is Azure's, for an instance that it has already.
WARNINGS = (0x0001, 0x0107, 0x0116, 0xB000, 0xB006, 0xB007, 0xB00E)
# dcm4chee uses these to refuse one object for good, as for a conflicting patient ID, though A7xx means "out of
# resources".
VERDICTS = range(0xA770, 0xA77C)
# No wait is longer than this, whether it comes from a peer's Retry-After or from our own back-off.
LONGEST_WAIT_SECONDS = 600


class State(StrEnum):
    """What became of one object that was sent."""

    TAKEN = "taken"
    REFUSED = "refused"  # the peer will never take it
    FAILED = "failed"  # the peer failed on this object, and may take it later or take others
    OUTAGE = "outage"  # the peer takes nothing just now


@dataclass(frozen=True)
class SendOutcome:
    """An object's state, a sentence for an operator, and the seconds that the peer asked us to wait.

    The sentence never quotes the peer, whose words may name the patient. `unanswered` says that the object went out
    and no verdict came back, so the peer may have it.
    """

    state: State
    detail: str = ""
    retry_after: float = 0
    unanswered: bool = False


TAKEN = SendOutcome(State.TAKEN)


def outcome_of(status: int, peer: object) -> SendOutcome:
    if status in (SUCCESS, DUPLICATE, *WARNINGS):
        return TAKEN
    if status == PROCESSING_FAILURE:
        return SendOutcome(State.FAILED, f"{peer} failed to process the object (status {status:04X}).")
    if status == RESOURCE_LIMITATION or (status >> 8 == OUT_OF_RESOURCES >> 8 and status not in VERDICTS):
        return SendOutcome(State.OUTAGE, f"{peer} cannot store anything just now (status {status:04X}).")
    return SendOutcome(State.REFUSED, f"{peer} refused the object (status {status:04X}).")


def broken_off(peer: object) -> SendOutcome:
    return SendOutcome(State.FAILED, f"{peer} broke off, or fell silent, at this object.", unanswered=True)


def attempt_store(store: Callable[[], T], results: list[T], sender: str) -> tuple[int, str]:
    """Run `store`, adding what it returns to `results`. Gives the status and comment for the sender.

    A sender may delete what we refuse for good, so every fault that may be ours asks it to try again.
    """
    try:
        results.append(store())
    except UnavailableError as error:
        log.warning("Asked %s to try again: %s", sender, error)
        return OUT_OF_RESOURCES, "Cannot store just now. Try again."
    except ScreeningError as error:
        log.warning("Refused an instance from %s: %s", sender, error)
        return CANNOT_UNDERSTAND, str(error)
    except Exception:
        log.exception("Could not store an instance from %s, and asked it to try again", sender)
        return OUT_OF_RESOURCES, "Cannot store just now. Try again."
    return SUCCESS, ""
