"""The HL7 v2.5.1 ORU^R01 of a revision, and the correction that takes one back."""

import re
from typing import NamedTuple

import hl7
from pydicom import Dataset

from screening.dicom.files import text
from screening.dicom.identity import MODEL_NAME
from screening.dicom.instance import parse_date, parse_time, sex
from screening.dicom.order_reference import OrderReference
from screening.eye.terms import Grade
from screening.reports import codes, wording
from screening.reports.codes import Concept
from screening.reports.filing import offset_of
from screening.reports.observations import Observation, outdated
from screening.reports.quantities import Quantity, decimal
from screening.reports.result import StudyResult, Withdrawal, day_of, issuer_of
from screening.reports.series import derived_uid, instance_uid
from screening.settings import ResultKind

Value = str | tuple[str, ...] | list[str]
"""A field: plain text, its components, or its repetitions."""

Fields = dict[int, Value]

CONTROL_ID_LENGTH = 20
WRONG, DELETED = "W", "D"


class Subcomponents(tuple[str, ...]):
    """A field whose first component has these parts."""


class Envelope(NamedTuple):
    """What a message says besides its observations. `status` is from HL7 table 0123, and `priority` from 0485."""

    reported: StudyResult | Withdrawal
    status: str
    priority: str = "R"
    reader: str = ""
    institution: str = ""


def result_message(result: StudyResult) -> hl7.Message:
    """Build a revision's message. Once a final result has gone, all that follow are corrections, signed or not."""
    signature = result.signature
    status = "C" if result.signed_before else "F" if signature else "R"
    priority = "A" if result.tone is Grade.HIGH else "R"
    reader = signature.reader if signature else ""
    envelope = Envelope(result, status, priority, reader, result.institution)
    text_lines = list(wording.report_lines(result))
    current: list[Fields] = [
        _study(result.header),
        *(_observation(each, result) for each in result.observations),
        {2: "TX", 3: _coded(codes.IMAGING_REPORT), 5: text_lines, 8: result.flag()},
    ]
    deleted = [_identity(each) | {11: DELETED} for each in outdated(result.earlier, result.observations)]
    return _message(envelope, [fields | {11: status} for fields in current] + deleted)


def withdrawal_message(withdrawal: Withdrawal) -> hl7.Message:
    """Mark every observation as wrong, since some health records update a result one observation at a time."""
    envelope = Envelope(withdrawal, "C")
    notice: Fields = {2: "TX", 3: _coded(codes.IMAGING_REPORT), 5: wording.WITHDRAWN[withdrawal.cause], 11: "C"}
    wrong = [_identity(each) | {11: WRONG} for each in outdated(withdrawal.earlier)]
    return _message(envelope, [_study(withdrawal.header) | {11: "C"}, *wrong, notice])


def _identity(observation: Observation) -> Fields:
    return {
        2: "NM" if isinstance(observation.value, Quantity) else "CE",
        3: _coded(observation.concept),
        4: observation.eye,
    }


def _observation(observation: Observation, result: StudyResult) -> Fields:
    fields, value = _identity(observation), observation.value
    if isinstance(value, Quantity):
        fields |= {5: f"{decimal(value.value):g}", 6: _coded(value.unit)}
        return fields | ({17: _coded(value.scale)} if value.scale else {})
    if isinstance(value, Grade):
        fields |= {5: _coded(codes.GRADES[value]), 8: result.flag(value if observation.eye else None)}
        return fields | ({} if observation.eye else {18: result.model_version})
    return fields | {5: _coded(value)}


def _study(header: Dataset) -> Fields:
    return {2: "ST", 3: _coded(codes.STUDY), 5: text(header, "StudyInstanceUID")}


def _coded(code: Concept) -> tuple[str, ...]:
    return code.value, code.meaning, code.scheme_designator


def _message(envelope: Envelope, observations: list[Fields]) -> hl7.Message:
    reported, sent = envelope.reported, f"{envelope.reported.created_at.astimezone():%Y%m%d%H%M%S%z}"
    control_id = instance_uid(reported.header, ResultKind.HL7, reported.fingerprint)[-CONTROL_ID_LENGTH:]
    message = hl7.parse(f"MSH|^~\\&|||||{sent}||ORU^R01^ORU_R01|{control_id}|P|2.5.1||||||UNICODE UTF-8")
    message["MSH.F3"], message["MSH.F4"] = MODEL_NAME, _escape(message, envelope.institution)
    request = _request(envelope)
    segments: list[tuple[str, Fields]] = [
        ("PID", _patient(reported.header, issuer_of(reported))),
        *([("ORC", {1: "RE", 2: request[2], 3: request[3]})] if reported.order else []),
        ("OBR", request | {22: sent}),
        ("TQ1", {1: "1", 9: (envelope.priority, "ASAP" if envelope.priority == "A" else "Routine", "HL70485")}),
        *(("OBX", fields | {1: str(index)}) for index, fields in enumerate(observations, 1)),
    ]
    for name, fields in segments:
        values = [name, *(_field(message, fields.get(index, "")) for index in range(1, max(fields) + 1))]
        message.append(message.create_segment([message.create_field([value]) for value in values]))
    return message


def _patient(header: Dataset, issuer: str) -> Fields:
    """Return the fields of the PID. DICOM puts a name's prefix before its suffix, and HL7 puts it after."""
    spelling = next(filter(None, text(header, "PatientName").split("=")), "")
    family, given, middle, prefix, suffix = [*spelling.split("^"), "", "", "", ""][:5]
    born = parse_date(text(header, "PatientBirthDate"))
    return {
        1: "1",
        3: (text(header, "PatientID"), "", "", issuer),
        5: (family, given, middle, suffix, prefix),
        7: f"{born:%Y%m%d}" if born else "",
        8: sex(header),
    }


def _request(envelope: Envelope) -> Fields:
    """Return the fields of the OBR."""
    header, order = envelope.reported.header, envelope.reported.order or OrderReference()
    # The ordered procedure leads, and ours follows as the alternate code.
    ordered = (order.procedure.code, order.procedure.meaning, order.procedure.scheme) if order.procedure.code else ()
    return {
        1: "1",
        2: (order.placer_number, order.placer_issuer) if order.placer_number else "",
        3: _filler_number(envelope.reported),
        4: (*ordered, *_coded(codes.PROCEDURE)),
        7: _observed_at(envelope.reported),
        18: text(header, "AccessionNumber") or order.accession_number,
        19: order.requested_procedure_id,
        20: order.step_id,
        25: envelope.status,
        27: ("", "", "", "", "", envelope.priority),
        # The name is not split, and the reader has no ID to put before it.
        32: Subcomponents(("", envelope.reader)),
    }


def _observed_at(reported: StudyResult | Withdrawal) -> str:
    if reported.true_time:
        return f"{reported.true_time.astimezone():%Y%m%d%H%M%S%z}"
    day, hour = day_of(reported), text(reported.header, "StudyTime")
    time = f"{parse_time(hour):%H%M%S}{offset_of(reported.header)}" if hour else ""
    return f"{day:%Y%m%d}{time}" if day else ""


def _filler_number(reported: StudyResult | Withdrawal) -> tuple[str, ...]:
    """Give the number by which a health record replaces one revision with the next. A late order must not change it."""
    if reported.earlier_oru:
        earlier = hl7.parse(reported.earlier_oru)
        return tuple(earlier.unescape(part) for part in str(earlier.segment("OBR")(3)).split("^"))
    if reported.order and reported.order.filler_number:
        return reported.order.filler_number, reported.order.filler_issuer
    return derived_uid(reported.header, ResultKind.HL7)[-CONTROL_ID_LENGTH:], MODEL_NAME


def _field(message: hl7.Message, value: Value) -> str:
    parts = [value] if isinstance(value, str) else value
    separator = "~" if isinstance(value, list) else "&" if isinstance(value, Subcomponents) else "^"
    return separator.join(_escape(message, part) for part in parts).rstrip(separator)


def _escape(message: hl7.Message, value: str) -> str:
    """Escape only the delimiters. The library would write other characters as code points, which is not UTF-8."""
    return re.sub(r"[|^~\\&]", lambda delimiter: str(message.escape(delimiter[0])), wording.printable(value))
