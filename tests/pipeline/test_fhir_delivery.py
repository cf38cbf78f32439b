"""Results reach a FHIR server under the ID that it knows, and each fault is reported as what it is."""

import pytest

from screening.dicom.header import Demographics
from screening.patients.correcting import correct, merge, unmerge
from screening.settings import Destination
from tests.support.care import decide
from tests.support.dicom import two_eyes
from tests.support.fhir import fhir_server

SYSTEM = "https://hospital.example/mrn"


@pytest.fixture
def server(clinic):
    with fhir_server("NEW") as server:
        clinic.configure(
            pacs=None,
            destinations=(Destination(name="fhir", url=f"fhir+{server.url}"),),
            fhir_patient_systems=("OTHER=urn:oid:2.999", SYSTEM),
        )
        yield server


def screen(clinic, patient_id="NEW"):
    return clinic.screen(*two_eyes(240, PatientID=patient_id))


def delivery(clinic, study_id):
    return clinic.study(study_id).deliveries[-1]


def reports(server):
    return [each for each in server.resources.values() if each["resourceType"] == "DiagnosticReport"]


def test_every_link_to_an_observation_leads_to_one(clinic, server):
    screen(clinic)
    (report,) = reports(server)
    assert report["subject"]["reference"] == f"Patient?identifier={SYSTEM}|NEW"
    assert {server.resources[each["reference"]]["resourceType"] for each in report["result"]} == {"Observation"}


@pytest.mark.parametrize(
    ("patients", "searchable", "says"),
    [
        ([], True, "does not know the patient yet"),
        (["NEW"] * 2, True, "several patients"),
        ([], False, "would not say"),
    ],
)
def test_a_patient_who_is_not_found_is_tried_again(clinic, server, patients, searchable, says):
    server.patients, server.searchable = patients, searchable
    study_id = screen(clinic)
    assert says in delivery(clinic, study_id).reason
    server.patients = ["NEW"]
    clinic.drain()
    assert delivery(clinic, study_id).state == "sent"


def test_a_bad_request_is_not_blamed_on_a_patient_whom_the_server_knows(clinic, server):
    server.faults = [400, 400]
    refused = delivery(clinic, screen(clinic))
    assert refused.state == "refused"
    assert "patient" not in refused.reason


@pytest.mark.parametrize("status", [409, 400], ids=["a conflict", "a patient registered that moment"])
def test_a_passing_fault_does_not_refuse_a_result(clinic, server, status):
    server.faults = [status]
    study_id = screen(clinic)
    clinic.drain()
    assert delivery(clinic, study_id).state == "sent"


def test_after_a_merge_waiting_and_later_results_name_the_surviving_id_until_it_is_undone(clinic, server):
    survivor, retired = (clinic.study(screen(clinic, each)) for each in ("NEW", "OLD"))
    assert delivery(clinic, retired.id).state == "waiting"
    clinic.act(merge, retired.person_id, survivor.person_id)
    clinic.drain()
    assert delivery(clinic, retired.id).state == "sent"
    decide(clinic, retired.id)
    clinic.drain()
    assert reports(server)[1]["status"] == "final"
    assert {each["subject"]["identifier"]["value"] for each in server.resources.values()} == {"NEW"}

    server.patients.append("OLD")
    clinic.act(unmerge, retired.person_id)
    clinic.drain()
    assert [each["subject"]["identifier"]["value"] for each in reports(server)] == ["NEW", "OLD"]
    assert (reports(server)[1]["status"], delivery(clinic, retired.id).state) == ("final", "sent")


def test_a_result_is_withdrawn_though_the_server_has_dropped_the_id_that_was_corrected(clinic, server):
    study = clinic.study(screen(clinic))
    server.patients = ["RIGHT"]
    clinic.act(correct, study.person_id, Demographics("RIGHT", "", study.patient_name, study.birth_date, study.sex))
    clinic.drain()
    filed = [(each["subject"]["identifier"]["value"], each["status"]) for each in reports(server)]
    assert filed == [("NEW", "entered-in-error"), ("RIGHT", "preliminary")]
