"""What a report takes from the record: the patient's earlier visit, and the true date of this one."""

import json
import re
from io import BytesIO

import hl7
from pydicom import dcmread

from screening.patients.withdrawal import withdraw
from screening.pipeline.building import build_objects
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


def test_a_visit_with_a_wrong_clock_is_dated_by_its_arrival_except_in_dicom(clinic):
    study = clinic.study(clinic.screen(*two_eyes(240, StudyDate="20000101")))
    kinds, day = [ResultKind.SR, ResultKind.HL7, ResultKind.FHIR], study.taken_at.date()
    sr, message, bundle = (each.content for each in build_objects(clinic.store, study.revisions[0].id, kinds))
    assert f"Female {day:%d %b %Y}" in printed(clinic, study.revisions[0].id)
    assert hl7.parse(message)["OBR.F7"].startswith(f"{day:%Y%m%d}")
    assert json.loads(bundle)["entry"][0]["resource"]["effectiveDateTime"] == str(day) != "2000-01-01"
    assert dcmread(BytesIO(sr)).StudyDate == "20000101"
