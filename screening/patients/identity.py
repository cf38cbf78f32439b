"""Whether two sets of details are one person's. Pure rules, shared by the service and `screening analyze`."""

import re
from dataclasses import asdict, replace
from difflib import SequenceMatcher
from functools import lru_cache

from screening.dicom.header import Demographics
from screening.store.search import folded_id, words_of

FIELD_NAMES = {
    "patient_id": "patient ID",
    "issuer": "issuer",
    "patient_name": "name",
    "birth_date": "birth date",
    "sex": "sex",
    "accession_number": "accession number",
}
# How alike two spellings must be, from 0 to 1: Smith and Smyth are 0.8, and Sean and Shaun 0.67.
RESPELT_NAME = 0.8
RESPELT_GIVEN_NAME = 0.6


def with_issuer(demographics: Demographics, issuer: str) -> Demographics:
    """Supply the issuer that a site's cameras leave out."""
    return replace(demographics, issuer=demographics.issuer or issuer)


def same_id(a: Demographics, b: Demographics) -> bool:
    """Return whether both have one issuer and one ID, in upper or lower case."""
    return (folded_id(a.patient_id), a.issuer) == (folded_id(b.patient_id), b.issuer)


def doubts(a: Demographics, b: Demographics) -> list[str]:
    """Name what suggests that two records under one ID are two people. A blank or a respelling does not."""
    return [FIELD_NAMES[field] for field in doubtful_fields(a, b)]


def doubtful_fields(a: Demographics, b: Demographics) -> list[str]:
    """List the fields that `doubts` names."""
    differs = {
        "patient_name": _names_differ(a, b),
        "birth_date": bool(a.birth_date and b.birth_date and a.birth_date != b.birth_date),
        "sex": bool(a.sex and b.sex and a.sex != b.sex),
    }
    return [field for field, differing in differs.items() if differing]


def one_person(a: Demographics, b: Demographics) -> bool:
    """Whether two visits are one person's. A blank ID matches nothing."""
    return bool(a.patient_id) and same_id(a, b) and not doubts(a, b)


def one_sitting(a: Demographics, b: Demographics) -> bool:
    """Whether two photographs under one study UID are one person's. With no ID, the surnames must agree too."""
    return same_id(a, b) and not doubts(a, b) and (bool(a.patient_id) or not surnames_differ(a, b))


def is_correction(before: Demographics, after: Demographics) -> bool:
    """Whether one photograph, sent again, has a detail put right, as against being given to someone else."""
    return same_id(before, after) and len(doubts(before, after)) <= 1


def one_slip(before: Demographics, after: Demographics) -> bool:
    """Whether at most one of the ID, name, birth date and sex is another, so that both may well mean one person."""
    return len(doubts(before, after)) + (not same_id(before, after)) <= 1


def surnames_differ(a: Demographics, b: Demographics) -> bool:
    first, second = _words(a.patient_name, 0), _words(b.patient_name, 0)
    return bool(first and second) and not _share(first, _words(b.patient_name), RESPELT_NAME)


def contradictions(known: Demographics, new: Demographics) -> list[str]:
    """Name the fields that both give, and differently. Case, accents and punctuation in a name are no difference."""
    before, after = _plain(known), _plain(new)
    return [name for name in before if before[name] and after[name] and before[name] != after[name]]


def overridden(typed: Demographics, known: Demographics) -> list[str]:
    """Name what someone typed that would be lost if the known demographics were used in its place.

    A part of the known name, such as the family name alone, is not lost.
    """
    words = words_of(typed.patient_name)
    within = set(words) <= set(words_of(known.patient_name)) or _spelling(typed) == _spelling(known)
    lost = ["name"] if known.patient_name and not within else []
    return list(dict.fromkeys(lost + doubts(typed, known)))


def filled_in(known: Demographics, new: Demographics) -> Demographics:
    """Fill the blanks in what is known."""
    given = _plain(known)
    return replace(known, **{name: value for name, value in asdict(new).items() if value and not given[name]})


def _plain(demographics: Demographics) -> dict[str, object]:
    return asdict(demographics) | {"patient_name": _spelling(demographics)}


def _spelling(demographics: Demographics) -> str:
    return "".join(words_of(demographics.patient_name))


def _names_differ(a: Demographics, b: Demographics) -> bool:
    """Whether the names share no word, or the given names are wholly unlike, as those of twins are."""
    first, second = _words(a.patient_name), _words(b.patient_name)
    if not (first and second) or _spelling(a) == _spelling(b):
        return False
    born_alike = a.birth_date is not None and a.birth_date == b.birth_date
    if not _share(_without_initials(first), _without_initials(second), RESPELT_NAME if born_alike else 1):
        return True
    given, other_given = _words(a.patient_name, 1), _words(b.patient_name, 1)
    shortened = any(x.startswith(y) or y.startswith(x) for x in given for y in other_given)
    swapped = given & second or other_given & first
    return bool(given and other_given) and not (shortened or swapped or _share(given, other_given, RESPELT_GIVEN_NAME))


@lru_cache(4096)
def _words(name: str, component: int | None = None) -> frozenset[str]:
    """List the words of a name, or of its family (0) or given (1) part. Titles are left out (PS3.5 6.2.1)."""
    chosen = slice(3) if component is None else slice(component, component + 1)
    parts = [part for script in name.split("=") for part in script.split("^")[chosen]]
    run_together = {"".join(words_of(word)) for part in parts for word in (part, *re.split(r"[\s,]", part))}
    return frozenset(word for part in parts for word in words_of(part)).union(run_together) - {""}


def _without_initials(words: frozenset[str]) -> frozenset[str]:
    return frozenset(word for word in words if len(word) > 1 or not word.isascii()) or words


def _share(first: frozenset[str], second: frozenset[str], alike: float) -> bool:
    ratios = (SequenceMatcher(None, x, y).ratio() for x in first for y in second)
    return bool(first & second) or (alike < 1 and any(ratio >= alike for ratio in ratios))
