import numpy as np
import pytest

from screening.analysis.framing import frame
from screening.analysis.fusion import LOST, fuse
from screening.analysis.networks import ProbabilityMaps
from screening.eye.measures import measure
from screening.eye.outline import Outline
from screening.eye.photograph import DecodedPhotograph
from screening.photographs.window import Window, lit_field

WINDOW = Window(100, 40, 320)


def ellipse(x, y, width, height, side=160):
    """Probabilities with an edge about a pixel wide."""
    rows, columns = np.indices((side, side)) + 0.5
    inside = (1 - np.hypot((columns - x) / width, (rows - y) / height) * 2) * min(width, height) / 2
    return (0.5 + 0.5 * np.tanh(inside)).astype(np.float32)


def prediction(disc, cup=None):
    return ProbabilityMaps(
        np.array([ellipse(*disc), ellipse(*cup) if cup else np.zeros((160, 160), np.float32)]), WINDOW
    )


@pytest.mark.parametrize("seed", range(20))
def test_an_ellipse_is_traced_to_a_fraction_of_a_pixel(seed):
    rng = np.random.default_rng(seed)
    x, y, width, height = *rng.uniform(70, 90, 2), *rng.uniform(70, 90, 2)
    ratio = rng.uniform(0.25, 0.9)
    head = fuse([prediction((x, y, width, height), (x, y, width * ratio, height * ratio))]).nerve_head
    wanted = (100 + 2 * x - width, 40 + 2 * y - height, 100 + 2 * x + width, 40 + 2 * y + height)
    assert head.disc.bounds == pytest.approx(wanted, abs=0.3)
    assert measure(head, None, None).vertical_cdr == pytest.approx(ratio, abs=0.004)


def test_two_opinions_meet_half_way_and_their_gap_is_the_disagreement():
    fusion = fuse([prediction((80, 80, 80, 80), (80, 80, size, size)) for size in (32, 48)])
    assert measure(fusion.nerve_head, None, None).vertical_cdr == pytest.approx(0.5, abs=0.004)
    assert fusion.disagreement == pytest.approx(8 / 40, abs=0.004)


def test_a_cup_that_fades_at_its_poles_is_soft_only_that_way():
    sharp = prediction((80, 80, 80, 80), (80, 80, 40, 40))
    faded = np.mean([ellipse(80, 80, 40, height) for height in (32, 36, 40, 44, 48)], 0)
    before, after = (fuse([one]).softness for one in (sharp, ProbabilityMaps(np.array([sharp.maps[0], faded]), WINDOW)))
    assert after[0] > 1.5 * before[0]
    assert after[1] == pytest.approx(before[1], rel=0.05)


def test_a_cup_that_spills_over_is_kept_inside_the_disc():
    head = fuse([prediction((80, 80, 80, 80), (80, 105, 50, 50))]).nerve_head
    assert head.cup.bounds.bottom == pytest.approx(head.disc.bounds.bottom, abs=0.3)


def test_a_stray_patch_changes_nothing():
    clean = prediction((70, 80, 70, 70), (70, 80, 30, 30))
    stray = ProbabilityMaps(np.maximum(clean.maps, ellipse(140, 80, 12, 12)), WINDOW)
    assert fuse([stray]).nerve_head.disc.bounds == pytest.approx(fuse([clean]).nerve_head.disc.bounds, abs=0.05)


@pytest.mark.parametrize("other_cup", [None, (108, 80, 14, 14)])
def test_a_cup_that_one_network_misses_or_puts_elsewhere_is_a_full_disagreement(other_cup):
    fusion = fuse([prediction((80, 80, 80, 80), (62, 80, 24, 24)), prediction((80, 80, 80, 80), other_cup)])
    assert fusion.disagreement == LOST
    assert fusion.nerve_head.cup.bounds.height == pytest.approx(48, abs=0.5)


def test_no_disc_gives_no_outline():
    assert fuse([ProbabilityMaps(np.zeros((2, 160, 160), np.float32), WINDOW)]) is None


@pytest.mark.parametrize("seed", range(20))
def test_a_window_is_the_picture_padded_with_black(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(1, 256, (30, 40, 3), np.uint8)
    left, top, side = *rng.integers(-60, 60, 2), rng.integers(2, 70)
    padded = np.pad(pixels, ((200, 200), (200, 200), (0, 0)))
    window = Window(left, top, side)
    assert np.array_equal(window.cut(pixels, side), padded[200 + top :, 200 + left :][:side, :side])
    assert np.array_equal(window.mirrored(40).cut(pixels[:, ::-1], side)[:, ::-1], window.cut(pixels, side))


@pytest.mark.parametrize("seed", range(20))
def test_a_window_follows_a_shift_of_a_fraction_of_a_pixel(seed):
    rng = np.random.default_rng(seed)
    spot = np.rint(255 * ellipse(300, 300, 60, 60, side=600)).astype(np.uint8)
    side = rng.uniform(90, 900)
    window = Window(*(300 - side / 2 + rng.uniform(-5, 5, 2)), side)
    cut = window.cut(spot, 160)
    y, x = (np.average(place + 0.5, weights=cut) for place in np.indices(cut.shape))
    assert window.to_photograph((x, y, x, y), 160)[:2] == pytest.approx((300, 300), abs=0.05)


def test_the_lit_field_leaves_out_the_surround_and_a_caption():
    pixels = np.zeros((800, 1280, 3), np.uint8)
    pixels[100:700, 340:940] = 120
    pixels[20:50, 20:200] = 255
    assert lit_field(pixels) == pytest.approx((340, 100, 940, 700), abs=10)


@pytest.mark.parametrize("seed", range(10))
def test_a_sketch_shows_the_same_window_as_a_cut(seed):
    rng = np.random.default_rng(seed)
    spot = np.rint(255 * ellipse(300, 300, 60, 60, side=600)).astype(np.uint8)
    side = rng.uniform(200, 900)
    window = Window(*(300 - side / 2 + rng.uniform(-20, 20, 2)), side)
    sketch = window.sketch(spot, 96)
    y, x = (np.average(place + 0.5, weights=sketch) for place in np.indices(sketch.shape))
    assert window.to_photograph((x, y, x, y), 96)[:2] == pytest.approx((300, 300), abs=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_a_point_keeps_its_place_in_the_source_through_any_crops_and_turns(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 200, (90, 120, 3), np.uint8)
    x, y = rng.integers(40, 50, 2)
    pixels[y, x] = 255
    framed, turns = frame(DecodedPhotograph(pixels, 240, 180, reduction=2)), rng.random(3) < 0.5
    for turn, radius in zip(turns, (70, 44, 24), strict=True):
        spot = np.argwhere(framed.pixels[..., 0] == 255)[0, ::-1]
        patch = Outline.ellipse(spot + rng.uniform(-3, 3, 2), radius, radius).array
        framed = framed.inside(patch).turned() if turn else framed.inside(patch)
    spot = np.argwhere(framed.pixels[..., 0] == 255)[0, ::-1]
    assert framed.in_source(Outline.ellipse(spot + 0.5, 4, 4)).centroid == pytest.approx(
        (2 * x + 1, 2 * y + 1), abs=0.01
    )
    assert framed.inverted == turns.sum() % 2
