"""Files that are away, missing or damaged."""

import pytest

from screening.patients.withdrawal import withdraw
from screening.settings import Destination
from tests.support.care import decide, newest_report, rejected_uids, standing
from tests.support.dicom import two_eyes
from tests.support.reports import conformance_errors, vertical_cdrs

SIDE = 320


def test_files_that_are_away_cost_no_study_its_grade(clinic, pacs):
    study_id, folder = clinic.send(*two_eyes(SIDE))[0].study_id, clinic.store.files.folder
    for step in ("analyse", "report", "deliver"):
        moved = folder.rename(folder.with_name("away"))
        for _ in range(2 * clinic.settings.max_attempts):
            clinic.drain()
        moved.rename(folder)
        clinic.pass_time(days=1)
        clinic.run(step)
    assert (clinic.study(study_id).grade, clinic.study(study_id).revision, pacs.stores) == ("low", 1, 4)


@pytest.mark.parametrize("left", [b"", b"half"])
def test_a_resend_mends_a_photograph_that_was_damaged_before_its_analysis(clinic, pacs, left):
    photographs = two_eyes(SIDE)
    study_id = clinic.send(*photographs)[0].study_id
    clinic.store.files.put(clinic.study(study_id).photographs[0].file, left)
    clinic.drain()
    study = clinic.study(study_id)
    assert (study.grade, study.photographs[0].state) == ("ungradable", "failed")
    assert "Send it again" in study.photographs[0].reason
    for _ in range(2):
        clinic.screen(*photographs)
    study = clinic.study(study_id)
    assert (study.grade, study.revision, [each.state for each in study.photographs]) == ("low", 2, ["assessed"] * 2)
    assert len(vertical_cdrs(newest_report(pacs))) == 2


def test_a_study_whose_files_are_all_lost_can_still_be_signed_and_withdrawn(clinic, pacs):
    study = clinic.study(clinic.screen(*two_eyes(SIDE)))
    clinic.store.files.remove(name for each in study.photographs for name in (each.file, each.close_up_file))
    decide(clinic, study.id)
    clinic.drain()
    first, signed = (each for each in pacs.datasets if each.Modality == "SR")
    assert (signed.VerificationFlag, vertical_cdrs(signed), pacs.stores) == ("VERIFIED", vertical_cdrs(first), 6)
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID", "StudyDate", "SeriesInstanceUID"):
        assert signed[keyword] == first[keyword]
    assert conformance_errors(pacs.files[-2]) == []
    for photograph in study.photographs:
        clinic.act(withdraw, photograph.id)
    clinic.drain()
    assert (standing(pacs), len(rejected_uids(pacs))) == ([], 6)


def test_a_damaged_result_or_close_up_is_built_again_and_never_sent_as_it_is(clinic, pacs, health_record):
    clinic.configure(
        pacs=None,
        hl7=health_record.url,
        destinations=(Destination(name="all", url=pacs.url, objects=("seg", "sr", "summary", "pdf")),),
    )
    study_id, files = clinic.send(*two_eyes(SIDE))[0].study_id, clinic.store.files
    clinic.run("analyse")
    clinic.pass_time(days=1)
    clinic.run("report")
    study = clinic.study(study_id)
    built = [files.read(each.file) for each in study.revisions[0].results]
    for name in (*(each.file for each in study.revisions[0].results), study.photographs[0].close_up_file):
        files.put(name, files.read(name)[:300])
    clinic.drain()
    assert health_record.messages == built[:1]
    assert [each.SOPInstanceUID for each in pacs.datasets] == [each.uid for each in study.revisions[0].results[1:]]
    assert all(files.is_sound(each.file) for each in clinic.study(study_id).revisions[0].results)
