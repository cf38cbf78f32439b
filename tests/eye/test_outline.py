import msgspec
import numpy as np
import pytest
from matplotlib.path import Path
from pytest import approx

from screening.eye.outline import NerveHead, Outline

SQUARE = Outline(((2, 1), (6, 1), (6, 5), (2, 5)))


def blob(seed, centre=(60, 50), radius=30):
    """A lumpy outline, far from convex."""
    random = np.random.default_rng(seed)
    return Outline.from_radii(centre, radius * random.uniform(0.5, 1.2, random.integers(5, 120)))


@pytest.mark.parametrize("outline", [SQUARE, Outline(SQUARE.points[::-1])], ids=["clockwise", "anticlockwise"])
def test_a_square_has_its_closed_form_figures(outline):
    assert outline.area == 16
    assert outline.centroid == (4, 3)
    assert outline.bounds == (2, 1, 6, 5)
    assert outline.radii((4, 3), 8) == approx([2, 8**0.5] * 4)


def test_angles_run_clockwise_from_twelve():
    assert Outline.from_radii((10, 10), [1, 2, 3, 4]).points == ((10, 9), (12, 10), (10, 13), (6, 10))


def test_a_ray_from_outside_gives_the_far_side_or_misses():
    assert SQUARE.radii((0, 3), 4) == approx([0, 6, 0, 0])


def test_a_centre_on_the_outline_gives_finite_radii():
    assert SQUARE.radii((2, 3), 8)[1:4] == approx([8**0.5, 4, 8**0.5])


@pytest.mark.parametrize("seed", range(20))
def test_radii_come_back_as_given(seed):
    random = np.random.default_rng(seed)
    radii, centre = random.uniform(20, 90, 120), tuple(random.uniform(0, 4000, 2))
    assert Outline.from_radii(centre, radii).radii(centre, 120) == approx(radii, abs=0.05)


@pytest.mark.parametrize("seed", range(20))
def test_swept_areas_add_up_from_any_centre(seed):
    outline, centre = blob(seed), tuple(np.random.default_rng(seed).uniform(0, 120, 2))
    assert outline.sweep(centre, 7200).areas.sum() == approx(outline.area, rel=0.005)


def test_a_mask_has_no_half_pixel_offset():
    mask = NerveHead(SQUARE, Outline(((3, 2), (4, 2), (4, 3), (3, 3)))).mask(8, 6)
    expected = np.zeros((6, 8), np.uint8)
    expected[1:5, 2:6] = 128
    expected[2, 3] = 255
    assert (mask == expected).all()


@pytest.mark.parametrize("seed", range(20))
def test_a_mask_agrees_with_an_independent_test_of_each_pixel_centre(seed):
    centre = tuple(np.random.default_rng(seed).uniform(-40, 140, 2))
    disc, cup = blob(seed, centre), blob(seed + 100, centre, 22)
    pixels = np.dstack(np.meshgrid(np.arange(110) + 0.5, np.arange(90) + 0.5)).reshape(-1, 2)
    in_disc, in_cup = (Path(outline.array).contains_points(pixels).reshape(90, 110) for outline in (disc, cup))
    assert (NerveHead(disc, cup).mask(110, 90) == in_disc * np.where(in_cup, 255, 128)).all()


def test_nesting_moves_only_what_lies_outside():
    disc, cup = Outline.ellipse((0, 0), 200, 200), Outline.ellipse((0, 60), 100, 100)
    before, after = (np.hypot(*outline.array.T) for outline in (cup, NerveHead.nested(disc, cup).cup))
    assert after == approx(np.minimum(before, 100), abs=0.05)


def test_an_outline_survives_json():
    head = NerveHead(blob(1), None)
    assert msgspec.json.decode(msgspec.json.encode(head), type=NerveHead) == head
