"""Saying in plain words why a request's fields were refused."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from screening.web.rendering import day

MOST_FAULTS = 3
NOT_A_DATE = "is not a date. Write it as year, month and day, such as 1958-04-17"
# By the start of the type that pydantic gives the fault. The first match is used.
PROBLEMS = {
    "missing": "is missing",
    "extra_forbidden": "is not a field that this takes",
    "greater_than_equal": "must be at least {ge}",
    "greater_than": "must be more than {gt}",
    "less_than_equal": "must be at most {le}",
    "less_than": "must be less than {lt}",
    "string_too_long": "can have at most {max_length} characters",
    "string_too_short": "must have at least {min_length} characters",
    "string_pattern": "has a character that it cannot hold",
    "string_type": "must be text",
    "too_long": "can have at most {max_length} items",
    "too_short": "must have at least {min_length} items",
    "int_": "must be a whole number",
    "float_": "must be a number",
    "finite_number": "must be a number",
    "bool_": "must be true or false",
    "date_": NOT_A_DATE,
    "enum": "must be {expected}",
    "literal_error": "must be {expected}",
    "json_invalid": "is not valid JSON",
}
DATE_PROBLEMS = {
    "greater_than_equal": "must be {ge} or later. Check the year",
    "greater_than": "must be after {gt}. Check the year",
    "less_than_equal": "must be {le} or earlier. Check the year",
    "less_than": "must be before {lt}. Check the year",
}


def explain(faults: Sequence[Mapping[str, Any]], for_a_person: bool) -> str:
    """Write a sentence for each fault. A person is given the field's name in words, and a program its key."""
    return " ".join(_sentence(fault, for_a_person) for fault in faults[:MOST_FAULTS])


def _sentence(fault: Mapping[str, Any], for_a_person: bool) -> str:
    path = fault["loc"][:1] if fault["type"] == "json_invalid" else fault["loc"][1:] or fault["loc"]
    problem = _problem(fault["type"], fault.get("ctx", {}))
    own_words = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if not for_a_person:
        return f"{'.'.join(map(str, path))}: {f'It {problem}' if problem else own_words}."
    words = [word for part in path if isinstance(part, str) for word in part.split("_")]
    label = " ".join(word.upper() if word in ("id", "uid", "cdr", "iop") else word for word in words)
    return f"The {label} {problem}." if problem else f"{own_words}."


def _problem(kind: str, context: Mapping[str, Any]) -> str | None:
    if kind in DATE_PROBLEMS and isinstance(limit := next(iter(context.values())), str | date):
        return DATE_PROBLEMS[kind].format_map(dict.fromkeys(context, day(date.fromisoformat(str(limit)[:10]))))
    return next((words.format_map(context) for start, words in PROBLEMS.items() if kind.startswith(start)), None)
