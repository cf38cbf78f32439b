"""Uploading pictures, and a stand-in for the networks that can tell which eye a picture really shows."""

from tests.support.assessments import assessment
from tests.support.dicom import picture_bytes, sample_pixels

ANN = {"patient_id": "0012", "patient_name": "Àbárá^Ann", "birth_date": "1960-03-01", "sex": "F"}


def jpeg(eye="L", side=200):
    return picture_bytes(sample_pixels(side, eye), quality=92)


def upload(client, demographics=ANN, **eyes):
    files = [(eye, ("picture", content)) for eye, content in eyes.items()]
    return client.post("/api/uploads", data=demographics, files=files)


def eye_shown(pixels):
    """The sample's disc, its brightest part, lies on the right in a right eye."""
    return "R" if pixels[..., 1].max(axis=0).argmax() > pixels.shape[1] / 2 else "L"


def assess_by_sight(grades):
    """Grade each picture as the eye that it shows, and doubt a label that names the other."""

    def assess(photograph):
        shown, size = eye_shown(photograph.pixels), (photograph.width, photograph.height)
        return assessment(grades[shown], photograph.eye, size=size, in_doubt=shown != photograph.eye)

    return assess
