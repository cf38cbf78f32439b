from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.stats import fisher_exact

from screening.photographs.appearance import appearance_of
from screening.programme import drift
from screening.programme.signals import SignalSeries
from screening.store.watch_values import CameraObservation
from tests.support.dicom import sample_pixels

MONDAY = date(2026, 1, 5)


def stream(*runs, seed=0):
    """Each run is a number of studies, and perhaps a change and the share of photographs that it strikes."""
    rng, studies = np.random.default_rng(seed), []

    def photograph(change=None, share=1 / 3):
        risk = rng.beta(0.5, 10)
        graded = CameraObservation(
            2000, None, bool(risk > 0.1), rng.normal(0.45, 0.1), risk, contrast=rng.normal(5, 0.5)
        )
        usual = CameraObservation(2000, "blurred") if rng.random() < 0.04 else graded
        return replace(usual, **change) if change and rng.random() < share else usual

    for count, *change in runs:
        studies += [[photograph(*change), photograph(*change)] for _ in range(count)]
    return SignalSeries.of([(number, MONDAY + timedelta(number // 10), each) for number, each in enumerate(studies)])


def watched(series, every=5):
    """The alerts' signals after every few studies."""
    standing = []
    for end in range(every, len(series) + 1, every):
        standing = drift.alerts(series[:end], [], standing)
        yield {alert.signal for alert in standing}


GLARE = {"refusal": "glare", "flagged": None, "cdr": None, "risk": None}


@pytest.mark.parametrize(
    ("change", "signal", "advice"),
    [
        ((GLARE,), "glare", "of recent photographs were refused as burnt out, against 0% before. Lower the flash"),
        (({"contrast": 2},), "contrast", "Clean the lens"),
        (({"width": 800}, 1), "width", "Median picture width is 800 px, against 2,000 px before."),
    ],
)
def test_a_change_in_a_cameras_first_week_is_noticed_within_100_photographs_and_explained(change, signal, advice):
    (alert,) = drift.alerts(stream((40,), (50, *change)), [])
    assert (alert.signal, alert.against, advice in alert.text) == (signal, "past", True), alert.text


def test_a_steady_camera_raises_nothing():
    assert not any(watched(stream((1000,)), every=10))


def test_an_alert_lasts_as_long_as_the_fault_and_no_longer():
    seen = list(watched(stream((100,), (800, GLARE), (100,)), every=20))
    assert seen[7:45] == [{"glare"}] * 38
    assert not any(seen[:5] + seen[47:])


def test_a_camera_that_was_faulty_from_the_start_differs_from_the_others_and_they_from_nothing():
    faulty, *sound = stream((30, GLARE)), stream((100,), seed=1), stream((100,), seed=2)
    (alert,) = drift.alerts(faulty, sound)
    assert (alert.signal, alert.against, "0% on the other cameras" in alert.text) == ("glare", "others", True)
    assert drift.alerts(sound[0], [faulty, sound[1]]) == []
    assert drift.alerts(faulty, sound, accepted=["glare"]) == []


@pytest.mark.parametrize(("signal", "change"), [("glare", (GLARE,)), ("cdr", ({"cdr": 0.6}, 1))])
def test_only_the_weeks_after_a_change_lie_outside_the_control_limits(signal, change):
    series = stream((280,), (140, *change))
    weeks = drift.control_chart(signal, series, series[:280]).weeks
    assert [(week.monday, week.outside) for week in weeks] == [(MONDAY + timedelta(7 * n), n > 3) for n in range(6)]


@pytest.mark.parametrize("table", [[[7, 5], [20, 580]], [[12, 0], [0, 20]], [[1, 49], [30, 10]]])
def test_the_exact_test_is_fishers(table):
    ours = drift._fisher(table[0][0], sum(table[0]), table[1][0], sum(table[1]))
    assert ours == pytest.approx(fisher_exact(table, "greater").pvalue)


def test_a_veil_lowers_a_pictures_contrast_and_raises_its_pallor():
    pixels = sample_pixels(400)
    clear, veiled = appearance_of(pixels), appearance_of(np.where(pixels[..., :1] > 20, pixels // 2 + 80, pixels))
    assert (veiled.contrast < 0.6 * clear.contrast, veiled.pallor > 1.3 * clear.pallor) == (True, True)
    assert appearance_of(np.zeros((1, 1, 3), np.uint8)) is None
