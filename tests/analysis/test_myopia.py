"""What follows when the surveyor finds pathological myopia. No such photograph may be shipped, so it is made to."""

import cv2
import pytest

from screening.analysis import examination
from screening.analysis.analyzer import Analyzer
from screening.eye.advice import EyeStatus, advise
from screening.eye.corrections import with_outlines
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code, because
from screening.eye.terms import Eye, Floors, Grade
from screening.eye.thresholds import at_threshold
from screening.settings import Settings
from tests.support.dicom import sample_pixels

PIXELS = sample_pixels(700)


@pytest.fixture(scope="module")
def myopic():
    """One eye whose disc can be outlined, and one whose disc cannot."""
    analyzer, pictures = Analyzer(Settings()), (PIXELS, cv2.GaussianBlur(PIXELS, (0, 0), 8))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examination, "MYOPIC", -float("inf"))
        return [analyzer.assess(DecodedPhotograph(pixels, 700, 700, eye=Eye.LEFT)) for pixels in pictures]


def test_a_myopic_eye_is_never_cleared_and_never_sent_for_a_retake(myopic):
    assert [(found.grade, found.measures is None) for found in myopic] == [
        (Grade.SUSPECT, False),
        (Grade.UNGRADABLE, True),
    ]
    for found in myopic:
        assert found.reason_codes == (because(Code.MYOPIC),)
        assert "retake" not in found.reasons[0].lower()
        assert advise(Eye.LEFT, [found], []).step is EyeStatus.GOOD


def test_neither_a_camera_s_threshold_nor_a_reader_s_outlines_clear_it(myopic):
    outlined, refused = myopic
    lenient = at_threshold(outlined, 0.4, Floors())
    drawn = with_outlines(refused, outlined.nerve_head, refused.grade, None, Floors())
    for found in (lenient, drawn):
        assert found.grade is Grade.SUSPECT
        assert found.reason_codes.count(because(Code.MYOPIC)) == 1
