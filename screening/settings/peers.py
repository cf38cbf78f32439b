"""The settings that name other systems: where results go, the archive and the hospital's patient index."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from screening.settings.checks import AE_TITLE, Port, Positive, require, require_scheme

PATIENT_SYSTEM = re.compile(r"(?:(?P<issuer>[^=:]+)=)?(?P<system>[a-z]+:\S+)")


class ResultKind(StrEnum):
    """The kinds of result. A rejection note goes to every destination that got the objects which it rejects."""

    PHOTOGRAPH = "photograph"  # one that was uploaded, which goes wherever its SEG does
    SEG = "seg"
    SR = "sr"
    SUMMARY = "summary"
    PDF = "pdf"
    HL7 = "hl7"
    FHIR = "fhir"
    REJECTION = "rejection"


MESSAGES = frozenset([ResultKind.HL7, ResultKind.FHIR])
"""What a health record gets: one message for each revision, which replaces the one before."""


class Destination(Struct, frozen=True, kw_only=True):
    """A place that results go to.

    The database knows it by name, so its URL can change without losing pending results.
    """

    name: str
    url: str
    token: str | None = None
    token_url: str | None = None
    token_scope: str | None = None
    objects: tuple[Literal["seg", "sr", "summary", "pdf"], ...] = ("seg", "sr", "summary")
    signed_only: bool = False

    def __post_init__(self) -> None:
        require(bool(re.fullmatch(r"[\w-]{1,40}", self.name)), "a destination's name is one word of up to 40 letters")
        require_scheme(
            f"destination {self.name}",
            self.url,
            "dicom",
            "dicoms",
            "http",
            "https",
            "mllp",
            "mllps",
            "fhir+http",
            "fhir+https",
        )
        require_scheme(f"token_url of {self.name}", self.token_url, "http", "https")
        require(bool(self.objects), f"destination {self.name} has an empty list of objects")

    @property
    def kinds(self) -> frozenset[ResultKind]:
        """The kinds of result that it gets for each revision."""
        message = {"mllp": ResultKind.HL7, "fhir": ResultKind.FHIR}.get(self.url[:4].lower())
        objects = (*self.objects, "photograph") if "seg" in self.objects else self.objects
        return frozenset([message] if message else map(ResultKind, objects))

    def takes(self, kind: ResultKind) -> bool:
        """Return whether its protocol can carry this kind of result."""
        return kind in self.kinds or not MESSAGES & {kind, *self.kinds}


class PeerSettings(Struct, frozen=True, kw_only=True):
    pacs: str | None = None
    hl7: str | None = None
    destinations: tuple[Destination, ...] = ()
    archive: str | None = None
    archive_token: str | None = None
    archive_token_url: str | None = None
    archive_token_scope: str | None = None
    look_back_days: Annotated[int, Meta(ge=0, le=31)] = 3
    look_back_modalities: tuple[Annotated[str, Meta(pattern=r"^[A-Z0-9]{1,16}$")], ...] = ("OP",)
    fhir_patient_systems: tuple[str, ...] = ()
    commitment_cameras: tuple[str, ...] = ()
    send_timeout_seconds: Positive = 30

    adt_host: str = "127.0.0.1"
    adt_port: Port | None = None
    adt_senders: tuple[str, ...] = ()
    adt_character_set: str = "UTF-8"
    adt_tls: bool = False
    adt_client_ca: Path | None = None

    def __post_init__(self) -> None:
        require_scheme("pacs", self.pacs, "dicom", "dicoms", "http", "https")
        require_scheme("archive", self.archive, "dicom", "dicoms", "http", "https")
        require_scheme("archive_token_url", self.archive_token_url, "http", "https")
        for camera in self.commitment_cameras:
            if not AE_TITLE.fullmatch(camera) or "@" in camera:
                require_scheme("each of commitment_cameras is an AE title, or it", camera, "dicom", "dicoms")
        require_scheme("hl7", self.hl7, "mllp", "mllps")
        require(self.adt_tls or not self.adt_client_ca, "adt_client_ca needs adt_tls = true")
        for entry in self.fhir_patient_systems:
            require(bool(PATIENT_SYSTEM.fullmatch(entry)), "each of fhir_patient_systems is a URI, or ISSUER=URI")
        names = [destination.name for destination in self.all_destinations]
        for name in names:
            require(names.count(name) == 1, f"two destinations are named {name}")

    @property
    def all_destinations(self) -> tuple[Destination, ...]:
        """Every destination: those that `pacs` and `hl7` name, and then those in `destinations`."""
        short = {"pacs": self.pacs, "hl7": self.hl7}
        return (*(Destination(name=name, url=url) for name, url in short.items() if url), *self.destinations)

    def fhir_patient_system(self, issuer: str) -> str | None:
        """Return the URI by which a FHIR server knows this issuer's IDs. A blank issuer may have one too."""
        entries = filter(None, map(PATIENT_SYSTEM.fullmatch, self.fhir_patient_systems))
        return next((entry["system"] for entry in entries if (entry["issuer"] or "") == issuer), None)
