"""What a real Orthanc holds after a correction. It stores rejection notes without obeying them."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import date

from screening.patients.correcting import correct
from screening.patients.removals import objects_to_remove
from screening.patients.withdrawal import accept
from screening.settings import Settings
from tests.support.care import ANN, api, decide, refiled, rejected_uids
from tests.support.dicom import encode, two_eyes
from tests.support.orthanc import Orthanc, isolated
from tests.support.service import Clinic
from tests.support.uploading import assess_by_sight, eye_shown, jpeg, upload
from tests.support.web import serving

RESULTS = ["OT", "SEG", "SEG", "SR"]


@contextmanager
def beside_orthanc(folder):
    with Orthanc(folder / "orthanc") as orthanc:
        clinic = Clinic(Settings(data_dir=folder / "data", pacs=orthanc.url))
        with clinic.store:
            yield clinic, orthanc


def clear_up(clinic, orthanc):
    """Do as the list of objects to remove says, finding each under the ID that it gives. Returns what is left."""
    clinic.drain()
    with clinic.store.read() as session:
        removals = objects_to_remove(session)
    assert {each.uid for each in removals} == rejected_uids(orthanc)
    for each in removals:
        query = {"PatientID": each.filed_as.patient_id, "StudyInstanceUID": each.study_uid, "SOPInstanceUID": each.uid}
        (found,) = orthanc.request("POST", "tools/find", json={"Level": "Instance", "Query": query}).json()
        orthanc.request("DELETE", f"instances/{found}")
    return [each for each in orthanc.datasets if each.Modality != "KO"]


@isolated
def test_a_corrected_id_leaves_only_the_cameras_photographs_under_the_old_one(tmp_path):
    with beside_orthanc(tmp_path) as (clinic, orthanc):
        datasets = two_eyes(128, **ANN)
        orthanc.store(*map(encode, datasets))
        decide(clinic, clinic.screen(*datasets))
        clinic.drain()
        effects = clinic.act(correct, 1, replace(clinic.study(1).demographics, patient_id="7"))
        left = sorted((each.PatientID, each.Modality) for each in clear_up(clinic, orthanc))
        assert left == [("1", "OP"), ("1", "OP"), *(("7", modality) for modality in RESULTS)]
        assert "own photographs in the PACS too" in effects


@isolated
def test_a_corrected_birth_date_reaches_both_visits(tmp_path):
    with beside_orthanc(tmp_path) as (clinic, orthanc):
        first = two_eyes(128, **ANN)
        clinic.screen(*first, *two_eyes(128, **ANN, StudyDate="20200101"))
        clinic.act(accept, clinic.send(*refiled(first, PatientBirthDate="19600103"))[0].photograph_id)
        left = clear_up(clinic, orthanc)
        assert sorted((each.PatientBirthDate, each.Modality) for each in left) == sorted(
            ("19600103", modality) for modality in 2 * RESULTS
        )
        assert clinic.study(2).patient.birth_date == date(1960, 1, 3)


@isolated
def test_swapped_eyes_end_as_one_rightly_labelled_photograph_and_seg_of_each(tmp_path):
    with beside_orthanc(tmp_path) as (clinic, orthanc), serving(clinic) as site:
        clinic.assess, camera = assess_by_sight({"R": "low", "L": "high"}), api(site, "camera", "photographer")
        upload(camera, right=jpeg("L"), left=jpeg("R"))
        clinic.drain()
        camera.put("/api/visits/1/eyes", json={"1": "L", "2": "R"}).raise_for_status()
        left = clear_up(clinic, orthanc)
        assert sorted(each.Modality for each in left) == ["OP", "OP", *RESULTS]
        series = {
            each["MainDicomTags"]["SeriesInstanceUID"]: each["MainDicomTags"]["SeriesDescription"]
            for each in orthanc.request("GET", "series?expand").json()
        }
        photographs = {each.SOPInstanceUID: each for each in left if each.Modality == "OP"}
        for seg in (each for each in left if each.Modality == "SEG"):
            source = photographs.pop(seg.SourceImageSequence[0].ReferencedSOPInstanceUID)
            eye = eye_shown(source.pixel_array)
            described = {series[each.SeriesInstanceUID].split()[-2] for each in (source, seg)}
            assert (source.ImageLaterality, described) == (eye, {"right" if eye == "R" else "left"})
