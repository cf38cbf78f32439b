"""Results name their order, and never another patient's."""

from pydicom import Dataset

from tests.support.care import ANN, decide, newest_report, visit
from tests.support.orders import orm, photograph, worklist


def placer_number(pacs):
    requests = newest_report(pacs).get("ReferencedRequestSequence", [])
    return next((each.PlacerOrderNumberImagingServiceRequest for each in requests), None)


def test_a_result_names_the_order_that_the_camera_picked(clinic, pacs, tell):
    tell(orm(placer="P1", at="0900"), orm(placer="P2", at="1000"))
    photograph(clinic, worklist(clinic)[1])
    assert placer_number(pacs) == "P2"


def test_a_typed_id_answers_the_days_order_only_if_there_is_one(clinic, pacs, tell):
    tell(orm(placer="P1"), orm(placer="tomorrow", days=1))
    study_id = visit(clinic, "low", **ANN, AccessionNumber="")
    assert placer_number(pacs) == "P1"
    tell(orm(placer="P2"))
    decide(clinic, study_id)
    clinic.drain()
    assert placer_number(pacs) is None


def test_an_order_that_comes_after_its_photographs_is_named_only_if_it_is_their_patients(clinic, pacs, tell):
    request = Dataset()
    request.PlacerOrderNumberImagingServiceRequest = "P1"
    for patient_id, number, named in (("1", "A1", "P1"), ("2", "A2", None)):
        attributes = {"PatientID": patient_id, "AccessionNumber": number, "RequestAttributesSequence": [request]}
        study_id = visit(clinic, "low", **ANN | attributes)
        assert placer_number(pacs) == "P1"
        tell(orm(placer="P1", _18=number))
        decide(clinic, study_id)
        clinic.drain()
        assert placer_number(pacs) == named
