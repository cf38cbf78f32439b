from dataclasses import astuple
from math import acos, degrees, pi

import numpy as np
import pytest
from pytest import approx

from screening.eye.measures import Notch, ddls_stage, measure
from screening.eye.outline import NerveHead, Outline
from screening.eye.terms import Eye, Spacing


def ellipse(width, height=None, x=0, y=0):
    return Outline.ellipse((500 + x, 400 + y), width, height or width, 360)


def with_cup(cup, eye=Eye.RIGHT, spacing=None):
    return measure(NerveHead.nested(ellipse(200), cup), eye, spacing)


def dented(at, depth, rim=40):
    """A cup that bulges towards one angle."""
    away = (np.arange(360) - at + 180) % 360 - 180
    return Outline.from_radii((500, 400), 100 - rim + depth * np.exp(-((away / 15) ** 2)))


def smooth_head(seed):
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * pi, 120, endpoint=False)

    def shape(centre, radius):
        waves = sum(random.uniform(0, 0.06) * np.sin(k * angles + random.uniform(0, 7)) for k in (2, 3, 4))
        return Outline.from_radii(centre, radius * (1 + waves))

    return NerveHead.nested(shape((500, 400), 100), shape(random.normal((500, 400), 15), random.uniform(10, 90)))


def moved(head, scale=(1, 1), shift=(0, 0)):
    return NerveHead(*(Outline.from_array(outline.array * scale + shift) for outline in (head.disc, head.cup)))


def figures(m):
    ratios = m.vertical_cdr, m.horizontal_cdr, m.cup_area_ratio, m.narrowest_rim, m.polar_rim
    return (*ratios, *astuple(m.rim_width), *astuple(m.rim_area))


def test_concentric_ellipses():
    m = measure(NerveHead(ellipse(180, 200), ellipse(72, 120)), Eye.RIGHT, None)
    assert (m.vertical_cdr, m.horizontal_cdr, m.cup_area_ratio, m.rim_area_ratio) == (0.6, 0.4, 0.24, 0.76)
    assert (m.profile.disc[0], m.profile.cup[0], m.profile.rim[0]) == (100, 60, 40)
    assert (m.profile.disc[90], m.profile.cup[90], m.profile.rim[90]) == (90, 36, 54)
    assert (m.narrowest_rim, m.polar_rim, m.rimless_degrees, m.ddls, m.notches) == (0.2, 0.2, 0, 3, ())


def test_concentric_circles_share_the_rim_equally():
    m = with_cup(ellipse(100))
    assert astuple(m.rim_width) == (0.25,) * 4
    assert astuple(m.rim_area) == (0.1875,) * 4
    assert (m.isnt, m.ist, m.inferior_over_superior) == (False, False, False)


def test_an_offset_cup_has_the_closed_form_profile():
    angles = np.radians(np.arange(360))
    m = with_cup(ellipse(100, y=30))
    assert m.profile.cup == approx(-30 * np.cos(angles) + np.sqrt(50**2 - (30 * np.sin(angles)) ** 2), abs=0.02)
    assert (m.narrowest_rim, m.narrowest_clock_hour, m.ddls) == (0.1, 6, 4)


@pytest.mark.parametrize(("eye", "temporal_side", "hour"), [(Eye.RIGHT, -1, 10), (Eye.LEFT, 1, 2)])
def test_nasal_and_temporal_follow_the_eye(eye, temporal_side, hour):
    cup = ellipse(120, 70, x=6 * temporal_side, y=-3)
    m, swapped = with_cup(cup, eye), with_cup(cup, eye.other)
    assert (m.isnt, m.ist, m.inferior_over_superior) == (True, True, True)
    assert (swapped.rim_width.nasal, swapped.rim_area.nasal) == (m.rim_width.temporal, m.rim_area.temporal)
    assert swapped.isnt is False
    assert with_cup(ellipse(100, x=26 * temporal_side, y=-15), eye).narrowest_clock_hour == hour


def test_an_unknown_eye_has_no_nasal_or_temporal():
    m = with_cup(ellipse(100, y=-4), eye=None)
    assert (m.rim_width.nasal, m.rim_area.temporal, m.isnt, m.ist) == (None,) * 4
    assert m.inferior_over_superior


def test_an_absent_cup_is_all_rim():
    m = with_cup(None)
    assert (m.vertical_cdr, m.rim_area_ratio, m.narrowest_rim, m.ddls) == (0, 1, 0.5, 1)
    assert m.profile.rim == m.profile.disc


def test_a_cup_off_the_centroid_takes_only_its_own_area():
    m = with_cup(ellipse(40, y=-50))
    assert (m.profile.cup[0], m.profile.cup[180], m.narrowest_rim) == (70, 0, 0.15)
    assert astuple(m.rim_area) == approx((0.25, 0.25 - 0.04, 0.25, 0.25), abs=0.0005)


@pytest.mark.parametrize(("y", "hour"), [(50, 6), (-50, 12)])
def test_a_cup_across_the_edge_leaves_the_closed_form_angle_without_rim(y, hour):
    m = with_cup(ellipse(140, y=y))
    within_a_pixel_of_the_edge = 2 * degrees(acos((99**2 + 50**2 - 70**2) / (2 * 99 * 50)))
    assert m.rimless_degrees == approx(within_a_pixel_of_the_edge, abs=1.5)
    assert (m.narrowest_rim, m.polar_rim, m.narrowest_clock_hour, m.ddls) == (0, 0, hour, 7)
    assert m.vertical_cdr == approx(0.6, abs=0.001)


def test_a_rim_gone_at_the_side_is_not_gone_at_a_pole():
    m = with_cup(ellipse(100, x=50))
    assert m.narrowest_rim == 0
    assert m.polar_rim > 0.2


def test_a_cup_that_fills_the_disc():
    m = with_cup(ellipse(260))
    assert (m.vertical_cdr, m.rimless_degrees, m.ddls, m.notches) == (approx(1, abs=0.001), 360, 10, ())


@pytest.mark.parametrize(
    ("cup", "notches"),
    [
        (dented(210, 25), (Notch("inferior", 7),)),
        (dented(0, 25), (Notch("superior", 12),)),
        (dented(330, 40), (Notch("superior", 11),)),
        (dented(180, 5), ()),
        (dented(90, 30), ()),
        (ellipse(180), ()),
    ],
)
def test_a_notch_is_thin_focal_and_near_a_pole(cup, notches):
    assert with_cup(cup).notches == notches


@pytest.mark.parametrize(
    ("rim", "angle", "small_average_large"),
    [
        (0.5, 0, (1, 1, 1)),
        (0.4, 0, (2, 1, 1)),
        (0.399, 0, (3, 2, 1)),
        (0.2, 0, (4, 3, 2)),
        (0.1, 0, (5, 4, 3)),
        (0.09, 0, (6, 5, 4)),
        (0, 44, (7, 6, 5)),
        (0, 46, (8, 7, 6)),
        (0, 90, (8, 7, 6)),
        (0, 91, (9, 8, 7)),
        (0, 181, (10, 9, 8)),
        (0, 271, (10, 10, 9)),
    ],
)
def test_the_ddls_table(rim, angle, small_average_large):
    assert tuple(ddls_stage(rim, angle, diameter) for diameter in (1.4, 1.75, 2.1)) == small_average_large
    assert {ddls_stage(rim, angle, diameter) for diameter in (None, 1.5, 2.0)} == {small_average_large[1]}


def test_only_a_calibrated_spacing_moves_the_ddls():
    nominal, calibrated = (with_cup(ellipse(100), spacing=Spacing(0.006, 0.006, known)) for known in (False, True))
    assert astuple(nominal.sizes) == approx((1.2, pi * 0.36, pi * 0.09, pi * 0.27, False), abs=0.001)
    assert (nominal.ddls, calibrated.ddls) == (3, 4)


@pytest.mark.parametrize("spacing", [None, Spacing(1, 1), Spacing(0.0001, 0.0001)])
def test_no_millimetres_without_a_believable_scale(spacing):
    assert with_cup(ellipse(100), spacing=spacing).sizes is None


@pytest.mark.parametrize("seed", range(30))
def test_measures_do_not_depend_on_mirroring_scale_place_or_pixel_shape(seed):
    head = smooth_head(seed)
    m = measure(head, Eye.LEFT, None)
    same = approx(figures(m), abs=0.001)
    assert figures(measure(moved(head, (-1, 1)), Eye.RIGHT, None)) == same
    assert figures(measure(moved(head, (2.5, 2.5), (700, 31)), Eye.LEFT, None)) == same
    assert figures(measure(moved(head, (1, 0.5)), Eye.LEFT, Spacing(0.008, 0.016))) == same
    assert sum(astuple(m.rim_area)) == approx(m.rim_area_ratio, abs=0.002)
    assert all(0 <= figure <= 1 for figure in figures(m))
