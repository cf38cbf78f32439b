"""The one list of an eye's measures, with the label, format and code of each.

The study page prints all the `figures`, and the PDF only the leading ones. The SR, HL7 and FHIR carry each measure that
has a code, and the CSV has a column for each.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from screening.eye.assessment import Assessment, Interval
from screening.eye.grades import as_risk
from screening.eye.measures import QUADRANTS, Measures

ABSENT = "–"
RATIO, NO_UNITS, DEGREES, MILLIMETRE, SQUARE_MILLIMETRE = "{ratio}", "1", "deg", "mm", "mm2"
# The labels of the figures that are also shown by themselves.
VERTICAL_CDR, NARROWEST_RIM, DDLS = "Vertical cup-to-disc ratio", "Narrowest rim", "DDLS stage"
RIM_WIDTHS, RIM_AREAS, RISK = "Rim width, I / S / N / T", "Rim area, I / S / N / T", "Estimated risk of glaucoma"
RIM_RULES, NOTCH, NO_RIM = "Order of rim widths", "Notch", "No rim over"
AREA_RATIO, DISC_SIZE = "Cup-to-disc area ratio", "Disc diameter and area"
# What a specialist reads first, in that order.
LEADING = (VERTICAL_CDR, NARROWEST_RIM, NO_RIM, NOTCH, DDLS, AREA_RATIO, DISC_SIZE, RISK)


class Measure(NamedTuple):
    """One value of an assessment. Measures with the same label are printed together, as one figure."""

    name: str  # its column in the CSV
    source: str  # its path in an assessment
    label: str
    form: Callable[[Any], str]
    code: tuple[str, str] | None = None  # a value and its meaning: DICOM's if the value is a number, and else ours
    unit: str = RATIO  # in UCUM

    def of(self, assessment: Assessment) -> Any:
        """Return its value, or None if the photograph was not graded or the value is withheld."""
        return reduce(lambda whole, part: whole and getattr(whole, part), self.source.split("."), assessment)

    def interval(self, assessment: Assessment) -> Interval | None:
        return getattr(assessment.intervals, self.name, None)


def _measure(name: str, label: str, code: tuple[str, str], form: str = "{:.2f}", unit: str = RATIO) -> Measure:
    return Measure(name, f"measures.{name}", label, form.format, code, unit)


def _quadrants(name: str, label: str, meaning: str) -> Iterator[Measure]:
    for side in QUADRANTS:
        code = f"{name}_{side[0]}".upper(), f"{meaning}, {side}"
        yield Measure(f"{name}_{side}", f"measures.{name}.{side}", label, "{:.2f}".format, code)


def _rule(name: str, rule: str) -> Measure:
    return Measure(name, f"measures.{name}", RIM_RULES, lambda holds: f"{rule} {'holds' if holds else 'fails'}")


def _size(name: str, label: str, code: tuple[str, str], unit: str = SQUARE_MILLIMETRE) -> Measure:
    form = f"{{:.2f}} {unit.replace('2', '²')}"
    return Measure(f"nominal_{name}_{unit}", f"measures.sizes.{name}", label, form.format, code, unit)


MEASURES = (
    _measure("vertical_cdr", VERTICAL_CDR, ("131257", "Cup to disc ratio vertical")),
    _measure("horizontal_cdr", "Horizontal cup-to-disc ratio", ("131258", "Cup to disc ratio horizontal")),
    _measure("cup_area_ratio", AREA_RATIO, ("131256", "Cup to disc area ratio")),
    _measure("rim_area_ratio", "Rim-to-disc area ratio", ("RIM_AREA_RATIO", "Rim to disc area ratio")),
    *_quadrants("rim_width", RIM_WIDTHS, "Rim width ratio"),
    *_quadrants("rim_area", RIM_AREAS, "Rim area ratio"),
    _rule("isnt", "ISNT"),
    _rule("ist", "IST"),
    _rule("inferior_over_superior", "IS"),
    _measure("narrowest_rim", NARROWEST_RIM, ("NARROWEST_RIM", "Narrowest rim to disc ratio")),
    _measure(
        "narrowest_clock_hour",
        NARROWEST_RIM,
        ("NARROWEST_HOUR", "Clock hour of the narrowest rim"),
        "{} o'clock",
        NO_UNITS,
    ),
    _measure("polar_rim", "Narrowest rim at a pole", ("POLAR_RIM", "Narrowest rim to disc ratio at a pole")),
    _measure("rimless_degrees", NO_RIM, ("RIMLESS", "Angle without rim"), "{}°", DEGREES),
    _measure("ddls", DDLS, ("DDLS", "Disc Damage Likelihood Scale stage"), "{}", NO_UNITS),
    _size("disc_diameter", DISC_SIZE, ("DISC_DIAMETER", "Vertical disc diameter"), MILLIMETRE),
    _size("disc_area", DISC_SIZE, ("131262", "Optic disc area")),
    _size("cup_area", "Cup and rim area", ("131261", "Optic cup area")),
    _size("rim_area", "Cup and rim area", ("131259", "Neuroretinal rim area")),
    Measure(
        "glaucoma_probability",
        "glaucoma_probability",
        RISK,
        lambda risk: as_risk(risk).capitalize(),
        ("PROBABILITY", "Probability of glaucoma"),
        NO_UNITS,
    ),
    Measure(
        "prevalence",
        "prevalence",
        RISK,
        lambda share: f"{percent(share)} prevalence",
        ("PREVALENCE", "Prevalence of glaucoma that the probability assumes"),
        NO_UNITS,
    ),
)
SEPARATORS = {RIM_WIDTHS: " / ", RIM_AREAS: " / ", NARROWEST_RIM: " at ", RISK: " at "}


def figures(assessment: Assessment) -> dict[str, str]:
    """Return an eye's printed figures, by label. There are none if it was not graded, and no sizes without a scale."""
    if (measures := assessment.measures) is None:
        return {}
    parts: dict[str, list[str]] = {}
    for measure in MEASURES:
        if (value := measure.of(assessment)) is not None:
            interval = measure.interval(assessment)
            spread = f"  ({interval.low:.2f}–{interval.high:.2f})" if interval else ""
            parts.setdefault(measure.label, []).append(measure.form(value) + spread)
        elif measure.label in (RIM_WIDTHS, RIM_AREAS) or measure.name == "glaucoma_probability":
            parts.setdefault(measure.label, []).append(ABSENT)
        if measure.label == RIM_RULES:
            parts[NOTCH] = [notches(measures) or "None found"]
    if not (measures.sizes and measures.sizes.calibrated):
        parts[DDLS].append("for an average disc")
        for label in {each.label for each in MEASURES if each.unit == SQUARE_MILLIMETRE} & parts.keys():
            parts[label].append("nominal")
    return {label: SEPARATORS.get(label, ", ").join(texts) for label, texts in parts.items()}


def leading_figures(assessment: Assessment) -> dict[str, str]:
    """The figures that a specialist reads first. A notch and a missing rim are among them only where there is one."""
    if (measures := assessment.measures) is None:
        return {}
    every, present = figures(assessment), {NOTCH: measures.notches, NO_RIM: measures.rimless_degrees}
    return {label: every[label] for label in LEADING if label in every and present.get(label, True)}


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def rim_rules(measures: Measures) -> str:
    rules = ((each, getattr(measures, each.name)) for each in MEASURES if each.label == RIM_RULES)
    return ", ".join(rule.form(holds) for rule, holds in rules if holds is not None)


def notches(measures: Measures) -> str:
    return ", ".join(f"{notch.sector} at {notch.clock_hour} o'clock" for notch in measures.notches).capitalize()
