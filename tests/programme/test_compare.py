import json
import os
from datetime import timedelta

from click.testing import CliRunner
from sqlalchemy import func, select

from screening.cli import main
from screening.models.weights import CALIBRATION, SHIPPED
from screening.programme import comparison, regrading
from screening.programme.regrading import Weights
from screening.store.schema import metadata
from screening.store.terms import now
from tests.support.assessments import MODEL_VERSION, assess_as
from tests.support.care import arrange, decide, visit
from tests.support.dicom import two_eyes
from tests.support.web import audited


def never_loaded(*_):
    raise AssertionError("The stored results of the weights in use are good enough.")


IN_USE, CLEARS_ALL = Weights(MODEL_VERSION, never_loaded), Weights("test-2", lambda: assess_as("low"))


def stored(clinic):
    return regrading.studies_with_pixels(clinic.store, now() - timedelta(days=1))


def test_each_patient_counts_once_against_readers_and_outcomes_and_new_misses_come_first(clinic, tmp_path):
    decide(clinic, visit(clinic, "suspect", PatientID="false alarm"), grade="low", note="Large discs.")
    visit(clinic, "high", PatientID="unread")
    decide(clinic, visit(clinic, "high", PatientID="twice"))
    arrange(clinic, 2, outcome="glaucoma")
    visit(clinic, "high", PatientID="twice")
    decide(clinic, visit(clinic, "low", PatientID="healthy"))
    damaged = clinic.study(visit(clinic, "high", PatientID="damaged"))
    clinic.store.files.remove([damaged.photographs[0].file])

    found = list(regrading.regrade(clinic.store, list(stored(clinic)), IN_USE, CLEARS_ALL, tmp_path / "progress"))
    studies = comparison.with_references(clinic.store, list(filter(None, found)))
    counts = [(each.old.count, each.new.count, each.old.of) for each in comparison.paired_errors(studies).values()]
    assert counts == [(0, 1, 1), (1, 0, 2), (0, 0, 4)]
    page = comparison.page(clinic.store, studies, "old", "new", found.count(None))
    assert page.index("Study 3") < page.index("Study 2") < page.index("Study 1")
    assert [page.count(text) for text in ("<img", "would miss it", "Study 5", "no longer be read: 1")] == [8, 2, 0, 1]


def test_a_run_resumes_after_half_a_line_and_grades_again_what_has_changed(clinic, tmp_path):
    for number in range(3):
        visit(clinic, "high", PatientID=f"P{number}")
    file = tmp_path / "progress"
    list(regrading.regrade(clinic.store, [1, 2, 3], IN_USE, CLEARS_ALL, file))
    file.write_bytes(file.read_bytes()[:-9])
    decide(clinic, 2)
    assert list(regrading.read_progress(file, stored(clinic))) == [1]
    list(regrading.regrade(clinic.store, [2, 3], IN_USE, CLEARS_ALL, file))
    assert list(regrading.read_progress(file, stored(clinic))) == [1, 2, 3]


def test_the_candidate_is_told_of_a_camera_whose_view_is_upside_down(clinic, tmp_path):
    def assess(picture):
        return assess_as("high" if picture.inverted else "low")(picture)

    clinic.configure(inverted_cameras=(clinic.study(visit(clinic, "high")).camera,))
    (found,) = regrading.regrade(clinic.store, [1], IN_USE, Weights("test-2", lambda: assess), tmp_path / "progress")
    assert found.new.grade == "high"


def test_it_waits_for_live_photographs(clinic, tmp_path, monkeypatch):
    visit(clinic, "high")
    clinic.send(*two_eyes(128, PatientID="live"))
    monkeypatch.setattr(regrading.time, "sleep", lambda _: clinic.run("analyse"))
    next(regrading.regrade(clinic.store, [1], IN_USE, CLEARS_ALL, tmp_path / "progress"))
    assert [each.state for each in clinic.study(2).photographs] == ["assessed"] * 2


def test_the_command_tries_real_weights_and_changes_nothing_but_the_audit_log(clinic, tmp_path, monkeypatch):
    def rows():
        with clinic.store.read() as session:
            tables = [table for name, table in metadata.tables.items() if "audit" not in name]
            return [session.scalar(select(func.count()).select_from(table)) for table in tables]

    def run(weights):
        return CliRunner().invoke(main, ["compare", str(weights), "--out", str(tmp_path / "out")]).output

    monkeypatch.setattr(os, "nice", lambda _: 0)
    clinic.screen(*two_eyes(700))
    # Triton has only the weights in use, and is kept for live work.
    monkeypatch.setenv("SCREENING_TRITON_URL", "127.0.0.1:1")
    monkeypatch.setattr("screening.models.triton.TritonRunner.__init__", never_loaded)
    (tmp_path / "out").mkdir(mode=0o755)
    calibration, before = json.loads((SHIPPED / CALIBRATION).read_text()), rows()
    calibration["thresholds"]["suspect_probability"] = 0
    (candidate := tmp_path / "candidate").mkdir()
    assert "no weights in" in run(candidate)
    (candidate / CALIBRATION).write_text(json.dumps(calibration))
    assert "would change: 1 of 1" in run(candidate)
    assert "An earlier run graded 1 of the 1" in (output := run(candidate))
    assert output.index("kept out of training") < output.index("Missed") < output.index("All patients")
    assert (tmp_path / "out/comparison.html").stat().st_mode & 0o077 == 0
    assert "to suspect" in (tmp_path / "out/comparison.html").read_text()
    assert "the weights in use" in run("shipped")
    assert (rows(), audited(clinic.store)[-1][1]) == (before, "compared weights")
