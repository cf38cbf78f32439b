from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screening.dicom.header import Demographics
from screening.patients.identity import doubts, one_person, one_sitting

BORN = date(1960, 3, 1)


def person(name, born=BORN, sex="F", patient_id="1"):
    return Demographics(patient_id, "", name, born, sex)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (person("Müller^Zoë"), person("MULLER^ZOE^^^")),
        (person("Müller^Zoë"), person("Mueller^Zoe")),
        (person("O'Brien^Mary-Jo", None), person("OBrien^Mary Jo")),
        (person("Smith^Jon"), person("Smyth^John")),
        (person("Smith^Catherine", None), person("Smith^Katherine", None)),
        (person("Smith^C"), person("Smith^Catherine^Ann^Dr")),
        (person("Smith^Mary"), person("Jones^Mary")),
        (person("Smith^Mary"), person("Mary^Smith")),
        (person("Smith^Mary"), person("Mary Smith")),
        (person("Smith^Mary"), person("", None, "")),
        (person("Yamada^Taro=山田^太郎"), person("山田^太郎")),
    ],
)
def test_a_respelling_a_blank_or_a_new_surname_is_one_person(a, b):
    assert one_person(a, b)
    assert one_sitting(b, a)


@pytest.mark.parametrize(
    ("other", "differences"),
    [
        (person("Smith^Mary", date(1960, 1, 3)), ["birth date"]),
        (person("Smith^Mary", sex="M"), ["sex"]),
        (person("Jones^Edith"), ["name"]),
        (person("Smith^Edith"), ["name"]),
        (person("Jones^M"), ["name"]),
        (person("Brandt^Ben^^Mrs", date(1947, 1, 1), "M"), ["name", "birth date", "sex"]),
    ],
)
def test_another_birth_date_sex_or_name_is_in_doubt(other, differences):
    assert doubts(person("Smith^Mary^^Mrs"), other) == differences


def test_a_blank_id_matches_no_other_visit_and_needs_the_surname_within_one():
    nameless = person("Smith^Mary", patient_id="")
    assert not one_person(nameless, nameless)
    assert one_sitting(nameless, person("Smyth^Mary", patient_id=""))
    assert not one_sitting(nameless, person("Jones^Mary", patient_id=""))


people = st.builds(
    person, st.text("abé^= '山", max_size=12), st.sampled_from([None, BORN, date(2000, 1, 1)]), st.sampled_from("FM")
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(people, people)
def test_the_rule_is_symmetric_and_everyone_is_themselves(a, b):
    assert doubts(a, b) == doubts(b, a)
    assert one_person(a, a)
