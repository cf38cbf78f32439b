"""The photographs that are timed: the sample or the user's own, brought to a camera's size."""

import copy
import secrets
from functools import cached_property
from itertools import cycle, islice
from math import sqrt

import numpy as np
from PIL import Image
from pydicom import uid

from screening import analyze
from screening.batch.folders import find_photographs
from screening.errors import ScreeningError
from screening.eye.terms import Eye
from screening.photographs import read_photograph
from screening.samples import LEFT_EYE
from tests.support.dicom import as_jpeg, encode, expose_again

MOST_PHOTOGRAPHS = 8
NOISE_LEVELS = 2


class Photographs:
    def __init__(self, folder=None):
        paths = find_photographs([folder]).photographs[:MOST_PHOTOGRAPHS] if folder else [LEFT_EYE]
        if not paths:
            raise ScreeningError(f"{folder} holds no photograph.")
        self.own_files = [path.read_bytes() for path in paths] if folder else []
        self.originals = [read_photograph(path, reduce=False).pixels for path in paths]

    def at(self, megapixels):
        return [_resized(pixels, megapixels) for pixels in self.originals]

    @cached_property
    def pairs(self):
        """Each photograph as one eye, and its mirror image as the other."""
        return [
            [as_jpeg(pixels, ImageLaterality="L"), as_jpeg(np.fliplr(pixels), ImageLaterality="R")]
            for pixels in map(_as_left_eye, self.at(4))
        ]

    def studies(self, count):
        """The bytes of new two-eye studies, each of a new patient."""
        studies = []
        for pair in islice(cycle(self.pairs), count):
            study = {"StudyInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid()}
            study["PatientID"] = secrets.token_hex(6)
            for dataset in pair:
                dataset.update(study)
            studies.append([encode(expose_again(copy.deepcopy(dataset))) for dataset in pair])
        return studies


def _as_left_eye(pixels):
    """Mirror a right eye. A study whose eyes contradict their labels would wait for a retake before it is reported."""
    (result,) = analyze(pixels)
    return np.fliplr(pixels) if result.assessment.eye is Eye.RIGHT else pixels


def _resized(pixels, megapixels):
    """Resize a picture. An enlarged one gets a sensor's noise, or it would be quicker to decode than a real one."""
    height, width = pixels.shape[:2]
    scale = sqrt(megapixels * 1e6 / (width * height))
    resized = np.array(Image.fromarray(pixels).resize((round(width * scale), round(height * scale))))
    if scale <= 1:
        return resized
    noise = np.random.default_rng(0).standard_normal(resized.shape, dtype=np.float32) * NOISE_LEVELS
    return (resized + noise).round().clip(0, 255).astype(np.uint8)
