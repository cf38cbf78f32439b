"""Every form of a report says only what is true of its result."""

import json
import re
from dataclasses import replace
from io import BytesIO

import pytest
from pydicom import dcmread

from screening.eye.terms import Action
from screening.reports.build import build_reports
from screening.reports.result import Signature
from screening.settings import ResultKind
from tests.support.reports import NOW, pdf_text, study_result


def texts(result):
    """The words of the SR, the PDF, the HL7 message and the FHIR bundle."""
    sr, pdf, hl7, fhir = build_reports(result, [ResultKind.SR, ResultKind.PDF, ResultKind.HL7, ResultKind.FHIR])
    document = dcmread(BytesIO(sr.content))
    bundle = json.loads(fhir.content)
    del bundle["entry"][0]["resource"]["presentedForm"]
    return [
        " ".join(str(each.value) for each in document.iterall() if each.VR != "SQ"),
        re.sub(r"\s+", " ", pdf_text(dcmread(BytesIO(pdf.content)).EncapsulatedDocument)),
        hl7.content.decode(),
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
