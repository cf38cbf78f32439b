from dataclasses import replace

import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from screening.errors import StaleError
from screening.eye.terms import Grade
from screening.operations.retry import outdated_studies, rerun, retry
from screening.pipeline import report
from screening.settings import CalibratedCamera
from tests.support.assessments import assess_as, assessment, nerve_head
from tests.support.care import decide
from tests.support.dicom import as_jpeg, sample_pixels, two_eyes
from tests.support.reports import vertical_cdrs

SIDE = 320


def outlined(right_photograph, cdr):
    return {"photograph": right_photograph, "nerve_head": nerve_head(cdr, "R", (SIDE, SIDE))}


def modalities(pacs):
    return [dataset.Modality for dataset in pacs.datasets]


def reports(pacs):
    return [dataset for dataset in pacs.datasets if dataset.Modality == "SR"]


def another(dataset, eye="L", side=SIDE):
    return as_jpeg(sample_pixels(side, eye), ImageLaterality=eye, StudyInstanceUID=dataset.StudyInstanceUID)


def revision_after(clinic, study_id, **wait):
    clinic.run("analyse")
    clinic.pass_time(**wait)
    clinic.run("report")
    return clinic.study(study_id).revision


def test_a_study_takes_its_worse_eye_and_its_objects_reach_the_pacs(either_clinic, pacs):
    either_clinic.assess = assess_as({"R": "high", "L": "low"})
    study = either_clinic.study(either_clinic.screen(*two_eyes(SIDE)))
    assert (study.state, study.grade, study.rank) == ("unread", "high", 0)
    assert [study.right_cdr, study.left_cdr] == pytest.approx([0.82, 0.38], abs=0.01)
    assert modalities(pacs) == ["SEG", "SEG", "SR", "OT"]
    assert vertical_cdrs(reports(pacs)[0]) == pytest.approx([0.82, 0.38], abs=0.01)
    assert pacs.associations == 1


def test_both_eyes_and_a_release_cut_the_quiet_period_short(clinic):
    assert revision_after(clinic, clinic.send(*two_eyes(SIDE))[0].study_id, seconds=0.3) == 1


def test_eyes_that_only_the_pictures_name_count_as_both(clinic):
    eyes = iter("RL")
    clinic.assess = lambda picture: assessment("low", next(eyes), size=(SIDE, SIDE))
    shared = {"StudyInstanceUID": uid.generate_uid(), "ImageLaterality": None}
    receipts = clinic.send(*(as_jpeg(sample_pixels(SIDE, eye), **shared) for eye in "RL"))
    assert revision_after(clinic, receipts[0].study_id, seconds=0.3) == 1


@pytest.mark.parametrize(("eyes", "release"), [(1, True), (2, False)])
def test_otherwise_a_study_waits_out_its_quiet_period(clinic, eyes, release):
    clinic.configure(study_quiet_seconds=600)
    study_id = clinic.send(*two_eyes(SIDE)[:eyes], release=release)[0].study_id
    assert revision_after(clinic, study_id, seconds=300) == 0
    assert revision_after(clinic, study_id, seconds=300) == 1


def test_a_study_is_not_reported_while_a_photograph_has_no_outcome(clinic):
    right, left = two_eyes(SIDE)
    study_id = clinic.send(right)[0].study_id
    clinic.run("analyse")
    clinic.send(left)
    clinic.pass_time(days=1)
    clinic.run("report")
    assert clinic.study(study_id).revision == 0
    clinic.drain()
    assert (clinic.study(study_id).revision, clinic.study(study_id).grade) == (1, "low")


def test_a_late_photograph_makes_a_revision_that_names_the_last_and_resends_no_seg(clinic, pacs):
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right)
    assert clinic.study(study_id).grade == "ungradable"
    clinic.screen(left)
    first, second = reports(pacs)
    predecessor = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert predecessor.ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert (modalities(pacs), pacs.stores) == (["SEG", "SR", "OT"] * 2, 6)
    assert clinic.study(study_id).grade == "low"


def test_a_photograph_cut_short_is_declined_and_its_study_is_never_low(clinic, pacs):
    right, left = two_eyes(SIDE)
    frame = next(generate_frames(left.PixelData))
    left.PixelData = encapsulate([frame[: len(frame) // 2]])
    study = clinic.study(clinic.screen(right, left))
    assert (study.grade, study.photographs[1].state) == ("ungradable", "declined")
    assert "cut short" in study.photographs[1].reason
    assert modalities(pacs) == ["SEG", "SR", "OT"]


def test_a_patient_recorded_as_having_one_eye_can_be_low(clinic):
    decide(clinic, clinic.screen(two_eyes(SIDE)[0]), eyes="R")
    assert clinic.study(clinic.screen(two_eyes(SIDE)[0])).grade == "low"


def test_signing_sends_a_verified_report_and_a_seg_only_for_the_corrected_outline(either_clinic, pacs):
    clinic = either_clinic
    study = clinic.study(clinic.screen(*two_eyes(SIDE)))
    decide(clinic, study.id, corrections=[outlined(study.right_photograph_id, 0.82)])
    clinic.drain()
    assert modalities(pacs)[4:] == ["SEG", "SR", "OT"]
    assert [report.VerificationFlag for report in reports(pacs)] == ["UNVERIFIED", "VERIFIED"]
    study = clinic.study(study.id)
    assert (study.grade, study.machine_grade, study.revisions[0].grade) == ("high", "low", "low")


def test_only_the_newest_revision_can_be_signed(clinic):
    study_id = clinic.screen(*two_eyes(SIDE))
    decide(clinic, study_id, revision=1)
    with pytest.raises(StaleError):
        decide(clinic, study_id, revision=1)


def test_a_signature_covers_only_what_the_reader_saw(clinic):
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right, left)
    clinic.assess = assess_as("high")
    clinic.send(another(left), release=False)
    clinic.run("analyse")
    decide(clinic, study_id)
    clinic.drain()
    study = clinic.study(study_id)
    assert [(each.grade, len(each.findings)) for each in study.revisions] == [("low", 2), ("low", 2), ("high", 3)]
    assert study.reopened


def test_no_machine_revision_lowers_a_signed_grade_or_drops_the_readers_outline(clinic):
    right, left = two_eyes(SIDE)
    study = clinic.study(clinic.screen(right, left))
    decide(clinic, study.id, grade=Grade.HIGH, note="A bleed.", corrections=[outlined(study.right_photograph_id, 0.45)])
    clinic.screen(another(left))
    study = clinic.study(study.id)
    assert (study.state, study.reopened, study.grade, study.machine_grade) == ("unread", True, "high", "low")
    assert study.right_cdr == pytest.approx(0.45, abs=0.01)


def test_a_rerun_with_new_weights_keeps_the_old_result(either_clinic, pacs):
    clinic = either_clinic
    study_id = clinic.screen(*two_eyes(SIDE))
    with clinic.store.read() as session:
        assert (outdated_studies(session, "test-2"), outdated_studies(session, "test-1")) == ([study_id], [])
    clinic.assess = lambda picture: replace(assess_as("suspect")(picture), model_version="test-2")
    assert rerun(clinic.store, study_id, "administrator") == 2
    clinic.drain()
    study = clinic.study(study_id)
    assert [revision.grade for revision in study.revisions] == ["low", "suspect"]
    assert [finding.model_version for finding in study.photographs[0].findings] == ["test-1", "test-2"]
    assert len(reports(pacs)) == 2


def test_a_rerun_that_finds_the_same_sends_nothing(clinic, pacs):
    study_id = clinic.screen(*two_eyes(SIDE))
    rerun(clinic.store, study_id, "administrator")
    clinic.drain()
    assert (clinic.study(study_id).revision, pacs.stores) == (1, 4)


def test_a_calibrated_camera_gives_its_scale_to_pictures_of_that_width_only(clinic):
    camera = CalibratedCamera(name="Sample Optics Fundus 1", width=SIDE, millimetres_per_pixel=0.04)
    clinic.configure(calibrated_cameras=(camera,))
    right = two_eyes(SIDE)[0]
    fitting, other = clinic.study(clinic.screen(right, another(right, side=400))).photographs
    assert (fitting.spacing.x, fitting.finding.assessment.measures.sizes.calibrated) == (0.04, True)
    assert not (other.spacing and other.spacing.calibrated)


def test_a_report_that_cannot_be_built_does_not_hide_a_later_high_grade(clinic, monkeypatch):
    monkeypatch.setattr(report, "build_for", lambda *_: 1 / 0)
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right)
    clinic.assess = assess_as("high")
    clinic.screen(left)
    assert clinic.study(study_id).grade == "high"


def test_a_report_that_cannot_be_built_is_set_aside_with_its_grade_on_the_worklist(clinic, pacs, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(report, "build_for", lambda *_: 1 / 0)
        study_id = clinic.send(*two_eyes(SIDE))[0].study_id
        for _ in range(clinic.settings.max_attempts + 2):
            clinic.drain()
    assert clinic.history(study_id).count("set aside after 4 tries: building it ended in ZeroDivisionError") == 1
    assert (clinic.study(study_id).state, pacs.stores) == ("unread", 0)
    assert retry(clinic.store, study_id, "administrator") == 1
    clinic.drain()
    assert pacs.stores == 4
