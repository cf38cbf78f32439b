"""The words by which a study is found, whatever their case or accents."""

import re
import unicodedata

LONGEST_TERM = 64
BETWEEN_NAMES = r"[\s,^=]"

# Letters that Unicode does not take apart into a base and an accent, as people type them without the key.
PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)


def words_of(text: str) -> list[str]:
    """Split text into runs of letters and digits, in lower case and without accents."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.category(c).startswith("M"))
    return [word[:LONGEST_TERM] for word in re.findall(r"[^\W_]+", bare.casefold().translate(PLAIN_LETTERS))]


def folded_id(patient_id: str) -> str:
    """Give the form in which patient IDs are compared. People type them in either case."""
    return patient_id.casefold()


def terms_of(name: str, patient_id: str, accession: str) -> set[str]:
    """Give a study's terms: each word, and words run together, so that "obrien" finds O'Brien and "ab12" AB-12."""
    terms: set[str] = set()
    for text in (*name.split("="), *re.split(r"[\^=]", name), *re.split(BETWEEN_NAMES, name), patient_id, accession):
        words = words_of(text)
        terms.update(words, [_run_together(words)])
    # People leave out an ID's letters, and perhaps its leading zeros.
    for digits in re.findall(r"[0-9]{1,64}", f"{patient_id} {accession}"):
        terms.update([digits, digits.lstrip("0")])
    return terms - {""}


def prefixes_of(search: str) -> set[str]:
    """Split a search into prefixes. A study is found if each begins one of its terms."""
    return {_run_together(words_of(part)) for part in re.split(BETWEEN_NAMES, search)} - {""}


def _run_together(words: list[str]) -> str:
    return "".join(words)[:LONGEST_TERM]
