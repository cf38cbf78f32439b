"""One photograph in the forms that clinics send, with the real networks, through `analyze` and the listener."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from screening.analysis.analyzer import Analyzer
from screening.batch.assessing import assess_path, in_order
from screening.batch.outputs import Outputs
from screening.network.sending import State
from screening.settings import Settings
from screening.workers.service import listening
from tests.support.dicom import as_jpeg, encode, photograph, sample_pixels
from tests.support.encodings import in_encoding
from tests.support.listening import Inbox
from tests.support.reports import conformance_errors

PIXELS = sample_pixels(900)
ENCODED = [
    *("explicit", "implicit", "big endian", "deflated", "by plane", "12 bits", "two frames", "YBR", "YBR 422"),
    *("JPEG", "JPEG labelled RGB", "JPEG frames in fragments", "JPEG lossless", "JPEG-LS", "JPEG 2000", "HTJ2K"),
    *("secondary capture", "visible light", "old codes", "decompressed but labelled 422", "no meta, implicit"),
]
TYPE_2 = "PatientName PatientID PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime SeriesNumber"


def captioned():
    picture = Image.fromarray(PIXELS)
    ImageDraw.Draw(picture).text((10, 10), "SAMPLE-1 OS", "white", font_size=24)
    return np.array(picture)


def like_the_clean_file():
    return {name: in_encoding(name, PIXELS) for name in ENCODED} | {
        name: encode(dataset)
        for name, dataset in {
            "bare header": as_jpeg(PIXELS, **dict.fromkeys(TYPE_2.split()), ImageLaterality=None, PixelSpacing=[0, 0]),
            "misspelt header": as_jpeg(PIXELS, ImageLaterality="OS", PatientSex="female", StudyDate="2026.03.10"),
            "Cyrillic": as_jpeg(PIXELS, SpecificCharacterSet="ISO_IR 144", PatientName="Образец^Анна"),
            "Japanese": as_jpeg(PIXELS, SpecificCharacterSet=["", "ISO 2022 IR 87"], PatientName="Shiken=試験^花子"),
            "markup": as_jpeg(PIXELS, PatientName="<i>&|~^=1+1", PatientID="../|"),
            "odd size": photograph(PIXELS[:-1, :-3]),
            "caption": as_jpeg(captioned()),
            "long padding": photograph(PIXELS, PixelData=PIXELS.tobytes() + bytes(4096)),
            "oblong": as_jpeg(np.array(Image.fromarray(PIXELS).resize((600, 900))), PixelSpacing=[0.01, 0.015]),
        }.items()
    }


def not_to_be_graded():
    return {
        "swapped": encode(photograph(PIXELS[..., ::-1])),
        "grey as RGB": encode(photograph(PIXELS[..., [1, 1, 1]])),
        "wrong planes": encode(photograph(PIXELS, PlanarConfiguration=1)),
        "montage": encode(as_jpeg(PIXELS, ImageType=["DERIVED", "PRIMARY", "MONTAGE"])),
        "two eyes": encode(as_jpeg(np.hstack([PIXELS, PIXELS[:, ::-1]]))),
        "sideways": encode(as_jpeg(np.rot90(PIXELS).copy())),
        "no flash": encode(as_jpeg(PIXELS // 40)),
        "blurred": encode(as_jpeg(np.array(Image.fromarray(PIXELS).filter(ImageFilter.GaussianBlur(18))))),
        "cut short": encode(as_jpeg(PIXELS))[:30000],
    }


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer(Settings())


@pytest.fixture(scope="module")
def cases():
    return like_the_clean_file(), not_to_be_graded()


def check(found, cases):
    same, not_graded = cases
    clean = found["explicit"]
    assert clean.grade.graded
    for name in same:
        assert (found[name].grade, found[name].eye) == (clean.grade, "L"), name
        assert found[name].measures.vertical_cdr == pytest.approx(clean.measures.vertical_cdr, abs=0.02), name
    for name in not_graded:
        assert not found[name].grade.graded, name
        assert found[name].reasons, name


def test_through_analyze_each_has_its_outcome_and_valid_objects(analyzer, cases, tmp_path):
    files = {tmp_path / f"{name}.dcm": content for name, content in (cases[0] | cases[1]).items()}
    for path, content in files.items():
        path.write_bytes(content)
    found = {}
    with Outputs(tmp_path / "out", list(files), Settings()) as outputs:
        for assessed in in_order(lambda path: assess_path(path, analyzer), files):
            outputs.add(assessed, {})
            found[assessed.path.stem] = assessed.assessment
    check(found, cases)
    assert {path.name for path in (tmp_path / "out").glob("*.seg.dcm")} == {f"{name}.seg.dcm" for name in cases[0]}
    errors = {path.name: conformance_errors(path.read_bytes()) for path in (tmp_path / "out").glob("*.dcm")}
    assert {name: each for name, each in errors.items() if each} == {}


def test_through_the_listener_each_has_its_outcome(analyzer, cases, clinic, pacs):
    files, camera = cases[0] | cases[1], Inbox()
    clinic.assess = analyzer.assess
    clinic.configure(dicom_port=0)
    with listening(clinic.store) as camera.listener:
        assert {outcome.state for outcome in camera.send(*files.values())} == {State.TAKEN}
    clinic.drain()
    check({name: clinic.study(n).photographs[0].finding.assessment for n, name in enumerate(files, start=1)}, cases)
    assert sum(each.Modality == "SEG" for each in pacs.datasets) == len(cases[0])
