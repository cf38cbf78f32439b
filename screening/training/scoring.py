"""Each row of a manifest, assessed and set beside what is known of it."""

from dataclasses import dataclass, field

import numpy as np

from screening.batch.assessing import Assessor, assess_path
from screening.eye.assessment import Assessment
from screening.eye.outline import CUP_LEVEL, RIM_LEVEL, NerveHead
from screening.eye.photograph import DecodedPhotograph
from screening.training.comparison import overlaps, radius_errors, ratios
from screening.training.manifest import Row
from screening.training.truth import majority, median_outlines, read_masks


@dataclass(frozen=True)
class Score:
    """`values` holds only what is known for this row. `experts` is their outline, for showing."""

    row: Row
    assessment: Assessment
    values: dict[str, float] = field(default_factory=dict)
    experts: NerveHead | None = None


def score_row(row: Row, analyzer: Assessor) -> Score:
    """Assess a row. If it is not graded, it has empty outlines and ranks as the highest risk."""
    assessed = assess_path(row.image, analyzer)
    found = assessed.assessment
    values: dict[str, float] = {"graded": found.grade.graded, "referred": found.grade != "low"}
    values["risk"] = 1 if found.glaucoma_probability is None else found.glaucoma_probability
    values["cdr"] = found.measures.vertical_cdr if found.measures else 1
    if row.glaucoma is not None:
        values["glaucoma"] = row.glaucoma
    if row.eye:
        values["eye_right"] = found.eye is row.eye and not found.eye_in_doubt
    if not row.has_experts_masks:
        return Score(row, found, values)
    if assessed.photograph is None:
        return Score(row, found, values | {"disc_dice": 0} | ({"cup_dice": 0} if row.has_cup else {}))
    against_experts, experts = _against_experts(row, assessed.photograph, found)
    return Score(row, found, values | against_experts, experts)


def _against_experts(row: Row, photograph: DecodedPhotograph, found: Assessment) -> tuple[dict[str, float], NerveHead]:
    truth = majority(read_masks(row, photograph.width, photograph.height))
    experts = median_outlines([truth])
    mask = found.nerve_head.mask(photograph.width, photograph.height) if found.nerve_head else np.zeros_like(truth)
    values = {f"disc_{name}": value for name, value in overlaps(mask, truth, RIM_LEVEL).items()}
    if not row.has_cup:
        return values, experts
    values |= {f"cup_{name}": value for name, value in overlaps(mask, truth, CUP_LEVEL).items()}
    (cdr, _, area), (true_cdr, _, true_area) = ratios(mask), ratios(truth)
    values |= {"true_cdr": true_cdr, "cdr_error": abs(cdr - true_cdr), "area_ratio_error": abs(area - true_area)}
    if found.nerve_head:
        values |= radius_errors(found.nerve_head, experts)
    if found.intervals:
        interval = found.intervals.vertical_cdr
        values |= {"covered": interval.low <= true_cdr <= interval.high, "interval_width": interval.high - interval.low}
    return values, experts
