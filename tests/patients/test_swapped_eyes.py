import pytest
from playwright.sync_api import expect

from screening.eye.study import grade_study
from screening.eye.terms import Floors
from tests.support.assessments import assessment
from tests.support.care import api, decide, standing, visit
from tests.support.dicom import encode
from tests.support.reports import conformance_errors
from tests.support.uploading import assess_by_sight, eye_shown, jpeg, upload
from tests.support.web import accessibility_faults, link_for

PUT_RIGHT = {"1": "L", "2": "R"}


@pytest.fixture
def camera(clinic, site):
    """A photographer who has uploaded a glaucomatous left eye as the right, and a healthy right eye as the left."""
    clinic.assess, camera = assess_by_sight({"R": "low", "L": "high"}), api(site, "camera", "photographer")
    upload(camera, right=jpeg("L"), left=jpeg("R")).raise_for_status()
    clinic.drain()
    return camera


def labels(pacs):
    """For each photograph that a PACS shows: the eye in it, its label, and the eye that each of its SEGs names."""
    shown = standing(pacs)
    segs = [each for each in shown if each.Modality == "SEG"]
    photographs = {each.SOPInstanceUID: each for each in shown if each.Modality == "OP"}
    named = {uid: [] for uid in photographs}
    for seg in segs:
        named[seg.SourceImageSequence[0].ReferencedSOPInstanceUID].append(seg.SeriesDescription.split()[-2])
    return sorted((eye_shown(each.pixel_array), each.ImageLaterality, named[uid]) for uid, each in photographs.items())


def grades(clinic):
    return {eye.side: eye.grade for eye in clinic.study(1).revisions[-1].verdict.eyes}


def test_what_a_reader_puts_right_is_taken_back_and_sent_again(clinic, camera, pacs):
    decide(clinic, 1, corrections=[{"photograph": 1, "eye": "L"}, {"photograph": 2, "eye": "R"}])
    clinic.drain()
    assert labels(pacs) == [("L", "L", ["left"]), ("R", "R", ["right"])]
    assert [each.Modality for each in standing(pacs)].count("SR") == 1
    assert [conformance_errors(encode(each)) for each in standing(pacs) if each.Modality == "OP"] == [[], []]
    assert {clinic.send(each)[0].outcome for each in standing(pacs)} == {"own result"}


def test_a_photographer_can_swap_the_eyes_twice_over_and_the_networks_check_each_time(clinic, camera, pacs):
    assert camera.get("/api/visits/1").json()["swap"] == PUT_RIGHT
    for wanted, summary, shown in [
        (PUT_RIGHT, "Right: good", [("L", "L", ["left"]), ("R", "R", ["right"])]),
        ({"1": "R", "2": "L"}, "Right: retake, it may be the other", [("L", "R", ["right"]), ("R", "L", ["left"])]),
        (PUT_RIGHT, "Right: good", [("L", "L", ["left"]), ("R", "R", ["right"])]),
    ]:
        for _ in range(2):
            assert camera.put("/api/visits/1/eyes", json=wanted).json()["summary"] == "Right: checking. Left: checking"
        clinic.drain()
        assert (summary in camera.get("/api/visits/1").json()["summary"], labels(pacs)) == (True, shown)
    assert grades(clinic) == {"R": "low", "L": "high"}
    assert upload(camera, left=jpeg("L")).json()[0]["outcome"] == "duplicate"


def test_a_photographer_cannot_swap_what_is_signed_unchecked_or_not_an_upload(clinic, camera):
    other = visit(clinic, "low", PatientID="2")
    upload(camera, right=jpeg("R", 210))
    for study_id, wanted, words in [(other, {"3": "L"}, "no uploaded photograph 3"), (1, {"5": "L"}, "being checked")]:
        assert words in camera.put(f"/api/visits/{study_id}/eyes", json=wanted).text
    clinic.drain()
    decide(clinic, 1)
    assert "Ask a reader" in camera.put("/api/visits/1/eyes", json=PUT_RIGHT).text
    assert [camera.get(f"/api/visits/{each}").json()["swap"] for each in (1, other)] == [{}, {}]


def test_the_button_swaps_the_eyes(clinic, site, camera, page):
    page.goto(link_for(site, "camera", "photographer"))
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Swap right and left").dblclick()
    expect(page.locator(".advice")).to_have_text(["Right: checking", "Left: checking"])
    clinic.drain()
    expect(page.locator(".advice")).to_have_text(["Right: good", "Left: good"])


def test_after_a_retake_each_eye_is_graded_from_its_own_picture(clinic, camera):
    upload(camera, right=jpeg("R", 210), left=jpeg("L", 210))
    clinic.drain()
    assert grades(clinic) == {"R": "low", "L": "high"}


@pytest.mark.parametrize(
    ("left", "eyes"),
    [("high", {"R": "low", "L": "high"}), ("low", {"R": "low", "L": "low", "unknown": "high"})],
)
def test_a_grave_picture_whose_eye_is_in_doubt_raises_the_study_and_not_the_eye_that_was_retaken(left, eyes):
    found = [assessment("high", "R", in_doubt=True), assessment("low", "R"), assessment(left, "L")]
    verdict = grade_study(found, Floors())
    assert (verdict.grade, {eye.side: eye.grade for eye in verdict.eyes}) == ("high", eyes)


def test_a_rejection_note_cites_each_relabelled_object_in_its_own_series(clinic, camera, pacs):
    for wanted in (PUT_RIGHT, {"1": "R", "2": "L"}):
        camera.put("/api/visits/1/eyes", json=wanted)
        clinic.drain()
    cited = {
        instance.ReferencedSOPInstanceUID: series.SeriesInstanceUID
        for note in pacs.datasets
        if note.Modality == "KO"
        for series in note.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }
    assert len(cited) == 12
    assert cited.items() <= {each.SOPInstanceUID: each.SeriesInstanceUID for each in pacs.datasets}.items()
