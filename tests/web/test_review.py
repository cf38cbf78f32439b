import random
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from screening.eye.outline import NerveHead, Outline
from screening.pipeline.building import build_objects
from screening.settings import ResultKind
from tests.support.assessments import assess_as, assessment, nerve_head
from tests.support.dicom import as_jpeg, sample_pixels, two_eyes
from tests.support.reports import conformance_errors, vertical_cdrs
from tests.support.web import signed_in, stranger, token_for

SIZE = (400, 400)
DISC = nerve_head(size=SIZE).disc


def sign(site, study=1, by="reader", **decision):
    headers = {"Authorization": f"Bearer {token_for(site.store, by)}", "Content-Type": "application/json"}
    with stranger(site, headers=headers) as client:
        return client.post(f"/api/studies/{study}/review", content=msgspec.json.encode({"revision": 1} | decision))


def left_eye(**attributes):
    return as_jpeg(sample_pixels(400), **attributes)


def of_modality(pacs, modality):
    return [dataset for dataset in pacs.datasets if dataset.Modality == modality]


def test_a_corrected_cup_reaches_the_pacs_verified_and_the_machines_result_is_kept(either_clinic, either_site, pacs):
    either_clinic.screen(*two_eyes(400))
    correction = {"photograph": 2, "nerve_head": nerve_head(0.85, size=SIZE)}
    assert sign(either_site, corrections=[correction], action="refer").json() == {"revision": 2, "grade": "high"}
    either_clinic.drain()

    machine, signed = of_modality(pacs, "SR")
    assert (machine.VerificationFlag, signed.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
    assert "Reader" in str(signed.VerifyingObserverSequence[0].VerifyingObserverName)
    assert vertical_cdrs(signed) == pytest.approx([0.38, 0.85])
    assert len(of_modality(pacs, "SEG")) == 3
    revisions = signed_in(either_site).get("/api/studies/1").json()["revisions"]
    assert [each["findings"][1]["assessment"]["measures"]["vertical_cdr"] for each in revisions] == [0.38, 0.85]
    assert "vertical CDR from 0.38 to 0.85" in either_clinic.history(1)


def test_a_smaller_cup_does_not_by_itself_lower_the_grade(clinic, site):
    clinic.assess = assess_as("high")
    clinic.screen(*two_eyes(400))
    corrections = [{"photograph": n, "nerve_head": nerve_head(0, eye, SIZE)} for n, eye in ((1, "R"), (2, "L"))]
    assert "Add a note" in sign(site, corrections=corrections, grade="low", note=" ").json()["detail"]
    assert sign(site, corrections=corrections).json()["grade"] == "high"


@pytest.mark.parametrize(
    ("machine", "reader"), [("high", "low"), ("ungradable", "low"), ("ungradable", "high"), ("suspect", "ungradable")]
)
def test_any_change_of_grade_makes_valid_objects(clinic, site, machine, reader):
    clinic.assess = assess_as(machine)
    clinic.screen(*two_eyes(400))
    assert sign(site, grade=reader, note="Seen at the slit lamp.\nÖdem|^~").json()["grade"] == reader
    kinds = [ResultKind.SR, ResultKind.PDF, ResultKind.SUMMARY, ResultKind.HL7]
    reports = build_objects(clinic.store, clinic.study(1).revisions[-1].id, kinds)
    assert len(reports) == 4
    assert not [error for report in reports if report.kind != "hl7" for error in conformance_errors(report.content)]
    assert "Seen at the slit lamp." in signed_in(site).get("/studies/1").text


def test_of_two_readers_signing_at_once_one_is_told_of_the_other(either_clinic, either_site):
    either_clinic.screen(*two_eyes(400))
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(lambda name: sign(either_site, by=name), "abcd"))
    assert sorted(response.status_code for response in responses) == [200, 409, 409, 409]
    winner = either_clinic.study(1).revisions[-1].review.reader
    assert all(f"{winner} signed" in each.json()["detail"] for each in responses if each.status_code == 409)


def test_a_late_photograph_reopens_the_study_and_keeps_the_readers_work(clinic, site):
    clinic.screen(*two_eyes(400, StudyInstanceUID="1.2"))
    sign(site, corrections=[{"photograph": 2, "nerve_head": nerve_head(0.5, size=SIZE)}], grade="high", note="Bleed.")
    clinic.screen(left_eye(StudyInstanceUID="1.2"))
    client = signed_in(site)
    (listed,) = client.get("/api/studies").json()["studies"]
    assert (listed["grade"], listed["left_cdr"]) == ("high", 0.5)
    assert "Reopened" in client.get("/").text
    assert "<q>Bleed.</q>" in client.get("/studies/1").text
    assert sign(site, revision=2).status_code == 409
    assert "last signed as high" in sign(site, revision=3).json()["detail"]


def test_setting_the_eye_settles_the_doubt_and_swaps_nasal_and_temporal(clinic, site):
    clinic.assess = lambda photograph: assessment("low", "L", size=SIZE, in_doubt=photograph.eye == "R")
    clinic.screen(*two_eyes(400))
    assert clinic.study(1).grade == "ungradable"
    assert "Set which eye" in sign(site, grade="low", note="Looks fine.").json()["detail"]
    assert sign(site, corrections=[{"photograph": 1, "eye": "R"}]).json()["grade"] == "low"
    right, left = (finding.assessment for finding in clinic.study(1).revisions[-1].findings)
    assert right.measures.rim_width.nasal == left.measures.rim_width.temporal
    assert right.reasons == left.reasons


def test_one_eye_is_low_only_once_recorded_and_the_record_holds_for_later_visits(either_clinic, either_site):
    clinic, site = either_clinic, either_site
    clinic.screen(left_eye())
    assert "Right eye: there is no photograph" in sign(site, grade="low", note="Fine.").json()["detail"]
    assert sign(site, eyes="L").json()["grade"] == "low"
    assert clinic.study(clinic.screen(left_eye())).grade == "low"
    assert clinic.study(clinic.screen(left_eye(IssuerOfPatientID="Elsewhere"))).grade == "ungradable"
    assert sign(site, study=2, eyes="both").json()["grade"] == "ungradable"
    assert clinic.study(clinic.screen(left_eye())).grade == "ungradable"


def test_one_eye_is_never_carried_over_on_a_blank_id(clinic, site):
    clinic.screen(left_eye(PatientID=""))
    sign(site, eyes="L").raise_for_status()
    assert clinic.study(clinic.screen(left_eye(PatientID=""))).grade == "ungradable"


def test_a_bad_decision_is_refused_with_its_cause_and_changes_nothing(either_clinic, either_site):
    either_clinic.assess = assess_as({"R": "ungradable", "L": "low"})
    either_clinic.screen(*two_eyes(400))

    def drawn(disc, cup=None):
        return {"corrections": [{"photograph": 2, "nerve_head": NerveHead(disc, cup)}]}

    for decision, words in [
        ({"grade": "declined", "note": "x"}, "one of"),
        ({"note": "x" * 2001}, "longer"),
        ({"note": "\0"}, "control character"),
        ({"action": "discharge"}, "action"),
        ({"grades": "high"}, "grades"),
        ({"corrections": [{"photograph": 9, "eye": "L"}]}, "not in this revision"),
        (drawn(Outline(())), "3 to 720"),
        (drawn(Outline(((0, 0), (50, 50), (100, 100)))), "too small"),
        (drawn(Outline(((0, 0), (90, 50), (90, 0), (0, 70)))), "crosses itself"),
        (drawn(Outline(((0, 0), (1e300, 0), (0, 70)))), "outside the photograph"),
        (drawn(DISC, Outline.ellipse((300, 300), 20, 20)), "outside the disc"),
    ]:
        response = sign(either_site, **decision)
        assert response.status_code == 422, words
        assert words in response.json()["detail"]
    assert either_clinic.study(1).revision == 1


def test_any_outlines_are_measured_or_refused(clinic, site):
    clinic.screen(*two_eyes(400))
    chance, client = random.Random(2), signed_in(site)

    def scribble():
        centre = chance.uniform(180, 220), chance.uniform(180, 220)
        return Outline.from_radii(centre, [chance.uniform(0, 90) for _ in range(chance.randint(3, 40))])

    def preview():
        draft = {"revision": 1, "corrections": [{"photograph": 2, "nerve_head": NerveHead(scribble(), scribble())}]}
        return client.post("/studies/1/preview", json=msgspec.to_builtins(draft), headers={"X-CSRF-Token": client.csrf})

    responses = [preview() for _ in range(60)]
    assert {response.status_code for response in responses} == {200, 422}
    assert not any("nan" in response.text.replace("Nan", "") for response in responses)


def test_the_front_desk_gets_the_newest_action_and_books_it(either_clinic, either_site):
    either_clinic.screen(*two_eyes(400))
    desk = signed_in(either_site, "desk")

    def lists():
        return [
            desk.get(f"/actions?action={name}").text.count('id="follow-up-') for name in ("refer", "retake", "booked")
        ]

    def book(version, booked=True):
        return desk.post("/follow-ups/2", data={"csrf": desk.csrf, "version": version, "booked": booked}).status_code

    sign(either_site, action="retake")
    assert lists() == [0, 1, 0]
    sign(either_site, revision=2, action="refer")
    assert lists() == [1, 0, 0]
    assert (book(0), lists()) == (303, [0, 0, 1])
    sign(either_site, revision=3, action="refer", note="A word more.")
    assert lists() == [0, 0, 1]
    assert (book(0, booked=False), lists()) == (409, [0, 0, 1])
    version = either_clinic.study(1).follow_ups[-1].version
    assert (book(version, booked=False), lists()) == (303, [1, 0, 0])


def test_an_eye_that_the_reader_could_not_judge_is_never_low(clinic, site):
    clinic.screen(*two_eyes(400))
    low, rejecting = {"grade": "low", "note": "Looks fine."}, [{"photograph": 1, "rejected": True}]
    assert "Right eye: its photographs are rejected" in sign(site, corrections=rejecting, **low).json()["detail"]
    sign(site, corrections=rejecting).raise_for_status()
    low["revision"] = clinic.study(1).revision
    assert "rejected" in sign(site, **low).json()["detail"]
    assert sign(site, corrections=[{"photograph": 1, "rejected": False}], **low).json()["grade"] == "low"
