"""Titles, version names and UIDs as cameras and PACS really write them."""

import socket
import struct
import threading

import pytest
from pydicom import uid

from screening.network.dimse.requestor import accepted, associate
from screening.network.peer import Peer
from screening.settings import Settings
from tests.support.listening import RELEASE, item, listening, proposal

CONTEXT = uid.OphthalmicPhotography8BitImageStorage, uid.ExplicitVRLittleEndian
TITLES = [b"CAMERA".ljust(16, b"\0"), b"  CAMERA\0junk".ljust(16, b"\0"), b" " * 16, bytes(16), b"K\xc4MERA".ljust(16)]
VERSIONS = [b"V1\0\0", b"A VERSION NAME OF FAR TOO MANY CHARACTERS", b""]


def pdu(kind, title, version, context):
    implementation = item(0x52, b"1.2.03" + b".1" * len(version) + b"\0")
    information = item(0x51, (16384).to_bytes(4)) + implementation + item(0x55, version) + item(0x77, b"?")
    body = struct.pack(">H2x16s16s32x", 1, title, title) + item(0x10, b"1.2.840.10008.3.1.1.1\0") + context
    body += item(0x50, information)
    return struct.pack(">BxL", kind, len(body)) + body


def proposed(sop_class=CONTEXT[0], syntax=CONTEXT[1]):
    return item(0x20, b"\1\0\xff\0" + item(0x30, sop_class.encode() + b"\0\0") + item(0x40, syntax.encode() + b" "))


def test_the_listener_takes_them():
    with listening() as inbox:
        for title in TITLES:
            for version in VERSIONS:
                (kind, body), released = inbox.talk(pdu(1, title, version, proposed()) + RELEASE)
                assert (kind, released[0]) == (2, 6)
                assert item(0x21, b"\1\0\0\0" + item(0x40, CONTEXT[1].encode())) in body


def test_a_padded_title_is_the_allowed_sender_and_a_blank_one_is_not():
    with listening(allowed_senders=("CAMERA",)) as inbox:
        assert [inbox.talk(pdu(1, title, b"V", proposed()))[0][0] for title in TITLES] == [2, 2, 3, 3, 3]


@pytest.mark.parametrize(("title", "version"), [*zip(TITLES[1:4], VERSIONS, strict=True)])
def test_the_sender_takes_them(title, version):
    answers = item(0x21, b"\3\0\0\0" + item(0x40, CONTEXT[1].encode() + b"\0")) + item(0x21, b"\5\0\3\0")

    def accept():
        with server.accept()[0] as connection:
            for reply in (pdu(2, title, version, answers), b"\6" + RELEASE[1:]):
                connection.recv(4096)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept).start()
        peer = Peer.parse(f"dicom://PACS@127.0.0.1:{server.getsockname()[1]}")
        with associate(peer, [CONTEXT, (uid.SegmentationStorage, CONTEXT[1])], Settings()) as association:
            assert accepted(association) == {CONTEXT: 3}


@pytest.mark.parametrize(
    ("said", "field"),
    [
        (struct.pack(">BxL", 1, 20) + bytes(20), "type 1 is malformed"),
        (pdu(1, TITLES[0], b"V", proposed(syntax="")), "context 1 has no transfer syntax"),
        (pdu(1, TITLES[0], b"V", proposed(sop_class="1" * 65)), "context 1 has a UID of over 64"),
        (pdu(1, TITLES[0], b"V", proposed(syntax="1" * 65)), "type 1 is malformed"),
        (pdu(1, TITLES[0], b"V", proposed().replace(b"\1\0\xff", b"\2\0\xff")), "type 1 is malformed"),
        (proposal().replace(b"\x52\0\0\5", b"\x52\0\0\6"), "type 1 is malformed"),
    ],
    ids=range(6),
)
def test_a_malformed_request_is_aborted_and_logged(said, field, caplog):
    with listening() as inbox:
        assert [kind for kind, _ in inbox.talk(said)] == [7]
    assert field in caplog.text
