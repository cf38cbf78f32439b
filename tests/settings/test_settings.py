import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from screening.settings import (
    CalibratedCamera,
    Destination,
    Settings,
    SettingsError,
    Site,
    load_settings,
    variable_names,
)
from screening.settings.access import OidcGroup
from screening.settings.loading import FLOOR_NAMES
from tests.support.service import screening

PAGE = Path(__file__).parents[2] / "docs/settings.md"

FILE = """\
ae_title = "FUNDUS"
data_dir = "données"
allowed_senders = ["CAMERA@10.1.2.3"]

[floors]
high_cdr = 0.75

[[destinations]]
name = "letters"
url = "https://pacs.example/dicom-web"
objects = ["pdf"]
signed_only = true
"""


def from_file(tmp_path, content, **environment):
    path = tmp_path / "screening.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings({"SCREENING_CONFIG": str(path)} | environment)


def test_the_defaults_are_embedded_silent_and_on_loopback():
    settings = load_settings({})
    assert (settings.ae_title, settings.dicom_port, settings.web_port) == ("SCREENING", 11112, 8080)
    assert (settings.dicom_host, settings.web_host, settings.study_quiet_seconds) == ("127.0.0.1", "127.0.0.1", 60)
    assert not (settings.all_destinations or settings.database_url or settings.broker_url or settings.triton_url)


def test_the_environment_overrides_the_file_and_an_empty_variable_is_unset(tmp_path):
    environment = {"AE_TITLE": "OTHER", "FLOORS_ASYMMETRY": "0.3", "PACS": "dicom://A@host:104", "DATA_DIR": ""}
    settings = from_file(tmp_path, FILE, **{f"SCREENING_{name}": value for name, value in environment.items()})
    assert (settings.ae_title, settings.floors.high_cdr, settings.floors.asymmetry) == ("OTHER", 0.75, 0.3)
    assert settings.data_dir == tmp_path / "données"
    assert [(each.name, sorted(each.kinds)) for each in settings.all_destinations] == [
        ("pacs", ["photograph", "seg", "sr", "summary"]),
        ("letters", ["pdf"]),
    ]


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    assert from_file(tmp_path, FILE.replace("\n", "\r\n").encode("utf-8-sig")) == from_file(tmp_path, FILE)


def test_lists_can_be_given_in_the_environment():
    senders, destinations = "A@10.0.0.1, 10.1.0.0/16", '[{name = "record", url = "mllp://host:2575"}]'
    settings = load_settings({"SCREENING_ALLOWED_SENDERS": senders, "SCREENING_DESTINATIONS": destinations})
    assert settings.allowed_senders == ("A@10.0.0.1", "10.1.0.0/16")
    assert settings.destinations[0].kinds == {"hl7"}


@pytest.mark.parametrize(
    ("variable", "value", "says"),
    [
        ("PACKS", "dicom://A@host:104", "Did you mean SCREENING_PACS?"),
        ("DICOM_PORT", "eleven", "SCREENING_DICOM_PORT cannot be used: expected a whole number"),
        ("DICOM_PORT", "70000", "<= 65535"),
        ("PACS", "pacs.example:104", "pacs must be a URL that starts dicom://"),
        ("NETWORK", "unet", "one of fusion, mapnet, red-rcnn"),
        ("AE_TITLE", "SEVENTEEN-LETTERS", "1 to 16"),
        ("STUDY_QUIET_SECONDS", "nan", "SCREENING_STUDY_QUIET_SECONDS cannot be used"),
        ("SUSPECT_PROBABILITY", "0,3", "expected a number"),
        ("FLOORS_HIGH_CDR", "80", "ratio from 0 to 1"),
        ("WEB_URL", "https://hospital.example/screening", "no path"),
        ("WEB_PROXIES", "proxy.example", "addresses and networks"),
        ("OIDC_ISSUER", "https://login.example", "needs all of"),
        ("WEB_TLS", "true", "needs both tls_certificate and tls_key"),
    ],
)
def test_a_mistyped_variable_names_the_cause(variable, value, says):
    with pytest.raises(SettingsError, match=re.escape(says)):
        load_settings({f"SCREENING_{variable}": value})


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('ae_titel = "A"', "Did you mean ae_title?"),
        ("ae_title = SCREENING", "not valid TOML"),
        ("[floors]\nhigh_cd = 0.7", "Did you mean high_cdr?"),
        ("[floors]\ndicom_port = 104", "Move it above"),
        (FILE + "signed = true", "Did you mean signed_only?"),
        (FILE.replace('"pdf"', '"jpeg"'), "'jpeg' (entry 1 objects[0])"),
        (FILE + '[[destinations]]\nname = "letters"\nurl = "mllp://host:1"', "two destinations are named letters"),
        (FILE.encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=range(8),
)
def test_a_mistyped_file_names_the_cause(tmp_path, content, says):
    with pytest.raises(SettingsError, match=re.escape(says)):
        from_file(tmp_path, content)


def test_the_command_prints_no_secret():
    secrets = {"database_url": "postgresql://me:s3cr@t@db/screening", "broker_url": "redis://:s3cr@redis"}
    destinations = '[{name = "web", url = "https://me:s3cr@pacs.example/dicom-web", token = "s3cr"}]'
    printed = screening("settings", **secrets, destinations=destinations, archive_token="s3cr").stdout
    assert 'database_url = "postgresql://me:***@db/screening"' in printed
    assert "s3cr" not in printed


def test_the_page_has_every_setting_with_its_default_and_no_other():
    rows = dict(re.findall(r"^\| `([\w.]+)` \| ([^|]*) \|", PAGE.read_text(), re.MULTILINE))
    defaults = msgspec.to_builtins(Settings(), enc_hook=str)
    defaults |= {f"floors.{name}": value for name, value in defaults.pop("floors").items()}
    for table, kind in (
        ("destinations", Destination),
        ("calibrated_cameras", CalibratedCamera),
        ("oidc_groups", OidcGroup),
        ("sites", Site),
    ):
        defaults |= {f"{table}.{field.name}": field.default for field in msgspec.structs.fields(kind)}
    assert rows.keys() == defaults.keys()
    assert len(variable_names()) == len(Settings.__struct_fields__) - 1 + len(FLOOR_NAMES)
    for name, default in defaults.items():
        if name.endswith("_dir") or default in (None, "", (), msgspec.NODEFAULT):
            assert "`" not in rows[name], name
        else:
            assert tomllib.loads(f"value = {rows[name].strip('`')}")["value"] == msgspec.json.decode(
                msgspec.json.encode(default)
            ), name


def test_the_pages_examples_load(tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert examples
    assert all(from_file(tmp_path, example) != load_settings({}) for example in examples)


def test_the_variables_that_kubernetes_injects_for_a_service_are_not_settings():
    injected = {}
    for service in ("SCREENING", "SCREENING_WEB", "SCREENING_DICOM"):
        injected |= {f"{service}_SERVICE_HOST": "10.0.0.11", f"{service}_SERVICE_PORT": "80"}
        injected |= {f"{service}_SERVICE_PORT_HTTP": "80", f"{service}_PORT": "tcp://10.0.0.11:80"}
        injected |= {f"{service}_PORT_80_TCP{part}": "tcp" for part in ("", "_PROTO", "_PORT", "_ADDR")}
    assert load_settings(injected | {"SCREENING_DICOM_PORT": "104"}) == Settings(dicom_port=104)
    with pytest.raises(SettingsError, match="no setting SCREENING_PORT"):
        load_settings({"SCREENING_PORT": "8080"})
