"""From a photograph to its assessment."""

from dataclasses import replace

from screening.analysis.calibration import read_calibration
from screening.analysis.examination import examine
from screening.analysis.networks import Networks
from screening.analysis.refusal import NotGradedError
from screening.eye.assessment import Assessment
from screening.eye.grades import grade_photograph
from screening.eye.measures import measure
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code, because
from screening.eye.terms import Eye, Grade, Thresholds
from screening.models.weights import model_version
from screening.settings import Settings

NAMES_THE_EYE = 0.5
OVERRULES_THE_FILE = 2.0
"""How strong the picture's logit must be to name an eye that the file leaves out, and to contradict the file."""


class Analyzer:
    """Assesses photographs. Safe to share between threads. Build it after any fork."""

    def __init__(self, settings: Settings) -> None:
        self._networks = Networks(settings)
        self._calibration = read_calibration(settings.weights)
        self._floors = settings.floors
        self.thresholds, self.model_version = thresholds_of(settings), version_of(settings)

    def assess(self, photograph: DecodedPhotograph) -> Assessment:
        try:
            evidence = examine(self._networks, photograph, self.thresholds.disagreement)
        except NotGradedError as refusal:
            eye = photograph.eye or which_eye(None, refusal.right_eye)[0]
            return Assessment(
                refusal.grade,
                (because(refusal.code),),
                self.model_version,
                eye,
                # Its file offered it as a colour fundus photograph, so a declined one leaves its eye unexamined.
                unreadable=refusal.grade is Grade.DECLINED,
                inverted=refusal.inverted,
            )
        eye, in_doubt = which_eye(photograph.eye, evidence.right_eye, evidence.upside_down)
        measures = measure(evidence.nerve_head, None if in_doubt else eye, photograph.spacing, evidence.inverted)
        probability = self._calibration.probability(evidence, measures)
        verdict = grade_photograph(measures, probability, self.thresholds, self._floors, evidence.myopic)
        notes = {Code.EYE_IN_DOUBT: in_doubt, Code.UPSIDE_DOWN: evidence.upside_down, Code.INVERTED: evidence.inverted}
        return Assessment(
            grade=verdict.grade,
            reason_codes=(*verdict.reason_codes, *(because(code) for code, applies in notes.items() if applies)),
            model_version=self.model_version,
            eye=eye,
            eye_in_doubt=in_doubt,
            nerve_head=evidence.nerve_head,
            measures=measures,
            intervals=self._calibration.intervals(evidence, measures) if len(self._networks.outliners) > 1 else None,
            glaucoma_probability=probability,
            expected_error=round(evidence.error, 4),
            inverted=evidence.inverted,
            prevalence=self._calibration.prevalence,
        )


def thresholds_of(settings: Settings) -> Thresholds:
    """Return the calibration's thresholds, with any that the settings override."""
    chosen = {name: getattr(settings, name) for name in ("suspect_probability", "high_probability")}
    given = {name: value for name, value in chosen.items() if value is not None}
    return replace(read_calibration(settings.weights).thresholds, **given)


def version_of(settings: Settings) -> str:
    """Return the model version that assessments carry under these settings."""
    return model_version(settings.weights) + ("" if settings.network == "fusion" else f"-{settings.network}")


def which_eye(named: Eye | None, right_eye: float, upside_down: bool = False) -> tuple[Eye | None, bool]:
    """Return the eye, and whether it is in doubt. `named` is from the file, and `right_eye` is the picture's logit.

    An eye that is upside down looks like the other eye, so such a picture cannot name one.
    """
    seen = Eye.RIGHT if right_eye > 0 else Eye.LEFT
    if named is None:
        return (seen if abs(right_eye) >= NAMES_THE_EYE and not upside_down else None), False
    return named, named is not seen and abs(right_eye) >= OVERRULES_THE_FILE
