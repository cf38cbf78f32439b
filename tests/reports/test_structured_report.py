import re
import subprocess
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import highdicom as hd
import numpy as np
import pytest
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code

from screening.eye.terms import LOW_CAVEAT, NOT_A_DEVICE, Action, Eye
from screening.reports import codes
from screening.reports.build import build_reports
from screening.reports.result import Signature
from screening.settings import ResultKind
from tests.support.dicom import as_jpeg, sample_pixels
from tests.support.programs import require_program
from tests.support.reports import NOW, content_items, photograph_result, result_of, study_result, vertical_cdrs


def report_of(result):
    return hd.sr.srread(BytesIO(build_reports(result, [ResultKind.SR])[0].content))


def texts(report):
    return [element.value for element in report.iterall() if element.keyword == "TextValue"]


def is_closed_copy(polyline, outline):
    points = np.roll(outline.array, -np.abs(outline.array - polyline[0]).sum(axis=1).argmin(), axis=0)
    return np.allclose(polyline, [*points, points[0]], atol=1e-3)


def test_each_eye_has_its_measures_intervals_and_grade():
    result = study_result(("high", "low"))
    groups = report_of(result).content.get_image_measurement_groups(finding_site=Code(*codes.EYE))
    for group, source in zip(groups, result.photographs, strict=True):
        found = source.assessment
        assert group.finding_sites[0].laterality == Code(*codes.LATERALITY[found.eye])
        assert [image.referenced_sop_instance_uid for image in group.source_images] == [source.uid]
        assert "SCOORD" not in {item.ValueType for item in group[0].ContentSequence}
        assert group.get_qualitative_evaluations(Code(*codes.EYE_GRADE))[0].value == Code(*codes.GRADES[found.grade])
        values = {measurement.name.value: measurement.value for measurement in group.get_measurements()}
        assert values["131257"] == found.measures.vertical_cdr
        assert values["131256"] == found.measures.cup_area_ratio
        assert values["RIM_WIDTH_N"] == found.measures.rim_width.nasal
        assert values["DDLS"] == found.measures.ddls
        bounds = [item.value for item in content_items(group[0], "131257")[0].ContentSequence]
        assert np.allclose(bounds, [found.intervals.vertical_cdr.low, found.intervals.vertical_cdr.high])


@pytest.mark.parametrize("name", ["disc", "cup"])
def test_outlines_are_closed_and_lie_on_their_photograph(name):
    result = study_result()
    structure = Code(*getattr(codes, name.upper()))
    groups = report_of(result).content.get_planar_roi_measurement_groups(finding_type=structure)
    for group, source in zip(groups, result.photographs, strict=True):
        assert is_closed_copy(group.roi.value, getattr(source.assessment.nerve_head, name))
        assert group.roi.ContentSequence[0].referenced_sop_instance_uid == source.uid


def test_the_machines_report_is_unverified_and_names_its_model():
    result = study_result(("low", "low"))
    report = report_of(result)
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert report.CodingSchemeIdentificationSequence[0].CodingSchemeDesignator == codes.SCHEME
    assert content_items(report, "GRADE")[0].ConceptCodeSequence[0].CodeValue == "LOW"
    assert {"test-1", LOW_CAVEAT, f"Revision 1. {NOT_A_DEVICE}", *result.verdict.reasons} <= set(texts(report))
    assert {uids[2] for uids in report.get_evidence(True)} == {source.uid for source in result.photographs}


def test_a_signed_report_is_verified_and_names_the_reader():
    signature = Signature("Sample Reader", NOW, Action.REFER, "Thin rim.\nCheck the fields.")
    report = report_of(replace(study_result(), signature=signature, institution="Sample Clinic"))
    (observer,) = report.VerifyingObserverSequence
    assert (report.VerificationFlag, report.PreliminaryFlag, report.CompletionFlag) == ("VERIFIED", "FINAL", "COMPLETE")
    assert (observer.VerifyingObserverName, observer.VerifyingOrganization) == ("Sample Reader", "Sample Clinic")
    assert content_items(report, "ACTION")[0].ConceptCodeSequence[0].CodeValue == "REFER"
    assert "Thin rim.\r\nCheck the fields." in texts(report)


def test_a_missing_eye_is_reported_as_not_photographed_and_its_study_as_ungradable():
    report = report_of(study_result(["low"]))
    assert len(vertical_cdrs(report)) == 1
    left = content_items(report, "EYE_GRADE")[-1]
    assert left.value == Code(*codes.NOT_PHOTOGRAPHED)
    assert left.ContentSequence[0].value == Code(*codes.LATERALITY[Eye.LEFT])
    assert content_items(report, "GRADE")[0].ConceptCodeSequence[0].CodeValue == "UNGRADABLE"


def test_an_ungradable_study_has_its_reasons_and_model_but_no_measures():
    result = study_result(("ungradable", "ungradable"))
    report = report_of(result)
    assert {"test-1", *result.verdict.reasons} <= set(texts(report))
    assert not {"NUM", "SCOORD"} & {element.value for element in report.iterall() if element.keyword == "ValueType"}


def test_an_eye_in_doubt_has_no_nasal_or_temporal_measure():
    report = report_of(result_of([photograph_result(as_jpeg(sample_pixels(240)), in_doubt=True)]))
    assert content_items(report, "RIM_WIDTH_I")
    assert not content_items(report, "RIM_TI")
    assert not any(content_items(report, f"RIM_{what}_{side}") for what in ("WIDTH", "AREA") for side in "NT")


def test_each_sector_has_its_mark_and_the_limits_say_whose_they_are():
    report = report_of(study_result(("high", "low"), side=240))
    for sector in ("T", "TS", "NS", "N", "NI", "TI"):
        assert [item.value.value for item in content_items(report, f"RIM_{sector}")] == ["OUTSIDE", "WITHIN"]
    assert "eyes without glaucoma" in content_items(report, "RIM_LIMITS")[0].value


def test_millimetres_are_marked_nominal_and_need_a_spacing():
    (area,) = content_items(report_of(study_result(["low"], PixelSpacing=[0.025, 0.025])), "131262")
    assert area.ContentSequence[0].ConceptCodeSequence[0].CodeValue == "NOMINAL_SCALE"
    assert not content_items(report_of(study_result(["low"], PixelSpacing=None)), "131262")


def test_dcmtk_reads_the_content_tree(tmp_path):
    (path := tmp_path / "sr.dcm").write_bytes(build_reports(study_result(), [ResultKind.SR])[0].content)
    dumped = subprocess.run([require_program("dsrdump", "dcmtk"), path], capture_output=True, text=True, check=True)
    assert '"Cup to disc ratio vertical")="0.82"' in dumped.stdout
    assert "E: " not in dumped.stderr


def test_each_of_dicoms_own_codes_has_the_standards_meaning():
    meanings = {code.value: code.meaning.lower() for code in standard.DCM.concepts.values()}
    ours = [code for code in vars(codes).values() if getattr(code, "scheme_designator", None) == "DCM"]
    assert [code.meaning.lower() for code in ours] == [meanings[code.value] for code in ours] != []


def test_the_manual_lists_every_private_code():
    declared = [each for value in vars(codes).values() for each in (value.values() if type(value) is dict else [value])]
    private = {code.value for code in declared if getattr(code, "scheme_designator", None) == codes.SCHEME}
    table = (Path(__file__).parents[2] / "docs/results.md").read_text().partition(f"`{codes.SCHEME}`")[2]
    assert set(re.findall(r"`([A-Z_0-9]+)`", table)) == private | {"UNKNOWN_CAMERA"}, "that one is of uploads"


def test_each_dicom_code_has_the_standards_meaning():
    meanings = {(code.value, code.meaning) for code in standard.DCM.concepts.values()}
    ours = [each for each in vars(codes).values() if isinstance(each, codes.Concept)]
    assert {(each.value, each.meaning) for each in ours if each.scheme_designator == "DCM"} - meanings == set()
