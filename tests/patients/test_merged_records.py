from dataclasses import replace
from datetime import date

import pytest

from screening.errors import StaleError
from screening.patients.correcting import correct, merge, unmerge
from screening.patients.erasure import erase
from screening.patients.removals import mark_removed, objects_to_remove
from screening.patients.withdrawal import accept, withdraw
from tests.support.care import ANN, BEN, api, decide, pages_of, refiled, standing, under_new_uids, visit
from tests.support.dicom import two_eyes
from tests.support.web import signed_in

SIDE = 128
MISTYPED = ANN | {"PatientID": "OLD77", "PatientBirthDate": "19060301"}
RIGHT = ANN | {"PatientID": "NEW42", "StudyDate": "20200101"}


@pytest.fixture
def merged(clinic):
    """An urgent referral under a mistyped ID and birth date, in a record that was merged into the right one."""
    decide(clinic, visit(clinic, "high", **MISTYPED))
    visit(clinic, "low", **RIGHT)
    return clinic.act(merge, 1, 2)


def test_pages_and_letters_give_the_surviving_records_demographics(clinic, site, merged):
    desk, reader = signed_in(site, "desk", "front-desk"), signed_in(site)
    for page in (desk.get("/actions"), reader.get("/?state=all")):
        assert ("NEW42" in page.text, "OLD77" in page.text, "120 y" in page.text) == (True, False, False)
    assert "The PACS has this study under" in reader.get("/studies/1").text
    printed = api(site, "desk", "front-desk").post("/api/letters", json={"follow_ups": [1]}).raise_for_status()
    letters = " ".join(pages_of(printed.content))
    assert ("1960" in letters, "1906" in letters, "OLD77" in letters) == (True, False, False)


def test_either_id_finds_the_referral_until_the_merge_is_undone(clinic, site, merged):
    reader = api(site, "boss", "administrator")

    def found(query):
        return sorted(each["id"] for each in reader.get(f"/api/studies?{query}").json()["studies"])

    later = visit(clinic, "low", **MISTYPED)
    assert [found(each) for each in ("search=new42", "search=old77", "patient_id=NEW42")] == [[1, 2, later]] * 3
    assert "Urgent referral" in signed_in(site, "desk", "front-desk").get("/actions?search=new42").text
    clinic.act(unmerge, 1)
    assert [found(each) for each in ("search=new42", "search=old77", "patient_id=NEW42")] == [[2], [1, later], [2]]


def test_correct_sends_a_merged_study_again_under_the_surviving_birth_date(clinic, pacs, merged):
    assert "another birth date" in merged
    assert "from 1906-03-01 to 1960-03-01" in clinic.act(correct, 2, clinic.study(2).patient.demographics)
    clinic.drain()
    assert {each.PatientBirthDate for each in standing(pacs)} == {"19600301"}
    assert (clinic.study(1).patient_id, clinic.act(correct, 2, clinic.study(2).patient.demographics)) == ("OLD77", "")


def test_undoing_a_merge_takes_the_other_persons_birth_date_off_a_study_that_had_none(clinic, pacs):
    visit(clinic, "low", **ANN)
    visit(clinic, "low", **BEN | {"PatientID": "2", "PatientBirthDate": ""})
    own = clinic.study(2).demographics
    clinic.act(merge, 2, 1)
    clinic.act(correct, 1, replace(clinic.study(1).demographics, birth_date=date(1960, 1, 3)))
    clinic.drain()
    clinic.act(unmerge, 2)
    clinic.drain()
    assert (clinic.study(2).demographics, clinic.study(2).patient.birth_date) == (own, None)
    assert {each.PatientBirthDate for each in standing(pacs) if each.PatientID == "2"} == {""}


def test_accepting_a_corrected_birth_date_corrects_the_patient_and_says_so(either_clinic):
    clinic, first, second = either_clinic, two_eyes(SIDE, **ANN), two_eyes(SIDE, **ANN, StudyDate="20200101")
    clinic.screen(*first, *second)
    held = clinic.send(*refiled(first, PatientBirthDate="19600103"))
    effects = clinic.act(accept, held[0].photograph_id)
    assert "Corrected: the birth date in study 2" in effects
    for study in map(clinic.study, (1, 2)):
        assert (study.person_id, study.birth_date, study.patient.in_doubt) == (1, date(1960, 1, 3), False)
    assert clinic.send(*refiled(second, PatientBirthDate="19600103"))[0].outcome == "duplicate"


def test_accepting_another_persons_name_moves_the_one_study_and_says_so(clinic):
    first = two_eyes(SIDE, **ANN)
    clinic.screen(*first, *two_eyes(SIDE, **ANN, StudyDate="20200101"))
    effects = clinic.act(accept, clinic.send(*refiled(first, PatientName="Abara^Edith"))[0].photograph_id)
    assert "Moved from record 1 to a new record" in effects
    assert [clinic.study(each).patient.patient_name for each in (1, 2)] == ["Abara^Edith", "Abara^Ann"]


def test_the_objects_to_remove_are_listed_under_the_id_that_the_pacs_has_them_under(clinic, site):
    visit(clinic, "low", **MISTYPED)
    effects = clinic.act(correct, 1, replace(clinic.study(1).demographics, patient_id="NEW42"))
    clinic.drain()
    page = signed_in(site, "boss", "administrator").get("/operations?only=removals").text
    for text in (effects, page):
        assert "own photographs in the PACS too" in text
    assert "under the ID <bdi>OLD77</bdi>" in page


def test_erasure_is_not_offered_while_a_rejection_note_stands_refused(clinic, site, pacs):
    visit(clinic, "low", **ANN)
    pacs.on_store = lambda event: 0xA900
    for photograph in (1, 2):
        clinic.act(withdraw, photograph)
    clinic.drain()
    boss = signed_in(site, "boss", "administrator")
    assert "/patients/1/erase" not in boss.get("/patients/1").text
    with pytest.raises(StaleError, match="refused"):
        clinic.act(erase, 1)
    with clinic.store.write() as session:
        mark_removed(session, 1, "pacs", [each.uid for each in objects_to_remove(session)], "Sample Administrator")
    assert "/patients/1/erase" in boss.get("/patients/1").text
    assert "Erased: study 1" in clinic.act(erase, 1)


@pytest.mark.parametrize("withdrawn_first", [True, False])
def test_a_readers_grade_waits_for_its_picture_after_the_mistaken_record_is_erased(either_clinic, withdrawn_first):
    clinic, datasets = either_clinic, two_eyes(SIDE, **ANN)
    decide(clinic, clinic.screen(*datasets), grade="high", note="A haemorrhage.")
    for photograph in (1, 2) if withdrawn_first else ():
        clinic.act(withdraw, photograph)
    clinic.drain()
    assert "Kept: a digest" in clinic.act(erase, 1)
    study = clinic.study(clinic.screen(*under_new_uids(datasets, **BEN)))
    assert (study.grade, "signed as high risk" in study.revisions[-1].verdict.reasons[0]) == ("suspect", True)
