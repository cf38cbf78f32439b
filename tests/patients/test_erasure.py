import re
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from sqlalchemy import select

from screening.dicom.header import Demographics
from screening.dicom.instance import read_instance
from screening.dicom.stripping import without_patient
from screening.errors import StaleError
from screening.patients.correcting import correct, merge, unmerge
from screening.patients.erasure import erase
from screening.patients.withdrawal import accept, withdraw
from screening.photographs import read_photograph
from screening.store import audit
from screening.store.patient_tables import Patient
from screening.store.schema import metadata
from tests.support.care import BEN, decide, newest_report, refiled, under_new_uids
from tests.support.dicom import sample_pixels, two_eyes
from tests.support.encodings import ENCODINGS, in_encoding
from tests.support.service import IDENTIFIERS

SIDE = 128
BENS_DETAILS = Demographics("2", "", "Brandt^Ben", date(1947, 11, 20), "M")


def traces_in(clinic):
    """The words of `IDENTIFIERS`' name that any row or file holds."""
    with clinic.store.read() as session:
        kept = [repr([session.execute(select(table)).all() for table in metadata.sorted_tables]).encode()]
    kept += [path.read_bytes() for path in clinic.settings.data_dir.rglob("*") if path.is_file()]
    return [word for word in (b"zzyzx", b"quillon") if any(word in each.lower() for each in kept)]


def test_erasing_leaves_no_row_file_or_word_of_the_patient_and_lists_what_others_hold(either_clinic, pacs):
    clinic = either_clinic
    other = clinic.screen(*two_eyes(SIDE, **BEN | {"PatientID": IDENTIFIERS["PatientID"] + "0"}))
    kept = set(clinic.store.files.folder.rglob("*"))
    datasets = two_eyes(SIDE, **IDENTIFIERS)
    study_id = clinic.screen(*datasets)
    decide(clinic, study_id, note="Zzyzx is anxious.")
    alias = clinic.screen(*two_eyes(SIDE, **IDENTIFIERS | {"PatientID": "OLD"}))
    clinic.act(merge, 3, 2)
    clinic.send(*refiled(datasets, AccessionNumber="ACC-9"))
    with clinic.store.write() as session:
        audit.record(session, "reader", "exported CSV", detail="search=zzyzx")

    effects = clinic.act(erase, 2)
    clinic.drain()
    sent = {each.StudyInstanceUID for each in pacs.datasets if "Zzyzx" in str(each.PatientName)}
    assert len(sent) == 2
    assert all(re.search(rf"Still held by pacs: 2 SEG, \d SR, \d SUMMARY, in study {each}\.", effects) for each in sent)
    assert "Erased" not in effects.partition("Still held")[2]
    with clinic.store.read() as session:
        rows = repr([session.execute(select(table)).all() for table in metadata.sorted_tables]).lower()
    assert not any(word.lower() in rows for word in ("zzyzx", "quillon", "ACC5550123", datasets[0].StudyInstanceUID))
    assert set(clinic.store.files.folder.rglob("*")) == kept
    assert not any(b"Zzyzx" in path.read_bytes() for path in clinic.settings.data_dir.glob("screening.db*"))
    assert clinic.study(other).grade == "low"
    assert clinic.screen(*two_eyes(SIDE)) > alias


@pytest.mark.parametrize("wrong", [{"PatientID": "mistyped"}, BEN])
def test_erasing_reaches_the_patients_photographs_that_were_first_filed_wrongly(either_clinic, wrong):
    clinic, datasets = either_clinic, two_eyes(SIDE, **IDENTIFIERS)
    clinic.screen(*refiled(datasets, **wrong))
    clinic.act(accept, clinic.send(*datasets)[0].photograph_id)
    clinic.drain()
    clinic.act(erase, 2)
    clinic.drain()
    kept = [path.read_bytes() for path in clinic.settings.data_dir.rglob("*") if path.is_file()]
    assert not any(b"Zzyzx" in each or datasets[0].PixelData[5000:5100] in each for each in kept)
    with clinic.store.read() as session:
        assert session.scalars(select(Patient.patient_name)).all() == ["Brandt^Ben"] * (wrong is BEN)


@pytest.mark.parametrize("how", ["corrected", "unmerged", "resent at once"])
def test_erasing_reaches_a_study_that_was_corrected_away_from_the_patient(either_clinic, pacs, health_record, how):
    clinic, datasets = either_clinic, two_eyes(SIDE, **IDENTIFIERS)
    clinic.configure(hl7=health_record.url)
    if how == "corrected":
        decide(clinic, clinic.screen(*datasets))
        clinic.act(correct, 1, BENS_DETAILS)
    elif how == "resent at once":
        clinic.send(*datasets)
        clinic.act(accept, clinic.send(*refiled(datasets, PatientName="Brandt^Ben"))[0].photograph_id)
    else:
        clinic.screen(*refiled(datasets, **BEN))
    erased = clinic.study(clinic.screen(*two_eyes(SIDE, **IDENTIFIERS | {"PatientName": "Zzyzx^Q"})))
    if how == "unmerged":
        clinic.act(merge, 1, 2)
        clinic.act(correct, 2, replace(erased.demographics, patient_id="MRN1", patient_name="Zzyzx^Quillon"))
        clinic.drain()
        clinic.act(unmerge, 1)
        clinic.drain()
    files = set(clinic.store.files.folder.rglob("*"))
    shown = clinic.act(erase, erased.person_id, dry_run=True)
    assert set(clinic.store.files.folder.rglob("*")) == files

    assert clinic.act(erase, erased.person_id) == shown
    assert traces_in(clinic) == []
    decide(clinic, 1, note="Signed afterwards.")
    clinic.drain()
    assert (newest_report(pacs).PatientName, newest_report(pacs).VerificationFlag) == ("Brandt^Ben", "VERIFIED")
    assert all(read_photograph(clinic.store.files.read(each.file)) for each in clinic.study(1).photographs[:2])


def test_erasing_takes_the_name_out_of_reasons_and_withdrawn_notes_and_lists_a_note_that_stands(either_clinic):
    clinic = either_clinic
    decide(clinic, clinic.screen(*two_eyes(SIDE, **BEN)), note="These may be Mr Zzyzx's eyes.")
    clinic.drain()
    clinic.act(withdraw, 1, "Not Ben's, but QUILLON ZZYZX's (mrn-8675309).")
    clinic.screen(*two_eyes(SIDE, **IDENTIFIERS))
    clinic.act(erase, 2)
    assert traces_in(clinic) == []
    assert "withdrawn. Not Ben's, but [erased] [erased] [erased]" in clinic.history(1)

    clinic.drain()
    decide(clinic, 1, note="Brother of Quillon Zzyzx.")
    clinic.screen(*two_eyes(SIDE, **IDENTIFIERS))
    assert "Kept, as it is signed: a note on study 1" in clinic.act(erase, 3)


def test_erasing_waits_until_a_withdrawal_has_reached_the_pacs(clinic):
    clinic.screen(*two_eyes(SIDE))
    clinic.act(withdraw, 1)
    with pytest.raises(StaleError, match="still on its way"):
        clinic.act(erase, 1)
    clinic.drain()
    assert "Erased: study 1" in clinic.act(erase, 1)


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_file_without_its_patient_has_the_same_picture(name):
    source = in_encoding(name, sample_pixels(64))
    stripped = read_instance(without_patient(source))
    assert (Demographics.of(stripped.header), stripped.fingerprint) == (
        Demographics(),
        read_instance(source).fingerprint,
    )
    assert np.array_equal(read_photograph(stripped.data).pixels, read_photograph(source).pixels)


def test_what_a_reader_saw_outlasts_the_erasure_of_the_record_that_it_was_misfiled_under(either_clinic):
    clinic, datasets = either_clinic, two_eyes(SIDE, **IDENTIFIERS)
    decide(clinic, clinic.screen(*datasets), grade="high", note="A haemorrhage.")
    clinic.act(accept, clinic.send(*refiled(datasets, **BEN))[0].photograph_id)
    clinic.drain()
    clinic.act(erase, 1)
    clinic.drain()
    assert [each.grade for each in clinic.study(2).revisions] == ["suspect"]


def test_erasing_names_a_copy_that_is_held_under_another_patient(clinic):
    misfiled = two_eyes(SIDE, **BEN)
    clinic.screen(*misfiled)
    clinic.act(withdraw, 1)
    clinic.screen(*under_new_uids(misfiled[:1], **IDENTIFIERS))
    clinic.drain()
    (held,) = clinic.send(misfiled[0])
    assert f"Kept, as it is held: photograph {held.photograph_id} in study 1" in clinic.act(erase, 2)
