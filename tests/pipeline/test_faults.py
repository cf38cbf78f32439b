"""The fault run in short, with a stand-in for the networks. test_distributed.py kills Triton."""

from benchmarks.faults import run
from tests.support.orthanc import isolated

STEADY = "tests.support.assessors:steady"


def check(folder, runner):
    wrong, figures = run(folder, runner, studies=40, associations=8, seed=1, assessor=STEADY)
    assert wrong == dict.fromkeys(wrong, 0)
    assert figures["objects in the PACS"] >= 4 * 40
    assert figures["sends refused, hung or dropped"] > 0


@isolated
def test_serve_loses_nothing_under_faults(tmp_path):
    check(tmp_path, "embedded")


@isolated
def test_celery_workers_lose_nothing_under_faults(tmp_path):
    check(tmp_path, "distributed")
