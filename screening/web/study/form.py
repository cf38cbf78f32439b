"""What the review form is told, so that the browser holds no clinical rule of its own."""

from dataclasses import asdict, dataclass

from screening.pathway import recommending
from screening.pathway.recommending import Recommendation
from screening.reading.deciding import Choices

# Each step's words on the form, and its key.
STEP_NAMES = {
    recommending.EMERGENCY_REFERRAL: ("Emergency referral", "e"),
    recommending.URGENT_RETAKE: ("Urgent retake", "i"),
    recommending.URGENT_REFERRAL: ("Urgent referral", "u"),
    recommending.RETAKE: ("Retake", "t"),
    recommending.ROUTINE_REFERRAL: ("Routine referral", "r"),
    recommending.RESCREEN: ("Rescreen", "s"),
    recommending.HOSPITAL_CARE: ("Hospital care", "s"),
}


@dataclass(frozen=True)
class StepOption:
    """One radio button. `request` is what the page sends when it is chosen."""

    value: str
    words: str
    key: str
    request: dict[str, str]


def step_options(choices: Choices) -> list[StepOption]:
    """List the steps for a grid of two columns, with the referrals in the first."""
    return [
        StepOption(_value(step), words, key, asdict(step))
        for step, (words, key) in STEP_NAMES.items()
        if step in choices.steps
    ]


def rules(choices: Choices) -> dict[str, object]:
    """Work out the rules for every grade and step that the reader could choose."""
    notes = {
        grade: {
            _value(step): asdict(needed) if (needed := choices.note_needed(grade, step)) else None
            for step in choices.steps
        }
        for grade in choices.default_steps
    }
    return {
        "offered": choices.offered,
        "starting_grade": choices.starting_grade,
        "default_steps": {grade: _value(step) for grade, step in choices.default_steps.items()},
        "notes": notes,
    }


def _value(step: Recommendation) -> str:
    return f"{step.urgency}-{step.action}"
