import copy
import os
from datetime import timedelta

import pytest
from pydicom import dcmread, uid
from sqlalchemy import select, update

from screening.operations import retention
from screening.operations.retention import tidy
from screening.patients.withdrawal import withdraw
from screening.settings import Settings
from screening.store.database import Store
from screening.store.order_tables import Order
from screening.store.patient_tables import Patient
from screening.store.terms import now
from tests.support.assessments import assess_as
from tests.support.care import decide, visit
from tests.support.dicom import as_jpeg, photograph, sample_pixels, two_eyes
from tests.support.orders import all_orders, order

SIDE = 320


def signed(clinic, *datasets):
    study_id = clinic.screen(*datasets)
    decide(clinic, study_id)
    clinic.drain()
    return study_id


def has_pixels(clinic, study_id):
    return "PixelData" in dcmread(clinic.store.files.path(clinic.study(study_id).photographs[0].file))


def test_by_default_nothing_is_removed_or_closed(clinic):
    old, unread = signed(clinic, *two_eyes(SIDE)), clinic.screen(*two_eyes(SIDE))
    tidy(clinic.store)
    assert has_pixels(clinic, old)
    assert clinic.study(unread).state == "unread"


def test_old_pixels_go_but_never_those_undelivered_held_or_needing_a_reader(either_clinic, pacs):
    clinic = either_clinic
    done, unread = signed(clinic, *two_eyes(SIDE)), clinic.screen(*two_eyes(SIDE))
    disputed = two_eyes(SIDE)
    held = signed(clinic, *disputed)
    disputed[0].ImageLaterality = "L"
    clinic.send(disputed[0])
    pacs.refused_classes = {uid.ComprehensiveSRStorage}
    refused = signed(clinic, *two_eyes(SIDE))
    pacs.refused_classes, pacs.status = set(), 0xA700
    waiting = signed(clinic, *two_eyes(SIDE))

    clinic.configure(retention_days=1)
    tidy(clinic.store)
    assert has_pixels(clinic, done)
    clinic.configure(retention_days=0)
    tidy(clinic.store)

    assert [has_pixels(clinic, each) for each in (done, unread, held, refused, waiting)] == [False, *[True] * 4]
    study = clinic.study(done)
    assert {result.kind for each in study.revisions for result in each.results if result.file} == {"seg", "sr"}
    assert study.photographs[0].close_up_file is None
    assert study.photographs[0].finding.assessment.measures


def test_a_site_may_let_low_studies_close_unread(either_clinic):
    clinic = either_clinic
    low = clinic.screen(*two_eyes(SIDE))
    clinic.assess = assess_as("suspect")
    suspect = clinic.screen(*two_eyes(SIDE))
    clinic.configure(close_low_after_days=0, retention_days=0)
    tidy(clinic.store)
    assert [(clinic.study(each).state, has_pixels(clinic, each)) for each in (low, suspect)] == [
        ("closed", False),
        ("unread", True),
    ]


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_a_study_without_pixels_can_still_be_added_to_and_withdrawn(clinic, pacs, syntax):
    names = {"PatientName": "Sample^Zoë", "SpecificCharacterSet": "ISO_IR 100", "StudyInstanceUID": uid.generate_uid()}
    first = photograph(sample_pixels(SIDE), syntax, **names)
    study_id = signed(clinic, copy.deepcopy(first))
    clinic.configure(retention_days=0)
    tidy(clinic.store)
    assert not has_pixels(clinic, study_id)
    clinic.screen(first, as_jpeg(sample_pixels(SIDE, "R"), ImageLaterality="R", **names))
    clinic.act(withdraw, clinic.study(study_id).left_photograph_id)
    clinic.drain()
    assert [dataset.Modality for dataset in pacs.datasets[5:]] == ["SEG", "SR", "OT", "KO", "SR", "OT"]
    assert {str(dataset.PatientName) for dataset in pacs.datasets} == {"Sample^Zoë"}


def test_an_orphan_goes_only_after_its_grace_and_only_by_its_own_database(clinic, tmp_path):
    files = clinic.store.files
    clinic.screen(*two_eyes(SIDE))
    orphan = files.write(b"left by a crash")
    for path in files.folder.glob("*/*"):
        os.utime(path, (0, 0))
    files.write(b"about to be committed")
    before = set(files.folder.glob("*/*"))
    with Store(Settings(data_dir=clinic.settings.data_dir, database_url=f"sqlite:///{tmp_path}/other.db")) as other:
        tidy(other)
    assert files.path(orphan).exists()
    tidy(clinic.store)
    assert before - set(files.folder.glob("*/*")) == {files.path(orphan)}


def test_an_orphan_in_an_old_folder_goes_within_a_week(clinic, monkeypatch):
    files, start = clinic.store.files, now() + timedelta(days=1)
    for day in range(1, 11):
        files.put(f"2020-01-{day:02}/left-by-an-erasure", b"pixels")
    monkeypatch.setattr(retention, "TURNS", 4)
    for hour in range(4):
        monkeypatch.setattr(retention, "now", lambda hour=hour: start + timedelta(hours=hour))
        tidy(clinic.store)
    assert list(files.folder.glob("*/*")) == []


def test_a_damaged_file_keeps_no_pixels_past_their_time(clinic):
    study_id = signed(clinic, *two_eyes(SIDE))
    clinic.store.files.put(clinic.study(study_id).photographs[0].file, b"half of it")
    clinic.configure(retention_days=0)
    tidy(clinic.store)
    assert [each.has_pixels for each in clinic.study(study_id).photographs] == [False, False]
    assert not has_pixels(clinic, study_id)


def test_retention_removes_those_who_were_booked_long_ago_and_never_photographed(either_clinic):
    clinic = either_clinic
    for patient_id, days in [("never came", -100), ("came", -100), ("lately", -20), ("again", -100), ("again", 5)]:
        order(clinic, patient_id, days=days)
    visit(clinic, "low", PatientID="came", PatientName="Abara^Ann")
    with clinic.store.write() as session:
        session.execute(update(Order).values(placed_at=now() - timedelta(days=100)))
    tidy(clinic.store)
    assert len(all_orders(clinic)) == 5

    clinic.configure(retention_days=10)
    tidy(clinic.store)
    assert sorted(each.demographics.patient_id for each in all_orders(clinic)) == ["again", "again", "came", "lately"]
    with clinic.store.read() as session:
        assert set(session.scalars(select(Patient.patient_id))) == {"again", "came", "lately"}
