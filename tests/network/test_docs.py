import re
from pathlib import Path

import pytest
from pydicom.uid import OphthalmicPhotography8BitImageStorage

from screening.demo.pacs import RESULT_CLASSES
from screening.dicom import bounds, identity, limits
from screening.dicom.files import DECODED_SYNTAXES, PICTURE_CLASSES
from screening.network.admission import AllowedSender
from screening.network.dicomweb import stow
from screening.network.dimse import acceptor
from screening.network.dimse.storage_scp import PROPOSAL_SECONDS
from screening.network.peer import Peer
from screening.photographs.codestreams import MAX_SCANS, MAX_TILES
from screening.photographs.samples import MAX_SIDE, MIN_SIDE
from screening.settings import Settings, load_settings
from screening.web import stow as web_stow

DOCS = Path(__file__).parents[2] / "docs"
STATEMENT = (DOCS / "conformance.md").read_text()
SENT_CLASSES = (*RESULT_CLASSES, OphthalmicPhotography8BitImageStorage)


@pytest.mark.parametrize(
    ("heading", "uids"),
    [("Classes", PICTURE_CLASSES), ("Transfer syntaxes", DECODED_SYNTAXES), ("Sending", SENT_CLASSES)],
)
def test_the_statement_lists_what_the_code_takes_and_sends(heading, uids):
    section = STATEMENT.partition(f"# {heading}\n")[2].partition("\n#")[0]
    assert set(re.findall(r"1\.2\.840[\d.]+", section)) == set(uids)


@pytest.mark.parametrize(
    ("row", "fact"),
    [
        ("Implementation Class UID", identity.IMPLEMENTATION_UID),
        ("Implementation Version Name", identity.IMPLEMENTATION_VERSION),
        ("Maximum PDU length", f"{limits.MAX_PDU_BYTES >> 20} MiB"),
        ("A photograph's file", f"{limits.MAX_INSTANCE_BYTES >> 20} MiB"),
        ("An instance of another class", f"{acceptor.MAX_DISCARDED_BYTES >> 30} GiB"),
        ("A picture", f"{limits.MAX_PIXELS // 10**6} megapixels"),
        ("A picture", f"{MIN_SIDE} to {MAX_SIDE:,} pixels"),
        ("Frames", f"{limits.MAX_FRAMES}"),
        ("Nesting", f"{limits.MAX_NESTING}"),
        ("Attributes and items", f"{limits.MAX_ATTRIBUTES:,}"),
        ("Fragments", f"{limits.MAX_ATTRIBUTES:,}"),
        ("The header's text", f"{limits.MAX_HEADER_BYTES >> 20} MiB"),
        ("The header's text", f"over {bounds.BULK_BYTES >> 10} KiB"),
        ("Scans", f"{MAX_SCANS}"),
        ("Tiles", f"{MAX_TILES:,}"),
        ("Associations at once", f"{Settings().max_associations}"),
        (f"Instances over {acceptor.LARGE_BYTES >> 20} MiB", f"{acceptor.LARGE_AT_ONCE}"),
        ("A query", f"{limits.MAX_PDU_BYTES >> 20} MiB"),
        ("Silence before", f"{PROPOSAL_SECONDS} s"),
        ("Silence in", f"{Settings().idle_seconds} s"),
        ("A STOW-RS request", f"{stow.MAX_BODY_BYTES >> 20} MiB and {stow.MAX_PARTS:,} instances"),
        (f"STOW-RS requests over {web_stow.LARGE_BYTES >> 20} MiB", f"{web_stow.LARGE_AT_ONCE}"),
    ],
)
def test_each_row_of_the_statement_has_the_codes_name_or_limit(row, fact):
    (value,) = re.findall(rf"^\| {re.escape(row)}[^|]*\|(.*)", STATEMENT, re.MULTILINE)
    assert re.search(rf" {re.escape(fact)}(?![,.]?\w)", value)


def test_the_guides_settings_make_one_valid_file(tmp_path):
    blocks = re.findall(r"```toml\n(.*?)```", (DOCS / "connecting.md").read_text(), re.DOTALL)
    (tmp_path / "screening.toml").write_text("\n".join(sorted(blocks, key=lambda block: block.startswith("["))))
    settings = load_settings({"SCREENING_CONFIG": str(tmp_path / "screening.toml")})
    assert [Peer.parse(each.url).scheme for each in settings.all_destinations] == [
        "dicom",
        "mllp",
        "https",
        "fhir+https",
    ]
    assert AllowedSender.parse(settings.allowed_senders[0]).admits("CAMERA1", "10.0.4.21")
