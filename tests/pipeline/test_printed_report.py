"""The PDF of a later visit shows the earlier one, for as long as that is the same patient's."""

import re
from io import BytesIO

from pydicom import dcmread

from screening.pipeline.building import build_objects
from screening.reading.withdrawal import withdraw
from screening.settings import ResultKind
from tests.support.dicom import two_eyes
from tests.support.reports import pdf_text


def printed(clinic, revision_id):
    (report,) = build_objects(clinic.store, revision_id, [ResultKind.PDF])
    return re.sub(r"\s+", " ", pdf_text(dcmread(BytesIO(report.content)).EncapsulatedDocument))


def test_an_earlier_disc_is_printed_until_it_is_withdrawn(clinic):
    first, second = (clinic.study(clinic.screen(*two_eyes(240, StudyDate=day))) for day in ("20240301", "20260310"))
    revision_id = second.revisions[0].id
    text = printed(clinic, revision_id)
    assert (text.count("Whole photograph"), text.count("Earlier disc, 01 Mar 2024")) == (2, 2)
    assert "Earlier disc" not in printed(clinic, first.revisions[0].id)
    clinic.act(withdraw, first.photographs[0].id)
    assert printed(clinic, revision_id).count("01 Mar 2024") == 2, "the other eye's disc and ratio"
