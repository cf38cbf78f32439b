"""The FHIR R4 transaction of a revision: a DiagnosticReport, its Observations and the PDF.

Each resource is put under an id that every revision of the study shares, so a retry or a correction makes no copy.
"""

import base64
import json
import uuid
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from pydicom import Dataset

from screening.dicom.files import text
from screening.dicom.identity import IMPLEMENTATION_UID, MODEL_NAME
from screening.dicom.order_reference import OrderReference
from screening.eye.terms import Eye, Grade, WithdrawalCause
from screening.reports import codes, wording
from screening.reports.codes import Concept
from screening.reports.observations import UNKNOWN_EYE, Observation, outdated
from screening.reports.quantities import Quantity, decimal
from screening.reports.result import StudyResult, Withdrawal, day_of, issuer_of
from screening.reports.series import derived_uid, instance_uid
from screening.settings import ResultKind

Json = dict[str, Any]

TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
SYSTEMS = {
    "DCM": "http://dicom.nema.org/resources/ontology/DCM",
    "SCT": "http://snomed.info/sct",
    "LN": "http://loinc.org",
    "UCUM": "http://unitsofmeasure.org",
    codes.SCHEME: f"urn:oid:{IMPLEMENTATION_UID}",
}
BODY_SITES = {Eye.RIGHT: codes.RIGHT_EYE, Eye.LEFT: codes.LEFT_EYE, UNKNOWN_EYE: (codes.EYE,)}
TAKEN_BACK = "entered-in-error"


def result_bundle(result: StudyResult, pdf: bytes) -> Json:
    header, signature = result.header, result.signature
    status = "preliminary" if not signature else "corrected" if result.signed_before else "final"
    shared = _shared(result, result.patient_system)
    device = {"device": {"display": f"{MODEL_NAME}, model {result.model_version}"}}
    current = [
        _observation(header, each, status) | shared | device | _value(each, result) for each in result.observations
    ]
    report = _report(header, status, "\n".join(wording.report_lines(result))) | shared
    report |= {
        # Azure does not resolve a full URL to a resource that is put under its own id.
        "result": [{"reference": _url(each)} for each in current],
        "conclusionCode": [_concept(codes.GRADES[result.verdict.grade])],
        "presentedForm": [{"contentType": "application/pdf", "data": base64.b64encode(pdf).decode()}],
    }
    if signature:
        report["resultsInterpreter"] = [{"display": wording.printable(signature.reader)}]
    if result.institution:
        report["performer"] = [{"display": result.institution}]
    gone = [_observation(header, each, TAKEN_BACK) | shared for each in outdated(result.earlier, result.observations)]
    return _bundle(header, result.fingerprint, [report, *current, *gone])


def withdrawal_bundle(withdrawal: Withdrawal) -> Json:
    """Replace the report and every observation by one that is entered in error, and has no value."""
    header = withdrawal.header
    report = _report(header, TAKEN_BACK, wording.WITHDRAWN[withdrawal.cause])
    resources = [report, *(_observation(header, each, TAKEN_BACK) for each in outdated(withdrawal.earlier))]
    # The server may no longer know an ID that was corrected, and would then never take this.
    shared = _shared(withdrawal, None if withdrawal.cause is WithdrawalCause.CORRECTED else withdrawal.patient_system)
    return _bundle(header, withdrawal.fingerprint, [each | shared for each in resources])


def _bundle(header: Dataset, findings: str, resources: Iterable[Json]) -> Json:
    entries = [
        {
            "fullUrl": _full_url(each),
            "resource": each,
            "request": {"method": "PUT", "url": _url(each)},
        }
        for each in resources
    ]
    name = instance_uid(header, ResultKind.FHIR, findings)
    return {"resourceType": "Bundle", "id": name, "type": "transaction", "entry": entries}


def _report(header: Dataset, status: str, conclusion: str) -> Json:
    identifiers: list[Json] = [{"system": "urn:dicom:uid", "value": f"urn:oid:{text(header, 'StudyInstanceUID')}"}]
    if accession_number := text(header, "AccessionNumber"):
        identifiers.append({"type": _term("v2-0203", "ACSN"), "value": accession_number})
    return {
        "resourceType": "DiagnosticReport",
        "id": derived_uid(header, ResultKind.FHIR),
        "identifier": identifiers,
        "status": status,
        "code": _concept(codes.PROCEDURE, codes.IMAGING_REPORT),
        "conclusion": conclusion,
    }


def _observation(header: Dataset, observation: Observation, status: str) -> Json:
    return {
        "resourceType": "Observation",
        "id": derived_uid(header, ResultKind.FHIR, *observation.key),
        "status": status,
        "category": [_term("observation-category", "imaging")],
        "code": _concept(observation.concept),
    } | ({"bodySite": _concept(*BODY_SITES[observation.eye])} if observation.eye else {})


def _value(observation: Observation, result: StudyResult) -> Json:
    value = observation.value
    if isinstance(value, Quantity):
        number = {"value": decimal(value.value), "unit": value.unit.meaning, "system": SYSTEMS["UCUM"]}
        method = {"method": _concept(value.scale)} if value.scale else {}
        return {"valueQuantity": number | {"code": value.unit.value}, **method}
    if not isinstance(value, Grade):
        return {"valueCodeableConcept": _concept(value)}
    abnormal = result.flag(value if observation.eye else None)
    interpretation = {"interpretation": [_term("v3-ObservationInterpretation", abnormal)]} if abnormal else {}
    return {"valueCodeableConcept": _concept(codes.GRADES[value]), **interpretation}


def _shared(reported: StudyResult | Withdrawal, system: str | None) -> Json:
    """Return the elements that the report and its observations have in common."""
    header = reported.header
    shared: Json = {
        "subject": subject(text(header, "PatientName"), text(header, "PatientID"), issuer_of(reported), system),
        "issued": reported.created_at.astimezone().isoformat(),
    }
    if day := day_of(reported):
        shared["effectiveDateTime"] = day.isoformat()
    if reported.order and (identifiers := _order_identifiers(reported.order)):
        # A conditional reference would fail the transaction on a server that keeps no orders.
        shared["basedOn"] = [{"type": "ServiceRequest", "identifier": identifiers[0]}]
    return shared


def subject(name: str, patient_id: str, issuer: str, system: str | None) -> Json:
    """Refer to a patient. The server is asked to find them only if there is a system, as a bare ID may be another's."""
    patient: Json = {"type": "Patient", "display": wording.person(name)}
    if not patient_id:
        return patient
    if system:
        # FHIR's search syntax has its own separators, under the URL's.
        value = quote(patient_id.translate({ord(each): f"\\{each}" for each in "\\|,$"}), safe="")
        found = {"reference": f"Patient?identifier={quote(system, safe=':/')}|{value}"}
        return patient | found | {"identifier": {"system": system, "value": patient_id}}
    return patient | {"identifier": {"value": patient_id, **_assigned_by(issuer)}}


def readdressed(bundle: bytes, patient: Json) -> bytes:
    """Give every resource of a bundle another subject."""
    transaction = json.loads(bundle)
    for entry in transaction["entry"]:
        entry["resource"]["subject"] = patient
    return as_bytes(transaction)


def as_bytes(bundle: Json) -> bytes:
    return json.dumps(bundle, ensure_ascii=False).encode()


def _order_identifiers(order: OrderReference) -> list[Json]:
    """List the order's numbers, with the placer's own first."""
    numbers = (
        ("PLAC", order.placer_number, order.placer_issuer),
        ("FILL", order.filler_number, order.filler_issuer),
        ("ACSN", order.accession_number, ""),
    )
    return [
        {"type": _term("v2-0203", kind), "value": number, **_assigned_by(issuer)}
        for kind, number, issuer in numbers
        if number
    ]


def _assigned_by(issuer: str) -> Json:
    return {"assigner": {"display": issuer}} if issuer else {}


def _url(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource['id']}"


def _full_url(resource: Json) -> str:
    return uuid.UUID(int=int(resource["id"].removeprefix("2.25."))).urn


def _concept(*concepts: Concept) -> Json:
    codings = [
        {"system": SYSTEMS[each.scheme_designator], "code": each.value, "display": each.meaning} for each in concepts
    ]
    return {"coding": codings}


def _term(code_system: str, code: str) -> Json:
    return {"coding": [{"system": f"{TERMINOLOGY}/{code_system}", "code": code}]}
