import json
from dataclasses import replace
from urllib.parse import unquote

import pytest
from fhir.resources.R4B.bundle import Bundle

from screening.eye.terms import Action
from screening.reports.build import build_reports, build_withdrawal
from screening.reports.result import Signature, Withdrawal
from screening.settings import ResultKind
from tests.support.reports import NOW, pdf_text, study_result

SIGNED = Signature("Sample Reader", NOW, Action.REFER, "Thin rim.")


def resources(report):
    """The DiagnosticReport and the Observations of a transaction, validated."""
    assert not any(empty in report.content for empty in (b'""', b"[]", b"{}", b"null"))
    bundle = Bundle.model_validate(json.loads(report.content))
    assert len({entry.fullUrl for entry in bundle.entry}) == len(bundle.entry)
    assert all(entry.request.url.endswith(f"/{entry.resource.id}") for entry in bundle.entry)
    first, *others = (entry.resource for entry in bundle.entry)
    assert {each.reference for each in first.result or ()} <= {entry.request.url for entry in bundle.entry}
    return first, others


def bundle_of(result, **changes):
    return resources(*build_reports(replace(result, **changes), [ResultKind.FHIR]))


def test_a_signed_result_has_its_measures_reader_and_pdf():
    report, observations = bundle_of(study_result(PixelSpacing=[0.02, 0.02]), signature=SIGNED)
    assert (report.status, report.conclusionCode[0].coding[0].code) == ("final", "HIGH")
    assert (report.subject.identifier.value, report.subject.reference) == ("SAMPLE-1", None)
    assert "Signed by Sample Reader" in pdf_text(report.presentedForm[0].data)
    assert "Thin rim." in report.conclusion
    assert len(report.result) == len(observations)
    vertical = [each for each in observations if each.code.coding[0].code == "131257"]
    ratios = {tuple(site.code for site in each.bodySite.coding): float(each.valueQuantity.value) for each in vertical}
    assert ratios == {("1290032005", "18944008"): 0.82, ("1290031003", "8966001"): 0.38}


@pytest.mark.parametrize(
    ("changes", "status", "flag"),
    [
        ({}, "preliminary", None),
        ({"signature": replace(SIGNED, action=Action.RESCREEN), "signed_before": True}, "corrected", "N"),
    ],
)
def test_only_a_signed_low_is_normal(changes, status, flag):
    report, (grade, *_) = bundle_of(study_result(("low", "low")), **changes)
    assert (report.status, grade.status) == (status, status)
    assert (grade.interpretation and grade.interpretation[0].coding[0].code) == flag


def test_a_patients_id_stays_one_value_of_the_search():
    report, _ = bundle_of(study_result(["ungradable"], PatientID="A,B|C&x=1"), patient_system="urn:oid:2.999")
    assert "&" not in report.subject.reference
    assert unquote(report.subject.reference) == "Patient?identifier=urn:oid:2.999|A\\,B\\|C&x=1"


def test_a_study_with_no_id_date_or_accession_number_is_valid():
    report, _ = bundle_of(study_result(["ungradable"], PatientID="", PatientName="", StudyDate="", AccessionNumber=""))
    assert (report.subject.identifier, report.effectiveDateTime) == (None, None)


def test_a_withdrawal_replaces_every_resource_by_one_with_no_value():
    result = replace(study_result(), signature=SIGNED)
    sent, sent_observations = bundle_of(result)
    withdrawal = Withdrawal(result.header, (), 2, NOW, earlier=result.observations)
    report, observations = resources(*build_withdrawal(withdrawal, [ResultKind.FHIR]))
    assert (report.id, report.status, report.presentedForm) == (sent.id, "entered-in-error", None)
    assert [each.id for each in observations] == [each.id for each in sent_observations]
    assert {(each.status, each.valueQuantity, each.valueCodeableConcept) for each in observations} == {
        ("entered-in-error", None, None)
    }
