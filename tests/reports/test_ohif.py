"""The results in a real viewer, in a real browser, read from a real PACS.

With SCREENSHOTS set to a folder, it leaves a picture of each object there.
"""

import os
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from screening.settings import Destination, Settings
from tests.support.dicom import encode, two_eyes
from tests.support.ohif import ohif
from tests.support.orthanc import Orthanc, isolated
from tests.support.programs import require_program, wait_until
from tests.support.service import Clinic

SOFTWARE_GL = ["--use-gl=angle", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
SIDE = 1024
BUTTONS = 60
VIEWPORT = "window.cornerstone?.getEnabledElements()[0]?.viewport"


class Viewer:
    def __init__(self, page, url):
        self.page, self.url = page, url
        page.set_default_timeout(120_000)
        page.add_init_script("window.localStorage?.setItem('shownTours', '[\"basicViewerTour\"]')")

    def load(self):
        self.page.goto(self.url)
        self.wait_for_image("instances")

    def open(self, description):
        self.page.locator("[data-cy^=study-browser-thumbnail]").filter(has_text=description).dblclick()

    def wait_for_image(self, uid):
        self.page.wait_for_function(f"{VIEWPORT}.getCurrentImageId()?.includes('{uid}')")

    def tinted_bounds(self):
        """Of the pixels that are greener than any fundus, leaving out the viewer's own buttons along the top."""
        box = self.page.evaluate(f"{VIEWPORT}.element.getBoundingClientRect().toJSON()")
        picture = Image.open(
            BytesIO(self.page.screenshot(clip={key: box[key] for key in ("x", "y", "width", "height")}))
        )
        red, green, blue = np.array(picture.convert("RGB"), dtype=int)[BUTTONS:].transpose(2, 0, 1)
        rows, columns = np.nonzero((green > red + 60) & (green > blue + 40))
        return len(rows) > 50 and (columns.min(), rows.min() + BUTTONS, columns.max(), rows.max() + BUTTONS)

    def on_screen(self, bounds):
        world = f"cornerstone.utilities.imageToWorldCoords({VIEWPORT}.getCurrentImageId(), point)"
        corners = [
            self.page.evaluate(f"point => {VIEWPORT}.worldToCanvas({world})", point)
            for point in (bounds[:2], bounds[2:])
        ]
        return np.ravel(corners)

    def draws(self, text):
        """OHIF draws a report's outlines only once something else makes it draw again."""
        self.page.evaluate(f"{VIEWPORT}.render()")
        return text in "".join(self.page.locator("svg.svg-layer").all_text_contents())

    def keep(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"ohif-{name}.png"))


def screened(orthanc, folder, photographs):
    from screening.analysis.analyzer import Analyzer

    everything = Destination(name="pacs", url=orthanc.url, objects=("seg", "sr", "summary", "pdf"))
    clinic = Clinic(Settings(data_dir=folder, destinations=(everything,)))
    with clinic.store:
        clinic.assess = Analyzer(clinic.settings).assess
        orthanc.store(*map(encode, photographs))
        return [photograph.finding.assessment for photograph in clinic.study(clinic.screen(*photographs)).photographs]


@isolated
def test_ohif_shows_every_object_and_each_seg_on_its_own_disc(tmp_path):
    from playwright.sync_api import sync_playwright

    chromium, photographs = require_program("chromium"), two_eyes(SIDE, PixelSpacing=None)
    with Orthanc(tmp_path / "orthanc") as orthanc, ohif(orthanc.web_url) as url, sync_playwright() as playwright:
        assessments = screened(orthanc, tmp_path / "data", photographs)
        browser = playwright.chromium.launch(executable_path=chromium, args=SOFTWARE_GL)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        viewer = Viewer(page, f"{url}/viewer?StudyInstanceUIDs={photographs[0].StudyInstanceUID}")

        for photograph, found in zip(photographs, assessments, strict=True):
            # OHIF goes on painting a SEG over every photograph of its series.
            viewer.load()
            viewer.open(f"Disc and cup, {found.eye.label} eye")
            viewer.wait_for_image(photograph.SOPInstanceUID)
            disc = found.nerve_head.disc.bounds
            assert np.allclose(wait_until(viewer.tinted_bounds, what="the SEG"), viewer.on_screen(disc), atol=4)
            viewer.keep(f"seg-{found.eye.label}")

        viewer.open("measures")
        viewer.wait_for_image(photographs[0].SOPInstanceUID)

        wait_until(lambda: viewer.draws("Cup to disc ratio vertical: 0."), what="the SR's measures")
        viewer.keep("sr")

        (summary,) = (dataset for dataset in orthanc.datasets if dataset.Modality == "OT")
        viewer.open("summary")
        viewer.wait_for_image(summary.SOPInstanceUID)
        wait_until(viewer.tinted_bounds, what="the summary's outlines")
        viewer.keep("summary")

        viewer.open("report")
        address = page.locator("object[type='application/pdf'][data*='/']").get_attribute("data")
        assert page.evaluate("url => fetch(url).then(answer => answer.text())", address).startswith("%PDF")
        wait_until(lambda: (np.array(Image.open(BytesIO(page.screenshot()))) == 255).mean() > 0.1, what="a white page")
        viewer.keep("pdf")
