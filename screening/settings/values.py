"""Each setting, its default and what it may be. docs/settings.md explains them."""

import dataclasses
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from msgspec import Meta, Struct, field

from screening.eye.terms import Floors

AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")

Port = Annotated[int, Meta(ge=0, le=65535)]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, Meta(ge=0, le=1e6)]
Probability = Annotated[float, Meta(ge=0, le=1)]


class ResultKind(StrEnum):
    """What a destination can be sent. Rejection notes go unasked to whoever got what they reject."""

    SEG = "seg"
    SR = "sr"
    SUMMARY = "summary"
    PDF = "pdf"
    HL7 = "hl7"
    REJECTION = "rejection"


class Destination(Struct, frozen=True, kw_only=True):
    """Where results go. The database knows it by name, so the URL can change without losing what is owed."""

    name: str
    url: str
    token: str | None = None
    objects: tuple[Literal["seg", "sr", "summary", "pdf"], ...] = ("seg", "sr", "summary")
    signed_only: bool = False

    def __post_init__(self) -> None:
        _require(bool(re.fullmatch(r"[\w-]{1,40}", self.name)), "a destination's name is one word of up to 40 letters")
        _require_scheme(f"destination {self.name}", self.url, "dicom", "dicoms", "http", "https", "mllp", "mllps")
        _require(bool(self.objects), f"destination {self.name} has an empty list of objects")

    @property
    def speaks_hl7(self) -> bool:
        return self.url.lower().startswith("mllp")

    @property
    def kinds(self) -> frozenset[ResultKind]:
        return frozenset([ResultKind.HL7] if self.speaks_hl7 else map(ResultKind, self.objects))


class CalibratedCamera(Struct, frozen=True, kw_only=True):
    """A scale that the site has measured. It holds for this camera's pictures of this width only."""

    name: str
    width: Count
    millimetres_per_pixel: Positive


class Settings(Struct, frozen=True, kw_only=True):
    data_dir: Path = field(default_factory=lambda: platformdirs.user_data_path("glaucoma-screening"))
    cache_dir: Path = field(default_factory=lambda: platformdirs.user_cache_path("glaucoma-screening"))
    database_url: str | None = None
    broker_url: str | None = None
    triton_url: str | None = None

    ae_title: str = "SCREENING"
    dicom_host: str = "127.0.0.1"
    dicom_port: Port = 11112
    allowed_senders: tuple[str, ...] = ()
    max_associations: Count = 64
    idle_seconds: Positive = 60
    min_free_megabytes: NonNegative = 500
    study_quiet_seconds: NonNegative = 60

    pacs: str | None = None
    hl7: str | None = None
    destinations: tuple[Destination, ...] = ()
    archive: str | None = None
    archive_token: str | None = None
    send_timeout_seconds: Positive = 30
    institution: str = ""

    dicom_tls: bool = False
    web_tls: bool = False
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    dicom_client_ca: Path | None = None
    web_client_ca: Path | None = None

    web_host: str = "127.0.0.1"
    web_port: Port = 8080
    viewer_url: str | None = None
    sign_in_hours: Positive = 12
    overdue_hours: Positive = 24

    weights: Path | None = None
    network: Literal["fusion", "mapnet", "red-rcnn"] = "fusion"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    suspect_probability: Probability | None = None
    high_probability: Probability | None = None
    floors: Floors = field(default_factory=Floors)
    calibrated_cameras: tuple[CalibratedCamera, ...] = ()

    workers: Count | None = None
    max_attempts: Count = 4
    step_timeout_seconds: Positive = 120
    lease_seconds: Positive = 10
    max_retry_seconds: Positive = 30
    retention_days: NonNegative | None = None
    close_low_after_days: NonNegative | None = None

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"

    def __post_init__(self) -> None:
        _require(
            bool(AE_TITLE.fullmatch(self.ae_title)) and self.ae_title == self.ae_title.strip(),
            "ae_title is 1 to 16 plain characters, with no backslash",
        )
        _require_scheme("database_url", self.database_url, "postgresql", "postgresql+psycopg", "postgres", "sqlite")
        _require_scheme("broker_url", self.broker_url, "redis", "rediss")
        _require_scheme("pacs", self.pacs, "dicom", "dicoms", "http", "https")
        _require_scheme("archive", self.archive, "dicom", "dicoms", "http", "https")
        _require_scheme("hl7", self.hl7, "mllp", "mllps")
        _require_scheme("viewer_url", self.viewer_url, "http", "https")
        names = [destination.name for destination in self.all_destinations]
        for name in names:
            _require(names.count(name) == 1, f"two destinations are named {name}")
        if self.dicom_tls or self.web_tls:
            _require(bool(self.tls_certificate and self.tls_key), "TLS needs both tls_certificate and tls_key")
        _require(self.dicom_tls or not self.dicom_client_ca, "dicom_client_ca needs dicom_tls = true")
        _require(self.web_tls or not self.web_client_ca, "web_client_ca needs web_tls = true")
        if self.suspect_probability is not None and self.high_probability is not None:
            _require(self.suspect_probability <= self.high_probability, "suspect_probability is above high_probability")
        for name, floor in dataclasses.asdict(self.floors).items():
            _require(0 <= floor <= 1, f"floors.{name} is a ratio from 0 to 1")
        _require(self.floors.suspect_cdr <= self.floors.high_cdr, "floors.suspect_cdr is above floors.high_cdr")

    @property
    def all_destinations(self) -> tuple[Destination, ...]:
        """`destinations`, after the two that `pacs` and `hl7` are short for."""
        short = {"pacs": self.pacs, "hl7": self.hl7}
        return (*(Destination(name=name, url=url) for name, url in short.items() if url), *self.destinations)


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _require_scheme(name: str, url: str | None, *schemes: str) -> None:
    starts = tuple(f"{scheme}://" for scheme in schemes)
    _require(url is None or url.lower().startswith(starts), f"{name} must be a URL that starts {' or '.join(starts)}")
