import logging
import random
import struct
import zlib
from collections import Counter
from io import BytesIO

import pytest
from pydicom import uid
from pydicom.datadict import DicomDictionary
from pydicom.encaps import encapsulate

from screening.dicom.files import split_meta
from screening.dicom.limits import MAX_INSTANCE_BYTES, MAX_NESTING
from screening.network.dicomweb import multipart
from screening.network.dicomweb.stow import store_instances
from screening.network.sending import State
from screening.photographs import read_photograph
from tests.support.dicom import as_jpeg, encapsulated, encode, photograph, picture_bytes, sample_pixels
from tests.support.encodings import J2K, stream
from tests.support.listening import conversation, data_pdu, listening, proposal, statuses, store_command
from tests.support.mutations import mutated, under_caps

PIXELS = sample_pixels(32)
FILE = encode(photograph(PIXELS))
MANY_SEQUENCES = [tag for tag, (vr, *_) in DicomDictionary.items() if vr == "SQ" and tag >> 16 == 0x0040][:40]
UNDEFINED = 0xFFFFFFFF
ITEM_END, SEQUENCE_END = struct.pack("<HHL", 0xFFFE, 0xE00D, 0), struct.pack("<HHL", 0xFFFE, 0xE0DD, 0)


def sequence_start(length):
    return struct.pack("<HH2s2xL", 0x0040, 0x0555, b"SQ", length)


def element(tag, value):
    return struct.pack("<HH2s2xL", *divmod(tag, 0x10000), b"UN", len(value)) + value


def item_start(length):
    return struct.pack("<HHL", 0xFFFE, 0xE000, length)


def with_elements(elements):
    at = FILE.index(b"\xe0\x7f\x10\x00")
    return FILE[:at] + elements + FILE[at:]


def nested(depth):
    return with_elements(
        (sequence_start(UNDEFINED) + item_start(UNDEFINED)) * depth + (ITEM_END + SEQUENCE_END) * depth
    )


def nested_with_lengths(depth):
    return with_elements(b"".join(sequence_start(20 * n + 8) + item_start(20 * n) for n in reversed(range(depth))))


def inflating_to_gigabytes():
    file = encode(photograph(PIXELS, uid.DeflatedExplicitVRLittleEndian))
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return file[: split_meta(file)[1]] + (deflater.compress(bytes(2**22)) + deflater.flush(zlib.Z_FULL_FLUSH)) * 1000


def jpeg_claiming(side):
    return picture_bytes(PIXELS).replace(struct.pack(">BHH", 8, 32, 32), struct.pack(">BHH", 8, side, side))


def scans_without_end():
    jpeg = picture_bytes(PIXELS, progressive=True)
    return jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * 5000 + jpeg[-2:]


def tiny_tiles():
    codestream = bytearray(stream("jpeg2k", PIXELS, **J2K))
    struct.pack_into(">6L", codestream, 8, 4000, 4000, 0, 0, 16, 16)
    return encode(encapsulated(PIXELS, bytes(codestream), uid.JPEG2000, Rows=4000, Columns=4000))


def runs_without_end():
    frame = struct.pack("<4L48x", 3, 64, 66, 68) + b"\x81\0" * 10**7
    return encode(photograph(PIXELS, uid.RLELossless, PixelData=encapsulate([frame])))


PAST_A_LIMIT = [
    (lambda: encode(as_jpeg(PIXELS, Rows=65535, Columns=65535)), "64 megapixels"),
    (lambda: encode(encapsulated(PIXELS, jpeg_claiming(65000), uid.JPEGBaseline8Bit)), "not of the size"),
    (lambda: jpeg_claiming(65000), "64 megapixels"),
    (lambda: encode(photograph(PIXELS, NumberOfFrames=10**8)), "64 frames"),
    (lambda: nested(MAX_NESTING + 1), "nested deeper"),
    (lambda: nested(5000), "nested deeper"),
    (lambda: nested_with_lengths(1000), "nested deeper"),
    (lambda: with_elements(struct.pack("<HH2sH", 0x0041, 0x1000, b"LO", 0) * 10**6), "50,000 attributes"),
    (lambda: with_elements(sequence_start(UNDEFINED) + item_start(0) * 10**6), "50,000 attributes"),
    (
        lambda: with_elements(b"".join(element(tag, item_start(0) * 30000) for tag in MANY_SEQUENCES)),
        "header is longer",
    ),
    (lambda: with_elements(element(0x0041_1000, bytes(200_000)) * 200), "header is longer"),
    (lambda: with_elements(element(0x0010_0020, b"\\" * 10**8)), "read"),
    (lambda: encode(as_jpeg(PIXELS, PixelData=item_start(0) * 10**6)), "50,000 fragments"),
    (inflating_to_gigabytes, "inflates past"),
    (scans_without_end, "100 scans"),
    (tiny_tiles, "4,096 tiles"),
    (runs_without_end, "cut short"),
]


def test_input_past_a_limit_is_refused_within_little_memory_and_time(tmp_path):
    paths = [tmp_path / f"case-{index}" for index in range(len(PAST_A_LIMIT) + 1)]
    for path, (build, _) in zip(paths, PAST_A_LIMIT, strict=False):
        path.write_bytes(build())
    with paths[-1].open("wb") as sparse:
        sparse.write(FILE)
        sparse.truncate(2**33)
    expected = [*(reason for _, reason in PAST_A_LIMIT), "256 MiB"]
    assert [
        reason if reason in line else line for reason, line in zip(expected, under_caps(*paths), strict=True)
    ] == expected


def test_input_at_the_limit_on_nesting_is_read():
    assert read_photograph(nested(MAX_NESTING)).width == read_photograph(nested_with_lengths(MAX_NESTING)).width == 32


def test_the_listener_refuses_an_instance_past_the_limit_with_a_status():
    with listening() as inbox, inbox.connect() as connection, connection.makefile("rb") as heard:
        connection.sendall(proposal() + data_pdu((3, store_command())))
        heard.read(int.from_bytes(heard.read(6)[2:]))
        megabyte = data_pdu((0, bytes(2**20 - 6)))
        for _ in range(MAX_INSTANCE_BYTES // 2**20 + 20):
            connection.sendall(megabyte)
        connection.sendall(data_pdu((2, b"")))
        response = heard.read(int.from_bytes(heard.read(6)[2:]))
    assert statuses([(4, response)]) == [0xC000]
    assert b"256 MiB" in response


def test_damaged_files_are_read_or_declined_and_never_crash_or_hang():
    outcomes = Counter(under_caps(1, 4000))
    assert outcomes.total() == 4000
    assert outcomes["read"] > 400
    assert len(outcomes) > 15


@pytest.fixture
def no_errors_logged(caplog):
    yield
    ours = [record for record in caplog.get_records("call") if record.name.startswith("screening")]
    assert [record.exc_text for record in ours if record.levelno >= logging.ERROR] == []


def test_damaged_conversations_never_upset_the_listener(no_errors_logged):
    rng, said = random.Random(1), conversation(FILE)
    with listening() as inbox:
        answers = Counter(status for _ in range(600) for status in statuses(inbox.talk(mutated(said, rng))))
        assert inbox.send(FILE)[0].state is State.TAKEN
    assert answers.keys() == {0, 0xC000}


def test_damaged_uploads_get_an_answer(no_errors_logged):
    rng, (content_type, body) = random.Random(1), multipart.join(FILE)
    answers = Counter(store_instances(content_type, BytesIO(mutated(body, rng)), id).status for _ in range(1000))
    assert answers.keys() == {200, 400, 409}
    for _ in range(200):
        assert store_instances(mutated(content_type.encode(), rng).decode("latin-1"), BytesIO(body), id).status < 500
