"""One file's result as a line of JSON and as a row of a spreadsheet."""

from typing import Any

import msgspec

from screening.batch.assessing import Assessed
from screening.eye.assessment import RATIOS, Assessment
from screening.reports.measures import MEASURES, RISK

DIGITS = 4
ENDS = ("low", "high")
# The risk leads the figures, and each ratio is followed by the ends of its interval.
FIGURES = ["glaucoma_probability"] + [
    column
    for each in MEASURES
    if each.label != RISK
    for column in (each.name, *(f"{each.name}_{end}" for end in ENDS if each.name in RATIOS))
]
EXTENTS = {f"{part}_{axis}_px": (part, axis) for part in ("disc", "cup") for axis in ("height", "width")}
FOR_RESEARCH = (*EXTENTS, "expected_error", "prevalence")
COLUMNS = ("file", "grade", "eye", "eye_in_doubt", *FIGURES, "notches", "reasons", "model_version", *FOR_RESEARCH)


def as_record(assessed: Assessed, outlines: bool = False) -> dict[str, Any]:
    """Return a result as plain values for JSON. The outlines and the profile are long, so they are only on request."""
    found, photograph = assessed.assessment, assessed.photograph
    measures = msgspec.to_builtins(found.measures, enc_hook=float)
    if measures and not outlines:
        del measures["profile"]
    record = {
        "file": str(assessed.path),
        "grade": found.grade,
        "reasons": found.reasons,
        "reason_codes": msgspec.to_builtins(found.reason_codes),
        "eye": found.eye,
        "eye_in_doubt": found.eye_in_doubt,
        "vertical_cdr": found.measures and found.measures.vertical_cdr,
        "glaucoma_probability": found.glaucoma_probability,
        "prevalence": found.prevalence,
        "measures": measures,
        "intervals": msgspec.to_builtins(found.intervals, enc_hook=float),
        "width": photograph and photograph.width,
        "height": photograph and photograph.height,
        "model_version": found.model_version,
    }
    if outlines:
        record["outlines"] = msgspec.to_builtins(found.nerve_head, enc_hook=float)
    return {key: _rounded(value) for key, value in record.items()}


def as_row(assessed: Assessed) -> dict[str, Any]:
    found, file = assessed.assessment, str(assessed.path)
    notches = found.measures.notches if found.measures else ()
    return {
        # A spreadsheet would run a cell that starts like a formula. With ./ in front it is the same path.
        "file": f"./{file}" if file.lstrip().startswith(tuple("=+-@")) else file,
        "grade": found.grade,
        "eye": found.eye,
        "eye_in_doubt": found.eye_in_doubt,
        **_figures(found),
        "notches": "; ".join(f"{notch.sector} at {notch.clock_hour} o'clock" for notch in notches),
        "reasons": " ".join(found.reasons),
        "model_version": found.model_version,
        **{column: _extent(found, *which) for column, which in EXTENTS.items()},
        "expected_error": found.expected_error,
        "prevalence": found.prevalence,
    }


def _extent(found: Assessment, part: str, axis: str) -> float | None:
    """Return the height or the width of the disc or the cup, in the photograph's own pixels."""
    outline = getattr(found.nerve_head, part, None)
    return round(float(getattr(outline.bounds, axis)), 1) if outline else None


def _figures(found: Assessment) -> dict[str, Any]:
    values = {each.name: each.of(found) for each in MEASURES}
    values |= {f"{each.name}_{end}": getattr(each.interval(found), end, None) for each in MEASURES for end in ENDS}
    return {column: _rounded(values[column]) for column in FIGURES}


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return round(value, DIGITS) if isinstance(value, float) else value
