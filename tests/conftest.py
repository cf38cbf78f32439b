"""Loads every module of tests/support as a plugin, and keeps tests away from the user's own settings and data."""

import gc
import os
from pathlib import Path

import pytest

from screening.settings.loading import PREFIX

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [f"tests.support.{path.stem}" for path in sorted(Path(__file__).parent.glob("support/[!_]*.py"))]


def pytest_configure():
    for variable in [name for name in os.environ if name.startswith(PREFIX)]:
        del os.environ[variable]


def pytest_collection_modifyitems(items):
    """The folders with the longest tests go first, so that processes running side by side end together."""
    items.sort(key=lambda item: item.path.parent.name not in ("deployment", "workers"))


def pytest_collection_finish():
    """Every full collection would walk PyTorch's million objects, which the test modules have now imported."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("SCREENING_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("SCREENING_CONFIG", "")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


def fail_if_skipped_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI runs every test. {report.longrepr[2]}"
    return report
