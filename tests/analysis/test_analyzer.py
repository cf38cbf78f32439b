"""The shipped weights on the sample photograph, which they were not trained on, and on what can be done to it."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from screening.analysis.analyzer import Analyzer
from screening.errors import ScreeningError, UnavailableError
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code, because
from screening.eye.terms import LOW_CAVEAT, Eye, Floors, Grade
from screening.samples import LEFT_EYE
from screening.settings import Settings
from tests.support.programs import free_port

SAMPLE = np.asarray(Image.open(LEFT_EYE))
DISC_X, DISC_Y = 225, 640


def photograph(pixels, eye=None):
    return DecodedPhotograph(pixels, pixels.shape[1], pixels.shape[0], eye=eye)


def scaled(pixels, factor):
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def compressed(pixels, level):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=level)
    return np.asarray(Image.open(file))


def painted(pixels, radius, colour):
    return cv2.circle(pixels.copy(), (DISC_X, DISC_Y), radius, colour, -1)


def document():
    page = Image.new("RGB", (900, 1200), (250, 244, 232))
    ImageDraw.Draw(page).text((60, 60), "Referral form, to be filled in by the clinic\n" * 30, "navy", font_size=30)
    return np.asarray(page)


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer(Settings())


@pytest.fixture(scope="module")
def normal(analyzer):
    return analyzer.assess(photograph(SAMPLE))


def test_the_sample_is_a_left_eye_of_low_risk(normal):
    assert (normal.grade, normal.eye, normal.eye_in_doubt) == (Grade.LOW, Eye.LEFT, False)
    assert LOW_CAVEAT in normal.reasons
    assert normal.nerve_head.disc.centroid == pytest.approx((DISC_X, DISC_Y), abs=25)
    assert normal.intervals.vertical_cdr.low < normal.measures.vertical_cdr < normal.intervals.vertical_cdr.high


def test_its_mirror_image_is_a_right_eye_with_the_same_measures(analyzer, normal):
    mirror = analyzer.assess(photograph(SAMPLE[:, ::-1].copy()))
    assert mirror.eye is Eye.RIGHT
    assert mirror.glaucoma_probability == pytest.approx(normal.glaucoma_probability, abs=1e-3)
    assert mirror.measures.rim_width.nasal == pytest.approx(normal.measures.rim_width.nasal, abs=1e-3)
    assert mirror.nerve_head.disc.bounds.right == pytest.approx(1411 - normal.nerve_head.disc.bounds.left, abs=0.01)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda p: scaled(p, 0.5), id="halved"),
        pytest.param(lambda p: compressed(p, 70), id="compressed"),
        pytest.param(lambda p: np.pad(p, ((0, 0), (500, 500), (0, 0))), id="wide frame"),
        pytest.param(lambda p: (p * 0.6).astype(np.uint8), id="dim"),
    ],
)
def test_the_same_eye_measures_the_same(analyzer, normal, change):
    found = analyzer.assess(photograph(change(SAMPLE)))
    assert (found.grade, found.eye) == (Grade.LOW, Eye.LEFT)
    assert found.measures.vertical_cdr == pytest.approx(normal.measures.vertical_cdr, abs=0.02)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda p: scaled(p, 300 / 1411), id="300 px"),
        pytest.param(lambda p: p[DISC_Y - 160 : DISC_Y + 160, DISC_X - 160 : DISC_X + 160], id="close-up"),
        pytest.param(lambda p: (p * 0.5 + (p[..., :1] > 20) * np.array([90, 70, 50])).astype(np.uint8), id="hazy"),
    ],
)
def test_a_harder_photograph_with_a_readable_disc_is_graded(analyzer, normal, change):
    found = analyzer.assess(photograph(change(SAMPLE)))
    assert found.measures.vertical_cdr == pytest.approx(normal.measures.vertical_cdr, abs=0.06)


@pytest.mark.parametrize(
    ("change", "reasons"),
    [
        (lambda p: cv2.GaussianBlur(p, (0, 0), 14), [Code.BLURRED]),
        (lambda p: cv2.GaussianBlur(p, (0, 0), 30), [Code.BLURRED, Code.NO_DISC]),
        (lambda p: p // 12, [Code.DARK]),
        (np.zeros_like, [Code.DARK]),
        (lambda p: cv2.add(p, cv2.GaussianBlur(painted(0 * p, 150, (220,) * 3), (0, 0), 30)), [Code.GLARE]),
        (lambda p: cv2.convertScaleAbs(p, alpha=4), [Code.GLARE]),
        (lambda p: p[:, DISC_X - 40 :], [Code.CUT_OFF]),
        (lambda p: p[:, 450:], [Code.NO_DISC]),
        (lambda p: scaled(p, 0.08), [Code.TOO_SMALL]),
        (lambda p: p[..., [1, 1, 1]], [Code.GREY]),
        (lambda p: p[..., [2, 1, 0]], [Code.SWAPPED_COLOURS]),
        (lambda p: p[..., [1, 0, 2]], [Code.SWAPPED_COLOURS]),
        (lambda p: p[..., [0, 2, 1]], [Code.SWAPPED_COLOURS]),
        (lambda p: p[DISC_Y - 85 :], [Code.CUT_OFF]),
        (lambda p: document(), [Code.PAGE]),
        (lambda p: p[700:701, 700:701], [Code.NO_DISC]),
        (lambda p: p[700:701], [Code.NO_DISC]),
    ],
)
def test_what_cannot_be_judged_gets_a_reason_and_no_figures(analyzer, change, reasons):
    found = analyzer.assess(photograph(np.ascontiguousarray(change(SAMPLE)), Eye.LEFT))
    assert not found.grade.graded
    assert found.reason_codes[0].code in reasons
    assert (found.eye, found.measures, found.glaucoma_probability) == (Eye.LEFT, None, None)


@pytest.mark.parametrize("offset", [(0, 70), (0, -70), (70, 0), (-70, 0)])
def test_glare_on_part_of_the_rim_is_not_measured_as_cup(analyzer, offset):
    spot = cv2.circle(0 * SAMPLE, (DISC_X + offset[0], DISC_Y + offset[1]), 50, (255,) * 3, -1)
    found = analyzer.assess(photograph(cv2.add(SAMPLE, cv2.GaussianBlur(spot, (0, 0), 6))))
    assert (found.grade, found.reason_codes) == (Grade.UNGRADABLE, (because(Code.GLARE),))


def test_a_file_that_names_the_other_eye_keeps_its_word_and_its_grade_but_is_in_doubt(analyzer, normal):
    found = analyzer.assess(photograph(SAMPLE, Eye.RIGHT))
    assert (found.eye, found.eye_in_doubt, found.grade) == (Eye.RIGHT, True, normal.grade)
    assert found.measures.rim_width.nasal is None
    assert because(Code.EYE_IN_DOUBT) in found.reason_codes


def test_outlines_are_in_the_sources_pixels_whatever_the_reduction(analyzer, normal):
    found = analyzer.assess(DecodedPhotograph(SAMPLE, 2822, 2822, reduction=2))
    assert found.nerve_head.disc.array == pytest.approx(2 * normal.nerve_head.disc.array, abs=0.01)


@pytest.mark.parametrize("network", ["mapnet", "red-rcnn"])
def test_each_network_works_alone(network, normal):
    found = Analyzer(Settings(network=network)).assess(photograph(SAMPLE))
    assert found.model_version == f"{normal.model_version}-{network}"
    assert found.intervals is None
    assert 0 < abs(found.measures.vertical_cdr - normal.measures.vertical_cdr) < 0.05


@pytest.mark.parametrize(
    ("settings", "grade"),
    [
        (Settings(suspect_probability=0), Grade.SUSPECT),
        (Settings(high_probability=0), Grade.HIGH),
        (Settings(floors=Floors(suspect_cdr=0.1)), Grade.SUSPECT),
    ],
)
def test_a_site_can_change_thresholds_and_floors(settings, grade):
    assert Analyzer(settings).assess(photograph(SAMPLE)).grade is grade


def test_a_folder_without_weights_or_with_damaged_ones_is_named(tmp_path):
    with pytest.raises(ScreeningError, match="no weights in"):
        Analyzer(Settings(weights=tmp_path))
    (tmp_path / "mapnet.safetensors").write_bytes(b"cut short")
    with pytest.raises(ScreeningError, match=r"mapnet\.safetensors is damaged"):
        Analyzer(Settings(weights=tmp_path))


def test_a_triton_that_is_away_is_an_outage():
    with pytest.raises(UnavailableError):
        Analyzer(Settings(triton_url=f"127.0.0.1:{free_port()}"))
