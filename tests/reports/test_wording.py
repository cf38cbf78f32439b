"""Every form of a report says only what is true of its result."""

import json
import re
from dataclasses import replace
from io import BytesIO

import hl7
import pytest
from pydicom import dcmread

from screening.eye.clinical import Examination, EyeExamination, Tonometry
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import Action, Floors, Urgency
from screening.reports.build import build_reports
from screening.reports.result import Signature
from screening.settings import ResultKind
from tests.support.reports import NOW, pdf_text, study_result


def texts(result):
    """The words of the SR, the PDF, the HL7 message and the FHIR bundle."""
    sr, pdf, message, fhir = build_reports(result, [ResultKind.SR, ResultKind.PDF, ResultKind.HL7, ResultKind.FHIR])
    document = dcmread(BytesIO(sr.content))
    bundle = json.loads(fhir.content)
    del bundle["entry"][0]["resource"]["presentedForm"]
    return [
        " ".join(str(each.value) for each in document.iterall() if each.VR != "SQ"),
        re.sub(r"\s+", " ", pdf_text(dcmread(BytesIO(pdf.content)).EncapsulatedDocument)),
        message.content.decode(),
        json.dumps(bundle),
    ]


@pytest.mark.parametrize(
    ("grades", "action", "printed"),
    [
        (("low", "low"), None, True),
        (("suspect", "low"), None, True),
        (("high", "low"), None, False),
        (("suspect", "low"), Action.REFER, False),
        (("low", "low"), Action.REFER, False),
    ],
)
def test_a_high_risk_and_a_referral_leave_out_the_caveat_about_low_risk(grades, action, printed):
    result = replace(study_result(grades, side=240), signature=action and Signature("Sample Reader", NOW, action))
    assert ["does not exclude glaucoma" in text for text in texts(result)] == [printed] * 4


def test_an_eye_that_was_not_photographed_is_not_called_ungradable():
    for text in texts(study_result(["high"], side=240)):
        assert "No photograph" in text
        assert "ungradable" not in text.lower()


@pytest.mark.parametrize(("prevalence", "stated"), [(0.025, "assumes that 2.5% of"), (None, "was not recorded")])
def test_a_risk_states_the_prevalence_that_it_assumes(prevalence, stated):
    result = study_result(["high"], side=240)
    (shown,) = result.photographs
    result = replace(result, photographs=(replace(shown, assessment=replace(shown.assessment, prevalence=prevalence)),))
    assert [stated in text for text in texts(result)] == [True] * 4


def with_pressure(pressure):
    result, eye = study_result(("low", "low"), side=240), EyeExamination(pressure, Tonometry.AIR_PUFF)
    known = Circumstances(examination=Examination(eye))
    return replace(result, verdict=grade_study([each.assessment for each in result.photographs], Floors(), known))


@pytest.mark.parametrize(
    ("pressure", "step", "headline", "urgency", "priority", "flag"),
    [
        (40, None, "Emergency: a pressure of 40 mmHg or more", "EMERGENCY", "A", "A"),
        (39, None, "Suspect: a clinician should look", None, "R", "A"),
        (48, ("refer", "emergency"), "Suspect: refer as an emergency", "EMERGENCY", "A", "A"),
        (15, ("refer", "urgent"), "Refer, for another finding, urgently", "URGENT", "A", "A"),
        (15, ("refer", "routine"), "Refer, for another finding", "ROUTINE", "R", "A"),
        (15, ("rescreen", "routine"), "Low risk: rescreen", None, "R", "N"),
        (15, ("hospital-care", "routine"), "Low risk: stay under hospital care", None, "R", ""),
    ],
)
def test_an_urgent_result_is_as_pressing_as_a_high_one_whatever_its_grade(
    pressure, step, headline, urgency, priority, flag
):
    signature = step and Signature("Sample Reader", NOW, Action(step[0]), urgency=Urgency(step[1]))
    sr, pdf, message, fhir = texts(replace(with_pressure(pressure), signature=signature))
    assert all(headline in text for text in (pdf, message, fhir))
    assert [re.findall(r"\b(?:EMERGENCY|URGENT|ROUTINE)\b", text) for text in (sr, message, fhir)] == [
        [urgency] if urgency else []
    ] * 3
    parsed = hl7.parse(message)
    assert (parsed["TQ1.F9"], str(parsed.segments("OBX")[1](8))) == (priority, flag)
