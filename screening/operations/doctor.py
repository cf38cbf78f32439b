"""Trying everything that the settings name, and saying what to change. It changes nothing, and sends no result."""

import errno
import os
import shutil
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from ipaddress import ip_address

from msgspec.structs import replace
from pydicom import uid
from sqlalchemy import exc
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.models.presets import NAMES
from screening.models.weights import model_version
from screening.network import tls
from screening.network.address import explain_bind_failure, listening_address, own_peer
from screening.network.admission import AllowedSender
from screening.network.dimse.commitment import commitment_cameras
from screening.network.hl7.listener import check_character_set
from screening.network.peer import Peer
from screening.network.probes import probe_archive, probe_destination
from screening.operations.backfill import archive_of
from screening.operations.study_status import service_problems
from screening.settings import Destination, Settings
from screening.settings.access import require_private_web
from screening.store.database import open_engine, open_files
from screening.store.location import sqlite_path
from screening.store.overview import NoDatabaseError, read_overview, read_processes
from screening.store.schema import OutdatedError
from screening.store.terms import Step

PATIENCE_SECONDS = 10
CLASS_OF = {
    "seg": uid.SegmentationStorage,
    "sr": uid.ComprehensiveSRStorage,
    "summary": uid.SecondaryCaptureImageStorage,
    "pdf": uid.EncapsulatedPDFStorage,
}


class CheckStatus(StrEnum):
    """How a check came out. A note means that something works as it is set, but may not be what was intended."""

    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


class Note(str):
    """What a check returns instead of a plain sentence, to have it marked as a note."""


@dataclass(frozen=True)
class CheckResult:
    subject: str
    verdict: CheckStatus
    text: str


Check = Callable[[Settings], str]


def examine(settings: Settings) -> Iterator[CheckResult]:
    """Run all the checks at the same time, so that several unreachable peers cost only one timeout."""
    settings = replace(settings, send_timeout_seconds=min(settings.send_timeout_seconds, PATIENCE_SECONDS))
    checks = list(_checks(settings))
    with ThreadPoolExecutor(len(checks)) as pool:
        yield from pool.map(lambda check: _diagnose(settings, *check), checks)


def _checks(settings: Settings) -> Iterator[tuple[str, Check]]:
    yield "Data folder", _data_folder
    yield "Database", _database
    if settings.bucket_url:
        yield "Bucket", _bucket
    if settings.broker_url:
        yield "Redis", _redis
    yield "Triton" if settings.triton_url else "Weights", _networks
    yield "Listener", _listener
    if settings.adt_port is not None:
        yield "ADT", _adt
    if settings.commitment_cameras:
        yield "Commitment", _commitment
    yield "Worklist", _worklist
    for destination in settings.all_destinations:
        yield f"To {destination.name}", partial(_destination, destination)
    if not settings.all_destinations:
        yield "Results", lambda _: Note("No destination is set, so nothing is sent. To send, set SCREENING_PACS.")
    if settings.archive or settings.pacs:
        yield "Archive", _archive
    yield "Service", _service


def _diagnose(settings: Settings, subject: str, check: Check) -> CheckResult:
    try:
        text = check(settings)
    except ScreeningError as error:
        return CheckResult(subject, CheckStatus.PROBLEM, str(error))
    return CheckResult(subject, CheckStatus.NOTE if isinstance(text, Note) else CheckStatus.OK, text)


def _data_folder(settings: Settings) -> str:
    folder = settings.data_dir
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise ScreeningError(f"{nearest} is not a folder that this user may write in. Change that, or data_dir.")
    free = shutil.disk_usage(nearest).free / 1e6
    if free < settings.min_free_megabytes:
        raise ScreeningError(
            f"{folder} has {free:,.0f} MB free, which is under min_free_megabytes, so senders are told to try again. "
            "Make room, or set retention_days."
        )
    return f"{folder} has {free / 1000:,.1f} GB free."


def _database(settings: Settings) -> str:
    kind = "SQLite" if sqlite_path(settings) else "PostgreSQL"
    try:
        read_overview(settings)
    except NoDatabaseError:
        return f"{kind}; the tables will be made at the first start."
    except OutdatedError as error:
        return Note(str(error))
    except ScreeningError as error:
        raise ScreeningError(f"{str(error).rstrip('.')}. Check that it is running, and database_url.") from error
    return f"{kind} answers."


def _bucket(settings: Settings) -> str:
    open_files(settings, "doctor").days()
    return "It answers."


def _redis(settings: Settings) -> str:
    import redis

    wait = settings.send_timeout_seconds
    options = {"socket_timeout": wait, "socket_connect_timeout": wait, **tls.redis_options(settings)}
    try:
        with redis.Redis.from_url(str(settings.broker_url), **options) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise ScreeningError(f"{str(error).rstrip('.')}. Check that it is running, and broker_url.") from error
    return "It answers."


def _networks(settings: Settings) -> str:
    version = model_version(settings.weights)
    if settings.triton_url:
        from screening.models.triton import TritonRunner

        TritonRunner(settings.triton_url, list(NAMES), version)
    return f"Model version {version}."


def _listener(settings: Settings) -> str:
    for entry in settings.allowed_senders:
        AllowedSender.parse(entry)
    if settings.dicom_tls:
        tls.server_context(settings)
    _, address = listening_address(settings)
    try:
        state = _port_state(address[0], settings.dicom_port, settings)
    except OSError as error:
        raise ScreeningError(explain_bind_failure(error, settings)) from error
    found = f"{settings.ae_title}@{settings.dicom_host}:{settings.dicom_port} {state}"
    if ip_address(address[0]).is_loopback:
        return Note(f"{found}, for this machine only. For a camera elsewhere, set dicom_host and allowed_senders.")
    return f"{found}, for {', '.join(settings.allowed_senders)}."


def _commitment(settings: Settings) -> str:
    cameras = commitment_cameras(settings)
    if waiting := [title for title, peer in cameras.items() if peer is None]:
        return Note(
            f"No address is known for {', '.join(waiting)}, so a report can go only on the association that asks for "
            "it. Orthanc and many cameras do not wait there, and their requests stay pending. Name such a sender in "
            f"commitment_cameras by its URL, as dicom://{waiting[0]}@host:port."
        )
    return f"Reports go to {', '.join(map(str, cameras.values()))}."


def _adt(settings: Settings) -> str:
    check_character_set(settings)
    for entry in settings.adt_senders:
        AllowedSender.parse_address(entry)
    if settings.adt_tls:
        tls.server_context(settings, "adt_client_ca")
    _, (host, port, *_) = listening_address(settings, "adt")
    try:
        return f"{settings.adt_host}:{port} {_port_state(host, port, settings)}."
    except OSError as error:
        raise ScreeningError(explain_bind_failure(error, settings, "adt")) from error


def _worklist(settings: Settings) -> str:
    require_private_web(settings)
    if settings.web_tls:
        tls.server_context(settings, "web_client_ca")
    address = f"{settings.web_host}:{settings.web_port}"
    try:
        return f"{address} {_port_state(settings.web_host, settings.web_port, settings)}."
    except OSError as error:
        raise ScreeningError(f"Cannot listen on {address}: {error.strerror}. Change web_host or web_port.") from error


def _port_state(host: str, port: int, settings: Settings) -> str:
    """Say whether a port is free.

    If it is in use and the service runs on this host, it is taken to be the service's.
    """
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            probe.bind((host, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE and _runs_here(settings):
            return "is open"
        raise
    return "is free to open"


def _runs_here(settings: Settings) -> bool:
    try:
        return any(process.host == socket.gethostname() for process in read_processes(settings))
    except ScreeningError:
        return False


def _destination(destination: Destination, settings: Settings) -> str:
    peer, own = Peer.of(destination), own_peer(settings)
    if peer.port == own.port and peer.host in (own.host, "localhost", socket.gethostname().lower()):
        raise ScreeningError(f"{peer} is this service's own listener. Give the address and port of the PACS.")
    found = probe_destination(peer, {name: CLASS_OF[name] for name in destination.objects}, settings)
    return Note(f"{found} It gets only what a reader has signed.") if destination.signed_only else found


def _archive(settings: Settings) -> str:
    """Try the archive. A failure is only a note if the settings name a PACS and no archive."""
    try:
        return probe_archive(archive_of(settings), settings)
    except ScreeningError as error:
        if settings.archive:
            raise
        return Note(f"Only `screening backfill` needs this. {error}")


def _service(settings: Settings) -> str:
    try:
        overview = read_overview(settings)
    except NoDatabaseError:
        return Note("It has not run with these settings yet. Start it with `screening serve`.")
    except OutdatedError:
        return Note("This release has not run yet.")
    except ScreeningError:
        return Note("Its state is in the database, which cannot be read.")
    faults = [f"{lane.name} is held up. {lane.outage}" for lane in overview.lanes if lane.outage and lane.waiting]
    # Not through a Store, which would migrate a database that lacks these tables.
    with suppress(exc.DatabaseError), Session(engine := open_engine(settings)) as session:
        faults += service_problems(session, settings)
    engine.dispose()
    if overview.stuck:
        faults.append(f"Held, failed or refused: {overview.stuck}. `screening status --problems` lists them.")
    if not overview.processes:
        return Note(" ".join(["It is not running. Start it with `screening serve`.", *faults]))
    needed = ["listen", *(step for step in Step if step is not Step.DELIVER or settings.all_destinations)]
    if missing := [role for role in needed if not overview.running[role]]:
        raise ScreeningError(f"Nothing is running to {' or '.join(missing)}. See its log, or start that role.")
    return Note(" ".join(faults)) if faults else "It is running, and nothing is held up."
