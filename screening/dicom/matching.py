"""Matching a C-FIND's keys against an entity, and writing the answer (PS3.4 C.2.2.2 and K.4.1)."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeAlias

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag

from screening.dicom.instance import parse_date
from screening.errors import ScreeningError

Entity: TypeAlias = Mapping[str, "str | Sequence[Entity]"]
"""Attributes by keyword. A sequence is a list of entities."""

Test = Callable[[str], bool]
MAX_KEYS, MAX_KEY_LENGTH = 500, 1024


@dataclass(frozen=True)
class Key:
    """An attribute that a query asks for. It has a `test` if it must match, and `keys` if it is a sequence."""

    tag: int
    vr: str
    keyword: str
    value: str = ""
    test: Test | None = None
    keys: tuple["Key", ...] = ()


def keys_of(query: Dataset) -> tuple[Key, ...]:
    """Read a query's keys. Raises ScreeningError for one that is malformed or past a limit."""
    for count, _ in enumerate(query.iterall()):
        if count == MAX_KEYS:
            raise ScreeningError(f"The query has more than {MAX_KEYS} keys.")
    return tuple(_keys(query))


def matches(keys: Sequence[Key], entity: Entity) -> bool:
    """Return whether an entity meets every key. A key for an attribute that it does not have is passed over."""
    for key in keys:
        value = entity.get(key.keyword)
        if isinstance(value, str):
            if key.test and not key.test(value):
                return False
        elif value is not None and not any(matches(key.keys, item) for item in value or [_blank(key.keys)]):
            return False
    return True


def answer(keys: Sequence[Key], entity: Entity) -> Dataset:
    """Give the attributes that were asked for. A sequence key with no keys in it asks for the whole sequence."""
    elements: dict[BaseTag, DataElement | RawDataElement] = {}
    for key in keys:
        value = entity.get(key.keyword) or None
        held = [answer(key.keys or _all_of(item), item) for item in value] if isinstance(value, list) else value
        element = DataElement(key.tag, key.vr, held, validation_mode=config.IGNORE)
        elements[element.tag] = element
    return Dataset(elements)


def find_key(keys: Sequence[Key], keyword: str) -> Key:
    """Give the key for an attribute, or an empty one if the query has none."""
    return next((key for key in keys if key.keyword == keyword), Key(0, "UN", keyword))


def date_range(written: str) -> tuple[date, date]:
    """Read a date or a range of dates. An end that is left open is the earliest or the latest date."""
    first, dash, last = written.partition("-")
    earliest = parse_date(first) if first else date.min
    latest = (parse_date(last) if last else date.max) if dash else earliest
    if not (earliest and latest):
        raise ScreeningError("A date is not like 20260311 or 20260311-20260318.")
    return earliest, latest


def time_range(written: str) -> tuple[str, str]:
    """Read a time or a range of times, as HHMMSS. A time that stops at its hour or minute covers all of that."""
    first, dash, last = written.replace(":", "").partition("-")
    if not all(re.fullmatch(r"(\d\d){0,3}(\.\d*)?", each) for each in (first, last)):
        raise ScreeningError("A time is not like 0930 or 0900-1200.")
    return first[:6].ljust(6, "0"), (last if dash else first)[:6].ljust(6, "9")


def _keys(query: Dataset) -> Iterator[Key]:
    for element in query:
        if element.tag.is_private or not element.keyword or element.keyword == "SpecificCharacterSet":
            continue
        vr = dictionary_VR(element.tag)[:2]
        if vr == "SQ":
            item = element.value[0] if element.VR == "SQ" and element.value else Dataset()
            yield Key(element.tag, vr, element.keyword, keys=tuple(_keys(item)))
            continue
        values = element.value if isinstance(element.value, MultiValue) else [element.value]
        texts = [text for each in values if each and (text := str(each).strip())]
        if sum(map(len, texts)) > MAX_KEY_LENGTH:
            raise ScreeningError(f"A key has more than {MAX_KEY_LENGTH} characters.")
        if not texts or "*" in texts:
            yield Key(element.tag, vr, element.keyword)
        else:
            yield Key(element.tag, vr, element.keyword, "\\".join(texts), _any([_test(vr, each) for each in texts]))


def _any(tests: list[Test]) -> Test:
    return lambda value: any(test(value) for test in tests)


def _test(vr: str, wanted: str) -> Test:
    if vr == "DA":
        first, last = (day.isoformat().replace("-", "") for day in date_range(wanted))
        return lambda value: first <= value <= last
    if vr == "TM":
        first, last = time_range(wanted)
        return lambda value: first <= value <= last
    if vr == "PN":
        return _name_test(wanted)
    if vr == "UI":
        return lambda value: value == wanted
    return _wildcard_test(wanted)


def _wildcard_test(wanted: str) -> Test:
    # fnmatch's expressions never backtrack without bound, however many asterisks there are.
    pattern = re.compile(fnmatch.translate(wanted.replace("[", "[[]")))
    return lambda value: bool(pattern.match(value))


def _name_test(wanted: str) -> Test:
    """Match a name in any of its scripts, whatever its case and accents. Empty components at its end do not count."""
    wanted = _plain(next(filter(None, wanted.split("=")), "")).rstrip("^")
    components, test = wanted.count("^") + 1, _wildcard_test(wanted or "*")

    def name_test(name: str) -> bool:
        for script in _plain(name).split("="):
            written = script.rstrip("^")
            if test(written + "^" * (components - 1 - written.count("^"))):
                return True
        return False

    return name_test


def _plain(text: str) -> str:
    if not text.isascii():
        text = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return text.casefold()


def _blank(keys: Sequence[Key]) -> Entity:
    return {key.keyword: "" for key in keys}


def _all_of(entity: Entity) -> list[Key]:
    return [Key(tag_for_keyword(keyword) or 0, dictionary_VR(keyword), keyword) for keyword in entity]
