"""Resolving a listener's address, and explaining why it cannot be used."""

import errno
import socket
from ipaddress import ip_address
from typing import Any, Literal

from screening.errors import ScreeningError
from screening.network.peer import Peer
from screening.settings import Settings

Which = Literal["dicom", "adt"]
"""Names a listener by the prefix of its settings."""

# The setting that says who may send to each, and an example of it.
SENDERS = {"dicom": ("allowed_senders", "CAMERA1@10.0.4.21"), "adt": ("adt_senders", "10.0.4.7")}


def listening_address(settings: Settings, which: Which = "dicom") -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    """Resolve a listener's address. Raises ScreeningError for one that would let anyone on the network send."""
    host, port = _host_and_port(settings, which)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ScreeningError(f"{which}_host is {host!r}, which is no address or known name.") from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    senders, example = SENDERS[which]
    if not ip_address(address[0]).is_loopback and not getattr(settings, senders):
        raise ScreeningError(
            f"{which}_host is {host}, so other machines could send. Name those that may in {senders}, "
            f'such as ["{example}"].'
        )
    return family, address


def own_peer(settings: Settings) -> Peer:
    """Return the address at which this machine reaches its own DICOM listener."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.dicom_host, settings.dicom_host)
    return Peer("dicoms" if settings.dicom_tls else "dicom", host, settings.dicom_port, user=settings.ae_title)


def explain_bind_failure(error: OSError, settings: Settings, which: Which = "dicom") -> str:
    cure = {
        errno.EADDRINUSE: f"the port is in use. Stop what is using it, or change {which}_port",
        errno.EACCES: f"ports below 1024 need privileges. Change {which}_port",
        errno.EADDRNOTAVAIL: f"this machine has no such address. Change {which}_host",
    }.get(error.errno or 0, error.strerror)
    host, port = _host_and_port(settings, which)
    return f"Cannot listen for {which.upper()} on {host}:{port}: {cure}."


def _host_and_port(settings: Settings, which: Which) -> tuple[str, int]:
    return getattr(settings, f"{which}_host"), getattr(settings, f"{which}_port")
