from datetime import date, datetime

import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from screening.dicom.bounds import UnreadableError
from screening.dicom.files import read_dataset
from screening.dicom.header import Kind
from screening.dicom.identity import MANUFACTURER, MODEL_NAME
from screening.dicom.instance import read_instance
from tests.support.dicom import as_jpeg, coded, encode, photograph, picture_bytes, sample_pixels

OURS = {"Manufacturer": MANUFACTURER, "ManufacturerModelName": MODEL_NAME}

PIXELS = sample_pixels(64)


def header_of(**attributes):
    return read_instance(encode(photograph(PIXELS, **attributes))).header


def test_the_header_gives_the_patient_the_study_and_the_camera():
    header = header_of(StudyInstanceUID="1.2.3", IssuerOfPatientID="CLINIC", StationName="ROOM 2", PatientID=" 007 ")
    assert (header.kind, header.study_uid, header.eye) == (Kind.PHOTOGRAPH, "1.2.3", "L")
    assert (header.patient_id, header.issuer, header.patient_name) == ("007", "CLINIC", "Sample^Patient")
    assert (header.birth_date, header.sex, header.accession_number) == (date(1960, 3, 1), "F", "ACC-1")
    assert header.taken_at == datetime.fromisoformat("2026-03-10 09:30")
    assert header.camera == "Sample Optics Fundus 1 (ROOM 2)"


@pytest.mark.parametrize(
    ("image", "series", "eye"),
    [("R", "L", "R"), (None, "R", "R"), ("", "L", "L"), ("OD", None, "R"), ("left", None, "L"), ("B", "L", None)],
)
def test_the_eye_is_the_images_or_else_the_series(image, series, eye):
    assert header_of(ImageLaterality=image, Laterality=series).eye == eye


def test_the_eye_may_be_only_in_a_code():
    region = coded("5665001", "SCT", "Retina")
    region[0].AnatomicRegionModifierSequence = coded("G-A100", "SRT", "Right")
    assert header_of(ImageLaterality=None, AnatomicRegionSequence=region).eye == "R"
    assert header_of(ImageLaterality=None).eye is None


@pytest.mark.parametrize(
    ("spelling", "born"),
    [("1960.03.01", date(1960, 3, 1)), ("1960-03-01", date(1960, 3, 1))]
    + [(spelling, None) for spelling in ("01/03/1960", "01031960", "00000000", "19600231", "", None)],
)
def test_a_date_is_read_or_left_out_but_never_guessed(spelling, born):
    assert header_of(PatientBirthDate=spelling).birth_date == born


def test_without_a_study_date_the_pictures_own_is_used():
    header = header_of(StudyDate=None, ContentDate="", AcquisitionDateTime="20250102030405.6+0100")
    assert header.taken_at == datetime.fromisoformat("2025-01-02 03:04:05")


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        ("ISO_IR 144", "Образец^Анна"),
        ("ISO_IR 192", "نموذج^مريض"),
        ("GB18030", "Yang^Ben=样^本"),
        (["", "ISO 2022 IR 87"], "Mihon^Hanako=見本^花子"),
        (["", "ISO 2022 IR 149"], "Gyeon^Bon=견^본"),
    ],
)
def test_names_are_read_in_their_character_set(character_set, name):
    assert header_of(SpecificCharacterSet=character_set, PatientName=name).patient_name == name


@pytest.mark.parametrize(
    ("right", "wrong"), [("ISO_IR 192", b"UTF-8     "), ("ISO_IR 192", b"iso ir 192"), ("ISO_IR 100", b"WINDOWS   ")]
)
def test_a_misspelt_character_set_is_put_right(right, wrong):
    file = encode(photograph(PIXELS, SpecificCharacterSet=right, PatientName="Müller^Zoë"))
    file = file.replace(right.encode(), wrong)
    assert read_instance(file).header.patient_name == "Müller^Zoë"
    assert (read_dataset(file).SpecificCharacterSet, read_dataset(file).PatientName) == (right, "Müller^Zoë")


def test_text_is_fit_for_any_database():
    header = header_of(PatientName="Sam\0ple\r\n", PatientID="A\\B", AccessionNumber="9" * 1000)
    assert (header.patient_name, header.patient_id, len(header.accession_number)) == ("Sample", "A\\B", 255)


def test_an_attribute_that_cannot_be_parsed_is_as_if_absent():
    file = encode(photograph(PIXELS, PixelSpacing=["0.125", "0.125"], ExposureTime=1234))
    file = file.replace(b"0.125", b"0,125").replace(b"IS\4\x001234", b"FD\4\x001234")
    assert read_instance(file).header.kind is Kind.PHOTOGRAPH
    assert "ExposureTime" not in read_dataset(file)


@pytest.mark.parametrize(
    ("attributes", "kind"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "", "ICG"]}, Kind.OTHER_PICTURE),
        ({"SOPClassUID": uid.OphthalmicTomographyImageStorage, "Rows": 65535, "Columns": 65535}, Kind.OTHER_MODALITY),
        ({"Modality": "OPT"}, Kind.PHOTOGRAPH),
        ({"SOPClassUID": "1.2.3.4", "StudyInstanceUID": None}, Kind.OTHER_MODALITY),
        (OURS | {"SOPClassUID": uid.SecondaryCaptureImageStorage}, Kind.OTHER_MODALITY),
        (OURS, Kind.PHOTOGRAPH),
    ],
)
def test_what_is_not_ours_is_told_apart(attributes, kind):
    assert header_of(**attributes).kind is kind


@pytest.mark.parametrize("study_uid", [None, "", "1." * 40, ["1.2", "1.3"]])
def test_a_photograph_with_no_study_to_go_under_is_refused(study_uid):
    with pytest.raises(UnreadableError, match="Study Instance UID"):
        header_of(StudyInstanceUID=study_uid)


def test_a_photograph_whose_two_class_uids_disagree_is_not_dropped():
    before, right, after = encode(photograph(PIXELS)).rpartition(uid.OphthalmicPhotography8BitImageStorage.encode())
    file = before + right.replace(b"77", b"78") + after
    assert read_instance(file).header.kind is Kind.PHOTOGRAPH
    assert read_dataset(file).SOPClassUID == right.decode()


def test_the_fingerprint_follows_the_pixels_and_nothing_else():
    def fingerprint(dataset):
        return read_instance(encode(dataset)).fingerprint

    stream = picture_bytes(PIXELS)
    syntaxes = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian
    assert len({fingerprint(photograph(PIXELS, syntax, PatientID=syntax)) for syntax in syntaxes}) == 1
    assert len({fingerprint(as_jpeg(PIXELS, PixelData=encapsulate([stream], count))) for count in (1, 3)}) == 1
    assert fingerprint(photograph(PIXELS)) != fingerprint(photograph(PIXELS[::-1]))
    assert fingerprint(as_jpeg(PIXELS)) != fingerprint(as_jpeg(PIXELS[::-1]))
