from threading import Event

import pytest

from screening.demo.pacs import StandInPacs
from screening.errors import ScreeningError
from screening.operations.destinations import enrol, rename, retire, unserved
from screening.operations.study_status import service_problems, stuck_studies
from screening.patients.withdrawal import withdraw
from screening.settings import Destination, Settings
from screening.settings.sites import Site
from screening.store.overview import read_overview
from screening.workers.service import open_store
from tests.support.care import standing
from tests.support.dicom import two_eyes

SIDE = 200


def restart(clinic, **settings):
    clinic.configure(**{"pacs": None, "destinations": (), "sites": ()} | settings)
    enrol(clinic.store)


def problems(clinic):
    with clinic.store.read() as session:
        return " ".join(service_problems(session, clinic.settings)), len(stuck_studies(session))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"], ids=["at the same address", "at another"])
def test_a_renamed_destination_gets_what_it_was_owed_and_its_rejection_notes(either_clinic, pacs, host):
    clinic = either_clinic
    enrol(clinic.store)
    wrong = clinic.study(clinic.screen(*two_eyes(SIDE, PatientID="WRONG")))
    pacs.status = 0xA700
    clinic.screen(*two_eyes(SIDE, PatientID="IS_PENDING"))
    pacs.status = 0
    restart(clinic, destinations=(Destination(name="archive", url=pacs.url.replace("127.0.0.1", host)),))
    for photograph in wrong.photographs:
        clinic.act(withdraw, photograph.id)
    clinic.drain()
    if host == "localhost":
        assert "pending for pacs" in problems(clinic)[0]
        clinic.act(rename, "pacs", "archive")
        clinic.drain()
    assert [each.PatientID for each in standing(pacs)] == ["IS_PENDING"] * 4
    assert problems(clinic) == ("", 0)
    assert [(lane.name, lane.waiting, lane.outage) for lane in read_overview(clinic.settings).lanes][2:] == [
        ("deliver.archive", 0, None)
    ]


def test_a_role_with_other_settings_still_owes_every_destination_of_the_site(clinic, pacs):
    with StandInPacs() as north:
        first = {"pacs": pacs.url, "destinations": (Destination(name="north", url=north.url),)}
        first["sites"] = (Site(name="north", sends_to=("north",)),)
        restart(clinic, **first)
        restart(clinic)
        clinic.screen(*two_eyes(SIDE))
        restart(clinic, **first)
        clinic.drain()
    assert (pacs.stores, north.stores) == (4, 0)


def test_retiring_clears_the_alarm_and_setting_it_again_revives_it(clinic, pacs, monkeypatch):
    monkeypatch.setattr("screening.operations.study_status.OVERDUE_SECONDS", 0)
    enrol(clinic.store)
    with pytest.raises(ScreeningError, match="in these settings"):
        clinic.act(retire, "pacs")
    restart(clinic)
    clinic.screen(*two_eyes(SIDE))
    assert problems(clinic)[1] == 1
    assert "Never to be sent to pacs: revision 1" in clinic.act(retire, "pacs")
    clinic.act(retire, "pacs")
    clinic.screen(*two_eyes(SIDE))
    assert problems(clinic) == ("", 0)
    restart(clinic, pacs=pacs.url)
    clinic.screen(*two_eyes(SIDE))
    assert pacs.stores == 4


def test_dicom_objects_are_never_given_to_a_health_record(clinic, health_record):
    clinic.screen(*two_eyes(SIDE))
    restart(clinic, hl7=health_record.url)
    for old, new, says in (("pacs", "hl7", "protocol"), ("paks", "hl7", "knows no"), ("pacs", "other", "Set it first")):
        with pytest.raises(ScreeningError, match=says):
            clinic.act(rename, old, new)


def test_a_role_makes_its_destinations_known_and_a_passing_command_does_not(clinic, pacs):
    for stopping, known in ((None, []), (Event(), ["pacs"])):
        with open_store(clinic.settings, stopping) as store, store.read() as session:
            assert unserved(session, Settings()) == known
