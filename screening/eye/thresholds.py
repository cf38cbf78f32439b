"""A camera's own threshold for `suspect`: grading by it, and what each one on offer would flag."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from screening.eye.assessment import Assessment
from screening.eye.grades import as_risk, judge
from screening.eye.reasons import Code, because
from screening.eye.terms import Floors, Grade

ON_OFFER = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4)
# These reasons flag a study whatever the threshold is.
FLAG_ANYWAY = {
    *(
        Code.RISK_HIGH,
        Code.CDR_HIGH,
        Code.CDR_RAISED,
        Code.NO_RIM,
        Code.THIN_RIM,
        Code.ASYMMETRY,
        Code.CUP_GROWN,
        Code.CUP_SHRUNK,
    ),
    *(Code.PRESSURE_RAISED, Code.AIR_PUFF_RAISED, Code.FIELD_DEFECT, Code.FLAGGED_WHILE_MISFILED, Code.MYOPIC),
}
_GIVEN_BY_JUDGE = (Code.NO_CUPPING, Code.RISK_RAISED, Code.NOTCH, Code.LOW_CAVEAT, *FLAG_ANYWAY)


def at_threshold(found: Assessment, threshold: float, floors: Floors) -> Assessment:
    """Grade a photograph again with this threshold for `suspect`. The other thresholds stay as they are."""
    risk = found.glaucoma_probability
    if found.measures is None or risk is None:
        return found
    criteria = [(Grade.HIGH, reason) for reason in found.reason_codes if reason.code is Code.RISK_HIGH]
    if not criteria and not risk < threshold:
        criteria.append((Grade.SUSPECT, because(Code.RISK_RAISED, risk=as_risk(risk))))
    criteria += [(Grade.SUSPECT, reason) for reason in found.reason_codes if reason.code is Code.MYOPIC]
    verdict, named = judge(criteria, found.measures, floors), because(Code.CAMERA_THRESHOLD, risk=as_risk(threshold))
    reasons = (*verdict.reason_codes, *found.reasons_except(*_GIVEN_BY_JUDGE), named)
    return replace(found, grade=verdict.grade, reason_codes=reasons)


def thresholds_that_flag(assessments: Sequence[Assessment], codes: Collection[Code]) -> int:
    """Count the thresholds on offer, from the lowest, at which a study with these reasons would be flagged."""
    risk = max((found.glaucoma_probability or 0 for found in assessments), default=0)
    return len(ON_OFFER) if FLAG_ANYWAY.intersection(codes) else sum(risk >= each for each in ON_OFFER)
