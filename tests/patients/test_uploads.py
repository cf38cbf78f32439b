import html
import io
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, time

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect

from screening.dicom.header import Demographics
from screening.eye.advice import advise
from screening.eye.terms import Eye
from screening.patients.correcting import correct, merge
from screening.patients.withdrawal import withdraw
from screening.photographs import read_photograph
from screening.settings import Site
from tests.support.assessments import assess_as, assessment
from tests.support.care import api, decide, standing, visit
from tests.support.dicom import as_jpeg, encode, picture_bytes, sample_pixels
from tests.support.orders import all_orders, order
from tests.support.reports import conformance_errors
from tests.support.uploading import ANN, jpeg, upload
from tests.support.web import belongs_to, link_for, signed_in

PIXELS = sample_pixels(200)[:180]


def heic(pixels):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file, quality=95)
    return file.getvalue()


def on_its_side():
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture_bytes(np.rot90(PIXELS), quality=95, exif=exif)


@pytest.fixture
def camera(site):
    return api(site, "camera", "photographer")


def test_every_kind_of_picture_becomes_a_conformant_instance_that_reaches_the_pacs_before_its_seg(clinic, camera, pacs):
    kinds = [picture_bytes(PIXELS), picture_bytes(PIXELS, progressive=True, quality=90), on_its_side(), heic(PIXELS)]
    kinds += [picture_bytes(PIXELS, "PNG"), picture_bytes(PIXELS[:, 1:], "TIFF")]
    for number, content in enumerate(kinds):
        assert upload(camera, ANN | {"patient_id": str(number)}, left=content).json()[0]["outcome"] == "stored"
        clinic.drain()
        photograph, seg, *_ = pacs.datasets[-4:]
        assert (photograph.Modality, str(photograph.PatientName), photograph.ImageLaterality) == (
            "OP",
            "Àbárá^Ann",
            "L",
        )
        assert seg.SourceImageSequence[0].ReferencedSOPInstanceUID == photograph.SOPInstanceUID
        assert conformance_errors(encode(photograph)) == []
        assert np.array_equal(read_photograph(encode(photograph)).pixels, read_photograph(content).pixels)
        assert read_photograph(content).height == 180
        assert clinic.send(photograph)[0].outcome == "own result"


def test_a_retake_needs_only_the_id_and_joins_the_visit_and_no_grade_is_given_away(clinic, camera):
    clinic.assess = assess_as({"R": "ungradable", "L": "high"})
    upload(camera, right=jpeg("R"), left=jpeg()).raise_for_status()
    assert camera.get("/api/visits").json()[0]["summary"] == "Right: checking. Left: checking"
    clinic.run("analyse")
    assert camera.get("/api/visits").json()[0]["summary"] == "Right: retake, blurred. Left: good"
    assert camera.get("/api/patients?patient_id=0012").json() == [ANN | {"issuer": ""}]

    clinic.assess = assess_as("high")
    assert upload(camera, {"patient_id": " 0012 "}, right=jpeg("R", 210)).json()[0]["study_id"] == 1
    clinic.drain()
    (shown,) = camera.get("/api/visits").json()
    assert (shown["summary"], "glaucom" in str(shown)) == ("Right: good. Left: good", False)


def test_a_doubled_upload_is_one_photograph(either_clinic, either_site):
    camera = api(either_site, "camera", "photographer")
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: upload(camera, left=jpeg()).json()[0]["outcome"], range(3)))
    assert sorted(answers) == ["duplicate", "duplicate", "stored"]
    assert len(either_clinic.study(1).photographs) == 1


def test_the_audit_log_names_the_photographs_of_an_upload(site, camera):
    upload(camera, right=jpeg("R"), left=jpeg()).raise_for_status()
    assert "Photograph 1, Photograph 2" in signed_in(site, "boss", "administrator").get("/api/audit?study=1").text


def test_a_wrong_upload_gets_its_cause_and_the_good_picture_beside_it_is_kept(clinic, camera):
    right, left = upload(camera, right=jpeg("R")[:900], left=jpeg()).json()
    assert (right["outcome"], "cut short" in right["detail"], left["outcome"]) == ("refused", True, "stored")
    for demographics, eyes, status, words in [
        (ANN, {"right": b"%PDF-1.7"}, 422, "not DICOM, JPEG"),
        (ANN, {"right": clinic.store.files.read(clinic.study(1).photographs[0].file)}, 422, "names its own patient"),
        (ANN, {"right": jpeg()}, 422, "as the left eye"),
        (ANN | {"patient_id": "13"}, {"left": jpeg()}, 422, "for another patient"),
        (ANN | {"birth_date": "1961-03-01"}, {"right": jpeg("R")}, 409, "belongs to Àbárá, Ann"),
        ({"patient_id": "14"}, {"right": jpeg("R")}, 422, "name and birth date"),
        (ANN | {"birth_date": "2960-03-01"}, {"right": jpeg("R")}, 422, "in the future"),
        (ANN | {"patient_id": ""}, {"right": jpeg("R")}, 422, "patient's ID"),
        (ANN | {"patient_name": "A\\B"}, {"right": jpeg("R")}, 422, "patient_name"),
        (ANN | {"site": "elsewhere"}, {"right": jpeg("R")}, 422, "your sites"),
        (ANN, {"other": jpeg("R")}, 422, "other"),
    ]:
        response = upload(camera, demographics, **eyes)
        assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text
    assert len(clinic.study(1).photographs) == 1


def test_a_huge_upload_is_refused_by_its_length(site, camera):
    import http.client

    connection = http.client.HTTPConnection(site.url.removeprefix("http://"))
    headers = {"Content-Length": str(300 * 2**20), "Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", "/api/uploads", headers=headers | {"Authorization": camera.headers["Authorization"]})
    assert connection.getresponse().status == 413


def test_the_pacs_keeps_one_copy_of_an_upload_through_a_rejection_a_correction_and_a_withdrawal(clinic, camera, pacs):
    def shown():
        clinic.drain()
        photographs = {each.SOPInstanceUID: each.PatientID for each in standing(pacs) if each.Modality == "OP"}
        segs = [each for each in standing(pacs) if each.Modality == "SEG"]
        assert all(photographs[each.SourceImageSequence[0].ReferencedSOPInstanceUID] == each.PatientID for each in segs)
        return sorted(photographs.values()), len(segs)

    upload(camera, right=jpeg("R"), left=jpeg())
    assert shown() == (["0012", "0012"], 2)
    decide(clinic, 1, corrections=[{"photograph": 1, "rejected": True}])
    assert shown() == (["0012", "0012"], 1)
    clinic.act(correct, 1, Demographics("0021", patient_name=ANN["patient_name"]))
    assert shown() == (["0021", "0021"], 1)
    clinic.act(withdraw, 2)
    assert shown() == (["0021"], 0)
    upload(camera, ANN | {"patient_id": "0099"}, left=jpeg()).raise_for_status()
    assert shown() == (["0021", "0099"], 1)


@pytest.mark.parametrize(
    ("found", "waiting", "words"),
    [
        ([], [], "Right: not taken yet"),
        ([assessment("ungradable", None)], [], "Right: retake, blurred"),
        ([assessment("ungradable", "R")], [Eye.RIGHT], "Right: checking"),
        ([assessment("declined", "R", unreadable=True)], [], "Right: retake, the file cannot be used"),
        ([assessment("high", "R", in_doubt=True)], [], "Right: retake, it may be the other eye"),
        ([assessment("suspect", "R"), assessment("ungradable", "R")], [], "Right: good"),
    ],
)
def test_the_advice_on_an_eye(found, waiting, words):
    advice = advise(Eye.RIGHT, found, waiting)
    assert (str(advice), "glaucom" in advice.remedy) == (words, False)


def test_a_held_picture_is_not_called_missing(clinic, camera):
    for patient in "12":
        visit(clinic, "low", PatientID=patient, StudyInstanceUID="1.2")
    assert camera.get("/api/visits").json()[0]["summary"] == "Right: held. Left: held"


def test_a_retake_joins_a_visit_that_was_corrected_since_or_came_over_dicom(clinic, camera):
    upload(camera, right=jpeg("R"))
    clinic.act(correct, 1, replace(clinic.study(1).demographics, patient_id="0021"))
    assert upload(camera, {"patient_id": "0021"}, left=jpeg()).json()[0]["study_id"] == 1
    assert upload(camera, {"patient_id": "0021"}, right=jpeg("R")).json()[0]["outcome"] == "duplicate"
    sent = visit(clinic, "ungradable", PatientID="5")
    clinic.assess = assess_as("low")
    upload(camera, {"patient_id": "5"}, right=jpeg("R", 210), left=jpeg("L", 210))
    clinic.drain()
    assert (clinic.study(sent).grade, clinic.study(sent).deliveries[-1].state) == ("low", "sent")


def test_a_patient_whose_details_were_typed_for_another_gets_a_study_of_their_own(clinic, camera):
    upload(camera, right=jpeg("R"))
    clinic.act(correct, 1, Demographics("0013", "", "Brandt^Ben", date(1947, 11, 20), "M"))
    (answer,) = upload(camera, left=jpeg()).json()
    assert (answer["outcome"], clinic.study(answer["study_id"]).patient_id) == ("stored", "0012")


def test_after_a_merge_an_id_finds_the_record_that_was_kept(clinic, camera):
    for born in ("19600103", "19600301"):
        visit(clinic, "low", PatientID="5", PatientBirthDate=born, StudyDate="20200101")
    clinic.act(merge, 1, 2)
    assert [each["birth_date"] for each in camera.get("/api/patients?patient_id=5").json()] == ["1960-03-01"]
    (answer,) = upload(camera, {"patient_id": "5"}, left=jpeg()).json()
    assert clinic.study(answer["study_id"]).birth_date == date(1960, 3, 1)


def test_a_retake_in_the_browser_joins_a_visit_whose_camera_names_an_issuer(clinic, site, page):
    study_id = visit(clinic, "ungradable", PatientID="5", IssuerOfPatientID="HOSPITAL")
    page.goto(link_for(site, "camera", "photographer"))
    for side, start in (
        (210, page.get_by_role("button", name="Upload another").click),
        (220, lambda: (page.get_by_text("Upload pictures").click(), page.get_by_label("Patient ID").fill("5"))),
    ):
        start()
        expect(page.locator("#known")).to_contain_text("This ID belongs to Sample, Patient, born 1 Mar 1960, F.")
        picture = {"name": "1.jpg", "mimeType": "image/jpeg", "buffer": jpeg("R", side)}
        page.get_by_label("Right eye").set_input_files(picture)
        page.get_by_role("button", name="Upload", exact=True).dblclick()
        expect(page.locator("#answer")).to_have_text("Sample, Patient. Right eye: received.", timeout=60_000)
    assert len(clinic.study(study_id).photographs) == 4


def test_a_slip_in_the_pressures_does_not_hide_a_colleagues_entry(clinic, site, camera):
    visit(clinic, "low")
    browser = signed_in(site, "other", "photographer")

    def save(shown_on, **boxes):
        shown = html.unescape(re.search(r'name="shown" value="(.*?)"', shown_on.text)[1])
        return browser.post(
            "/camera/1?camera=A", data={"csrf": browser.csrf, "shown": shown, "left_pressure": 15} | boxes
        )

    opened = browser.get("/camera/1")
    camera.put("/api/visits/1/examination", json={"right": {"pressure": 30, "tonometry": "rebound"}}).raise_for_status()
    told = save(save(opened), left_tonometry="rebound")
    assert "30 mmHg" in told.text
    assert save(told, left_tonometry="rebound").headers["Location"] == "/camera?camera=A"


def test_earlier_visits_are_on_further_pages(clinic, camera):
    for number in range(7):
        clinic.send(as_jpeg(sample_pixels(64), PatientID=str(number)))
    assert [[each["id"] for each in camera.get(f"/api/visits?page={n}").json()] for n in (1, 2)] == [
        [7, 6, 5, 4, 3, 2],
        [1],
    ]


def test_an_id_alone_tells_nothing_of_a_patient_of_another_site(clinic, site, camera):
    clinic.configure(sites=tuple(Site(name=name, senders=(name,), issuer="ONE") for name in ("north", "south")))
    visit(clinic, "low", "north", PatientID="0012", PatientName=ANN["patient_name"], PatientBirthDate="19600301")
    belongs_to(site, "camera", "photographer", "south")
    assert "name and birth date" in upload(camera, {"patient_id": "0012"}, left=jpeg()).text
    refused = upload(camera, ANN | {"patient_name": "Brandt^Ben"}, left=jpeg()).json()["detail"]
    assert refused.startswith("That ID belongs to a patient of another site.")
    (answer,) = upload(camera, left=jpeg()).json()
    assert clinic.study(answer["study_id"]).person_id == 1
    assert upload(camera, {"patient_id": "0012"}, right=jpeg("R")).json()[0]["study_id"] == answer["study_id"]


def choose(page, eye, content):
    page.get_by_label(f"{eye} eye").set_input_files({"name": "1.jpg", "mimeType": "image/jpeg", "buffer": content})


def test_a_mistyped_id_shows_whose_it_is_and_nothing_typed_is_lost(clinic, site, page):
    visit(clinic, "low", PatientID="12", PatientName="Smith^Mary", PatientBirthDate="", StudyDate="20200101")
    page.goto(link_for(site, "camera", "photographer"))
    page.get_by_text("Upload pictures").click()
    for box, typed in {
        "Family name": "Jones",
        "Given name": "Mary",
        "Birth date": "1971-05-02",
        "Patient ID": "12",
    }.items():
        page.get_by_label(box).fill(typed)
    expect(page.locator("#known")).to_contain_text("This ID belongs to Smith, Mary, F. If that is not who you typed")
    choose(page, "Left", jpeg())
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#answer")).to_contain_text("That ID belongs to Smith, Mary", timeout=60_000)
    page.get_by_label("This is the same person").check()

    page.get_by_label("Patient ID").fill("21")
    expect(page.locator("#known")).to_contain_text("A new patient")
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#answer")).to_have_text("Jones, Mary. Left eye: received.", timeout=60_000)
    assert [clinic.study(each).patient.demographics.patient_name for each in (1, 2)] == ["Smith^Mary", "Jones^Mary"]


def test_a_name_that_differs_from_the_records_is_used_only_on_the_uploaders_word(clinic, camera):
    visit(clinic, "low", PatientID="0012", PatientName="Smith^Ann^Mary", StudyDate="20200101")
    for typed, status, words in [
        (ANN, 409, "belongs to Smith, Ann"),
        (ANN | {"patient_name": "Smyth^Ann"}, 409, "belongs to Smith, Ann"),
        (ANN | {"another_person": True}, 422, "another ID"),
        (ANN | {"renamed": True, "birth_date": "1961-03-01"}, 422, "ask an administrator"),
        (ANN | {"renamed": True, "another_person": True}, 422, "not both"),
    ]:
        response = upload(camera, typed, left=jpeg())
        assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text
    study = clinic.study(upload(camera, ANN | {"renamed": True}, left=jpeg()).json()[0]["study_id"])
    assert (study.person_id, study.patient_name, study.patient.patient_name) == (1, *[ANN["patient_name"]] * 2)
    assert upload(camera, {"patient_id": "0012", "patient_name": "ABARA"}, right=jpeg("R")).json()[0]["study_id"] == 2
    again = upload(camera, ANN | {"patient_name": "Jones^Ann", "renamed": True}, right=jpeg("R", 210))
    assert "filed under the earlier name" in again.text


def test_an_id_in_another_case_is_the_same_patients(either_clinic, either_site):
    clinic, camera = either_clinic, api(either_site, "camera", "photographer")
    visit(clinic, "low", PatientID="AB12", StudyDate="20200101")
    assert clinic.study(visit(clinic, "low", PatientID="ab12", StudyDate="20220101")).person_id == 1
    assert [each["patient_id"] for each in camera.get("/api/patients?patient_id=ab12").json()] == ["AB12"]
    study = clinic.study(upload(camera, {"patient_id": "ab12"}, left=jpeg()).json()[0]["study_id"])
    assert (study.person_id, study.patient_id) == (1, "AB12")


def test_after_a_withdrawal_a_new_patient_is_filed_as_typed(clinic, camera, pacs):
    upload(camera, ANN | {"patient_name": "Abarra^Ann"}, left=jpeg())
    clinic.act(withdraw, 1)
    assert camera.get("/api/patients?patient_id=0012").json() == []
    assert "new patient" in upload(camera, {"patient_id": "0012"}, left=jpeg()).text
    study = clinic.study(upload(camera, left=jpeg()).json()[0]["study_id"])
    clinic.drain()
    assert {study.patient.patient_name, *(str(each.PatientName) for each in standing(pacs))} == {ANN["patient_name"]}


def test_an_upload_that_gets_no_answer_is_given_up_and_the_form_keeps_what_it_had(site, page):
    page.clock.install()
    page.goto(link_for(site, "camera", "photographer"))
    page.route("**/api/uploads", lambda _: None)
    page.get_by_text("Upload pictures").click()
    page.get_by_label("Patient ID").fill("21")
    choose(page, "Left", jpeg())
    with page.expect_request("**/api/uploads"):
        page.get_by_role("button", name="Upload", exact=True).click()
    page.clock.fast_forward("01:01")
    expect(page.locator("#answer")).to_contain_text("The service did not answer")
    page.get_by_label("Family name").click()
    expect(page.get_by_label("Patient ID")).to_have_value("21")


def test_an_upload_from_an_earlier_page_leads_to_its_own_advice(clinic, site, page):
    for number in range(8):
        clinic.send(as_jpeg(sample_pixels(64), PatientID=str(number), PatientName=f"Sample^{number}", StudyDate=""))
    page.goto(link_for(site, "camera", "photographer"))
    page.goto("/camera?camera=Sample Optics Fundus 1&page=2")
    page.get_by_role("button", name="Upload another").last.click()
    choose(page, "Right", jpeg("R"))
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#answer")).to_have_text("Sample, 0. Right eye: received.", timeout=60_000)
    expect(page.locator(".visit h2").first).to_have_text("Sample, 0")


def test_an_upload_can_say_that_its_view_is_inverted(clinic, camera):
    upload(camera, ANN | {"inverted": True}, left=jpeg())
    upload(camera, right=jpeg("R"))
    pictures = [read_photograph(clinic.store.files.read(each.file)) for each in clinic.study(1).photographs]
    assert [each.inverted for each in pictures] == [True, False]


def test_the_patient_is_picked_from_todays_orders_and_the_upload_answers_the_order(clinic, site, page):
    order(clinic, "7", "Brandt^Ben", days=1)
    order(clinic, "0012", "Abara^Ann", at=time(9, 30), birth_date=date(1960, 3, 1), accession_number="A77")
    page.goto(link_for(site, "camera", "photographer"))
    page.get_by_text("Upload pictures").click()
    booked = page.get_by_label("Booked for today")
    expect(booked.locator("option")).to_have_text(["Choose…", "09:30 · Abara, Ann, born 1 Mar 1960 · ID 0012"])
    booked.select_option(index=1)
    choose(page, "Left", jpeg())
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#answer")).to_have_text("Abara, Ann. Left eye: received.", timeout=60_000)
    answered, study = all_orders(clinic)[1], clinic.study(1)
    assert (answered.state, study.uid, study.accession_number) == ("photographed", answered.order.study_uid, "A77")


def test_an_upload_for_another_order_is_a_study_of_its_own(camera):
    sent = [("A1", 200), ("A2", 210), ("A1", 220)]
    answers = [upload(camera, ANN | {"accession_number": number}, left=jpeg("L", side)) for number, side in sent]
    assert [each.json()[0]["study_id"] for each in answers] == [1, 2, 1]
