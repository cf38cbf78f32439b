from dataclasses import replace

import numpy as np
import pytest

from screening.eye.measures import measure
from screening.eye.outline import NerveHead, Outline
from screening.eye.rim import Mark, RimLimits, Sector, rim_widths, sector_widths
from screening.eye.terms import Eye
from screening.reports.rim_plot import limits, rim_plot
from tests.support.assessments import assessment


def with_cup(eye, cup_radii):
    head = NerveHead(Outline.from_radii((200, 200), np.full(360, 100)), Outline.from_radii((200, 200), cup_radii))
    return replace(assessment("low", eye), nerve_head=head, measures=measure(head, Eye(eye), None))


@pytest.mark.parametrize(
    ("degrees", "in_right_eye", "in_left_eye"),
    [(22, "NS", "TS"), (90, "N", "T"), (158, "NI", "TI"), (202, "TI", "NI"), (270, "T", "N"), (338, "TS", "NS")],
)
def test_a_thin_rim_is_marked_in_its_own_sector_and_no_other(degrees, in_right_eye, in_left_eye):
    apart = np.abs((np.arange(360) - degrees + 180) % 360 - 180)
    radii = np.where(apart <= (43 if degrees % 90 == 0 else 21), 95, 40)
    for eye, sector in (("R", in_right_eye), ("L", in_left_eye)):
        plot = rim_plot(with_cup(eye, radii))
        assert {each: mark for each, mark in plot.marks.items() if mark is not Mark.WITHIN} == {sector: Mark.OUTSIDE}
        assert plot.in_words == f"Outside normal limits: {Sector(sector).label}."
        thinnest = min(plot.curve, key=lambda point: point[1])[0]
        assert sector in [name for name, _, start, end in plot.strip if start <= thinnest <= end]


@pytest.mark.parametrize("seed", range(5))
def test_an_eye_and_its_mirror_image_have_the_same_sectors(seed):
    radii = np.random.default_rng(seed).uniform(30, 90, 360)
    right, left = with_cup("R", radii), with_cup("L", np.roll(radii[::-1], 1))
    assert sector_widths(rim_widths(right)) == pytest.approx(sector_widths(rim_widths(left)), abs=1e-3)


def test_fitted_limits_mark_one_and_four_in_a_hundred_of_other_healthy_eyes():
    fitted, others = np.random.default_rng(0).normal(0.25, 0.04, (2, 2000, 1)) * np.ones(360)
    own = RimLimits.fit(fitted, "drawn eyes", "test-1")
    assert own.curve[0].fifth == pytest.approx(0.25 - 1.645 * 0.04, abs=0.005)
    marks = [own.marks(each)[Sector.NASAL] for each in others]
    assert [marks.count(mark) / len(marks) for mark in Mark] == pytest.approx([0.01, 0.04, 0.95], abs=0.012)


@pytest.mark.parametrize("found", [assessment(in_doubt=True), assessment(eye=None)], ids=["in doubt", "unknown"])
def test_an_eye_that_is_not_certain_has_a_curve_but_no_marks(found):
    plot = rim_plot(found)
    assert (len(plot.curve), plot.marks, plot.bands, plot.strip) == (121, {}, {}, [])


def test_the_shipped_limits_are_in_order_and_join_up():
    shipped = limits()
    assert list(shipped.sectors) == list(Sector)
    assert shipped.curve[0] == shipped.curve[-1]
    assert all(
        0 < each.first < each.fifth < each.ninety_fifth < 0.5 for each in (*shipped.sectors.values(), *shipped.curve)
    )
