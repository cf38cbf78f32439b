import io
import multiprocessing

import pytest
from PIL import Image

from tests.support.dicom import two_eyes
from tests.support.web import audited, serving, signed_in


@pytest.fixture
def site(clinic):
    """A site that starts decoding processes of its own."""
    with serving(clinic) as site:
        yield site


def test_pictures_are_decoded_once_and_in_another_process_whose_death_harms_nothing(clinic, site, monkeypatch):
    clinic.screen(*two_eyes(400))
    monkeypatch.setattr("screening.photographs.jpeg.read_photograph", None)
    reader, others = signed_in(site), set(multiprocessing.active_children())
    first = reader.get("/api/photographs/1/picture").content
    assert Image.open(io.BytesIO(first)).size == (400, 400)
    (decoder,) = set(multiprocessing.active_children()) - others
    decoder.kill()
    decoder.join()
    assert reader.get("/api/photographs/1/picture").content == first
    assert set(multiprocessing.active_children()) <= others
    assert reader.get("/api/photographs/2/picture").status_code == 200


def test_a_pdf_that_needs_a_new_close_up_has_it_cut_in_another_process(clinic, site, monkeypatch):
    clinic.store.files.remove([clinic.study(clinic.screen(*two_eyes(400))).photographs[0].close_up_file])
    monkeypatch.setattr("screening.reports.pictures.read_photograph", None)
    assert signed_in(site).get("/api/studies/1/report.pdf").content.startswith(b"%PDF")


def test_a_damaged_file_has_a_thumbnail_and_says_what_is_wrong(clinic, site):
    study = clinic.study(clinic.screen(*two_eyes(400)))
    clinic.store.files.remove([study.photographs[0].close_up_file, study.photographs[0].file])
    reader = signed_in(site)
    assert reader.get("/photographs/1/close-up", follow_redirects=True).headers["Content-Type"] == "image/svg+xml"
    assert "is missing" in reader.get("/api/photographs/1/picture").json()["detail"]
    assert reader.get("/photographs/2/close-up").headers["Content-Type"] == "image/jpeg"
    assert audited(site.store)[-1] == ("reader", "saw a picture", "Study 1")
