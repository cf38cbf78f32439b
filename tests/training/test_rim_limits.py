import msgspec
import pytest
from click.testing import CliRunner

from screening.eye.rim import RimLimits, Sector
from screening.samples import LEFT_EYE
from screening.training import rim_limits


@pytest.fixture
def run(tmp_path):
    for name, diagnoses in (("fitted", ("0", "0", "1", "")), ("other", ("0", "1"))):
        (tmp_path / f"{name}.csv").write_text(
            "image,glaucoma\n" + "".join(f"{LEFT_EYE},{each}\n" for each in diagnoses)
        )
    options = {"fit": "fitted.csv", "check": "other.csv", "out": "limits.json"}
    arguments = [f"--{option}={tmp_path / name}" for option, name in options.items()]
    return lambda: CliRunner().invoke(rim_limits.main, [*arguments, "--whose=sample eyes"])


def test_the_limits_are_fitted_on_healthy_eyes_alone_and_counted_on_the_others(run, tmp_path, monkeypatch):
    monkeypatch.setattr(rim_limits, "FEWEST_EYES", 2)
    result = run()
    limits = msgspec.json.decode((tmp_path / "limits.json").read_bytes(), type=RimLimits)
    assert (limits.eyes, limits.whose) == (2, "sample eyes")
    assert 0.15 < limits.sectors[Sector.INFEROTEMPORAL].fifth < 0.4
    rows = [line.split()[:3] for line in result.stdout.splitlines()[1:]]
    assert rows == [["fitted,", "healthy", "2"], ["other,", "healthy", "1"], ["other,", "glaucoma", "1"]]


def test_too_few_eyes_write_no_limits(run, tmp_path):
    assert "2 healthy eyes were measured, and the limits need 300" in run().stderr
    assert not (tmp_path / "limits.json").exists()
