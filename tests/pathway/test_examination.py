import hl7
import pytest

from screening.eye.assessment import Assessment
from screening.eye.clinical import Examination, EyeExamination, OtherFinding, Tonometry
from screening.eye.study import Circumstances, grade_study
from screening.eye.terms import Floors
from screening.operations.retention import tidy
from screening.patients.withdrawal import withdraw
from tests.support.assessments import assessment
from tests.support.care import api, decide, follow_ups, newest_report, pages_of, standing, visit

HEALTHY = [assessment("low", eye) for eye in "RL"]


def pressure(value, method="applanation"):
    return {"right": {"pressure": value, "tonometry": method}}


@pytest.mark.parametrize(
    ("right", "grade", "words"),
    [
        (EyeExamination(23.9, Tonometry.REBOUND), "low", "23.9 mmHg, by rebound"),
        (EyeExamination(24, Tonometry.APPLANATION), "suspect", "24 mmHg (24 or more)"),
        (EyeExamination(field_defect=True), "suspect", "has a defect"),
        (EyeExamination(other_findings=(OtherFinding.DISC_HAEMORRHAGE,)), "suspect", "disc haemorrhage"),
        (EyeExamination(other_findings=(OtherFinding.CATARACT,)), "low", "saw cataract"),
    ],
)
def test_what_was_recorded_is_a_reason_for_that_eye_alone(right, grade, words):
    verdict = grade_study(HEALTHY, Floors(), Circumstances(examination=Examination(right)))
    assert (verdict.grade, [eye.grade for eye in verdict.eyes]) == (grade, [grade, "low"])
    assert any(words in reason and reason.startswith("Right eye") for reason in verdict.reasons)
    assert ("pressure" in verdict.reasons[-1]) == (right.pressure is None)


def test_a_raised_pressure_reopens_a_study_and_keeps_it_from_closing_unread(either_clinic, either_site, pacs):
    clinic, camera = either_clinic, api(either_site, "camera", "photographer")
    signed, unread = visit(clinic, "low"), visit(clinic, "low", PatientID="2")
    decide(clinic, signed)
    for study_id in (signed, unread, unread):
        camera.put(f"/api/visits/{study_id}/examination", json=pressure(28)).raise_for_status()
    clinic.configure(close_low_after_days=0)
    tidy(clinic.store)
    clinic.drain()
    tidy(clinic.store)
    assert [(each.state, each.grade) for each in map(clinic.study, (signed, unread))] == [("unread", "suspect")] * 2
    assert clinic.history(unread).count("Examination recorded") == 1
    assert "28 mmHg" in " ".join(each.value for each in newest_report(pacs).iterall() if each.VR == "UT")


def test_no_one_signs_past_a_pressure_that_they_have_not_seen(clinic, site):
    study_id = visit(clinic, "low")
    api(site, "camera", "photographer").put(f"/api/visits/{study_id}/examination", json=pressure(40))
    assert api(site).post(f"/api/studies/{study_id}/review", json={"revision": 1}).status_code == 409


@pytest.mark.parametrize(("method", "action"), [("air-puff", "retake"), ("applanation", "refer")])
def test_air_puff_alone_brings_the_patient_back_and_refers_no_one(clinic, method, action):
    study_id = visit(clinic, "low")
    decide(clinic, study_id, examination=pressure(26, method))
    assert follow_ups(clinic, study_id) == [(action, "open", None)]


def test_a_retake_for_a_raised_pressure_stays_open_until_it_is_measured_again(clinic, site):
    first = visit(clinic, "low", StudyDate="20260101")
    decide(clinic, first, examination=pressure(26, "air-puff"))
    second = visit(clinic, "low")
    assert follow_ups(clinic, first) == [("retake", "open", None)]
    api(site).put(f"/api/visits/{second}/examination", json=pressure(18)).raise_for_status()
    clinic.drain()
    assert follow_ups(clinic, first) == [("retake", "closed", "visit")]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (pressure(240), "from 1 to 90"),
        ({"left": {"pressure": 15}}, "how the pressure was measured"),
        ({"right": {"presure": 30}}, "presure"),
        ({"right": {"other_findings": ["cataract"]}}, "A reader records"),
    ],
)
def test_a_mistaken_examination_is_refused_with_its_cause(clinic, site, body, words):
    response = api(site, "camera", "photographer").put(f"/api/visits/{visit(clinic, 'low')}/examination", json=body)
    assert (response.status_code, words in response.json()["detail"]) == (422, True)


def test_a_referral_for_another_finding_never_reads_as_a_normal_result(clinic, site, health_record):
    clinic.configure(hl7=health_record.url)
    study_id, reader = visit(clinic, "low"), api(site)
    found = {"right": {"pressure": 14, "tonometry": "rebound", "other_findings": ["diabetic-retinopathy"]}}
    decide(clinic, study_id, action="refer", examination=found)
    clinic.drain()
    (page,) = pages_of(reader.get(f"/api/studies/{study_id}/report.pdf").content)
    message = hl7.parse(health_record.messages[-1])
    for text in (page, str(message)):
        assert all(words in text for words in ("Refer, for another finding", "diabetic retinopathy", "14 mmHg"))
        assert not any(words in text for words in ("Low risk: refer", "Pressure, visual fields"))
    assert "N" not in {str(segment[8]) for segment in message.segments("OBX") if not str(segment[4])}
    assert "Pressure" not in reader.get(f"/api/studies/{study_id}").json()["notice"]

    api(site, "camera", "photographer").put(f"/api/visits/{study_id}/examination", json=pressure(15))
    assert clinic.study(study_id).examination.right.other_findings == ("diabetic-retinopathy",)


def test_an_air_puff_retake_becomes_a_referral_once_the_pressure_is_confirmed(clinic, site):
    study_id, camera = visit(clinic, "low"), api(site, "camera", "photographer")
    for method, action in (("air-puff", "retake"), ("applanation", "refer")):
        camera.put(f"/api/visits/{study_id}/examination", json=pressure(30, method)).raise_for_status()
        clinic.drain()
        decide(clinic, study_id)
        assert follow_ups(clinic, study_id)[-1] == (action, "open", None)


def test_what_was_recorded_of_the_wrong_patient_goes_with_their_photographs(clinic):
    study_id = visit(clinic, "low")
    seen = {"right": pressure(15)["right"] | {"other_findings": ["cataract"]}, "left": {"other_findings": ["other"]}}
    decide(clinic, study_id, examination=seen)
    assert "check that it is this patient's: Right eye: " in clinic.act(withdraw, 1)
    assert [len(each.other_findings) for each in clinic.study(study_id).examination.eyes.values()] == [0, 1]
    assert "15 mmHg" in clinic.act(withdraw, 2)
    assert clinic.study(study_id).examination == Examination()


@pytest.mark.parametrize("declined", ["by the networks", "on arrival"])
def test_an_emergency_pressure_is_referred_though_no_picture_shows_a_fundus(clinic, site, pacs, declined):
    header = {"ImageType": ["ORIGINAL", "PRIMARY", "", "FA"]} if declined == "on arrival" else {}
    study_id = visit(clinic, lambda picture: Assessment.declined("It is not a fundus.", picture.eye), **header)
    assert clinic.study(study_id).state == "declined"
    api(site, "camera", "photographer").put(f"/api/visits/{study_id}/examination", json=pressure(60))
    clinic.drain()
    (listed,) = api(site).get("/api/studies").json()["studies"]
    assert (listed["id"], listed["alert"]) == (study_id, "Emergency: pressure 60 mmHg")
    decide(clinic, study_id)
    clinic.drain()
    assert [(each.action, each.urgency) for each in clinic.study(study_id).follow_ups] == [("refer", "emergency")]
    assert "60 mmHg" in " ".join(each.value for each in newest_report(pacs).iterall() if each.VR == "UT")
    assert "60 mmHg" in pages_of(api(site).post("/api/letters", json={"follow_ups": [1]}).content)[0]


@pytest.mark.parametrize(("value", "signed"), [(60, False), (15, True)])
def test_a_result_that_rested_only_on_an_examination_is_taken_back_with_it(clinic, site, pacs, value, signed):
    study_id = visit(clinic, lambda picture: Assessment.declined("It is not a fundus.", picture.eye))
    camera = api(site, "camera", "photographer")

    def reports_after(examination):
        camera.put(f"/api/visits/{study_id}/examination", json=examination).raise_for_status()
        clinic.drain()
        return [each for each in standing(pacs) if each.Modality == "SR"]

    assert reports_after(pressure(value))
    if signed:
        decide(clinic, study_id)
        clinic.drain()
    assert (reports_after({}), standing(pacs), clinic.study(study_id).state) == ([], [], "declined")
    assert len(reports_after(pressure(value))) == 1
