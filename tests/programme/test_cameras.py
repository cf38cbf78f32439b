import re

import pytest
from click.testing import CliRunner

from screening.cli import main
from screening.eye.assessment import Assessment
from screening.eye.reasons import Code, because
from screening.eye.terms import Grade
from screening.operations.metrics import exposition
from screening.programme import drift
from screening.programme.watching import Watcher
from screening.settings import Site
from tests.support.care import visit
from tests.support.web import audited, belongs_to, signed_in

MODEL = "Sample Optics Fundus 1"


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        ({"DeviceSerialNumber": "1"}, {"DeviceSerialNumber": "2"}, f"{MODEL} (serial 2)"),
        ({"sender": "ROOM1"}, {"sender": "ROOM2"}, f"{MODEL} (from ROOM2)"),
        ({"DeviceSerialNumber": "1"}, {"DeviceSerialNumber": "1", "sender": "PACS"}, MODEL),
    ],
)
def test_two_cameras_of_one_model_are_told_apart_and_the_first_keeps_its_name(clinic, first, second, name):
    studies = [visit(clinic, "low", PatientID=f"P{n}", **each) for n, each in enumerate((first, second, first, second))]
    found = [{each.camera for each in (study, *study.photographs)} for study in map(clinic.study, studies)]
    assert found == [{MODEL}, {name}] * 2


def burnt_out(picture):
    return Assessment(Grade.UNGRADABLE, (because(Code.GLARE),), "test-1", picture.eye)


@pytest.fixture
def quick_to_alert(monkeypatch):
    """Four studies against four are enough, so that few need screening."""
    for name, value in {"RUNS": (4, 4, 4, 4), "FEWEST_TO_COMPARE_WITH": 4, "RAISES": 0.02, "KEEPS": 0.02}.items():
        monkeypatch.setattr(drift, name, value)


def test_an_alert_shows_on_operations_in_status_and_in_the_metrics_until_it_is_accepted(
    either_clinic, either_site, quick_to_alert
):
    clinic, watch = either_clinic, Watcher(either_clinic.store)
    clinic.configure(pacs=None, sites=(Site(name="north"),))
    for number, grade in enumerate(["low"] * 4 + [burnt_out] * 4):
        visit(clinic, grade, PatientID=f"P{number}")
    watch()
    boss, advice = signed_in(either_site, "boss", "administrator"), "burnt out, against 0% before. Lower the flash"
    environment = {"SCREENING_DATABASE_URL": clinic.settings.database_url}
    assert advice in CliRunner().invoke(main, ["status"], env=environment).output
    assert advice in boss.get("/operations").text
    assert f'screening_camera_alerts{{camera="{MODEL}",site="main"}} 1.0' in exposition(clinic.store).decode()
    belongs_to(either_site, "elsewhere", "reader", "north")
    assert advice not in signed_in(either_site, "elsewhere").get("/operations").text

    page = boss.get("/programme/cameras/1/charts").text
    form = {"csrf": boss.csrf, "version": re.search(r'name="version" value="(\w+)"', page)[1]}
    assert [boss.post("/programme/cameras/1/accept", data=form).status_code for _ in range(2)] == [303, 409]
    visit(clinic, burnt_out, PatientID="Later")
    watch()
    assert advice not in boss.get("/operations").text
    assert ("boss", "accepted a camera's alerts", f"{MODEL}, at site main: glare") in audited(clinic.store)


def test_new_weights_raise_no_alert_on_a_camera(clinic, site, quick_to_alert):
    def refusing(picture):
        return Assessment(Grade.UNGRADABLE, (because(Code.GLARE),), "test-2", picture.eye)

    clinic.configure(pacs=None)
    for number, grade in enumerate(["low"] * 4 + [refusing] * 4):
        visit(clinic, grade, PatientID=f"P{number}")
    Watcher(clinic.store)()
    page = signed_in(site).get("/programme/cameras/1/charts").text
    assert ("Refused: burnt out" in page, "needs a check" in page) == (True, False)
