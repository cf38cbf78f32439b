from dataclasses import replace

import hl7
import pytest

from screening.eye.terms import LOW_CAVEAT
from screening.reports.build import build_reports, build_withdrawal
from screening.reports.result import Reference, Signature, Withdrawal
from screening.settings import ResultKind
from tests.support.reports import NOW, study_result

SIGNED = Signature("Sample Reader", NOW)


def message_of(result, **changes):
    (report,) = build_reports(replace(result, **changes), [ResultKind.HL7])
    message = hl7.parse(report.content)
    assert message["MSH.F10"] == report.uid
    return message


def observations(message, code):
    return [segment for segment in message.segments("OBX") if str(segment(3)).startswith(f"{code}^")]


def report_lines(message):
    return [message.unescape(line) for line in str(observations(message, "18748-4")[0](5)).split("~")]


def test_the_result_is_filed_under_the_patient_and_the_order():
    result = study_result(IssuerOfPatientID="CLINIC", PatientName="Sample^Patient^M^Dr^Jr")
    message = message_of(result)
    assert (str(message.segment("MSH")(9)), message["MSH.F12"]) == ("ORU^R01^ORU_R01", "2.5.1")
    assert str(message.segment("PID")) == "PID|1||SAMPLE-1^^^CLINIC||Sample^Patient^M^Jr^Dr||19600301|F"
    assert (message["OBR.F18"], message["OBR.F7"]) == ("ACC-1", "20260310093000")
    assert str(observations(message, "113014")[0](5)) == result.header.StudyInstanceUID
    ratios = {str(segment(4)): float(str(segment(5))) for segment in observations(message, "131257")}
    assert ratios == {"R": 0.82, "L": 0.38}
    assert LOW_CAVEAT not in report_lines(message)


@pytest.mark.parametrize(
    ("grade", "signature", "priority", "flag"),
    [
        ("high", None, "A", "A"),
        ("suspect", None, "R", "A"),
        ("ungradable", SIGNED, "R", ""),
        ("low", None, "R", ""),
        ("low", SIGNED, "R", "N"),
    ],
)
def test_priority_and_flag_follow_the_grade(grade, signature, priority, flag):
    message = message_of(study_result((grade, "low")), signature=signature)
    assert message["OBR.F27.R1.C6"] == message["TQ1.F9"] == priority
    assert str(observations(message, "GRADE")[0](8)) == flag


@pytest.mark.parametrize(
    ("signature", "signed_before", "status"),
    [(None, False, "R"), (SIGNED, False, "F"), (SIGNED, True, "C"), (None, True, "C")],
)
def test_the_status_never_goes_back_from_final(signature, signed_before, status):
    message = message_of(study_result(), signature=signature, signed_before=signed_before)
    assert message["OBR.F25"] == status
    assert {str(segment(11)) for segment in message.segments("OBX")} == {status}


def test_typed_text_stays_text():
    result = study_result(SpecificCharacterSet="ISO_IR 192", PatientName="O'Neil&|~^Zoé 花", PatientID="P|1")
    note = "a|b^c~d\\e&f\rPID|1||OTHER\x1c\x0b"
    message = message_of(result, signature=Signature("A|B", NOW, note=note), institution="Eye & Ear")
    assert len(message.segments("PID")) == 1
    assert (message["PID.F3"], message["PID.F5.R1.C1"], message["PID.F5.R1.C2"]) == ("P|1", "O'Neil&|~", "Zoé 花")
    assert (message["OBR.F32.R1.C1.S2"], message["MSH.F4"]) == ("A|B", "Eye & Ear")
    assert message["OBR.F32.R1.C1.S1"] == "", "the reader has no ID"
    assert {"Reader's note: a|b^c~d\\e&f", "PID|1||OTHER"} <= set(report_lines(message))
    assert not {"\x1c", "\x0b"} & set(str(message))


def test_a_withdrawal_corrects_the_same_order():
    result = study_result()
    sent = message_of(result)
    withdrawal = Withdrawal(
        result.header, (Reference(ResultKind.HL7, sent["MSH.F10"]),), 2, NOW, earlier=result.observations
    )
    (report,) = build_withdrawal(withdrawal, [ResultKind.HL7, ResultKind.REJECTION])
    message = hl7.parse(report.content)
    assert (message["OBR.F3"], message["PID.F3"], message["OBR.F25"]) == (sent["OBR.F3"], sent["PID.F3"], "C")
    assert message["MSH.F10"] != sent["MSH.F10"]
    assert str(observations(message, "GRADE")[0](11)) == "W"
    assert "withdrawn" in report_lines(message)[0]
