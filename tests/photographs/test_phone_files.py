"""What phones and USB cameras save gives the clean file's pixels: as a file, as a DICOM instance and as an upload."""

import io
from datetime import datetime

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from pydicom import uid

from screening.dicom.header import Demographics
from screening.dicom.ophthalmic import StudyIdentity, ophthalmic_photograph
from screening.photographs import DeclinedError, read_photograph, same_picture
from screening.photographs.in_memory import from_memory
from screening.photographs.wrapping import as_frame
from tests.support.dicom import encapsulated, encode, photograph, picture_bytes, sample_pixels
from tests.support.encodings import widened
from tests.support.web import stranger, token_for

PIXELS = sample_pixels(320)[10:310]
SRGB = ImageCms.createProfile("sRGB")
DISPLAY_P3 = imagecodecs.cms_profile(
    "rgb", whitepoint=(0.3127, 0.329, 1), primaries=(0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1), gamma=2.2
)
IN_P3 = np.array(ImageCms.profileToProfile(Image.fromarray(PIXELS), SRGB, io.BytesIO(DISPLAY_P3), 1))
JPEG = picture_bytes(PIXELS, quality=95)
SECRET = b"where the phone was"


def error_of(data):
    return np.abs(read_photograph(data).pixels.astype(int) - PIXELS).mean()


def sent(jpeg):
    return encode(encapsulated(PIXELS, jpeg, uid.JPEGBaseline8Bit, PhotometricInterpretation="YBR_FULL_422"))


def uploaded(content):
    now = datetime(2026, 3, 10).astimezone()
    return ophthalmic_photograph(as_frame(content), StudyIdentity(Demographics("1"), "1.2", now), "1.2.3", None, now)


def with_restarts(change):
    """A JPEG with restart markers, whose bytes before one of them are changed."""
    jpeg = picture_bytes(PIXELS, quality=95, restart_marker_rows=1)
    at = jpeg.index(b"\xff\xd6", jpeg.index(b"\xff\xda"))
    return change(jpeg[:at]) + jpeg[at:]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_colour_profile_is_applied(kind):
    options = {"quality": 98} if kind in ("JPEG", "WEBP") else {}
    assert error_of(picture_bytes(IN_P3, kind, **options)) > 5
    file = picture_bytes(IN_P3, kind, icc_profile=DISPLAY_P3, **options)
    assert max(error_of(file), error_of(uploaded(file))) < 2
    assert np.abs(from_memory(Image.open(io.BytesIO(file))).pixels.astype(int) - PIXELS).mean() < 2


def test_an_instances_profile_is_in_its_header_or_its_jpeg_and_a_copy_without_it_is_the_same_picture():
    in_the_jpeg = sent(picture_bytes(IN_P3, quality=95, icc_profile=DISPLAY_P3))
    assert error_of(in_the_jpeg) < 2
    assert error_of(encode(photograph(IN_P3, ICCProfile=DISPLAY_P3))) < 1
    assert same_picture(in_the_jpeg, encode(photograph(IN_P3)))


@pytest.mark.parametrize(
    "profile", [ImageCms.ImageCmsProfile(SRGB).tobytes(), DISPLAY_P3[:200], imagecodecs.cms_profile("gray", gamma=2.2)]
)
def test_srgb_and_a_profile_that_cannot_be_used_change_nothing(profile):
    assert error_of(picture_bytes(PIXELS, "PNG", icc_profile=profile)) == 0


def test_fourteen_bits_that_an_instance_labels_sixteen_are_not_dark():
    assert error_of(encode(photograph(widened(PIXELS, 14), BitsAllocated=16, BitsStored=16, HighBit=15))) < 0.5


@pytest.mark.parametrize("zeros", [1, 3, 16, 60])
def test_padding_before_a_restart_marker_is_passed_over(zeros):
    clean, padded = with_restarts(bytes), with_restarts(lambda start: start + bytes(zeros))
    for file in (padded, sent(padded), uploaded(padded)):
        assert np.array_equal(read_photograph(file).pixels, read_photograph(clean).pixels)


@pytest.mark.parametrize("damage", [lambda start: start[:-512] + bytes(1024), lambda start: start + start[-40:]])
def test_damage_before_a_restart_marker_is_not_taken_for_padding(damage):
    with pytest.raises(DeclinedError, match=r"damaged|cut short"):
        read_photograph(with_restarts(damage))


def with_a_position(kind, **options):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: SECRET.decode()}
    return picture_bytes(PIXELS, kind, exif=exif.tobytes(), **options)


COMMENT = b"\xff\xfe" + (len(SECRET) + 2).to_bytes(2) + SECRET
WITH_MORE_THAN_A_PICTURE = {
    "position": with_a_position("JPEG", quality=95),
    "XMP": picture_bytes(PIXELS, quality=95, xmp=SECRET),
    "comment": picture_bytes(PIXELS, quality=95, comment=SECRET + b"\xff\xd9\xff\xda"),
    "comment after the scan": JPEG[:-2] + COMMENT + JPEG[-2:],
    "bytes between segments": JPEG[:20] + SECRET + JPEG[20:],
    "video": JPEG + b"\0\0\0\x18ftypmp42" + SECRET + b"\xff\xd9",
    "second picture": picture_bytes(PIXELS, "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (9, 9))])
    + SECRET,
}


@pytest.mark.parametrize("name", WITH_MORE_THAN_A_PICTURE)
def test_an_uploaded_jpeg_keeps_its_compression_and_nothing_but_its_picture(name):
    file = WITH_MORE_THAN_A_PICTURE[name]
    assert SECRET in file
    assert SECRET not in uploaded(file)
    assert (as_frame(file).is_jpeg, as_frame(file).data) == (True, as_frame(JPEG).data)
    assert np.array_equal(read_photograph(uploaded(file)).pixels, read_photograph(JPEG).pixels)


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("WEBP", {}), ("JPEG", {"progressive": True})])
def test_an_upload_that_is_decoded_keeps_no_position(kind, options):
    assert SECRET in (file := with_a_position(kind, **options))
    assert SECRET not in uploaded(file)


def test_an_upload_too_wide_for_dicom_is_refused_with_the_limit(site):
    strip = picture_bytes(np.full((16, 70_000, 3), (200, 90, 40), np.uint8), "PNG")
    camera = stranger(site, headers={"Authorization": f"Bearer {token_for(site.store, 'camera', 'photographer')}"})
    demographics = {"patient_id": "1", "patient_name": "Sample^Patient", "birth_date": "1960-03-01"}
    answer = camera.post("/api/uploads", data=demographics, files={"left": ("strip.png", strip)})
    assert answer.status_code == 422
    assert "70000 by 16 pixels, and the limit is 20,000 pixels a side" in answer.json()["detail"]
