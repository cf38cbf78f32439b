"""Reading the settings: a TOML file named by SCREENING_CONFIG, overridden by the environment.

Setting `dicom_port` is the variable SCREENING_DICOM_PORT, and `floors.high_cdr` is SCREENING_FLOORS_HIGH_CDR.
"""

import dataclasses
import difflib
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec

from screening.errors import ScreeningError
from screening.eye.terms import Floors
from screening.settings.access import OidcGroup
from screening.settings.peers import Destination
from screening.settings.sites import Site
from screening.settings.values import CalibratedCamera, Settings

PREFIX = "SCREENING_"
CONFIG_VARIABLE = "SCREENING_CONFIG"
FLOOR_NAMES = tuple(floor.name for floor in dataclasses.fields(Floors))
_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}
# Kubernetes gives every container such variables for each Service, which may be named like our settings.
_KUBERNETES_LINK = re.compile(r"\w+_(SERVICE_(HOST|PORT\w*)=.*|PORT_\d+_(TCP|UDP|SCTP)\w*=.*|PORT=(tcp|udp|sctp)://.*)")
_NAMES_IN_TABLE = {
    "floors": FLOOR_NAMES,
    "destinations": Destination.__struct_fields__,
    "sites": Site.__struct_fields__,
    "oidc_groups": OidcGroup.__struct_fields__,
    "calibrated_cameras": CalibratedCamera.__struct_fields__,
}


class SettingsError(ScreeningError):
    """A setting is unknown, or its value cannot be used."""


def load_settings(environment: Mapping[str, str] = os.environ) -> Settings:
    """Read the file that the environment names, if any, and then the environment."""
    values: dict[str, Any] = {}
    if config := environment.get(CONFIG_VARIABLE):
        values = _read_file(Path(config).expanduser())
    floors = values.pop("floors", {})
    for variable, text in environment.items():
        if not variable.startswith(PREFIX) or variable == CONFIG_VARIABLE or not text.strip():
            continue
        if _KUBERNETES_LINK.fullmatch(f"{variable}={text}"):
            continue
        _check_name(variable, variable_names(), "the environment")
        name = variable.removeprefix(PREFIX).lower()
        if name.startswith("floors_"):
            floors |= _convert("floors", {name.removeprefix("floors_"): text.strip()}, variable, Path())
        else:
            values[name] = _convert(name, _parse_variable(name, text.strip(), variable), variable, Path())
    try:
        return Settings(**values, floors=Floors(**floors))
    except ValueError as error:
        raise SettingsError(f"Check the settings: {error}.") from None


def variable_names() -> list[str]:
    plain = [name for name in Settings.__struct_fields__ if name != "floors"]
    return [PREFIX + name.upper() for name in plain + [f"floors_{name}" for name in FLOOR_NAMES]]


def _read_file(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"The settings file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"The settings file {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"The settings file {path} is not valid TOML: {error}.") from None
    for name in document:
        _check_name(name, Settings.__struct_fields__, str(path))
    return {name: _convert(name, value, f"{name} in {path}", path.parent) for name, value in document.items()}


def _parse_variable(name: str, text: str, variable: str) -> Any:
    """Parse a variable's text. A list is written as in TOML or, if it holds plain words, with commas."""
    if not isinstance(getattr(Settings(), name), tuple):
        return text
    if not text.startswith("["):
        return [word.strip() for word in text.split(",") if word.strip()]
    try:
        return tomllib.loads(f"list = {text}")["list"]
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{variable} is not a valid TOML list: {error}.") from None


def _convert(name: str, value: Any, source: str, folder: Path) -> Any:
    """Give a value its setting's type. A relative path starts at `folder`."""
    for table in value if isinstance(value, list) else [value]:
        if isinstance(table, dict) and name in _NAMES_IN_TABLE:
            for key in table:
                _check_name(key, _NAMES_IN_TABLE[name], source)

    def to_path(_: type, text: Any) -> Path:
        if not isinstance(text, str) or not text:
            raise TypeError("Expected a path")
        return (folder / Path(text).expanduser()).absolute()

    wanted = dict[str, float] if name == "floors" else _TYPES[name]
    try:
        return msgspec.convert(value, wanted, strict=False, dec_hook=to_path)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{source} cannot be used: {_explain(error, wanted)}.") from None


def _explain(error: msgspec.ValidationError, wanted: Any) -> str:
    if get_origin(wanted) is Literal:
        return f"it must be one of {', '.join(get_args(wanted))}"
    words = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text", "array": "a list"}
    words |= {"object": "a table"}
    plain = re.sub(r"`(\w+)(?: \| null)?`", lambda found: words.get(found[1], found[1]), str(error))
    plain = re.sub(r" - at `\$\[(\d+)\]\.?(.*)`", lambda at: f" (entry {int(at[1]) + 1} {at[2]}".rstrip() + ")", plain)
    return plain[0].lower() + plain[1:]


def _check_name(name: str, known: Collection[str], source: str) -> None:
    if name in known:
        return
    by_stem = {other.removeprefix(PREFIX).lower(): other for other in known}
    likely = difflib.get_close_matches(name.removeprefix(PREFIX).lower(), by_stem, n=1)
    if name in Settings.__struct_fields__:
        hint = "Move it above the file's first [table] heading."
    else:
        hint = f"Did you mean {by_stem[likely[0]]}?" if likely else "`screening settings` lists them."
    raise SettingsError(f"There is no setting {name} ({source}). {hint}")
