"""What to tell the photographer of each eye while the patient is still there. It never says how the eye was graded."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from screening.eye.assessment import Assessment
from screening.eye.reasons import Code, because
from screening.eye.terms import Eye

IN_A_WORD = {
    Code.NO_DISC: "no disc in view",
    Code.NO_CUP: "cup unclear",
    Code.DARK: "too dark",
    Code.GLARE: "glare",
    Code.BLURRED: "blurred",
    Code.CUT_OFF: "disc cut off",
    Code.TOO_SMALL: "too small",
    Code.UNREADABLE_RIM: "hazy",
    Code.UNCERTAIN_OUTLINES: "disc unclear",
    Code.UPSIDE_DOWN: "it may be upside down",
    Code.SIDEWAYS: "on its side",
    Code.REJECTED: "a reader rejected it",
    Code.EYE_IN_DOUBT: "it may be the other eye",
}
WHICH_EYE = (
    "Check that this eye was photographed. If the two pictures were only swapped, swap them back, or tell a reader."
)


class EyeStatus(StrEnum):
    GOOD = "good"
    RETAKE = "retake"
    MISSING = "not taken yet"
    CHECKING = "checking"
    HELD = "held"


@dataclass(frozen=True)
class Advice:
    """The advice on one eye. `cause` is a word or two, and `remedy` says in sentences what to do about it."""

    eye: Eye
    step: EyeStatus
    cause: str = ""
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.eye.label.capitalize()}: {', '.join(filter(None, (self.step, self.cause)))}"


def advise(
    eye: Eye, assessments: Sequence[Assessment], waiting: Sequence[Eye | None], held: Sequence[Eye | None] = ()
) -> Advice:
    """Advise on one eye, from a visit's assessments in the order taken and the eyes of those `waiting` or `held`."""
    meant = [found for found in assessments if found.meant_as_photograph]
    own = [found for found in meant if found.eye is eye] or [f for f in meant if not f.eye and not f.grade.graded]
    if any(_needs_no_retake(found) for found in own):
        return Advice(eye, EyeStatus.GOOD)
    if eye in waiting or None in waiting:
        return Advice(eye, EyeStatus.CHECKING)
    if not own:
        return Advice(eye, EyeStatus.HELD if eye in held or None in held else EyeStatus.MISSING)
    if own[-1].grade.graded:  # The photographer is never told a grade, only that the eye is in doubt.
        return Advice(eye, EyeStatus.RETAKE, IN_A_WORD[Code.EYE_IN_DOUBT], WHICH_EYE)
    reasons = own[-1].reason_codes
    return Advice(eye, EyeStatus.RETAKE, IN_A_WORD.get(reasons[0].code, "the file cannot be used"), reasons[0].text)


def _needs_no_retake(found: Assessment) -> bool:
    """Return whether a photograph will do.

    A myopic eye that cannot be outlined will, as a retake would be no better.
    """
    return (found.grade.graded or because(Code.MYOPIC) in found.reason_codes) and not found.eye_in_doubt
