import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from screening.cli import main
from screening.eye.terms import Grade
from screening.training.manifest import read_manifest
from tests.support.assessments import assess_as, assessment
from tests.support.care import decide
from tests.support.dicom import photograph, sample_pixels, two_eyes
from tests.support.programs import wait_until
from tests.support.service import Role
from tests.support.web import PASSWORD, audited, signed_in, stranger, token_for, with_password

NEW_PASSWORD = {"password": PASSWORD, "again": PASSWORD}


def run(*arguments, succeeds=True, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def test_users_are_managed_by_command(site):
    link = run("user", "add", "JDoe", "--full-name", "Dr J. Doe").split()[-1]
    client = stranger(site, follow_redirects=True)
    assert link.startswith(site.url)
    assert "Dr J. Doe" in client.post(link, data=NEW_PASSWORD).text
    assert client.get("/audit").status_code == 403
    run("user", "change", "jdoe", "--role", "administrator")
    assert "changed a user" in client.get("/audit").text

    run("user", "password", "jdoe", input="a sample passphrase\n")
    form = {"name": "jdoe", "password": "a sample passphrase"}
    assert client.get("/api/studies").status_code == 401
    assert client.post("/sign-in", data=form).status_code == 200
    run("user", "link", "jdoe")
    assert client.post("/sign-in", data=form).status_code == 401
    assert "last administrator" in run("user", "change", "jdoe", "--role", "reader", succeeds=False)
    assert "last administrator" in run("user", "change", "jdoe", "--disable", succeeds=False)
    run("user", "add", "other", "--full-name", "Other", "--role", "administrator")
    run("user", "change", "jdoe", "--disable")
    assert run("user", "list").splitlines()[-1].split() == ["jdoe", "Dr", "J.", "Doe", "administrator", "disabled"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["user", "add", "jdoe", "--full-name", "Another"], "already a user"),
        (["user", "add", "two words", "--full-name", "Another"], "no spaces"),
        (["user", "add", "other", "--full-name", "A^B"], "full name"),
        (["user", "link", "nobody"], "no user nobody"),
        (["user", "password", "jdoe"], "12 to 256"),
        (["token", "revoke", "1"], "no token 1"),
        (["manifest", "unused"], "No signed study"),
    ],
)
def test_a_mistake_gets_a_sentence(clinic, arguments, words):
    run("user", "add", "jdoe", "--full-name", "Dr J. Doe")
    assert words in run(*arguments, succeeds=False)


def test_a_token_works_until_it_is_revoked(site):
    site.welcome()
    token = run("token", "add", "admin", "--label", "Reports", "--days", 1).strip()
    client = stranger(site, headers={"Authorization": f"Bearer {token}"})
    assert client.get("/api/studies").status_code == 200
    listing = run("token", "list").splitlines()[1]
    assert "Reports" in listing
    assert token not in listing
    run("token", "revoke", listing.split()[0])
    assert client.get("/api/studies").status_code == 401

    later = stranger(site, headers={"Authorization": f"Bearer {run('token', 'add', 'admin').strip()}"})
    assert "already ended" in run("token", "revoke", listing.split()[0], succeeds=False)
    assert later.get("/api/studies").status_code == 200


@pytest.mark.parametrize(
    "commands", [["change reader --disable", "change reader --enable"], ["link reader"], ["password reader"]]
)
def test_disabling_or_a_reset_ends_sign_ins_and_tokens_for_good(site, commands):
    with_password(site)
    clients = signed_in(site), stranger(site, headers={"Authorization": f"Bearer {token_for(site.store)}"})
    for command in commands:
        run("user", *command.split(), input=PASSWORD)
    assert [client.get("/api/studies").status_code for client in clients] == [401, 401]


def test_sites_are_given_by_command(clinic, monkeypatch):
    monkeypatch.setenv("SCREENING_SITES", '[{name = "north"}, {name = "south"}]')
    adding = "user", "add", "pat", "--full-name", "Pat", "--role", "front-desk"
    assert "every site, or some" in run(*adding, succeeds=False)
    run(*adding, "--site", "north", "--site", "south")
    run("token", "add", "pat", "--site", "south")
    assert [run(what, "list").splitlines()[1].split("  ")[-1].strip() for what in ("user", "token")] == [
        "north, south",
        "south",
    ]
    assert "sites = all" in run("user", "change", "pat", "--every-site")


def test_a_command_without_the_servers_settings_makes_no_database(tmp_path):
    assert "give this command the same ones" in run("user", "add", "jdoe", "--full-name", "J", succeeds=False)
    assert not (tmp_path / "data").exists()


def test_what_is_done_from_the_shell_is_audited(clinic, site, tmp_path):
    decide(clinic, clinic.screen(*two_eyes(400)))
    for command in (["retry", 1], ["manifest", tmp_path / "set"], ["backup", tmp_path / "backup"]):
        run(*command)
    assert audited(site.store)[-1][1] == "backed up"
    entries = signed_in(site, "boss", "administrator").get("/api/audit?study=1").json()
    assert {"retried", "exported a training set"} <= {entry["action"] for entry in entries}


def test_screening_web_prints_a_link_that_signs_in_and_stops_when_asked(tmp_path):
    web = Role(tmp_path / "web", "web")
    web.port = web.web_port
    with web:
        wait_until(lambda: "/sign-in/" in web.log.read_text())
        web.url = next(word for word in web.log.read_text().split() if "/sign-in/" in word)
        assert "Nothing to read" in stranger(web).post(web.url, data=NEW_PASSWORD, follow_redirects=True).text
    assert web.process.returncode == 0


def exported(folder):
    run("manifest", folder)
    with (folder / "manifest.csv").open() as file:
        return sorted(csv.DictReader(file), key=lambda row: (row["glaucoma"], row["eye"]))


def test_signed_studies_export_with_labels_and_no_identifiers(clinic, tmp_path):
    clinic.assess = assess_as({"R": "high", "L": "low"})
    for _ in range(3):
        clinic.screen(*two_eyes(700))
    decide(clinic, 1)
    decide(clinic, 2, grade=Grade.LOW, note="Seen at the slit lamp.")
    rows = exported(tmp_path / "set")
    assert [(row["glaucoma"], row["eye"]) for row in rows] == [("0", "L"), ("0", "R"), ("1", "L"), ("1", "R")]
    assert len({(row["visit"], row["diagnosis"], row["diagnosed_by"]) for row in rows}) == 2
    assert len({(row["patient"], row["split"]) for row in rows}) == 1
    assert len(read_manifest(tmp_path / "set").rows) == 4

    picture, mask = (np.array(Image.open(tmp_path / "set" / rows[-1][column])) for column in ("image", "masks"))
    assert picture.shape[:2] == mask.shape
    assert (mask == 255).any(axis=1).sum() / mask.any(axis=1).sum() == pytest.approx(0.82, abs=0.02)
    assert picture[mask == 255].mean() > picture[mask == 0].mean()
    written = b"".join(path.read_bytes() for path in (tmp_path / "set").rglob("*.*"))
    assert not any(word in written for word in (b"SAMPLE", b"Sample", b"ACC-1", b"2026", clinic.study(1).uid.encode()))
    assert "not an empty folder" in run("manifest", tmp_path / "set", succeeds=False)
    assert [action for _, action, _ in audited(clinic.store)].count("exported a training set") == 1


def test_an_inverted_view_is_exported_upright(clinic, tmp_path):
    clinic.assess = lambda picture: replace(assess_as("low")(picture), inverted=picture.width == 300)
    for size in (300, 301):
        decide(clinic, clinic.screen(*two_eyes(size)))
    left_eyes = [row for row in exported(tmp_path / "set") if row["eye"] == "L"]
    for column in ("image", "masks"):
        first, second = (Image.open(tmp_path / "set" / row[column]).resize((64, 64)) for row in left_eyes)
        apart = [np.abs(np.subtract(first, second.rotate(angle), dtype=int)).mean() for angle in (180, 0)]
        assert apart[0] < apart[1]


def test_burned_in_text_is_cut_away_or_its_photograph_left_out(clinic, tmp_path):
    lettered = sample_pixels().copy()
    cv2.rectangle(lettered, (0, 345), (55, 380), (255, 255, 255), -1)
    for place in ((2, 415), (2, 960), (20, 40), (900, 700)):
        cv2.putText(lettered, "DOE", place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 0), 2)
    for pixels, declared in ((sample_pixels(), "NO"), (lettered, None), (lettered, "YES")):
        decide(
            clinic,
            clinic.screen(photograph(pixels, BurnedInAnnotation=declared)),
            grade=Grade.SUSPECT,
            note="Seen at the slit lamp.",
        )
    first, second = (np.array(Image.open(tmp_path / "set" / row["image"]), int) for row in exported(tmp_path / "set"))
    assert np.abs(first - second).max() < 30


def test_the_frame_that_was_outlined_is_the_one_exported(clinic, tmp_path):
    pixels = sample_pixels(700)
    clinic.assess = lambda frame: assessment("low" if frame.pixels.any() else "ungradable", size=700)
    decide(
        clinic,
        clinic.screen(photograph(pixels, NumberOfFrames=2, PixelData=bytes(pixels.size) + pixels.tobytes())),
        grade=Grade.SUSPECT,
        note="Seen at the slit lamp.",
    )
    (row,) = exported(tmp_path / "set")
    assert np.array(Image.open(tmp_path / "set" / row["image"])).any()


@pytest.mark.parametrize(
    "command", [("token", "list"), ("status", "1"), ("backfill", "--from", "2020-01-01", "--dry-run")], ids=" ".join
)
def test_a_command_leaves_an_earlier_releases_database_as_it_is(store, monkeypatch, command):
    monkeypatch.setattr("screening.store.schema.VERSION", "9999")
    assert "screening migrate" in run(*command, succeeds=False)
