"""What holds for every DICOM object: it conforms, it is filed under its source, and its UIDs are stable."""

import logging
import subprocess
from dataclasses import replace
from datetime import timedelta
from io import BytesIO

import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from screening.dicom.files import read_dataset
from screening.dicom.header import Kind
from screening.dicom.instance import read_instance
from screening.eye.terms import Action
from screening.reports.build import build_reports, build_withdrawal
from screening.reports.result import PhotographResult, Reference, Signature, Withdrawal
from screening.settings import ResultKind
from tests.support.assessments import assessment
from tests.support.dicom import as_jpeg, encode, photograph, sample_pixels
from tests.support.programs import require_program
from tests.support.reports import NOW, conformance_errors, photograph_result, result_of, study_result

OBJECTS = (ResultKind.SEG, ResultKind.SR, ResultKind.SUMMARY, ResultKind.PDF)
UIDS = {"StudyInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.3.4", "SOPInstanceUID": "1.2.3.4.5"}
TYPE_2 = ["PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate"]


def one_eye(grade="low", **attributes):
    return result_of([photograph_result(as_jpeg(sample_pixels(240), **UIDS | attributes), grade)])


def references(reports):
    return tuple(Reference(report.kind, report.uid, report.photograph_uid) for report in reports)


def every_object(result):
    reports = build_reports(result, OBJECTS)
    return reports + build_withdrawal(Withdrawal(result.header, references(reports), 2, NOW), [ResultKind.REJECTION])


def read(report):
    return dcmread(BytesIO(report.content))


def errors_in(reports):
    return [(report.kind, error) for report in reports for error in conformance_errors(report.content)]


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"SOPClassUID": uid.VLPhotographicImageStorage, "Modality": "XC", "NumberOfFrames": None},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage, "NumberOfFrames": None, "PixelSpacing": None},
        {"SOPClassUID": uid.MultiFrameTrueColorSecondaryCaptureImageStorage, "PixelSpacing": [0.05, 0.05]},
        {"SOPClassUID": uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage},
        {"PixelSpacing": [0, 0], "ImageLaterality": None, "SeriesInstanceUID": None},
        dict.fromkeys([*TYPE_2, "StudyTime", "ReferringPhysicianName", "Manufacturer", "SeriesNumber"]),
        {"PatientBirthDate": "00000000", "PatientSex": "U", "StudyDate": "2026.03.10", "StudyTime": "09:30:00"},
        {"PatientName": "Søndergård^Zoé"},
        {"PatientName": "O'Neil<b>&|~^=SUM(A1)", "PatientID": "../P|1"},
    ],
    ids=str,
)
def test_objects_conform_whatever_the_camera_wrote(attributes):
    assert errors_in(every_object(one_eye(**attributes))) == []


@pytest.mark.parametrize(
    "junk", [b"a\\b\\c ", b"\xff\xfe\x1b$B\x80", b"1=2=3=4^5^6^7^8^9 ", b"9" * 400, b"\0\0", b"-1"], ids=repr
)
@pytest.mark.parametrize("character_set", ["ISO_IR 192", ["", "ISO 2022 IR 87"]], ids=str)
def test_no_value_in_a_header_stops_the_reports(junk, character_set):
    source = as_jpeg(sample_pixels(240), SpecificCharacterSet=character_set)
    source = dcmread(BytesIO(encode(source)))
    for keyword in (*TYPE_2, *UIDS, "StudyTime", "IssuerOfPatientID", "InstitutionName", "OtherPatientIDsSequence"):
        vr = dictionary_VR(keyword).replace("SQ", "LO")
        source._dict[Tag(keyword)] = RawDataElement(Tag(keyword), vr, len(junk), junk, 0, False, True)
    written = BytesIO()
    source.save_as(written)
    sound = one_eye().photographs[0]
    result = result_of([replace(sound, header=read_dataset(written.getvalue()))], signature=Signature("R", NOW))
    assert [read(report).Modality for report in every_object(result)] == ["SEG", "SR", "OT", "DOC", "KO"]
    assert build_reports(result, [ResultKind.HL7])[0].content.count(b"\rPID|") == 1


def test_objects_of_a_multi_frame_photograph_refer_to_the_frame_that_was_graded():
    pixels = sample_pixels(240)
    reports = every_object(
        result_of([photograph_result(photograph(pixels, NumberOfFrames=2, PixelData=pixels.tobytes() * 2))])
    )
    assert errors_in(reports) == []
    for report in reports[:2]:
        assert {element.value for element in read(report).iterall() if element.keyword == "ReferencedFrameNumber"} == {
            1
        }


def test_a_signed_revision_conforms_and_names_what_it_supersedes():
    first = study_result()
    earlier = build_reports(first, OBJECTS)
    signature = Signature("Reader \\ Sample=" + "x" * 80, NOW, Action.REFER, "One\ttwo\x00\nthree \\ four")
    later = build_reports(replace(first, revision=2, supersedes=references(earlier), signature=signature), OBJECTS)
    assert errors_in(later) == []
    for before, after in zip(earlier, later, strict=True):
        if after.kind in (ResultKind.SR, ResultKind.PDF):
            (series,) = read(after).PredecessorDocumentsSequence[0].ReferencedSeriesSequence
            assert series.SeriesInstanceUID == read(before).SeriesInstanceUID
            assert [item.ReferencedSOPInstanceUID for item in series.ReferencedSOPSequence] == [before.uid]
        assert (before.uid == after.uid) == (after.kind is ResultKind.SEG)
        assert read(before).SeriesInstanceUID == read(after).SeriesInstanceUID


def test_an_ungradable_study_gets_every_object_but_a_seg():
    blurred = one_eye("ungradable").photographs[0]
    unreadable = PhotographResult(blurred.header, assessment("declined", "R", unreadable=True))
    bare = Dataset()
    bare.SOPInstanceUID = "1.2.3.4.6"
    angiogram = PhotographResult(bare, assessment("declined", None))
    reports = build_reports(result_of([blurred, unreadable, angiogram]), OBJECTS)
    assert [report.kind for report in reports] == [ResultKind.SR, ResultKind.SUMMARY, ResultKind.PDF]
    assert errors_in(reports) == []


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (None, "Sample^Patient"),
        ("ISO_IR 100", "Søndergård^Zoé"),
        ("ISO_IR 144", "Образец^Пациент"),
        ("ISO_IR 192", "عينة^مريض"),
        ("GB18030", "Yang^Ben=样^本"),
        (["", "ISO 2022 IR 87"], "Mihon^Hana=見本^花=みほん^はな"),
        (["ISO 2022 IR 13", "ISO 2022 IR 87"], "ﾐﾎﾝ^ﾊﾅ=見本^花"),
        (["", "ISO 2022 IR 149"], "Gyeon^Bon=견^본"),
    ],
)
def test_objects_keep_the_patient_the_study_and_the_character_set(character_set, name):
    other = Dataset()
    other.update({"PatientID": "OTHER-1", "TypeOfPatientID": "TEXT"})
    kept = {
        "PatientName": name,
        "IssuerOfPatientID": "CLINIC",
        "StudyDescription": "Fundus",
        "StudyTime": "093000.25",
        "OtherPatientIDsSequence": [other],
    }
    result = one_eye(SpecificCharacterSet=character_set, **kept)
    for dataset in map(read, every_object(result)):
        assert dataset.get("SpecificCharacterSet") == character_set
        for keyword in [*TYPE_2, *kept, "StudyInstanceUID"]:
            assert dataset[keyword].value == result.header[keyword].value


def test_a_reader_whom_the_character_set_cannot_spell_moves_the_report_to_utf_8():
    result = one_eye(SpecificCharacterSet="ISO_IR 100", PatientName="Søndergård^Zoé")
    (report,) = build_reports(replace(result, signature=Signature("見本 花", NOW)), [ResultKind.SR])
    document = read(report)
    assert document.SpecificCharacterSet == "ISO_IR 192"
    assert document.PatientName == "Søndergård^Zoé"
    assert document.VerifyingObserverSequence[0].VerifyingObserverName == "見本 花"


def with_name_as_sent(character_set, name):
    """A study whose patient's name is these very bytes, which pydicom could not have written."""
    source = dcmread(BytesIO(encode(as_jpeg(sample_pixels(240), SpecificCharacterSet=character_set))))
    source._dict[Tag("PatientName")] = RawDataElement(Tag("PatientName"), "PN", len(name), name, 0, False, True)
    source.save_as(written := BytesIO())
    return result_of([replace(one_eye().photographs[0], header=read_dataset(written.getvalue()))])


def as_dcmtk_reads(report, keyword):
    command = [require_program("dcmdump", "dcmtk"), "+U8", "+L", "+P", keyword, "-"]
    return subprocess.run(command, input=report.content, capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize(
    ("character_set", "sent", "name"),
    [
        ("ISO_IR 13", "ﾐﾎﾝ ﾊﾅ".encode("shift_jis") + b" ", "ﾐﾎﾝ ﾊﾅ"),
        (["", "ISO 2022 IR 58"], b"Yang^Ben=\x1b$)A\xd1\xf9^\x1b$)A\xb1\xbe", "Yang^Ben=样^本"),
    ],
)
def test_a_name_that_pydicom_cannot_write_in_its_character_set_moves_to_utf_8(character_set, sent, name):
    for dataset in map(read, every_object(with_name_as_sent(character_set, sent))):
        assert (dataset.SpecificCharacterSet, dataset.PatientName) == ("ISO_IR 192", name)


@pytest.mark.parametrize(
    ("character_set", "note"),
    [
        (["", "ISO 2022 IR 149"], "견본\n둘째"),
        (["", "ISO 2022 IR 144"], "Образец\nвторая"),
        (["ISO 2022 IR 100", "ISO 2022 IR 144"], "Образец\nвторая"),
        ("ISO_IR 144", "Образец\nвторая"),
    ],
)
def test_both_lines_of_a_note_are_read_back(character_set, note):
    result = replace(one_eye(SpecificCharacterSet=character_set), signature=Signature("A", NOW, note=note))
    (report,) = build_reports(result, [ResultKind.SR])
    assert note.replace("\n", "\r\n") in [each.value for each in read(report).iterall()]
    assert note.replace("\n", "\r\n") in as_dcmtk_reads(report, "TextValue")


@pytest.mark.parametrize("extension", ["ISO 2022 IR 87", "ISO 2022 IR 149", "ISO 2022 IR 100"])
def test_a_latin_1_sign_is_never_written_bare_where_the_first_repertoire_is_ascii(extension):
    result = one_eye(SpecificCharacterSet=["", extension])
    (report,) = build_reports(replace(result, signature=Signature("A", NOW, note="No rim over 30°")), [ResultKind.SR])
    assert (read(report).SpecificCharacterSet, "30°".encode() in report.content) == ("ISO_IR 192", True)


def test_identifiers_too_long_for_the_standard_are_kept_whole():
    result = one_eye(AccessionNumber="A" * 24, PatientID="P" * 70, StudyInstanceUID="1.02.3")
    for dataset in map(read, every_object(result)):
        assert (dataset.AccessionNumber, dataset.PatientID, dataset.StudyInstanceUID) == ("A" * 24, "P" * 70, "1.02.3")


def test_the_same_findings_have_the_same_uids_and_any_others_have_new_ones():
    def uids(result):
        return {report.uid for report in build_reports(result, [*OBJECTS, ResultKind.HL7])}

    first = uids(one_eye())
    assert len(first) == 5
    assert uids(replace(one_eye(), created_at=NOW + timedelta(days=1))) == first
    for other in (
        one_eye("high"),
        one_eye(PatientID="SAMPLE-2"),
        one_eye(IssuerOfPatientID="ELSEWHERE"),
        one_eye(PatientName="Sample^Corrected"),
    ):
        assert not uids(other) & first


def test_an_object_that_is_built_again_has_the_same_bytes():
    result = one_eye()
    first, again = (build_reports(result, OBJECTS) for _ in range(2))
    assert first == again


def test_each_kind_and_each_photographs_seg_has_a_series_of_its_own():
    objects = [read(report) for report in every_object(study_result())]
    assert len({dataset.SeriesInstanceUID for dataset in objects}) == 6
    assert [seg.SeriesDescription for seg in objects[:2]] == ["Disc and cup, right eye", "Disc and cup, left eye"]


def test_objects_routed_back_are_known_as_our_own():
    headers = [read_instance(report.content).header for report in every_object(one_eye())]
    assert {(each.kind, each.sent_from_here) for each in headers} == {(Kind.OTHER_MODALITY, True)}


def test_building_tells_no_log_or_warning_who_the_patient_is(caplog, recwarn):
    result = one_eye(PatientName="Mononym", PatientID="SECRET-7")
    with caplog.at_level(logging.DEBUG):
        every_object(result)
    said = caplog.text + "".join(str(warning.message) for warning in recwarn)
    assert "Mononym" not in said
    assert "SECRET-7" not in said


def test_a_rejection_note_lists_every_withdrawn_object_in_its_own_series():
    *objects, note = map(read, every_object(study_result()))
    assert note.ConceptNameCodeSequence[0].CodeValue == "113037"
    listed = {
        (series.SeriesInstanceUID, item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID)
        for series in note.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
        for item in series.ReferencedSOPSequence
    }
    assert listed == {(each.SeriesInstanceUID, each.SOPClassUID, each.SOPInstanceUID) for each in objects}


def test_objects_are_dated_in_their_sources_time_zone():
    for report in build_reports(study_result(TimezoneOffsetFromUTC="-0330"), OBJECTS):
        dataset = dcmread(BytesIO(report.content))
        assert (dataset.TimezoneOffsetFromUTC, dataset.ContentTime) == ("-0330", "061500")
