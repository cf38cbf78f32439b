import re
import signal
import subprocess
import sys

import httpx2
import numpy as np
from PIL import Image
from pydicom import dcmread

from screening.demo import camera
from screening.photographs import read_photograph
from screening.samples import LEFT_EYE
from tests.support.dicom import as_jpeg, encode, sample_pixels
from tests.support.programs import wait_until
from tests.support.reports import vertical_cdrs
from tests.support.service import environment_of, screening

FULL_PAGES = {
    "/?grade=suspect": "SAMPLE-4",
    "/?old=true": "SAMPLE-12",
    "/?old=true&state=all": "SAMPLE-12",
    "/second-reading": "Two readers disagree",
    "/camera": "Left: retake",
    "/actions": "Urgent referral",
    "/actions?action=retake": "SAMPLE-11",
    "/actions?action=rescreen": "SAMPLE-3",
    "/actions?action=booked": "SAMPLE-6",
    "/orders": "SAMPLE-13",
    "/orders?missed=true": "SAMPLE-14",
    "/programme?by=reader": "Sample Reader 1",
    "/programme/accuracy": "Patients missed",
    "/programme/cameras": "Needs a check",
    "/operations?only=held": "Lower the flash",
    "/operations": "identity is in doubt",
}


def test_the_demo_shows_what_came_back_and_its_link_signs_in(tmp_path, pacs):
    command, log = [sys.executable, "-m", "screening", "demo", "--wait"], tmp_path / "output"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=tmp_path, stdout=output, env=environment_of(pacs=pacs.url)) as demo,
    ):
        try:
            wait_until(lambda: "Ctrl-C" in log.read_text() or demo.poll() is not None, timeout=240)
            with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
                worklist = browser.get(re.search(r"http://\S+", log.read_text())[0])
                pages = {path: browser.get(worklist.url.join(path)).text for path in FULL_PAGES}
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert "SAMPLE-1" in worklist.text
    assert [path for path, words in FULL_PAGES.items() if words not in pages[path]] == []
    assert "Made-up, " not in "".join(pages.values())
    assert "Patient SAMPLE-1. Low risk" in log.read_text()
    assert "Patient SAMPLE-2. High risk" in log.read_text()
    assert "The report on SAMPLE-2 names the hospital's order ORDER-2." in log.read_text()
    assert all((tmp_path / name).is_file() for name in re.findall(r"demo/\S+", log.read_text()))
    right, left = vertical_cdrs(dcmread(tmp_path / "demo/sr-1.dcm"))
    assert abs(right - left) <= 0.02
    cupped, notched = vertical_cdrs(dcmread(tmp_path / "demo/sr-2.dcm"))
    assert cupped > notched > left + 0.2
    assert len(list(tmp_path.glob("demo/seg-*.dcm"))) == len(list(tmp_path.glob("demo/overlay-*.jpg"))) == 4
    assert not pacs.files, "the user's own PACS is left alone"
    assert not (tmp_path / "data").exists()


def test_pictures_are_paired_into_studies_and_dicom_is_left_as_it_is(tmp_path):
    Image.fromarray(sample_pixels(300)).save(png := tmp_path / "é 1.PNG")
    (dicom := tmp_path / "own").write_bytes(encode(as_jpeg(sample_pixels(300))))
    Image.fromarray(sample_pixels(300, "R")).save(tiff := tmp_path / "2.tif")
    first, own, second, third = camera.as_instances([png, dicom, tiff, LEFT_EYE], tmp_path)
    assert own == dicom
    assert [dcmread(path).PatientID for path in (first, second, third)] == ["SAMPLE-1", "SAMPLE-1", "SAMPLE-2"]
    assert np.abs(read_photograph(first).pixels - sample_pixels(300).astype(int)).mean() < 2


def test_a_file_that_is_no_photograph_gets_a_sentence(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("not a picture")
    finished = screening("demo", notes, "--out", tmp_path / "demo")
    assert finished.returncode == 1
    assert "notes.txt: " in finished.stderr
    assert "Traceback" not in finished.stderr
