import hl7
import pytest
from pydicom import uid

from screening.demo.pacs import StandInPacs
from screening.eye.terms import Grade
from screening.operations.retry import retry
from screening.settings import Destination
from screening.store.overview import read_overview
from tests.support.care import decide
from tests.support.dicom import as_jpeg, sample_pixels, two_eyes
from tests.support.peers import acknowledgement, http_server

SIDE = 320
OUT_OF_RESOURCES = 0xA700


def modalities(pacs):
    return [dataset.Modality for dataset in pacs.datasets]


def states(clinic, study_id):
    return [delivery.state for delivery in clinic.study(study_id).deliveries]


def result_statuses(health_record):
    return [str(hl7.parse(message).segment("OBR")(25)) for message in health_record.messages]


@pytest.fixture
def second_pacs():
    with StandInPacs() as pacs:
        yield pacs


def test_with_no_destination_it_is_a_silent_trial(clinic):
    clinic.configure(pacs=None)
    study = clinic.study(clinic.screen(*two_eyes(SIDE)))
    assert (study.grade, study.deliveries, study.revisions[0].results) == ("low", [], [])


def test_a_result_from_the_trial_is_sent_later_if_asked_and_only_once(clinic, pacs):
    clinic.configure(pacs=None)
    study_id = clinic.screen(*two_eyes(SIDE))
    clinic.configure(pacs=pacs.url)
    assert retry(clinic.store, study_id, "administrator") == 1
    clinic.drain()
    assert (pacs.stores, retry(clinic.store, study_id, "administrator")) == (4, 0)


def test_each_destination_gets_its_own_objects_and_some_only_when_signed(clinic, pacs, second_pacs):
    letters = Destination(name="letters", url=second_pacs.url, objects=("pdf", "seg"), signed_only=True)
    clinic.configure(destinations=(letters,))
    study_id = clinic.screen(*two_eyes(SIDE))
    assert (modalities(pacs), second_pacs.stores) == (["SEG", "SEG", "SR", "OT"], 0)
    decide(clinic, study_id)
    clinic.drain()
    assert modalities(second_pacs) == ["SEG", "SEG", "DOC"]
    assert second_pacs.files[:2] == pacs.files[:2]


def test_an_outage_is_retried_for_as_long_as_it_lasts_and_delays_no_other(either_clinic, pacs, second_pacs):
    clinic = either_clinic
    clinic.configure(destinations=(Destination(name="second", url=second_pacs.url),))
    pacs.status = OUT_OF_RESOURCES
    study_id = clinic.screen(*two_eyes(SIDE))
    assert second_pacs.stores == 4
    for _ in range(3 * clinic.settings.max_attempts):
        clinic.drain()
    assert [lane.name for lane in read_overview(clinic.settings).lanes if lane.outage] == ["deliver.pacs"]
    assert clinic.history(study_id).count("waiting for pacs") == 1
    pacs.status = 0
    clinic.drain()
    assert (states(clinic, study_id), pacs.files) == (["sent", "sent"], second_pacs.files)
    assert not any(lane.outage or lane.waiting for lane in read_overview(clinic.settings).lanes)


def test_a_destination_that_is_away_is_tried_once_for_its_whole_backlog(clinic, pacs, monkeypatch):
    monkeypatch.setattr("screening.store.jobs.FIRST_RETRY_SECONDS", 30)
    pacs.status = OUT_OF_RESOURCES
    clinic.screen(*two_eyes(SIDE), *two_eyes(SIDE), *two_eyes(SIDE))
    assert pacs.associations == 1


def test_after_a_connection_drops_in_mid_send_only_the_rest_is_sent(clinic, pacs):
    pacs.on_store = lambda event: (event.assoc.abort(), OUT_OF_RESOURCES)[1] if pacs.stores == 2 else None
    study_id = clinic.screen(*two_eyes(SIDE))
    assert (states(clinic, study_id), pacs.stores) == (["waiting"], 2)
    pacs.on_store = lambda event: None
    clinic.drain()
    assert (modalities(pacs), pacs.stores) == (["SEG", "SEG", "SR", "OT"], 4)


def test_a_pacs_that_refuses_one_kind_gets_the_others_and_the_refusal_shows(clinic, pacs):
    pacs.refused_classes = {uid.SegmentationStorage}
    study_id = clinic.screen(*two_eyes(SIDE))
    (delivery,) = clinic.study(study_id).deliveries
    assert (delivery.state, modalities(pacs)) == ("refused", ["SR", "OT"])
    assert delivery.reason.startswith("SEG: ")
    pacs.refused_classes = set()
    retry(clinic.store, study_id, "administrator")
    clinic.drain()
    assert (states(clinic, study_id), pacs.stores) == (["sent"], 4)


def test_a_refusal_is_not_retried_over_a_later_revision(clinic, pacs):
    pacs.refused_classes = {uid.ComprehensiveSRStorage}
    study_id = clinic.screen(*two_eyes(SIDE))
    pacs.refused_classes = set()
    decide(clinic, study_id)
    clinic.drain()
    assert (states(clinic, study_id), retry(clinic.store, study_id, "administrator")) == (["dropped", "sent"], 0)


def test_a_superseded_revision_is_dropped_unsent_but_never_a_signed_one(clinic, pacs):
    pacs.status = OUT_OF_RESOURCES
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right)
    decide(clinic, study_id)
    clinic.screen(left)
    pacs.status = 0
    clinic.drain()
    assert states(clinic, study_id) == ["dropped", "sent", "sent"]
    assert modalities(pacs) == ["SEG", "SR", "OT"] * 2
    assert [each.VerificationFlag for each in pacs.datasets if each.Modality == "SR"] == ["VERIFIED", "UNVERIFIED"]


def test_a_health_record_never_gets_an_unverified_result_after_a_final_one(clinic, health_record):
    clinic.configure(pacs=None, hl7=health_record.url)
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right, left)
    decide(clinic, study_id)
    clinic.screen(as_jpeg(sample_pixels(SIDE), StudyInstanceUID=left.StudyInstanceUID))
    decide(clinic, study_id)
    clinic.drain()
    assert result_statuses(health_record) == ["R", "F", "C"]


def test_a_message_that_the_health_record_rejects_is_sent_again_unchanged(clinic, health_record):
    clinic.configure(pacs=None, hl7=health_record.url)
    health_record.reply = lambda message: acknowledgement(message, "AE")
    study_id = clinic.screen(*two_eyes(SIDE))
    assert "found an error in the message" in clinic.study(study_id).deliveries[0].reason
    health_record.reply = acknowledgement
    clinic.drain()
    assert (states(clinic, study_id), health_record.messages[1:]) == (["sent"], health_record.messages[:1])


def abort_on_seg(event):
    return (event.assoc.abort(), 0x0110)[1] if event.context.abstract_syntax == uid.SegmentationStorage else None


def test_a_pacs_that_aborts_on_seg_gets_every_revisions_other_objects(clinic, pacs):
    pacs.on_store = abort_on_seg
    study_id = clinic.screen(*two_eyes(SIDE))
    for grade in ("suspect", "high"):
        decide(clinic, study_id, grade=Grade(grade), note=f"It is {grade}.")
        clinic.drain()
    assert (modalities(pacs), states(clinic, study_id)) == (["SR", "OT"] * 3, ["dropped", "refused", "waiting"])
    assert not any(lane.outage for lane in read_overview(clinic.settings).lanes)


def test_studies_that_a_pacs_fails_on_delay_no_other_and_end_as_refused(clinic, pacs, monkeypatch):
    monkeypatch.setattr("screening.pipeline.deliver.GIVEN_UP_AFTER", 2)
    pacs.on_store = lambda event: 0x0110 if event.dataset.PatientID == "BAD" else None
    bad = clinic.screen(*two_eyes(SIDE, PatientID="BAD"))
    for _ in range(3):
        clinic.drain()
    # So far it may be failing on everything.
    assert states(clinic, bad) == ["waiting"]
    good = clinic.send(*two_eyes(SIDE, PatientID="GOOD"))[0].study_id
    clinic.run("analyse")
    clinic.pass_time(seconds=1)
    clinic.run("report", "deliver")
    assert states(clinic, good) == ["sent"]
    clinic.drain()
    assert states(clinic, bad) == ["refused"]
    assert "0110" in clinic.study(bad).deliveries[0].reason


def test_a_destination_that_asks_us_to_wait_is_left_alone_for_so_long(clinic):
    seen = []
    with http_server(lambda request: seen.append(1) or (429, "text/plain", b"", ("Retry-After", "300"))) as server:
        clinic.configure(pacs=server.url)
        clinic.screen(*two_eyes(SIDE))
        for requests in (1, 2):
            clinic.pass_time(seconds=160)
            clinic.run("deliver")
            assert len(seen) == requests
