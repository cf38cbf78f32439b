"""A listener that only remembers what it is given, and the raw bytes of a conversation with it."""

import socket
import struct
from contextlib import contextmanager, suppress

from pydicom import Dataset, uid
from pynetdicom.dsutils import encode

from screening.dicom.files import split_meta
from screening.network.dimse.storage_scp import Listener
from screening.network.peer import Peer
from screening.network.sending import send
from screening.settings import Settings

RELEASE = struct.pack(">BxL4x", 5, 4)


class Inbox:
    def __init__(self):
        self.instances, self.senders, self.releases = [], [], []
        self.before_storing = lambda: None
        self.listener = None

    @property
    def port(self):
        return self.listener.port

    def store(self, instance, sender):
        self.before_storing()
        self.instances.append(instance)
        self.senders.append(sender)
        return instance.header.sop_instance_uid

    def send(self, *files, scheme="dicom", **settings):
        return send(Peer.parse(f"{scheme}://SCREENING@127.0.0.1:{self.port}"), files, Settings(**settings))

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def talk(self, conversation):
        """Say the first PDU, wait for its answer, and say the rest. Returns the type and body of each PDU heard."""
        said, heard = split_pdus(conversation) or [(0, b"")], b""
        opening = 6 + len(said[0][1])
        with self.connect() as connection:
            with suppress(OSError):
                connection.sendall(conversation[:opening])
                if int.from_bytes(conversation[2:6]) == opening - 6:
                    heard += connection.recv(65536)
                connection.sendall(conversation[opening:])
                if said[-1] != (5, bytes(4)) or conversation[-10:] != RELEASE:
                    connection.shutdown(socket.SHUT_WR)
            with suppress(ConnectionError):
                while more := connection.recv(65536):
                    heard += more
        return split_pdus(heard)


def split_pdus(stream):
    pdus, start = [], 0
    while start < len(stream):
        end = start + 6 + int.from_bytes(stream[start + 2 : start + 6])
        pdus.append((stream[start], stream[start + 6 : end]))
        start = end
    return pdus


@contextmanager
def listening(safe_among=lambda uids: (), on_worklist=None, **settings):
    inbox = Inbox()
    settings = Settings(dicom_port=0, **settings)
    with Listener(settings, inbox.store, inbox.releases.append, safe_among, on_worklist) as inbox.listener:
        yield inbox


def item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body


def proposal(sop_class=uid.OphthalmicPhotography8BitImageStorage, syntax=uid.ExplicitVRLittleEndian):
    """An A-ASSOCIATE-RQ (PS3.8 9.3.2) with one context."""
    body = struct.pack(">H2x16s16s32x", 1, b"SCREENING".ljust(16), b"CAMERA".ljust(16))
    body += item(0x10, b"1.2.840.10008.3.1.1.1")
    body += item(0x20, b"\1\0\0\0" + item(0x30, sop_class.encode()) + item(0x40, syntax.encode()))
    body += item(0x50, item(0x51, (16384).to_bytes(4)) + item(0x52, b"1.2.3"))
    return struct.pack(">BxL", 1, len(body)) + body


def data_pdu(*fragments):
    """A P-DATA-TF of (flags, bytes) fragments."""
    body = b"".join(struct.pack(">LBB", len(data) + 2, 1, flags) + data for flags, data in fragments)
    return struct.pack(">BxL", 4, len(body)) + body


def store_command(sop_class=uid.OphthalmicPhotography8BitImageStorage):
    command = Dataset()
    command.update({"AffectedSOPClassUID": sop_class, "AffectedSOPInstanceUID": "1.2.3", "CommandField": 1})
    command.update({"MessageID": 7, "Priority": 0, "CommandDataSetType": 1})
    return encode(command, True, True)


def conversation(file):
    """A whole association that stores the file just as it is."""
    meta, start = split_meta(file)
    sop_class, pieces = meta.MediaStorageSOPClassUID, range(start, len(file), 2**19)
    data = [data_pdu((2 * (at == pieces[-1]), file[at : at + pieces.step])) for at in pieces]
    opening = proposal(sop_class, meta.TransferSyntaxUID) + data_pdu((3, store_command(sop_class)))
    return b"".join([opening, *data, RELEASE])


def statuses(pdus):
    marker = struct.pack("<HHL", 0, 0x0900, 2)
    return [int.from_bytes(body.partition(marker)[2][:2], "little") for kind, body in pdus if kind == 4]
