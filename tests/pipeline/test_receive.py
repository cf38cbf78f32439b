import copy
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydicom import uid
from sqlalchemy import func, select

from screening.dicom.identity import MANUFACTURER, MODEL_NAME
from screening.errors import UnavailableError
from screening.pipeline.receive import Outcome
from screening.store.tables import Backfill, Photograph, Study
from tests.support.care import decide, refiled
from tests.support.dicom import as_jpeg, encode, photograph, sample_pixels, two_eyes

SIDE = 320


def changed(dataset, **attributes):
    other = copy.deepcopy(dataset)
    other.update(attributes)
    return other


def files_of(clinic):
    return [path for path in clinic.store.files.folder.rglob("*") if path.is_file()]


def count(clinic, table):
    with clinic.store.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def test_what_is_acknowledged_is_on_disk_byte_for_byte_and_in_the_database(either_clinic):
    file = encode(two_eyes(SIDE, PatientName="Sample^Zoë", SpecificCharacterSet="ISO_IR 192")[0])
    (receipt,) = either_clinic.send(file)
    study = either_clinic.study(receipt.study_id)
    assert either_clinic.store.files.read(study.photographs[0].file) == file
    assert (study.patient_name, study.state, study.photographs[0].state) == ("Sample^Zoë", "pending", "waiting")


def test_only_the_services_user_can_read_its_files(clinic):
    clinic.screen(*two_eyes(SIDE))
    paths = [clinic.settings.data_dir, *clinic.settings.data_dir.rglob("*")]
    assert len(paths) > 10
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_no_uid_or_name_reaches_a_path(clinic, tmp_path):
    clinic.screen(as_jpeg(sample_pixels(SIDE), SOPInstanceUID="../../escape", PatientName="../Escape"))
    assert not [path for path in tmp_path.rglob("*") if "escape" in path.name.lower()]


def test_the_same_instance_from_many_senders_at_once_is_one_photograph(either_clinic):
    files = [encode(dataset) for dataset in two_eyes(SIDE)] * 6
    with ThreadPoolExecutor(12) as pool:
        outcomes = [receipts[0].outcome for receipts in pool.map(either_clinic.send, files)]
    assert outcomes.count(Outcome.STORED) == 2
    assert (count(either_clinic, Study), count(either_clinic, Photograph), len(files_of(either_clinic))) == (1, 2, 2)


def test_two_patients_racing_for_one_study_uid_are_never_both_let_in(either_clinic):
    study_uid = uid.generate_uid()
    files = [encode(as_jpeg(sample_pixels(SIDE), StudyInstanceUID=study_uid, PatientID=f"P{n}")) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        outcomes = [receipts[0].outcome for receipts in pool.map(either_clinic.send, files)]
    assert sorted(outcomes) == [Outcome.HELD] * 7 + [Outcome.STORED]


def test_our_own_results_and_other_modalities_start_no_loop_and_fill_no_disk(clinic, pacs):
    clinic.screen(*two_eyes(SIDE))
    before = files_of(clinic)
    scan = photograph(sample_pixels(SIDE), SOPClassUID=uid.CTImageStorage, Modality="CT")
    outcomes = [receipt.outcome for receipt in clinic.send(*pacs.files, scan)]
    clinic.drain()
    assert outcomes == [Outcome.OWN_RESULT] * 4 + [Outcome.OTHER_MODALITY]
    assert (files_of(clinic), pacs.stores) == (before, 4)


def test_an_upload_that_the_pacs_sends_back_is_screened_only_if_the_record_has_lost_it(clinic):
    ours = {"Manufacturer": MANUFACTURER, "ManufacturerModelName": MODEL_NAME}
    right, left = two_eyes(SIDE, SOPInstanceUID="1.2")
    left.SOPInstanceUID = "1.3"
    clinic.send(right)
    back = [*refiled([right], **ours), *refiled([right], SOPInstanceUID="1.2.2", **ours), *refiled([left], **ours)]
    assert [each.outcome for each in clinic.send(*back)] == [Outcome.OWN_RESULT] * 2 + [Outcome.STORED]


def test_a_study_of_angiograms_is_declined_keeps_no_pixels_and_sends_nothing(clinic, pacs):
    study = clinic.study(clinic.screen(as_jpeg(sample_pixels(SIDE), ImageType=["ORIGINAL", "PRIMARY", "", "FA"])))
    assert (study.state, study.grade, study.photographs[0].state) == ("declined", "declined", "declined")
    assert study.photographs[0].reason
    assert (files_of(clinic), pacs.stores) == ([], 0)


def test_an_angiogram_does_not_reopen_a_signed_study(clinic):
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right, left)
    decide(clinic, study_id)
    clinic.screen(changed(left, SOPInstanceUID=uid.generate_uid(), ImageType=["ORIGINAL", "PRIMARY", "", "FA"]))
    assert (clinic.study(study_id).state, clinic.study(study_id).revision) == ("signed", 2)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"PatientID": "SAMPLE-2"}, "instance UID was received before under another patient"),
        ({"IssuerOfPatientID": "ELSEWHERE"}, "under another patient"),
        ({"StudyInstanceUID": "1.2.3"}, "under another study UID"),
        ({"ImageLaterality": "L"}, "naming another eye"),
        ({"PatientID": "SAMPLE-2", "SOPInstanceUID": "1.2.3"}, "study UID was received before under another patient"),
        ({"PixelData": as_jpeg(sample_pixels(SIDE, "L")).PixelData}, "with other pixels"),
    ],
)
def test_a_contradiction_is_held_unexamined_and_the_first_study_says_so(clinic, pacs, change, says):
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right, left)
    (receipt,) = clinic.send(changed(right, **change))
    clinic.drain()
    held = clinic.study(receipt.study_id).photographs[-1]
    assert (held.state, held.findings) == ("held", [])
    assert says in held.reason
    verdict = clinic.study(study_id).revisions[-1].verdict
    assert (verdict.grade, verdict.reason_codes[0].code) == ("ungradable", "held")
    assert clinic.send(changed(right, **change))[0].outcome is Outcome.DUPLICATE


def test_two_names_under_a_blank_id_are_two_patients(clinic):
    right, left = two_eyes(SIDE, PatientID="")
    outcomes = [receipt.outcome for receipt in clinic.send(right, changed(left, PatientName="Sample^Other"))]
    assert outcomes == [Outcome.STORED, Outcome.HELD]


def test_a_copy_that_a_pacs_decompressed_is_the_same_photograph(clinic, pacs):
    right, left = two_eyes(SIDE)
    study_id = clinic.screen(right, left)
    before = files_of(clinic)
    same = {keyword: right[keyword].value for keyword in ("SOPInstanceUID", "StudyInstanceUID", "ImageLaterality")}
    clinic.screen(photograph(sample_pixels(SIDE, "R"), **same))
    assert [each.state for each in clinic.study(study_id).photographs] == ["assessed", "assessed", "duplicate"]
    assert (files_of(clinic), pacs.stores) == (before, 4)


def test_a_nearly_full_disk_is_refused_but_what_was_acknowledged_is_finished(clinic, pacs):
    clinic.send(*two_eyes(SIDE))
    clinic.configure(min_free_megabytes=clinic.store.files.free_megabytes() + 1e5)
    with pytest.raises(UnavailableError, match="nearly full"):
        clinic.send(*two_eyes(SIDE))
    clinic.drain()
    assert (count(clinic, Photograph), pacs.stores) == (2, 4)


def test_a_live_study_overtakes_backfill_whose_results_are_sent_only_if_asked(either_clinic, pacs):
    clinic = either_clinic
    quiet, asked, live = (two_eyes(SIDE, PatientID=name) for name in ("QUIET", "ASKED", "LIVE"))
    with clinic.store.write() as session:
        session.add(Backfill(study_uid=quiet[0].StudyInstanceUID, send_results=False))
        session.add(Backfill(study_uid=asked[0].StudyInstanceUID, send_results=True))
    ids = [clinic.send(*study)[0].study_id for study in (quiet, asked, live)]
    clinic.drain()
    studies = [clinic.study(each) for each in ids]
    assert [study.backfill for study in studies] == [True, True, False]
    assert min(studies, key=lambda study: study.photographs[1].findings[0].id).patient_id == "LIVE"
    assert {dataset.PatientID for dataset in pacs.datasets} == {"ASKED", "LIVE"}
