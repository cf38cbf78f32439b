"""A hospital's interface engine, which sends HL7 messages to the listener over a real socket."""

import socket
from functools import partial

import pytest


def message(kind, *segments, character_set="", to=""):
    return "\r".join([f"MSH|^~\\&|PAS|HOSPITAL||{to}|20260311||{kind}|77|P|2.5.1||||||{character_set}", *segments])


def adt(event, *segments, **header):
    return message(f"ADT^{event}", *segments, **header)


def pid(identifiers="1^^^HOSPITAL^MR", name="Abara^Ann", born="19600301", sex="F", address=""):
    return f"PID|1||{identifiers}||{name}||{born}|{sex}|||{address}"


def answer_on(connection, sent):
    """The fields of the acknowledgement's MSA, or None if the connection is closed without one."""
    from screening.network.hl7 import mllp

    mllp.write_block(connection, sent if isinstance(sent, bytes) else sent.encode())
    reply = next(mllp.read_blocks(connection, 60), None)
    return reply and mllp.segments(reply)[1].decode().split("|")[1:]


def exchange(port, *messages):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        return [answer_on(connection, each) for each in messages]


@pytest.fixture
def tell(clinic):
    """Sends messages to the clinic, runs every step, and gives the acknowledgements' codes."""
    from screening.network.hl7.listener import listening_for_hl7
    from screening.orders.feed import apply

    clinic.configure(adt_port=0)

    def tell(*messages):
        answers = exchange(port, *messages)
        clinic.drain()
        return [code for code, *_ in answers]

    with listening_for_hl7(clinic.settings, partial(apply, clinic.store)) as port:
        yield tell
