"""A result names its order, in each format."""

import json
from dataclasses import replace
from io import BytesIO

import hl7
import pytest
from fhir.resources.R4B.bundle import Bundle
from pydicom import Dataset, dcmread

from screening.dicom.order_reference import OrderReference, Procedure
from screening.patients.withdrawal import withdraw
from screening.reports.build import build_reports, build_withdrawal
from screening.reports.result import Withdrawal
from screening.settings import ResultKind
from tests.support.care import decide
from tests.support.dicom import two_eyes
from tests.support.reports import NOW, conformance_errors, study_result

ORDER = OrderReference("ACC-1", "P|7", "EHR", "F8", "RIS", "RP9", "SPS10", "1.2.3", Procedure("FUNDUS", "L", "Fundus"))


def built(kind, order):
    return build_reports(replace(study_result(["ungradable"], side=240), order=order), [kind])[0].content


@pytest.mark.parametrize("order", [ORDER, OrderReference(step_id="SPS10"), OrderReference(procedure=Procedure("X"))])
def test_the_sr_has_a_referenced_request(order):
    content = built(ResultKind.SR, order)
    (request,) = dcmread(BytesIO(content)).ReferencedRequestSequence
    assert request.PlacerOrderNumberImagingServiceRequest == order.placer_number
    assert request.FillerOrderNumberImagingServiceRequest == order.filler_number
    assert request.RequestedProcedureID == order.requested_procedure_id
    assert [each.CodeValue for each in request.RequestedProcedureCodeSequence] == ["FUNDUS"] * (order is ORDER)
    assert conformance_errors(content) == []


def test_the_oru_and_its_withdrawal_have_the_orders_numbers():
    withdrawal = Withdrawal(study_result(["ungradable"], side=240).header, (), 2, NOW, order=ORDER)
    for content in built(ResultKind.HL7, ORDER), build_withdrawal(withdrawal, [ResultKind.HL7])[0].content:
        message = hl7.parse(content)
        assert [str(segment[0]) for segment in message][:5] == ["MSH", "PID", "ORC", "OBR", "TQ1"]
        assert str(message.segment("ORC")) == "ORC|RE|P\\F\\7^EHR|F8^RIS"
        assert str(message.segment("OBR")).startswith("OBR|1|P\\F\\7^EHR|F8^RIS|FUNDUS^Fundus^L^SCREENING^")
        assert [message[f"OBR.F{field}"] for field in (18, 19, 20)] == ["ACC-1", "RP9", "SPS10"]


@pytest.mark.parametrize(
    ("order", "named"),
    [(ORDER, [("PLAC", "P|7")]), (replace(ORDER, placer_number=""), [("FILL", "F8")]), (OrderReference(), [])],
)
def test_every_fhir_resource_is_based_on_the_order(order, named):
    for entry in Bundle.model_validate(json.loads(built(ResultKind.FHIR, order))).entry:
        requests = entry.resource.basedOn or []
        assert [(each.identifier.type.coding[0].code, each.identifier.value) for each in requests] == named


def test_without_an_order_none_is_named():
    assert "ReferencedRequestSequence" not in dcmread(BytesIO(built(ResultKind.SR, None)))
    assert b"\rORC|" not in built(ResultKind.HL7, None)


def test_an_order_from_another_system_is_read_from_the_photograph(clinic, health_record):
    request = Dataset()
    request.RequestedProcedureID, request.PlacerOrderNumberImagingServiceRequest = "RP9", "P7"
    clinic.configure(pacs=None, hl7=health_record.url)
    clinic.screen(*two_eyes(240, RequestAttributesSequence=[request]))
    message = hl7.parse(health_record.messages[0])
    assert (message["ORC.F2"], message["OBR.F2"], message["OBR.F19"]) == ("P7", "P7", "RP9")


def test_an_order_that_comes_late_is_named_without_stranding_the_first_result(clinic, health_record, monkeypatch):
    clinic.configure(pacs=None, hl7=health_record.url)
    study = clinic.study(clinic.screen(*two_eyes(240)))
    monkeypatch.setattr("screening.pipeline.building.order_named_in_results", lambda *_: ORDER)
    decide(clinic, study.id)
    clinic.drain()
    clinic.act(withdraw, study.photographs[0].id)
    clinic.drain()
    first, signed, withdrawn, afresh = (hl7.parse(each) for each in health_record.messages)
    assert (first["OBR.F2"], signed["OBR.F2"]) == ("", "P|7")
    assert first["OBR.F3"] == signed["OBR.F3"] == signed["ORC.F3"] == withdrawn["OBR.F3"] != "F8"
    assert afresh["OBR.F3"] == "F8"
