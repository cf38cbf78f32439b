"""The HL7 listener's connections and acknowledgements."""

import socket
from contextlib import ExitStack, suppress

import pytest

from screening.errors import ScreeningError, UnavailableError
from screening.network.hl7.listener import MAX_CONNECTIONS, listening_for_hl7
from screening.network.peer import Peer
from screening.network.sending import State, send
from screening.settings import Settings
from tests.support.hl7_feed import adt, answer_on, exchange, pid
from tests.support.programs import wait_until


def test_a_message_gets_no_answer_while_the_database_is_away_so_that_it_is_sent_again():
    outages = [UnavailableError("The database is not available.")]

    def act(message, address):
        if outages:
            raise outages.pop()

    with listening_for_hl7(Settings(adt_port=0), act) as port:
        assert [exchange(port, adt("A08", pid())) for _ in range(2)] == [[None], [["AA", "77", ""]]]


def test_silent_connections_shut_out_neither_a_feed_that_is_connected_nor_a_new_one(caplog):
    with listening_for_hl7(Settings(adt_port=0), lambda *_: None) as port, ExitStack() as stack:
        feed = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert answer_on(feed, adt("A01"))[0] == "AA"
        for _ in range(2 * MAX_CONNECTIONS):
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        wait_until(lambda: caplog.text.count("Closed the quietest") == MAX_CONNECTIONS + 1)
        assert answer_on(feed, adt("A01"))[0] == exchange(port, adt("A01"))[0][0] == "AA"


def test_a_character_set_that_is_not_known_stops_it_from_starting():
    settings = Settings(adt_port=0, adt_character_set="Klingon")
    with pytest.raises(ScreeningError, match="adt_character_set"), listening_for_hl7(settings, print):
        pass


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"adt_senders": ("127.0.0.2",)}, adt("A08")), ({}, "x" * 2**21)],
    ids=["stranger", "huge"],
)
def test_a_stranger_or_a_message_past_the_limit_is_dropped(settings, message):
    heard = []
    with listening_for_hl7(Settings(adt_port=0, **settings), lambda *each: heard.append(each)) as port:  # noqa: SIM117
        with suppress(ConnectionError):
            assert exchange(port, message) == [None]
    assert heard == []


def test_it_is_not_opened_to_the_network_without_its_senders():
    with (
        pytest.raises(ScreeningError, match="adt_senders"),
        listening_for_hl7(Settings(adt_host="0.0.0.0", adt_port=0), print),
    ):
        pass


def test_it_can_require_tls_and_a_client_certificate(authority, own_certificate):
    own = own_certificate
    with listening_for_hl7(
        Settings(adt_port=0, adt_tls=True, adt_client_ca=authority.certificate, **own), print
    ) as port:
        peer, message = Peer.parse(f"mllps://127.0.0.1:{port}"), [adt("A01").encode()]
        states = [send(peer, message, Settings(tls_ca=authority.certificate, **shown))[0].state for shown in ({}, own)]
    assert states == [State.OUTAGE, State.TAKEN]
