"""docs/safety.md names a test for each hazard. A link's text is the test's name, written as a sentence."""

import ast
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/safety.md"


def functions_in(path):
    return {letters_of(node.name) for node in ast.parse(path.read_text()).body if isinstance(node, ast.FunctionDef)}


def letters_of(name):
    return re.sub(r"[\W_]", "", name.lower())


def test_each_hazard_has_a_control_and_names_tests_that_exist():
    lines = PAGE.read_text().partition("\n## Hazards")[2].splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")]
    hazards = [row for row in rows if row[0] not in ("Hazard", "---")]
    assert len(hazards) > 50
    for hazard, control, shown_by in hazards:
        named = re.findall(r"\[([^]]+)\]\(([^)]+)\)", shown_by)
        assert control, hazard
        assert named, hazard
        for words, path in named:
            assert letters_of(f"test {words}") in functions_in(PAGE.parent / path), hazard
