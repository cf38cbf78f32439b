"""Each setting, its default and what it may be. docs/settings.md explains them."""

import dataclasses
from pathlib import Path
from typing import Literal

import platformdirs
from msgspec import Struct, field

from screening.eye.terms import Floors, Spacing
from screening.settings.access import AccessSettings
from screening.settings.checks import AE_TITLE, Count, NonNegative, Port, Positive, Probability, require, require_scheme


class CalibratedCamera(Struct, frozen=True, kw_only=True):
    """A scale that the site has measured. It holds for this camera's pictures of this width only."""

    name: str
    width: Count
    millimetres_per_pixel: Positive


class Settings(AccessSettings, frozen=True, kw_only=True):
    data_dir: Path = field(default_factory=lambda: platformdirs.user_data_path("glaucoma-screening"))
    database_url: str | None = None
    broker_url: str | None = None
    triton_url: str | None = None
    bucket_url: str | None = None
    bucket_region: str = "us-east-1"

    ae_title: str = "SCREENING"
    dicom_host: str = "127.0.0.1"
    dicom_port: Port = 11112
    allowed_senders: tuple[str, ...] = ()
    max_associations: Count = 64
    idle_seconds: Positive = 60
    min_free_megabytes: NonNegative = 500
    study_quiet_seconds: NonNegative = 60

    dicom_tls: bool = False
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    dicom_client_ca: Path | None = None

    viewer_url: str | None = None
    overdue_hours: Positive = 24

    weights: Path | None = None
    network: Literal["fusion", "mapnet", "red-rcnn"] = "fusion"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    suspect_probability: Probability | None = None
    high_probability: Probability | None = None
    floors: Floors = field(default_factory=Floors)
    calibrated_cameras: tuple[CalibratedCamera, ...] = ()
    inverted_cameras: tuple[str, ...] = ()

    workers: Count | None = None
    report_workers: Count | None = None
    sweep_seconds: Positive | None = None
    max_attempts: Count = 4
    step_timeout_seconds: Positive = 120
    lease_seconds: Positive = 10
    max_retry_seconds: Positive = 30
    retention_days: NonNegative | None = None
    close_low_after_days: NonNegative | None = None

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            bool(AE_TITLE.fullmatch(self.ae_title)) and self.ae_title == self.ae_title.strip(),
            "ae_title is 1 to 16 plain characters, with no backslash",
        )
        require_scheme("database_url", self.database_url, "postgresql", "postgresql+psycopg", "postgres", "sqlite")
        require_scheme("broker_url", self.broker_url, "redis", "rediss")
        require_scheme("bucket_url", self.bucket_url, "http", "https")
        require_scheme("viewer_url", self.viewer_url, "http", "https")
        if self.dicom_tls or self.web_tls or self.adt_tls:
            require(bool(self.tls_certificate and self.tls_key), "TLS needs both tls_certificate and tls_key")
        require(self.dicom_tls or not self.dicom_client_ca, "dicom_client_ca needs dicom_tls = true")
        if self.suspect_probability is not None and self.high_probability is not None:
            require(self.suspect_probability <= self.high_probability, "suspect_probability is above high_probability")
        for name, floor in dataclasses.asdict(self.floors).items():
            require(0 <= floor <= 1, f"floors.{name} is a ratio from 0 to 1")
        require(self.floors.suspect_cdr <= self.floors.high_cdr, "floors.suspect_cdr is above floors.high_cdr")

    def spacing_of(self, camera: str, width: int) -> Spacing | None:
        """Give the scale that the site has measured for this camera's pictures of this width, if it has."""
        known = next((each for each in self.calibrated_cameras if (each.name, each.width) == (camera, width)), None)
        return Spacing(known.millimetres_per_pixel, known.millimetres_per_pixel, calibrated=True) if known else None
