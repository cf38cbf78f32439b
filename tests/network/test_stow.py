import gc
import logging
import tracemalloc
from io import BytesIO

import pytest
from pydicom import Dataset

from screening.errors import UnavailableError
from screening.network.dicomweb.stow import MAX_PARTS, store_instances
from tests.support.dicom import encode, photograph, sample_pixels, two_eyes

STUDY = two_eyes(64)
FILES = [encode(dataset) for dataset in STUDY]
CONTENT_TYPE = 'multipart/related; type="application/dicom"; boundary=edge'


def body_of(*parts, header=b"Content-Type: application/dicom\r\n"):
    return b"".join(b"--edge\r\n" + header + b"\r\n" + part + b"\r\n" for part in parts) + b"--edge--"


def post(body, content_type=CONTENT_TYPE, **options):
    return store_instances(content_type, BytesIO(body), lambda instance: instance.data, **options)


def test_each_instance_is_stored_and_listed():
    stored = post(body_of(*FILES))
    assert (stored.status, stored.results) == (200, FILES)
    listed = Dataset.from_json(stored.body).ReferencedSOPSequence
    assert [item.ReferencedSOPInstanceUID for item in listed] == [dataset.SOPInstanceUID for dataset in STUDY]


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ('Multipart/Related;boundary="edge";type=application/dicom', body_of(*FILES)),
        ("multipart/related; boundary=edge", b"\r\n" + body_of(*FILES) + b"\r\n"),
        (CONTENT_TYPE, b"A preamble.\r\n" + body_of(*FILES) + b"\r\nAn epilogue."),
        (CONTENT_TYPE, body_of(*FILES, header=b"")),
        (CONTENT_TYPE, body_of(*FILES, header=b"MIME-Version: 1.0\r\ncontent-type:application/dicom; x=1.2\r\n")),
    ],
    ids=range(5),
)
def test_bodies_are_read_as_clients_write_them(content_type, body):
    stored = post(body, content_type)
    assert (stored.status, stored.results) == (200, FILES)


def test_a_part_longer_than_a_chunk_comes_whole():
    file = encode(photograph(sample_pixels()))
    assert post(body_of(file, file)).results == [file, file]


def test_a_bad_part_fails_alone():
    stored = post(body_of(b"not DICOM", FILES[0]))
    assert (stored.status, stored.results) == (202, FILES[:1])
    assert Dataset.from_json(stored.body).OtherFailuresSequence[0].FailureReason == 0xC000
    assert post(body_of(b"not DICOM")).status == 409


def test_an_instance_of_another_study_than_the_urls_is_refused():
    assert post(body_of(*FILES), study_uid=STUDY[0].StudyInstanceUID).status == 200
    stored = post(body_of(*FILES), study_uid="1.2.3")
    assert (stored.status, len(Dataset.from_json(stored.body).FailedSOPSequence)) == (409, 2)


def test_an_outage_for_any_part_asks_for_the_request_again():
    def store(instance):
        if instance.data == FILES[1]:
            raise UnavailableError("The disk is nearly full.")

    assert store_instances(CONTENT_TYPE, BytesIO(body_of(*FILES)), store).status == 503


def test_a_part_cut_short_is_not_stored():
    stored = post(body_of(*FILES)[:-200])
    assert (stored.status, stored.results) == (400, FILES[:1])


def test_a_request_with_too_many_instances_stores_none():
    stored = post(body_of(*FILES, *[b""] * (MAX_PARTS - 1)))
    assert (stored.status, stored.results) == (400, [])
    assert post(body_of(*FILES, *[b""] * (MAX_PARTS - 2))).results == FILES


@pytest.mark.parametrize("body", [b"", b"--edge--", FILES[0], body_of(*[b""] * (MAX_PARTS + 1))], ids=range(4))
def test_a_malformed_or_endless_body_is_a_bad_request(body):
    assert post(body).status == 400


@pytest.mark.parametrize(
    "content_type",
    ["", "application/dicom", "multipart/related", 'multipart/related; type="application/dicom+json"; boundary=edge'],
)
def test_other_media_types_are_unsupported(content_type):
    assert post(body_of(*FILES), content_type).status == 415


@pytest.mark.parametrize("cut", [None, -100], ids=["refused", "cut short"])
def test_a_refused_body_does_not_stay_in_memory(cut, caplog):
    caplog.set_level(logging.ERROR, "screening")
    body = body_of(bytes(8 * 2**20), FILES[0][:200] + b"\xff" * 8 * 2**20)[:cut]
    gc.disable()
    tracemalloc.start()
    try:
        assert post(body).results == []
        assert tracemalloc.get_traced_memory()[0] < 2**20
    finally:
        tracemalloc.stop()
        gc.enable()
