"""The Modality Worklist: the standard's matching, and DCMTK's findscu as a real camera."""

import subprocess
from datetime import date, time

import pydicom
import pytest
from pydicom import Dataset

from screening.dicom.matching import keys_of, matches
from screening.errors import ScreeningError
from screening.orders import modality_worklist
from screening.settings.sites import Site
from screening.workers.service import listening
from tests.support.orders import in_days, order, orm, photograph, worklist
from tests.support.programs import free_port, require_program
from tests.support.web import audited

DAY, TIME = "ScheduledProcedureStepStartDate", "ScheduledProcedureStepStartTime"
STEP = "ScheduledProcedureStepSequence[0]"


def day(days):
    return f"{in_days(days):%Y%m%d}"


@pytest.mark.parametrize(
    ("keyword", "wanted", "value", "matched"),
    [
        ("PatientID", "", "A1", True),
        ("PatientID", "*", "", True),
        ("PatientID", "A1", "A12", False),
        ("PatientID", "A?", "A1", True),
        ("PatientID", "[A]1", "A1", False),
        ("PatientID", "A.", "A1", False),
        ("PatientID", "*a" * 30 + "b", "a" * 64, False),
        ("PatientName", "muller*", "Müller^Jörg", True),
        ("PatientName", "Abara", "Abara^Ann", False),
        ("PatientName", "Abara^Ann^^", "Abara^Ann", True),
        ("PatientName", "Ab*^*^*", "Abara", True),
        ("PatientName", "*^Ann", "Abara^Ben", False),
        ("PatientName", "山田*", "Yamada^Taro=山田^太郎", True),
        ("PatientBirthDate", "19600301", "19600301", True),
        ("PatientBirthDate", "-19600301", "19600302", False),
        ("PatientBirthDate", "-19600301", "", False),
        ("PatientBirthDate", "19600301-", "19600301", True),
        ("StudyInstanceUID", ["1.2", "1.3"], "1.3", True),
        ("StudyInstanceUID", "1.2", "1.23", False),
    ],
)
def test_keys_match_as_the_standard_says(keyword, wanted, value, matched):
    query = Dataset()
    query.update({keyword: wanted, "PatientWeight": "70"})
    assert matches(keys_of(query), {keyword: value}) == matched


def test_a_camera_finds_orders_by_day_time_modality_and_station(clinic, tell):
    order(clinic, "morning", at=time(9))
    order(clinic, "any time")
    order(clinic, "tomorrow", days=1, at=time(8))
    order(clinic, "long ago", days=-40)
    tell(orm(at="1500") + "\rIPC|||||OP||||ROOM2")

    def found(**step):
        return [each.PatientID for each in worklist(clinic, step=step)]

    assert found() == ["morning", "1", "any time", "tomorrow"]
    assert found(**{DAY: day(1)}) == ["tomorrow"]
    assert found(**{DAY: f"-{day(-1)}"}) == ["long ago"]
    assert found(**{DAY: day(0), TIME: "0800-1200"}) == ["morning", "any time"]
    assert found(**{DAY: f"{day(0)}-{day(1)}", TIME: "1400-0830"}) == ["1", "any time", "tomorrow"]
    assert found(**{DAY: day(0), "Modality": "XC"}) == ["morning", "any time"]
    assert found(**{DAY: day(0), "ScheduledStationAETitle": "ROOM1"}) == ["morning", "any time"]
    assert found(**{DAY: day(0), "ScheduledStationAETitle": "ROOM2", "Modality": "OP"}) == ["morning", "1", "any time"]


def test_an_order_stays_on_the_list_only_for_the_day_of_its_visit(either_clinic):
    clinic = either_clinic
    for patient_id, days in (("today", 0), ("yesterday", -1)):
        order(clinic, patient_id, days=days)
        photograph(clinic, worklist(clinic, PatientID=patient_id)[0], StudyDate=day(days))
    (item,) = worklist(clinic)
    assert (item.PatientID, item.ScheduledProcedureStepSequence[0].ScheduledProcedureStepStatus) == ("today", "STARTED")


def test_a_list_is_refused_and_never_cut_short(clinic, monkeypatch):
    monkeypatch.setattr(modality_worklist, "MOST_ANSWERS", 1)
    order(clinic, "1"), order(clinic, "2")
    with pytest.raises(ScreeningError, match="Ask for a day or a patient"):
        worklist(clinic)
    assert len(worklist(clinic, PatientID="2")) == 1


def test_findscu_gets_its_own_sites_orders_and_each_query_is_audited(clinic, tmp_path):
    port = free_port()
    clinic.configure(dicom_port=port, sites=(Site(name="north", senders=("NORTH",), issuer="N"),))
    order(clinic, "1", "Müller^Jörg", at=time(9, 30), birth_date=date(1960, 3, 1), site="north")
    order(clinic, "2", "山田^太郎", site="north")
    order(clinic, "3", "Main^Site")

    def findscu(title, *keys):
        folder = tmp_path / str(len(audited(clinic.store)))
        folder.mkdir(exist_ok=True)
        command = [
            require_program("findscu"),
            "-v",
            "-W",
            "-X",
            "-aet",
            title,
            "-aec",
            "SCREENING",
            "127.0.0.1",
            str(port),
        ]
        run = subprocess.run(
            [*command, *(part for key in keys for part in ("-k", key))], cwd=folder, capture_output=True
        )
        return [pydicom.dcmread(each) for each in sorted(folder.iterdir())], (run.stdout + run.stderr).decode("latin-1")

    keys = ["PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "AccessionNumber", "MedicalAlerts"]
    keys += [f"{STEP}.{DAY}={day(0)}", f"{STEP}.Modality=OP", f"{STEP}.{TIME}", f"{STEP}.ScheduledStationAETitle"]
    with listening(clinic.store):
        (first, second), said = findscu("NORTH", *keys)
        assert "Final Find Response (Success)" in said
        assert len(findscu("NORTH", *keys)[0]) == 2
        assert [each.PatientID for each in findscu("OTHER", "PatientID", "PatientName=m*")[0]] == ["3"]
        assert "DataSetDoesNotMatchSOPClass" in findscu("NORTH", f"{STEP}.{DAY}=20261399")[1]
    step = first.ScheduledProcedureStepSequence[0]
    assert (first.PatientName, first.IssuerOfPatientID, first.PatientBirthDate) == ("Müller^Jörg", "N", "19600301")
    assert (step[TIME].value, step.ScheduledStationAETitle, first.MedicalAlerts) == ("093000", "NORTH", "")
    assert "StudyInstanceUID" not in first
    assert (first.SpecificCharacterSet, second.SpecificCharacterSet) == ("ISO_IR 100", "ISO_IR 192")
    assert second.PatientName == "山田^太郎"
    assert [(user, detail) for user, _, detail in audited(clinic.store)] == [
        ("NORTH", "Records 1, 2"),
        ("NORTH", "The same records as in entry 1"),
        ("OTHER", "Record 3"),
    ]
