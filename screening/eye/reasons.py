"""Why a grade was given: a code, its values and its eye. Every reason's sentence is made here."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum, auto
from typing import Literal

from screening.eye.terms import LOW_CAVEAT


class Code(StrEnum):
    # What a graded photograph shows.
    NO_CUPPING = auto()
    RISK_HIGH = auto()
    RISK_RAISED = auto()
    CDR_HIGH = auto()
    CDR_RAISED = auto()
    NO_RIM = auto()
    THIN_RIM = auto()
    NOTCH = auto()
    EYE_IN_DOUBT = auto()
    UPSIDE_DOWN = auto()
    INVERTED = auto()
    MYOPIC = auto()
    CAMERA_THRESHOLD = auto()
    LOW_CAVEAT = auto()
    # Why a photograph was not graded.
    NO_DISC = auto()
    NO_CUP = auto()
    DARK = auto()
    GLARE = auto()
    BLURRED = auto()
    CUT_OFF = auto()
    TOO_SMALL = auto()
    GREY = auto()
    TINTED = auto()
    NOT_A_FUNDUS = auto()
    SWAPPED_COLOURS = auto()
    MISSING_COLOUR = auto()
    UNREADABLE_RIM = auto()
    UNCERTAIN_OUTLINES = auto()
    SIDEWAYS = auto()
    SEVERAL_EYES = auto()
    PAGE = auto()
    FILE_DECLINED = auto()
    ANALYSIS_FAILED = auto()
    FRAME_NOT_EXAMINED = auto()
    # What bears on an eye or a study.
    EYE_MISSING = auto()
    EYE_UNCONFIRMED = auto()
    CLEARER_STANDS = auto()
    ASYMMETRY = auto()
    ONE_EYE = auto()
    INCOMPLETE = auto()
    NO_PHOTOGRAPH = auto()
    HELD = auto()
    CHILD = auto()
    CUP_GROWN = auto()
    CUP_SHRUNK = auto()
    WRONG_CLOCK = auto()
    UNDER_HOSPITAL_CARE = auto()
    DISCHARGED = auto()
    FLAGGED_WHILE_MISFILED = auto()
    # What was recorded beside the photographs.
    PRESSURE = auto()
    PRESSURE_RAISED = auto()
    AIR_PUFF_RAISED = auto()
    FIELD_DEFECT = auto()
    FULL_FIELD = auto()
    FAMILY_HISTORY = auto()
    NO_FAMILY_HISTORY = auto()
    GLAUCOMATOUS_SIGN = auto()
    OTHER_FINDING = auto()
    PARTLY_ASSESSED = auto()
    FULLY_ASSESSED = auto()
    # What a reader did.
    REJECTED = auto()
    GRADE_BEFORE_CORRECTION = auto()
    OVERRULED = auto()
    BEFORE_OVERRULING = auto()
    SIGNED_GRADE_STANDS = auto()
    AMENDS = auto()
    DETAILS_CORRECTED = auto()
    # A sentence that release 0.1.0 stored without a code.
    UNCODED = auto()


SENTENCES = {
    Code.NO_CUPPING: "No glaucomatous cupping was found: the vertical cup-to-disc ratio is {cdr:.2f}.",
    Code.RISK_HIGH: "The disc looks glaucomatous (estimated risk {risk}).",
    Code.RISK_RAISED: "Glaucoma cannot be ruled out from how the disc looks (estimated risk {risk}).",
    Code.CDR_HIGH: "The vertical cup-to-disc ratio is {cdr:.2f} ({floor:g} or more).",
    Code.CDR_RAISED: "The vertical cup-to-disc ratio is {cdr:.2f} (above {floor:g}).",
    Code.NO_RIM: "The cup reaches the disc's edge at the {pole} pole, leaving no rim.",
    Code.THIN_RIM: "The rim at the {pole} pole is thin: {rim:.2f} of the disc's diameter.",
    Code.NOTCH: "The {sector} rim may be notched at {clock_hour} o'clock.",
    Code.EYE_IN_DOUBT: (
        "The file and the picture disagree on which eye this is, so nasal and temporal measures are withheld."
    ),
    Code.UPSIDE_DOWN: "The picture may be upside down, which would swap superior with inferior, and left with right.",
    Code.INVERTED: "The picture is upside down, as through a hand-held lens. It was measured the right way up.",
    Code.MYOPIC: (
        "The fundus looks pathologically myopic. Glaucoma cannot be ruled out from a photograph of such an eye, so a "
        "clinician must judge."
    ),
    Code.CAMERA_THRESHOLD: "This camera has its own threshold: suspect from a risk of {risk}.",
    Code.LOW_CAVEAT: LOW_CAVEAT,
    Code.NO_DISC: "No optic disc was found. Retake the photograph in focus, with the disc in view.",
    Code.NO_CUP: "The cup could not be made out. Retake the photograph, or examine the disc in person.",
    Code.DARK: (
        "The disc is too dark to judge. Retake the photograph with more flash or a wider pupil, and the eye open."
    ),
    Code.GLARE: "Glare hides the disc. Retake the photograph with less flash, and the camera centred on the pupil.",
    Code.BLURRED: (
        "The disc is too blurred to judge. Refocus and retake; if it stays blurred, the eye's media may be cloudy."
    ),
    Code.CUT_OFF: "The disc is cut off at the edge of the picture. Retake it with the disc nearer the middle.",
    Code.TOO_SMALL: "The disc has too few pixels to measure. Send the photograph at the camera's full size.",
    Code.GREY: "The picture has no colour. Send the colour photograph.",
    Code.TINTED: "The picture is in shades of one colour, as a red-free one is. Send the colour photograph.",
    Code.NOT_A_FUNDUS: "The picture does not look like a fundus. Check that the right file was sent.",
    Code.SWAPPED_COLOURS: (
        "The colours are not those of a fundus. If this is a fundus photograph, its colour channels are swapped or "
        "mislabelled: check the camera's export."
    ),
    Code.MISSING_COLOUR: "One of the picture's three colours is empty. Send the photograph in full colour.",
    Code.UNREADABLE_RIM: (
        "Haze, flare or shadow hides the disc's rim. Retake the photograph; if it is no clearer, examine in person."
    ),
    Code.UNCERTAIN_OUTLINES: (
        "The disc or its cup could not be outlined with confidence. Retake the photograph, or examine in person."
    ),
    Code.SIDEWAYS: "The picture lies on its side, so its vertical measures would be wrong. Send it upright.",
    Code.SEVERAL_EYES: "The picture holds more than one photograph. Send each as a file of its own.",
    Code.PAGE: "This is a report page or a document, not a photograph. Send the photographs themselves.",
    Code.FILE_DECLINED: "{cause}",
    Code.ANALYSIS_FAILED: "The photograph could not be analysed. Retake it, or examine in person.",
    Code.FRAME_NOT_EXAMINED: "Frame {frame} of the file could not be read, so it was not examined.",
    Code.EYE_MISSING: "No photograph was received.",
    Code.EYE_UNCONFIRMED: "Its photograph may show the other eye. Confirm the eye, or retake it.",
    Code.CLEARER_STANDS: "A hazy photograph that was graded suspect is set aside for this clearer one.",
    Code.ASYMMETRY: "The two eyes' vertical cup-to-disc ratios differ by {difference:.2f}.",
    Code.ONE_EYE: "The patient is recorded as having only a {side} eye.",
    Code.INCOMPLETE: "Incomplete: {unread} of {photographs} photographs could not be analysed.",
    Code.NO_PHOTOGRAPH: "The study has no colour fundus photograph.",
    Code.HELD: "Incomplete: a photograph that may belong to this study is held until an administrator decides on it.",
    Code.CHILD: "The patient's age is {age}, and the networks know only adults' eyes, so a clinician must judge.",
    Code.CUP_GROWN: "The vertical cup-to-disc ratio has risen from {before:.2f} on {day} to {cdr:.2f}.",
    Code.CUP_SHRUNK: (
        "The vertical cup-to-disc ratio has fallen from {before:.2f} on {day} to {cdr:.2f}. A cup does not shrink, so "
        "check the date, the eye and the patient of both visits."
    ),
    Code.WRONG_CLOCK: "The camera's clock gave {day}, which cannot be right, so the day of arrival is used.",
    Code.UNDER_HOSPITAL_CARE: "The patient is under hospital care: on {day} the hospital's finding was {finding}.",
    Code.DISCHARGED: "The patient was referred before: on {day} the hospital's finding was {finding}.",
    Code.FLAGGED_WHILE_MISFILED: (
        "One of these pictures was once withdrawn from this or another study, which a reader had signed as {grade}."
    ),
    Code.PRESSURE: "The pressure is {pressure:g} mmHg, by {tonometry}.",
    Code.PRESSURE_RAISED: "The pressure is {pressure:g} mmHg ({floor} or more), by {tonometry}.",
    Code.AIR_PUFF_RAISED: (
        "The pressure is {pressure:g} mmHg ({floor} or more), by {tonometry}. "
        "Repeat it by applanation before referring on that alone."
    ),
    Code.FIELD_DEFECT: "The visual field has a defect.",
    Code.FULL_FIELD: "The visual field has no defect.",
    Code.FAMILY_HISTORY: "There is glaucoma in the patient's family.",
    Code.NO_FAMILY_HISTORY: "There is no known glaucoma in the patient's family.",
    Code.GLAUCOMATOUS_SIGN: "The reader saw a {finding}, which can be a sign of glaucoma.",
    Code.OTHER_FINDING: "The reader saw {finding}.",
    Code.PARTLY_ASSESSED: "Low risk does not exclude glaucoma. Not assessed: {left_out}.",
    Code.FULLY_ASSESSED: "Low risk does not exclude glaucoma.",
    Code.REJECTED: "A reader rejected the photograph, so nothing is measured from it.",
    Code.GRADE_BEFORE_CORRECTION: "Before its outlines were corrected, the photograph was graded {grade}.",
    Code.OVERRULED: "The reader changed the grade from {before} to {after}.",
    Code.BEFORE_OVERRULING: "The findings before that change: {findings}",
    Code.SIGNED_GRADE_STANDS: "A reader's signed grade, {grade}, stands until the study is read again.",
    Code.AMENDS: "This replaces the result that was signed on {day} as {grade} ({action}).",
    Code.DETAILS_CORRECTED: "Issued again with the patient details corrected; the findings are unchanged.",
    Code.UNCODED: "{sentence}",
}

CAVEATS = (Code.LOW_CAVEAT, Code.PARTLY_ASSESSED, Code.FULLY_ASSESSED)

Side = Literal["R", "L", "unknown"]
# A change since a visit at another site is given without that visit's day or ratio.
SINCE_ANOTHER_SITE = {
    Code.CUP_GROWN: "The vertical cup-to-disc ratio has risen to {cdr:.2f} since a visit at another site.",
    Code.CUP_SHRUNK: (
        "The vertical cup-to-disc ratio has fallen to {cdr:.2f} since a visit at another site. A cup does not shrink, "
        "so check the date, the eye and the patient of both visits."
    ),
}

EYE_NAMES: dict[Side, str] = {"R": "Right eye", "L": "Left eye", "unknown": "Unknown eye"}


@dataclass(frozen=True)
class Reason:
    """One reason for a grade. `eye` is set if a study's reason is about one of its eyes."""

    code: Code
    values: dict[str, int | float | str] = field(default_factory=dict, hash=False)
    eye: Side | None = None

    @property
    def text(self) -> str:
        """The sentence, without the eye's name."""
        values = self.values
        if "day" in values:
            day = date.fromisoformat(str(values["day"]))
            values = values | {"day": f"{day.day} {day:%b %Y}"}
        if self.code in SINCE_ANOTHER_SITE and "day" not in values:
            return SINCE_ANOTHER_SITE[self.code].format_map(values)
        return SENTENCES[self.code].format_map(values)

    def __str__(self) -> str:
        return f"{EYE_NAMES[self.eye]}: {self.text}" if self.eye else self.text


def because(code: Code, **values: int | float | str) -> Reason:
    return Reason(code, values)


class Explained:
    """Gives a frozen dataclass `reasons`, the sentences of its `reason_codes`. Stored sentences stay as they were."""

    reason_codes: tuple[Reason, ...]
    reasons: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.reasons:
            object.__setattr__(self, "reasons", tuple(map(str, self.reason_codes)))
        elif not self.reason_codes:
            object.__setattr__(self, "reason_codes", tuple(map(_from_sentence, self.reasons)))

    def reasons_except(self, *codes: Code) -> tuple[Reason, ...]:
        return tuple(reason for reason in self.reason_codes if reason.code not in codes)


def _from_sentence(sentence: str) -> Reason:
    """Make a reason from a sentence that release 0.1.0 stored, with its code if the sentence is a known one."""
    eye = next((side for side, name in EYE_NAMES.items() if sentence.startswith(f"{name}: ")), None)
    text = sentence.partition(": ")[2] if eye else sentence
    code = next((code for code, template in SENTENCES.items() if template == text), None)
    return Reason(code, {}, eye) if code else Reason(Code.UNCODED, {"sentence": text}, eye)
