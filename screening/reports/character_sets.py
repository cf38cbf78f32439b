"""Choosing a result object's character set: its source's if that can hold all its text, and otherwise UTF-8."""

from io import BytesIO

from pydicom import DataElement, Dataset, config, dcmread
from pydicom.charset import convert_encodings, default_encoding
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

UTF_8 = "ISO_IR 192"


def character_set_for(dataset: Dataset, of_source: list[str]) -> list[str]:
    """Give the values of Specific Character Set. None are needed if the source has none and all text is ASCII."""
    if of_source == [UTF_8]:
        return of_source
    foreign = [each for each in dataset.iterall() if each.VR in CUSTOMIZABLE_CHARSET_VR and not _text(each).isascii()]
    return of_source if all(_survives(each, of_source) for each in foreign) else [UTF_8]


def _survives(element: DataElement, character_set: list[str]) -> bool:
    """Whether a whole value reads back as it was written. Each of its characters may do so while the value does not."""
    value = _text(element)
    # pydicom writes these with no escape sequence, which only it reads back: IR 58, and Latin-1 beside ASCII.
    latin = any("\x80" <= each <= "\xff" for each in value)
    if "ISO 2022 IR 58" in character_set or (latin and default_encoding in convert_encodings(character_set)):
        return False
    trial = Dataset()
    trial.SpecificCharacterSet = character_set
    trial.add(DataElement(element.tag, element.VR, value, validation_mode=config.IGNORE))
    trial.save_as(file := BytesIO(), implicit_vr=False, little_endian=True)
    return _text(dcmread(BytesIO(file.getvalue()), force=True)[element.tag]) == value.rstrip()


def _text(element: DataElement) -> str:
    return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value or "")
