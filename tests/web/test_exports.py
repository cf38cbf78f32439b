"""The workbooks, opened in LibreOffice, and the audit log's answer about one patient."""

import subprocess
import time
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest
from sqlalchemy import update

from screening.store import audit
from screening.store.access_tables import AuditEntry
from screening.store.tables import Study
from screening.store.terms import today
from tests.support.programs import require_program
from tests.support.reading import screen
from tests.support.web import audited, signed_in

OFFICE, TABLE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table"))


def opened(content, folder):
    """Each row as LibreOffice reads it: the type and the text of each cell, by its heading."""
    (folder / "export.xlsx").write_bytes(content)
    program = require_program("soffice", "libreoffice-calc-nogui")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    subprocess.run(
        [program, profile, "--convert-to", "fods", "export.xlsx"], cwd=folder, check=True, capture_output=True
    )
    headings, *rows = (
        [
            (cell.get(f"{OFFICE}value-type"), "".join(cell.itertext()).strip())
            for cell in row
            for _ in range(min(int(cell.get(f"{TABLE}number-columns-repeated", 1)), 40))
        ]
        for row in ElementTree.parse(folder / "export.fods").iter(f"{TABLE}table-row")
    )
    return [dict(zip((name for _, name in headings), row, strict=False)) for row in rows if row[0][0]]


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def test_a_spreadsheet_keeps_ids_as_text_and_gives_local_times(clinic, site, tmp_path, in_tokyo):
    demographics = {"PatientID": "0012345", "AccessionNumber": "12E3", "PatientBirthDate": "19580417"}
    screen(clinic, "high", '=HYPERLINK("x")', **demographics)
    with site.store.write() as session:
        taken = datetime(2026, 3, 10, 9, 30)  # noqa: DTZ001
        session.execute(update(Study).values(taken_at=taken, received_at=datetime(2026, 3, 10, 0, 31, tzinfo=UTC)))
    (row,) = opened(signed_in(site).get("/api/studies.xlsx").content, tmp_path)
    assert [row[name] for name in ("patient_id", "accession_number", "patient_name")] == [
        ("string", text) for text in ("0012345", "12E3", '=HYPERLINK("x")')
    ]
    assert [row[name] for name in ("birth_date", "taken_at", "received_at")] == [
        ("date", text) for text in ("1958-04-17", "2026-03-10 09:30:00", "2026-03-10 09:31:00")
    ]
    assert (row["right_cdr"], row["grade"], row["signed_at"]) == (("float", "0.82"), ("string", "high"), (None, ""))


def test_who_saw_changed_or_exported_anything_of_one_patient(either_clinic, either_site):
    clinic, site = either_clinic, either_site
    with site.store.write() as session:
        audit.record(session, "before", audit.BACKED_UP)
    for patient in ("Ann", "Bob", "Ann"):
        screen(clinic, "low", patient)
    asks = {
        "lister": "/",
        "searcher": "/?search=bob",
        "viewer": "/studies/3",
        "glancer": "/photographs/1/close-up",
        "exporter": "/api/studies.csv?search=ann",
        "other": "/api/studies.xlsx?patient_id=Bob",
    }
    for user, path in asks.items():
        signed_in(site, user).get(path).raise_for_status()
    with site.store.write() as session:
        audit.record(session, "after", audit.BACKED_UP)
        session.execute(update(AuditEntry).filter_by(user="lister").values(at=datetime.now(UTC) - timedelta(days=3)))
    boss = signed_in(site, "boss", "administrator")

    def who(query):
        return {entry["user"] for entry in boss.get(f"/api/audit?{query}").raise_for_status().json()}

    assert who("patient_id=Ann") == who("person_id=1") == {"lister", "viewer", "glancer", "exporter", "after"}
    assert who("study=2") == {"lister", "searcher", "other", "after"}
    assert who(f"patient_id=Ann&until={today() - timedelta(days=2)}") == {"lister"}
    assert who(f"patient_id=Ann&since={today() - timedelta(days=1)}") == {"viewer", "glancer", "exporter", "after"}
    assert who("patient_id=Nobody") == set()
    assert "exporter" in boss.get("/audit?patient_id=Ann&study=&since=").text
    assert boss.get("/api/audit.xlsx?patient_id=Ann").content.startswith(b"PK")
    assert "boss" in who("patient_id=Ann")
    assert not any(name in detail.lower() for _, _, detail in audited(site.store) for name in ("ann", "bob"))
