"""Reading a patient out of an HL7 message, as hospitals' feeds write them."""

import tracemalloc

import pytest

from screening.errors import ScreeningError
from screening.network.hl7.adt import changes_in
from screening.network.hl7.message import Message
from tests.support.hl7_feed import adt, pid


def name_in(block, undeclared=""):
    return changes_in(Message(block, undeclared))[0].person.demographics.patient_name


@pytest.mark.parametrize(
    ("name", "declared", "codec"),
    [
        ("Müller^Jörg", "8859/1", "latin-1"),
        ("Müller^Jörg", "", "utf-8"),
        ("Иванова^Анна", "8859/5", "iso8859-5"),
        ("Иванова^Анна", "Windows-1251", "cp1251"),
        ("億^小東", "GB 18030-2000", "gb18030"),
        ("許^功蓋", "BIG-5", "big5"),
        ("홍^길동", "KS X 1001", "euc_kr"),
        ("山田^太郎", "~ISO IR87", "iso2022_jp"),
    ],
)
def test_a_name_is_read_in_the_character_set_that_is_declared(name, declared, codec):
    assert name_in(adt("A08", pid(name=name), character_set=declared).encode(codec)) == name


def test_half_a_character_in_the_header_is_not_taken_for_a_delimiter():
    block = adt("A08", pid(name="王^小東"), character_set="GB 18030-2000", to="億").encode("gb18030")
    assert b"|" in "億".encode("gb18030")
    assert name_in(block) == "王^小東"


def test_a_feed_that_declares_nothing_is_read_as_the_settings_say():
    assert name_in(adt("A08", pid(name="Иванова^Анна")).encode("cp1251"), "Windows-1251") == "Иванова^Анна"


@pytest.mark.parametrize(
    ("written", "declared", "name"),
    [
        (r"M\XC3BC\ller", "", "Müller"),
        (r"M\XC3\\XBC\ller", "UNICODE UTF-8", "Müller"),
        (r"M\XFC\ller", "8859/1", "Müller"),
        (r"\H\Ab\T\ara\N\^A\F\nn", "", "Ab&ara^A|nn"),
    ],
)
def test_an_escape_holds_bytes_of_the_messages_character_set(written, declared, name):
    assert name_in(adt("A08", pid(name=written), character_set=declared).encode()) == name


@pytest.mark.parametrize(
    ("name", "declared", "codec"),
    [
        ("Иванова", "", "cp1251"),
        ("Müller", "UNICODE UTF-8", "latin-1"),
        ("Müller", "8859/1", "utf-8"),
        ("Šimek", "8859/1", "cp1252"),
        ("山田", "", "iso2022_jp"),
        ("王", "CNS 11643-1992", "big5"),
        ("M\ufffdller", "", "utf-8"),
        (r"M\XFC\ller", "", "ascii"),
        (r"M\C2D41\ller", "", "ascii"),
        (r"M\.sk999999999\ller", "", "ascii"),
        (r"O\Brien", "", "ascii"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_and_not_logged(name, declared, codec, caplog):
    with pytest.raises(ScreeningError):
        name_in(adt("A08", pid(name=name), character_set=declared).encode(codec))
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Birth^Ann^^^^^M~Abara^Ann^^^^^L", "Abara^Ann"),
        ("Alias^Annie^^^^^A~Abara^Ann", "Abara^Ann"),
        ("Birth^Ann^^^^^M", ""),
        ("ヤマダ^タロウ^^^^^L^P~山田^太郎^^^^^L^I", "山田^太郎=ヤマダ^タロウ"),
        ("山田^太郎^^^^^L^I~Yamada^Taro^^^^^L^A", "Yamada^Taro=山田^太郎"),
        ("ヤマダ^タロウ^^^^^L^P", ""),
        (f"Abara^Ann^{'Mary ' * 20}", "Abara^Ann"),
    ],
)
def test_only_the_legal_name_is_taken(written, name):
    assert name_in(adt("A08", pid(name=written)).encode()) == name


@pytest.mark.parametrize(
    "sent", [adt("A08", pid() + "|^~&" * 200_000), adt("A08", character_set="|^~&" * 200_000)], ids=["PID", "MSH"]
)
def test_a_message_with_very_many_fields_is_refused_before_it_is_parsed(sent):
    block = sent.encode()
    tracemalloc.start()
    with pytest.raises(ScreeningError, match="limit"):
        name_in(block)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * len(block)


def test_segments_that_are_not_read_may_hold_anything():
    assert name_in(adt("A08", pid(), "ZZZ" + "|^~&" * 200_000 + "\xff").encode("latin-1")) == "Abara^Ann"
