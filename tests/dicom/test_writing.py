"""Our framing of attributes gives the very bytes that pydicom's data sets would."""

from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate

from screening.dicom.writing import CodedConcept, Encapsulated, as_file, texts_in

INSTANCE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "SOPInstanceUID": "1.2.3"}
WORDS = st.text(st.sampled_from("ab ^é見"), max_size=9)
VALUES = {
    "TextValue": WORDS,
    "PersonName": WORDS,
    "CodeMeaning": WORDS,
    "AcquisitionDateTime": st.none(),
    "Rows": st.integers(0, 65535),
    "NumericValue": st.integers(-9999, 9999).map(lambda number: number / 100),
    "GraphicData": st.lists(st.floats(0, 4096, width=32), min_size=2, max_size=5).map(tuple),
    "EncapsulatedDocument": st.binary(max_size=5),
}
TREES = st.recursive(
    st.fixed_dictionaries({}, optional=VALUES),
    lambda items: st.fixed_dictionaries({"ContentSequence": st.lists(items, max_size=3)}, optional=VALUES),
    max_leaves=6,
)


def as_dataset(attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        value = [as_dataset(item) for item in value] if isinstance(value, list) else value
        setattr(dataset, keyword, list(value) if isinstance(value, tuple) else value)
    return dataset


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(TREES, st.sampled_from([("ISO_IR 192",), ("GB18030",)]))
def test_any_tree_is_written_as_pydicom_writes_it(tree, character_set):
    attributes = tree | INSTANCE | {"SpecificCharacterSet": character_set}
    ours, theirs = as_file(attributes), as_dataset(attributes)
    theirs.file_meta = dcmread(BytesIO(ours)).file_meta
    theirs.save_as(file := BytesIO(), enforce_file_format=True)
    assert ours == file.getvalue()


@pytest.mark.parametrize(("value", "keyword"), [("X" * 16, "CodeValue"), ("X" * 17, "LongCodeValue")])
def test_a_concept_is_a_sequence_of_one_code(value, keyword):
    file = as_file(INSTANCE | {"ConceptCodeSequence": CodedConcept(value, "99TEST", "A meaning")})
    (item,) = dcmread(BytesIO(file)).ConceptCodeSequence
    assert item == as_dataset({keyword: value, "CodingSchemeDesignator": "99TEST", "CodeMeaning": "A meaning"})


def test_an_item_from_a_file_takes_the_character_set_of_its_new_parent():
    attributes = INSTANCE | {"OtherPatientIDsSequence": [as_dataset({"IssuerOfPatientID": "Sønderborg"})]}
    assert "Sønderborg" in texts_in(attributes)
    for name, encoding in (("ISO_IR 100", "latin-1"), ("ISO_IR 192", "utf-8")):
        assert "Sønderborg".encode(encoding) in as_file(attributes | {"SpecificCharacterSet": (name,)})


def test_encapsulated_pixels_have_no_stated_length():
    pixels = Encapsulated(encapsulate([b"frame"]))
    element = dcmread(BytesIO(as_file(INSTANCE | {"PixelData": pixels}, uid.JPEGBaseline8Bit)))["PixelData"]
    assert (element.value, element.is_undefined_length) == (pixels, True)
