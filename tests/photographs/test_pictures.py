import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from screening.photographs import DeclinedError, read_photograph
from tests.support.dicom import picture_bytes, sample_pixels
from tests.support.encodings import widened

PIXELS = sample_pixels(320)[10:310]
PICTURE = Image.fromarray(PIXELS)

# How a camera would have stored an upright picture, for each EXIF orientation.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def deep(suffix, bits):
    return cv2.imencode(suffix, widened(PIXELS[..., ::-1], bits))[1].tobytes()


def with_alpha(alpha, pixels=PIXELS):
    return np.dstack([pixels, np.broadcast_to(np.uint8(alpha), PIXELS.shape[:2])])


FORMS = {
    "JPEG": picture_bytes(PIXELS, quality=95),
    "progressive JPEG": picture_bytes(PIXELS, quality=95, progressive=True),
    "CMYK JPEG": picture_bytes(PICTURE.convert("CMYK"), quality=95),
    "JPEG with a second picture": picture_bytes(PIXELS, "MPO", quality=95, save_all=True, append_images=[PICTURE]),
    "PNG": picture_bytes(PIXELS, "PNG"),
    "opaque PNG": picture_bytes(with_alpha(255), "PNG"),
    "translucent PNG": picture_bytes(with_alpha(128), "PNG"),
    "PNG with an unused alpha": picture_bytes(with_alpha(0), "PNG"),
    "palette PNG": picture_bytes(PICTURE.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE), "PNG"),
    "16-bit PNG": deep(".png", 16),
    "12 bits in a PNG": deep(".png", 12),
    "TIFF": picture_bytes(PIXELS, "TIFF"),
    "LZW TIFF": picture_bytes(with_alpha(255), "TIFF", compression="tiff_lzw"),
    "JPEG TIFF": picture_bytes(PIXELS, "TIFF", compression="jpeg", quality=95),
    "CMYK TIFF": picture_bytes(PICTURE.convert("CMYK"), "TIFF"),
    "16-bit TIFF": deep(".tif", 16),
    "12 bits in a TIFF": deep(".tif", 12),
    "14 bits in a TIFF": deep(".tif", 14),
    "14 bits in a PNG": deep(".png", 14),
    "WebP": picture_bytes(PIXELS, "WEBP", quality=98, method=0),
    "lossless WebP": picture_bytes(PIXELS, "WEBP", lossless=True, method=0),
    "BMP": picture_bytes(PIXELS, "BMP"),
}


def error_of(data):
    return np.abs(read_photograph(data).pixels.astype(int) - PIXELS).mean()


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_picture(name):
    assert error_of(FORMS[name]) < 1.6


@pytest.mark.parametrize("name", FORMS)
def test_a_picture_cut_short_is_never_read(name):
    for length in (20, 300, len(FORMS[name]) // 3):
        with pytest.raises(DeclinedError, match=r"cut short|damaged"):
            read_photograph(FORMS[name][:length])


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF"])
def test_a_picture_is_turned_upright(form, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {"quality": 95} if form == "JPEG" else {}
    data = picture_bytes(PICTURE.transpose(STORED[orientation]), form, exif=exif, **options)
    assert error_of(data) < 1.6
    assert (read_photograph(data).width, read_photograph(data).height) == (320, 300)


def test_a_transparent_surround_is_black_whatever_lies_under_it():
    surround = PIXELS.max(axis=2) < 3
    whitened = np.where(surround[..., None], np.uint8(255), PIXELS)
    assert error_of(picture_bytes(with_alpha(~surround * 255, whitened), "PNG")) < 0.5


def test_a_file_is_known_by_its_content_and_not_its_name(tmp_path):
    (tmp_path / "œil gauche.DCM").write_bytes(FORMS["PNG"])
    assert error_of(tmp_path / "œil gauche.DCM") == 0


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"name,eye\n", "not DICOM, JPEG, PNG, TIFF, HEIC, WebP or BMP"),
        (b"BMI,name,eye,date,grade\n", "not DICOM"),
        (picture_bytes(PIXELS, "GIF"), "not DICOM"),
        (picture_bytes(PIXELS, "WEBP", method=0, save_all=True, append_images=[PICTURE.rotate(9)]), "animation"),
        (picture_bytes(PIXELS[..., 1]), "grey"),
        (picture_bytes(widened(PIXELS[..., 1], 16), "PNG"), "grey"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_declined_with_the_cause(data, reason):
    with pytest.raises(DeclinedError, match=reason):
        read_photograph(data)


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_picture_past_the_limit_is_refused_from_its_header(side):
    header = b"IHDR" + struct.pack(">LL", side, side) + FORMS["PNG"][24:29]
    with pytest.raises(DeclinedError, match="64 megapixels"):
        read_photograph(FORMS["PNG"][:12] + header + zlib.crc32(header).to_bytes(4) + FORMS["PNG"][33:])


def test_a_tiff_of_two_photographs_is_declined_but_not_one_with_a_thumbnail():
    thumbnail = PICTURE.resize((80, 75))
    assert read_photograph(picture_bytes(PIXELS, "TIFF", save_all=True, append_images=[thumbnail])).width == 320
    with pytest.raises(DeclinedError, match="several photographs"):
        read_photograph(picture_bytes(PIXELS, "TIFF", save_all=True, append_images=[thumbnail, PICTURE.copy()]))
