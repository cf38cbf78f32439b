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
SHOWN = "window.cornerstone?.getEnabledElements()[0]?.viewport.getCurrentImageId() ?? ''"
ON_SCREEN = """point => {
    const {viewport} = cornerstone.getEnabledElements()[0];
    return viewport.worldToCanvas(cornerstone.utilities.imageToWorldCoords(viewport.getCurrentImageId(), point));
}"""


class Viewer:
    def __init__(self, page, url):
        self.page = page
        page.set_default_timeout(120_000)
        page.add_init_script("window.localStorage?.setItem('shownTours', '[\"basicViewerTour\"]')")
        page.goto(url)
        self.wait_for_image("instances")
        self.viewport = page.locator(".cornerstone-viewport-element")

    def open(self, description):
        self.page.locator("[data-cy^=study-browser-thumbnail]").filter(has_text=description).dblclick()

    def wait_for_image(self, uid):
        self.page.wait_for_function(f"({SHOWN}).includes('{uid}')")

    def tinted_bounds(self):
        """Of the pixels that are greener than any fundus."""
        picture = Image.open(BytesIO(self.page.screenshot(clip=self.viewport.bounding_box())))
        red, green, blue = np.array(picture.convert("RGB"), dtype=int).transpose(2, 0, 1)
        # The viewer's own buttons are along the top.
        rows, columns = np.nonzero((green > red + 60) & (green > blue + 40) & (np.arange(len(red)) > 60)[:, None])
        return len(rows) > 50 and (columns.min(), rows.min(), columns.max(), rows.max())

    def on_screen(self, bounds):
        return [*self.page.evaluate(ON_SCREEN, bounds[:2]), *self.page.evaluate(ON_SCREEN, bounds[2:])]

    def draws(self, text):
        """OHIF draws a report's outlines only once something else makes it draw again."""
        self.page.evaluate("window.cornerstone?.getEnabledElements()[0]?.viewport.render()")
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
        address = page.locator("object[type='application/pdf']").get_attribute("data")
        assert page.evaluate("url => fetch(url).then(answer => answer.text())", address).startswith("%PDF")
        viewer.keep("pdf")
