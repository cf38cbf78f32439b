"""The shipped weights on the sample photograph, turned, squashed, framed and pasted as clinics' software does."""

import json
from dataclasses import astuple, replace
from datetime import datetime
from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from screening.analysis.analyzer import Analyzer
from screening.analysis.examination import examine
from screening.analysis.frames import assess_file, calibrated
from screening.analysis.networks import Networks
from screening.dicom.header import Demographics
from screening.dicom.ophthalmic import StudyIdentity, ophthalmic_photograph
from screening.eye.corrections import with_eye
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code
from screening.eye.study import grade_study
from screening.eye.terms import Eye, Floors, Grade
from screening.models.embedded import EmbeddedRunner
from screening.models.presets import NAMES
from screening.photographs import read_photograph
from screening.photographs.wrapping import as_frame
from screening.settings import Settings
from tests.support.dicom import encode, photograph, picture_bytes, sample_pixels

PIXELS = sample_pixels(900)
DISC = (143, 410)
CLOSE_UP = PIXELS[DISC[1] - 130 : DISC[1] + 130, DISC[0] - 120 : DISC[0] + 140]


@pytest.fixture(scope="module")
def assess():
    analyzer = Analyzer(Settings())

    def assess(pixels, eye=None):
        if isinstance(pixels, np.ndarray):
            pixels = DecodedPhotograph(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0], eye=eye)
        return analyzer.assess(pixels)

    return assess


@pytest.fixture(scope="module")
def clean(assess):
    return assess(PIXELS)


def codes(found):
    return [reason.code for reason in found.reason_codes]


def on(colour, pixels=PIXELS):
    return np.where(pixels.max(2, keepdims=True) < 20, np.uint8(colour), pixels)


def written_on(picture, text, at, size):
    ImageDraw.Draw(picture := Image.fromarray(picture)).text(at, text, "black", font_size=size)
    return np.asarray(picture)


def report(*photographs):
    page = np.full((1400, 1000, 3), 255, np.uint8)
    for index, pixels in enumerate(photographs):
        page[200:650, 40 + 470 * index :][:, :450] = cv2.resize(pixels, (450, 450), interpolation=cv2.INTER_AREA)
    return written_on(page, "Retinal photography: both fundi were seen, and are as shown\n" * 6, (40, 800), 26)


def tiles():
    colours = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    return cv2.resize(colours, (900, 600), interpolation=cv2.INTER_NEAREST)


def oranges():
    picture = np.full((600, 900, 3), (70, 50, 40), np.uint8)
    for centre in ((200, 200), (650, 250), (420, 440)):
        cv2.circle(picture, centre, 140, (240, 140, 30), -1)
    return picture


def through_a_lens(surround, share=0.6, centre=(560, 700)):
    """The fundus in a lens's dark mount, in an upright phone picture that is lit from below."""
    picture = (np.linspace(0.6, 1.1, 1500)[:, None, None] * np.full((1, 1120, 3), surround)).astype(np.uint8)
    half = round(560 * share)
    cv2.circle(picture, centre, round(1.16 * half), (25, 25, 28), -1)
    fundus = cv2.resize(PIXELS, (2 * half, 2 * half), interpolation=cv2.INTER_AREA)
    place = picture[centre[1] - half : centre[1] + half, centre[0] - half : centre[0] + half]
    np.copyto(place, fundus, where=fundus[..., :1] > 20)
    return picture, (centre[0] - half, centre[1] - half), 2 * half / 900


def in_a_wide_field(left, top):
    """The fundus in a field three times as wide, with featureless retina around it."""
    field = cv2.circle(np.zeros((2700, 2700, 3), np.uint8), (1350, 1350), 1350, (195, 80, 55), -1)
    weight = cv2.GaussianBlur(cv2.circle(np.zeros((900, 900), np.float32), (450, 450), 425, 1, -1), (0, 0), 6)[
        ..., None
    ]
    place = field[top : top + 900, left : left + 900]
    place[:] = weight * PIXELS + (1 - weight) * place
    return field


def hazy(blur, veil):
    fog = np.array([170, 110, 70]) * (PIXELS[..., :1] > 20)
    return (cv2.GaussianBlur(PIXELS, (0, 0), blur) * (1 - veil) + veil * fog).astype(np.uint8)


@pytest.mark.parametrize(
    "pixels",
    [
        pytest.param(on(255), id="white"),
        pytest.param(on(128), id="grey"),
        pytest.param(on((20, 40, 120)), id="blue"),
        pytest.param(np.pad(PIXELS, ((60, 60), (200, 200), (0, 0)), constant_values=255), id="white border"),
        pytest.param(written_on(on(255), "SAMPLE-1\nOS", (8, 8), 22), id="white, with a caption"),
    ],
)
def test_the_surround_does_not_move_the_measures(assess, clean, pixels):
    found = assess(pixels)
    assert (found.grade, found.eye) == (clean.grade, clean.eye)
    assert found.measures.vertical_cdr == pytest.approx(clean.measures.vertical_cdr, abs=0.01)


@pytest.mark.parametrize(
    ("size", "attributes"),
    [
        ((600, 900), {"PixelSpacing": [0.01, 0.015]}),
        ((900, 600), {"PixelSpacing": [0.015, 0.01]}),
        ((600, 900), {"PixelSpacing": None, "PixelAspectRatio": [2, 3]}),
    ],
)
def test_oblong_pixels_measure_like_square_ones_and_are_outlined_in_their_own_grid(assess, clean, size, attributes):
    squashed = cv2.resize(PIXELS, size, interpolation=cv2.INTER_AREA)
    found = assess(read_photograph(encode(photograph(squashed, **attributes))))
    assert found.measures.vertical_cdr == pytest.approx(clean.measures.vertical_cdr, abs=0.01)
    assert found.nerve_head.disc.bounds == pytest.approx(np.tile(size, 2) / 900 * clean.nerve_head.disc.bounds, abs=2)


@pytest.mark.parametrize(
    ("pixels", "code"),
    [
        pytest.param(np.rot90(PIXELS), Code.SIDEWAYS, id="turned left"),
        pytest.param(np.rot90(PIXELS, -1), Code.SIDEWAYS, id="turned right"),
        pytest.param(np.hstack([PIXELS[:, ::-1], PIXELS]), Code.SEVERAL_EYES, id="side by side"),
        pytest.param(np.vstack([PIXELS, PIXELS]), Code.SEVERAL_EYES, id="one above the other"),
        pytest.param(np.tile(PIXELS[::2, ::2], (2, 2, 1)), Code.SEVERAL_EYES, id="four"),
        pytest.param(on(255, np.hstack([PIXELS[:, ::-1], PIXELS])), Code.SEVERAL_EYES, id="two on white"),
        pytest.param(np.hstack([CLOSE_UP[:, ::-1], CLOSE_UP]), Code.SEVERAL_EYES, id="two close-ups"),
        pytest.param(report(PIXELS), Code.PAGE, id="a page with one"),
        pytest.param(report(PIXELS[:, ::-1], on(255)), Code.PAGE, id="a page with two"),
        pytest.param(PIXELS * np.uint8([0, 1, 0]), Code.TINTED, id="the green channel"),
        pytest.param((PIXELS[..., 1:2] * [0.6, 1, 0.6]).astype(np.uint8), Code.TINTED, id="red-free, tinted green"),
        pytest.param((PIXELS * [0.05, 1, 0.3]).astype(np.uint8), Code.TINTED, id="through a green filter"),
        pytest.param(tiles(), Code.NOT_A_FUNDUS, id="a colour chart"),
        pytest.param(oranges(), Code.NOT_A_FUNDUS, id="round things that are no fundus"),
    ],
)
def test_what_is_not_one_upright_photograph_is_refused_with_its_cause(assess, pixels, code):
    found = assess(pixels)
    assert (codes(found), found.measures, found.eye) == ([code], None, None)
    assert found.meant_as_photograph


def assert_alike(found, clean, within=0.02):
    assert (found.grade, found.eye, found.eye_in_doubt) == (clean.grade, clean.eye, False)
    assert found.measures.vertical_cdr == pytest.approx(clean.measures.vertical_cdr, abs=within)


@pytest.mark.parametrize(
    ("surround", "share", "centre"),
    [
        pytest.param((150, 100, 75), 0.6, (560, 700), id="a face"),
        pytest.param((190, 190, 185), 0.8, (560, 700), id="a wall"),
        pytest.param((70, 110, 170), 0.5, (420, 950), id="a blue wall, off centre"),
    ],
)
def test_a_phone_behind_a_lens_is_graded_like_the_plain_photograph(assess, clean, surround, share, centre):
    pixels, origin, scale = through_a_lens(surround, share, centre)
    assert_alike(found := assess(pixels), clean)
    assert found.nerve_head.disc.centroid == pytest.approx(
        np.multiply(clean.nerve_head.disc.centroid, scale) + origin, abs=2
    )


@pytest.mark.parametrize("origin", [(900, 900), (450, 500)], ids=["centred", "steered"])
def test_the_small_disc_of_a_wide_field_is_found(assess, clean, origin):
    assert_alike(found := assess(in_a_wide_field(*origin)), clean)
    assert found.nerve_head.disc.centroid == pytest.approx(np.add(clean.nerve_head.disc.centroid, origin), abs=2)


def test_a_small_disc_is_measured_in_the_file_s_full_size(assess):
    content = picture_bytes(cv2.resize(in_a_wide_field(900, 900), (2000, 2000)), "PNG", compress_level=1)
    found, picture = assess_file(content, assess)
    assert picture.reduction == 2
    assert found == assess(read_photograph(content, reduce=False))


def test_an_ordinary_photograph_takes_each_network_once():
    settings, asked = Settings(), []
    runner = EmbeddedRunner(None, list(NAMES))
    networks = Networks(settings, lambda pictures: asked.extend(name for name, _ in pictures) or runner(pictures))
    examine(networks, DecodedPhotograph(PIXELS, 900, 900))
    assert sorted(asked) == sorted(NAMES)


@pytest.mark.parametrize("blue", [0, 0.03])
def test_a_photograph_with_almost_no_blue_is_graded_like_one_with_it(assess, clean, blue):
    assert_alike(assess((PIXELS * [1, 1, blue]).astype(np.uint8)), clean, within=0.01)


@pytest.mark.parametrize("named", [None, Eye.LEFT])
def test_an_inverted_view_is_measured_the_right_way_up_and_outlined_where_it_lies(assess, clean, named):
    assert_alike(found := assess(np.rot90(PIXELS, 2), named), clean, within=0.001)
    assert (found.inverted, clean.inverted, Code.INVERTED in codes(found)) == (True, False, True)
    assert astuple(found.measures.rim_width) == pytest.approx(astuple(clean.measures.rim_width), abs=0.005)
    assert found.nerve_head.disc.centroid == pytest.approx(np.subtract(900, clean.nerve_head.disc.centroid), abs=1)
    assert with_eye(found, Eye.LEFT, None).measures == found.measures


@pytest.mark.parametrize("said_by", ["the upload", "the camera's setting"])
def test_a_close_up_that_is_said_to_be_inverted_is_turned(assess, said_by):
    frame = as_frame(picture_bytes(np.rot90(CLOSE_UP, 2), "PNG"))
    visit = StudyIdentity(Demographics(patient_id="1"), "1.2", now := datetime(2026, 1, 5))  # noqa: DTZ001 (DICOM's times are local)
    content = ophthalmic_photograph(replace(frame, inverted=said_by == "the upload"), visit, "1.3", None, now)
    camera = "Lens" if said_by == "the camera's setting" else "Desk"
    found, _ = assess_file(content, assess, partial(calibrated, Settings(inverted_cameras=("Lens",)), camera))
    assert found.inverted
    assert_alike(found, assess(CLOSE_UP), within=0.005)


def test_an_upright_picture_that_is_said_to_be_inverted_is_not_named_as_the_other_eye(assess, clean):
    found = assess(DecodedPhotograph(PIXELS, 900, 900, inverted=True))
    assert (found.inverted, found.eye, Code.UPSIDE_DOWN in codes(found)) == (False, None, True)
    assert found.glaucoma_probability >= clean.glaucoma_probability


@pytest.mark.parametrize(("same_cdr", "graded"), [(1, True), (0, False)])
def test_a_doubtful_way_up_is_refused_only_if_the_measures_depend_on_it(assess, monkeypatch, same_cdr, graded):
    monkeypatch.setattr("screening.analysis.orientation.INVERTED", np.inf)
    monkeypatch.setattr("screening.analysis.examination.SAME_CDR", same_cdr)
    found = assess(np.rot90(PIXELS, 2))
    assert (found.grade.graded, found.eye, Code.UPSIDE_DOWN in codes(found)) == (graded, None, True)


def test_a_reflection_is_not_measured_as_the_disc(assess):
    without_disc = PIXELS[:, 290:].copy()
    glow = cv2.GaussianBlur(cv2.circle(0 * without_disc, (200, 330), 55, (60, 90, 70), -1), (0, 0), 6)
    assert assess(cv2.add(without_disc, glow)).grade is Grade.UNGRADABLE


def test_haze_widens_the_interval_until_the_photograph_is_refused(assess, clean):
    misty, foggy = assess(hazy(4.5, 0.6)), assess(hazy(6, 0.8))
    widths = [found.intervals.vertical_cdr.high - found.intervals.vertical_cdr.low for found in (clean, misty)]
    assert clean.expected_error < misty.expected_error
    assert widths[0] < widths[1]
    assert (foggy.grade, foggy.measures) == (Grade.UNGRADABLE, None)


def test_a_clear_retake_replaces_a_hazy_suspect(assess, clean):
    misty = replace(assess(hazy(4.5, 0.6)), grade=Grade.SUSPECT)
    left = grade_study([misty, clean], Floors()).eyes[1]
    assert (left.grade, left.index) == (Grade.LOW, 1)


def test_the_first_releases_calibration_serves_and_disagreement_past_its_limit_asks_for_a_retake(tmp_path):
    def assess_with(disagreement):
        calibration = {
            "prevalence": 0.1,
            "risk": [-4.0947, 0.5287, 5.5552, 4.6831],
            "thresholds": {"suspect_probability": 0.04481, "high_probability": 0.46238, "disagreement": disagreement},
            "margins": dict.fromkeys(("vertical_cdr", "horizontal_cdr", "cup_area_ratio"), (0.05, 0.54, 0.3, 0)),
        }
        (tmp_path / "calibration.json").write_text(json.dumps(calibration))
        return Analyzer(Settings(weights=tmp_path)).assess(DecodedPhotograph(PIXELS, 900, 900))

    found, uncertain = assess_with(0.1067), assess_with(0.001)
    assert found.grade is Grade.LOW
    assert 0.1 < found.intervals.vertical_cdr.high - found.intervals.vertical_cdr.low < 0.25
    assert (uncertain.grade, codes(uncertain), uncertain.measures) == (
        Grade.UNGRADABLE,
        [Code.UNCERTAIN_OUTLINES],
        None,
    )
