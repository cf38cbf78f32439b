import re
import subprocess
from dataclasses import replace
from datetime import date
from io import BytesIO

import pytest
from pydicom import dcmread

from screening.eye.clinical import Examination, EyeExamination, OtherFinding, Tonometry
from screening.eye.reasons import CAVEATS
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import NOT_A_DEVICE, Action, Eye, Floors
from screening.reading.deciding import LONGEST_NOTE
from screening.reports import fonts
from screening.reports.build import build_reports
from screening.reports.measures import leading_figures
from screening.reports.pdf import draw_report
from screening.reports.result import EarlierDisc, Signature
from screening.settings import ResultKind
from tests.support.dicom import as_jpeg, sample_pixels
from tests.support.programs import require_program
from tests.support.reports import NOW, pdf_text, photograph_result, result_of, study_result

# The word "sample", or its like, in each script.
SAMPLES = "Łódź Nguyễn Δείγμα Образец Նմուշ ნიმუში דוגמה عينة नमूना নমুনা மாதிரி ตัวอย่าง ናሙና 样本 見本𠮟 みほん 견본".split()  # noqa: SIM905


def words(result, pages=1):
    text = pdf_text(draw_report(result))
    assert text.count("\f") == pages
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
        "Vertical cup-to-disc ratio 0.82 (0.76–0.88) Vertical cup-to-disc ratio 0.38 (0.32–0.44)",
        "Estimated risk of glaucoma 90% at 10% prevalence",
        "Outside normal limits: every sector",
        "Within normal limits in every sector",
        "Model test-1",
        NOT_A_DEVICE,
    ):
        assert expected in text
    assert "9 10 11 12 1 2 3 4 5 6 7 8 9 3 2 1 12 11 10 9 8 7 6 5 4 3" in text, (
        "each chart runs from temporal to temporal, as on the page"
    )


def test_the_page_leads_with_what_a_specialist_reads():
    result = study_result(PixelSpacing=[0.02, 0.02])
    text = words(result)
    for photograph in result.photographs:
        assert len(leading := leading_figures(photograph.assessment)) == 6
        assert all(" ".join(f"{label} {value}".split()) in text for label, value in leading.items())
    assert [each for each in ("ISNT", "fails", "Rim area", "No rim over", "Notch") if each in text] == []


def test_a_missing_rim_is_printed_where_there_is_one():
    assert re.search(r"No rim over \d+°", words(result_of([photograph_result(as_jpeg(sample_pixels(240)), cdr=0.99)])))


def count_pictures(result):
    command = [require_program("pdfimages", "poppler-utils"), "-list", "-"]
    return subprocess.run(command, input=draw_report(result), capture_output=True, check=True).stdout.count(b"jpeg")


def test_an_earlier_visit_adds_its_disc_its_date_and_the_trend():
    result = study_result(["suspect"])
    picture = study_result(["low"], side=240).photographs[0].close_up
    visits = (date(2022, 3, 1), 0.45, picture), (date(2024, 3, 1), 0.66, picture), (date(2020, 3, 1), 0.2, None)
    later = replace(result, earlier_discs=tuple(EarlierDisc(Eye.RIGHT, *each) for each in visits))
    assert (count_pictures(result), count_pictures(later)) == (3, 4)
    text = words(later)
    assert "01 Mar 2024 0.66, down 0.02 since then Vertical ratio, 01 Mar 2022 0.45, up 0.19 since then" in text
    assert "Whole photograph Earlier disc, 01 Mar 2022" in text


def test_an_eye_in_doubt_is_compared_neither_with_healthy_eyes_nor_with_its_past():
    doubtful = photograph_result(as_jpeg(sample_pixels(240)), in_doubt=True)
    text = words(result_of([doubtful], earlier_discs=(EarlierDisc(Eye.LEFT, date(2022, 3, 1), 0.2),)))
    assert ("not compared with healthy eyes" in text, "2022" in text, "every sector" in text) == (True, False, False)


def test_a_signed_page_names_the_reader_and_the_revision():
    signature = Signature("Sample Reader", NOW, Action.RESCREEN, "**Stable** <b>since</b> {nb}.")
    text = words(replace(study_result(), signature=signature, revision=3))
    assert "Unverified" not in text
    for expected in ("Signed by Sample Reader", "High risk: rescreen", "supersedes revision 2", signature.note):
        assert expected in text


@pytest.mark.parametrize(("count", "pages"), [(20, 1), (300, 2), (1500, 3)])
def test_a_long_note_goes_whole_onto_further_pages_that_name_the_patient(count, pages):
    unknown = photograph_result(as_jpeg(sample_pixels(240), ImageLaterality=None), "high")
    signature = Signature("R" * 200, NOW, note="word " * count)
    result = result_of([*study_result(["high"]).photographs, unknown], signature=signature)
    text = words(result, pages)
    assert all(reason.text in text for reason in result.verdict.reasons_except(*CAVEATS))
    assert (text.count("word"), text.count("SAMPLE-1")) == (count, pages)
    assert ("See the next page for the reader's note" in text) == (pages > 1)


def test_every_finding_and_the_longest_note_are_printed():
    eye, result = EyeExamination(31, Tonometry.AIR_PUFF, True, tuple(OtherFinding)), study_result(("high", "low"))
    known = Circumstances(examination=Examination(eye, eye, True))
    verdict = grade_study([each.assessment for each in result.photographs], Floors(), known)
    note = ("Seen at the slit lamp. " * 100)[: LONGEST_NOTE - 8] + " The end"
    text = words(replace(result, verdict=verdict, signature=Signature("Sample Reader", NOW, note=note)), 2)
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
