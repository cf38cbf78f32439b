import re
from dataclasses import replace
from io import BytesIO

import pytest
from pydicom import dcmread

from screening.eye.clinical import Examination, EyeExamination, OtherFinding, Tonometry
from screening.eye.reasons import CAVEATS
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import NOT_A_DEVICE, Action, Floors
from screening.reading.signing import LONGEST_NOTE
from screening.reports import fonts
from screening.reports.build import build_reports
from screening.reports.measures import MEASURES, figures
from screening.reports.pdf import draw_report
from screening.reports.result import Signature
from screening.settings import ResultKind
from tests.support.dicom import as_jpeg, sample_pixels
from tests.support.reports import NOW, pdf_text, photograph_result, result_of, study_result

# The word "sample", or its like, in each script.
SAMPLES = "Łódź Nguyễn Δείγμα Образец Նմուշ ნიმუში דוגמה عينة नमूना নমুনা மாதிரி ตัวอย่าง ናሙና 样本 見本𠮟 みほん 견본".split()  # noqa: SIM905


def words(result):
    text = pdf_text(draw_report(result))
    assert text.count("\f") == 1, "one page"
    return re.sub(r"\s+", " ", text)


def test_the_page_has_the_patient_both_eyes_and_the_grade():
    (report,) = build_reports(study_result(("high", "low")), [ResultKind.PDF])
    text = re.sub(r"\s+", " ", pdf_text(dcmread(BytesIO(report.content)).EncapsulatedDocument))
    for expected in (
        "Sample, Patient",
        "SAMPLE-1 01 Mar 1960 Female 10 Mar 2026 ACC-1",
        "High risk: refer",
        "Unverified",
        "Right eye High risk Left eye Low risk",
        "Vertical cup-to-disc ratio 0.82 (0.76–0.88) 0.38 (0.32–0.44)",
        "Model test-1",
        NOT_A_DEVICE,
    ):
        assert expected in text
    assert "9T12S3N6I9T3T12S9N6I3T" in text.replace(" ", ""), (
        "each chart runs from temporal to temporal, as on the page"
    )


def test_the_page_has_every_measure():
    result = study_result(PixelSpacing=[0.02, 0.02])
    text = words(result)
    right, left = (figures(each.assessment) for each in result.photographs)
    assert right.keys() >= {measure.label for measure in MEASURES}
    for label in right:
        assert " ".join(f"{label} {right[label]} {left[label]}".split()) in text


def test_a_signed_page_names_the_reader_and_the_revision():
    signature = Signature("Sample Reader", NOW, Action.RESCREEN, "**Stable** <b>since</b> {nb}.")
    text = words(replace(study_result(), signature=signature, revision=3))
    assert "Unverified" not in text
    for expected in ("Signed by Sample Reader", "High risk: rescreen", "supersedes revision 2", signature.note):
        assert expected in text


def test_a_long_note_leaves_the_findings_whole_on_one_page():
    unknown = photograph_result(as_jpeg(sample_pixels(240), ImageLaterality=None), "high")
    result = result_of([*study_result().photographs, unknown], signature=Signature("R" * 200, NOW, note="word " * 4000))
    text = words(result)
    assert all(reason.text in text for reason in result.verdict.reasons_except(*CAVEATS))
    assert "…" in text


def test_every_finding_and_the_longest_note_fit():
    eye, result = EyeExamination(31, Tonometry.AIR_PUFF, True, tuple(OtherFinding)), study_result(("high", "low"))
    known = Circumstances(examination=Examination(eye, eye, True))
    verdict = grade_study([each.assessment for each in result.photographs], Floors(), known)
    note = ("Seen at the slit lamp. " * 100)[: LONGEST_NOTE - 8] + " The end"
    text = words(replace(result, verdict=verdict, signature=Signature("Sample Reader", NOW, note=note)))
    assert [reason for reason in verdict.reason_codes if reason.text not in text] == []
    assert "The end" in text


@pytest.mark.parametrize("name", SAMPLES)
def test_some_font_has_every_letter(name):
    assert all(fonts.font_for(letter) for letter in name)


def test_names_in_other_scripts_are_printed_as_text():
    names = ["Łódź", "Образец", "見本", "みほん", "견본", "דוגמה"]
    text = words(
        study_result(SpecificCharacterSet="ISO_IR 192", PatientName="^".join(names[:3]) + "=" + "^".join(names[3:]))
    )
    assert all(name in text for name in names)


def test_a_character_that_no_font_has_is_marked():
    assert "A\ufffdB" in words(study_result(SpecificCharacterSet="ISO_IR 192", PatientName="A\U0001f600B"))
