"""What each destination is told when results are taken back or cut down."""

import json

import hl7
import pytest
from pydicom import uid

from screening.demo.pacs import StandInPacs
from screening.eye.terms import Grade
from screening.network.fhir import FHIR_JSON
from screening.patients.withdrawal import withdraw
from screening.settings import Destination, Site
from tests.support.assessments import assess_as
from tests.support.care import decide, rejected_uids, standing
from tests.support.dicom import two_eyes
from tests.support.peers import http_server

SIDE = 320


def like_dcm4chee(pacs, otherwise=lambda event: None):
    """Refuse a whole rejection note that lists an instance which it never got."""

    def on_store(event):
        listed = {each.value for each in event.dataset.iterall() if each.keyword == "ReferencedSOPInstanceUID"}
        unknown = listed - {each.SOPInstanceUID for each in pacs.datasets}
        return 0xA772 if event.dataset.Modality == "KO" and unknown else otherwise(event)

    pacs.on_store = on_store


def withdraw_the_left_eye(clinic, study_id):
    clinic.act(withdraw, clinic.study(study_id).photographs[1].id)
    clinic.drain()


def test_each_destination_gets_a_note_of_only_what_it_took(clinic, pacs):
    with StandInPacs() as letters:
        clinic.configure(destinations=(Destination(name="letters", url=letters.url, objects=("pdf",)),))
        like_dcm4chee(pacs)
        like_dcm4chee(letters)
        pacs.refused_classes = {uid.SecondaryCaptureImageStorage}
        study_id = clinic.screen(*two_eyes(SIDE))
        withdraw_the_left_eye(clinic, study_id)
    assert [len(rejected_uids(each)) for each in (pacs, letters)] == [2, 1]
    assert [[each.Modality for each in standing(one)] for one in (pacs, letters)] == [["SEG", "SR"], ["DOC"]]


def test_a_destination_that_was_away_throughout_gets_no_note(clinic, pacs):
    pacs.status = 0xA700
    study_id = clinic.screen(*two_eyes(SIDE))
    pacs.status = 0
    withdraw_the_left_eye(clinic, study_id)
    assert [each.Modality for each in pacs.datasets] == ["SEG", "SR", "OT"]


@pytest.mark.parametrize("kept", [True, False])
def test_an_object_that_was_never_answered_for_is_rejected_without_jamming_the_rest(clinic, pacs, kept):
    def break_off_at_the_sr(event):
        if event.dataset.Modality != "SR":
            return None
        event.assoc.abort()
        return None if kept else 0x0110

    like_dcm4chee(pacs, break_off_at_the_sr)
    study_id = clinic.screen(*two_eyes(SIDE))
    like_dcm4chee(pacs)
    withdraw_the_left_eye(clinic, study_id)
    assert [each.state for each in clinic.study(study_id).deliveries] == ["dropped", "sent", "sent"]
    assert [(each.Modality, each.InstanceNumber) for each in standing(pacs)] == [("SEG", 1), ("SR", 3), ("OT", 3)]


def by_hl7(messages):
    """The status of each observation, in a health record that files them one by one."""
    segments = [segment for message in messages for segment in hl7.parse(message).segments("OBX")]
    return {(str(each(3)).partition("^")[0], str(each(4))): str(each(11)) for each in segments}


def test_a_health_record_keeps_no_observation_of_a_withdrawn_result(clinic, health_record):
    resources = {}

    def transaction(request):
        assert (request.path, request.headers["Content-Type"]) == ("/fhir", FHIR_JSON)
        resources.update({each["request"]["url"]: each["resource"] for each in json.loads(request.body)["entry"]})
        return 200, FHIR_JSON, b'{"resourceType": "Bundle", "type": "transaction-response"}'

    with http_server(transaction) as server:
        clinic.configure(
            pacs=None, hl7=health_record.url, destinations=(Destination(name="fhir", url=f"fhir+{server.url}/fhir"),)
        )
        clinic.assess = assess_as("high")
        study = clinic.study(clinic.screen(*two_eyes(SIDE)))
        decide(clinic, study.id, grade=Grade.HIGH, action="refer", note="Seen at the slit lamp.")
        clinic.drain()
        assert set(by_hl7(health_record.messages).values()) == {"F"}
        assert {each["status"] for each in resources.values()} == {"final"}
        count = len(resources)
        for photograph in study.photographs:
            clinic.act(withdraw, photograph.id)
        clinic.drain()
    statuses = by_hl7(health_record.messages)
    assert {code for (code, _), status in statuses.items() if status != "W"} == {"113014", "18748-4"}
    assert statuses["ACTION", ""] == "W"
    assert [each["status"] for each in resources.values()] == ["entered-in-error"] * count


def test_an_observation_that_a_later_revision_lacks_is_deleted(clinic, health_record):
    clinic.configure(pacs=None, hl7=health_record.url)
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right, left)
    decide(clinic, study_id)
    clinic.drain()
    clinic.assess = assess_as("high")
    clinic.screen(two_eyes(SIDE, StudyInstanceUID=left.StudyInstanceUID)[0])
    statuses = by_hl7(health_record.messages)
    assert (statuses.pop(("ACTION", "")), set(statuses.values())) == ("D", {"C"})


def test_a_health_record_is_told_the_issuer_that_a_site_supplies(clinic, health_record):
    bodies, taken = [], (200, FHIR_JSON, b'{"resourceType": "Bundle"}')
    with http_server(lambda request: bodies.append(json.loads(request.body)) or taken) as server:
        clinic.configure(
            hl7=health_record.url,
            destinations=(Destination(name="fhir", url=f"fhir+{server.url}"),),
            sites=(Site(name="dale", senders=("CAMERA",), issuer="DALE"),),
        )
        withdraw_the_left_eye(clinic, clinic.screen(*two_eyes(SIDE)))
    assert [hl7.parse(each)["PID.F3.R1.C4"] for each in health_record.messages] == ["DALE"] * 3
    subjects = [each["entry"][0]["resource"]["subject"] for each in bodies]
    assert [each["identifier"]["assigner"] for each in subjects] == [{"display": "DALE"}] * 3
