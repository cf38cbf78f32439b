import pytest
from click.testing import CliRunner

from screening.cli import main
from tests.support.dicom import encode, photograph, picture_bytes, sample_pixels, two_eyes
from tests.support.listening import listening
from tests.support.programs import free_port

PIXELS = sample_pixels(96)


@pytest.fixture
def inbox(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with listening() as inbox:
        monkeypatch.setenv("SCREENING_DICOM_PORT", str(inbox.port))
        yield inbox


def send(folder, files, *arguments):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return CliRunner().invoke(main, ["send", *(arguments or files)], catch_exceptions=False)


def test_a_folder_goes_to_this_machines_listener_an_association_a_study(inbox, tmp_path):
    first, second = two_eyes(96), two_eyes(96)
    files = {str(index): encode(each) for index, each in enumerate([first[0], second[0], first[1], second[1]])}
    result = send(tmp_path, files | {"a.jpg": picture_bytes(PIXELS)}, ".")
    assert result.exit_code == 0
    assert "took 4 of 4 files. 1 other file left alone (.jpg)." in result.stdout
    assert inbox.releases == [[each.SOPInstanceUID for each in study] for study in (first, second)]


def test_each_file_that_is_not_taken_or_will_not_be_graded_gets_a_sentence(inbox, tmp_path):
    files = {
        "picture.jpg": picture_bytes(PIXELS),
        "short.dcm": encode(photograph(PIXELS))[:-100],
        "short-jpeg.dcm": encode(two_eyes(96)[0])[:-100],
        "angiogram.dcm": encode(photograph(PIXELS, ImageType=["ORIGINAL", "PRIMARY", "", "FA"])),
        "huge.dcm": encode(photograph(PIXELS, Rows=9000, Columns=9000)),
    }
    result = send(tmp_path, files)
    assert result.exit_code == 1
    listener = f"dicom://SCREENING@127.0.0.1:{inbox.port}"
    assert result.stdout.splitlines() == [
        "picture.jpg: not sent. The file is not DICOM.",
        "short.dcm: not sent. The file is cut short. Export it again.",
        "short-jpeg.dcm: not sent. The file is cut short. Export it again.",
        "huge.dcm: not sent. The picture is larger than the limit of 64 megapixels.",
        "angiogram.dcm: sent. This is a fluorescein angiogram, not a colour fundus photograph.",
        f"{listener} took 1 of 5 files.",
    ]


def test_a_listener_that_is_away_is_named(inbox, tmp_path):
    result = send(tmp_path, {"a": encode(photograph(PIXELS))}, "a", "--to", f"dicom://A@127.0.0.1:{free_port()}")
    assert result.exit_code == 1
    assert "Nothing is listening at 127.0.0.1" in result.stderr
