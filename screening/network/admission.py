"""Deciding which senders may connect to a listener."""

import re
import socket
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Self

from screening.errors import ScreeningError
from screening.settings.checks import AE_TITLE


@dataclass(frozen=True)
class AllowedSender:
    """An entry of `allowed_senders`: `AET`, an address or network, or `AET@` one of those or a host's name."""

    ae_title: str | None
    host: str | None

    @classmethod
    def parse(cls, entry: str) -> Self:
        if _is_network(entry):
            return cls(None, entry)
        title, at, host = entry.rpartition("@") if "@" in entry else (entry, "", "")
        mistyped_address = any(part.count(".") == 3 and part[0].isdigit() for part in (title, host))
        if not AE_TITLE.fullmatch(title) or (at and not host) or (mistyped_address and not _is_network(host)):
            raise ScreeningError(
                f"allowed_senders has {entry!r}, which is not like CAMERA1, 10.0.4.0/24 or CAMERA1@10.0.4.21."
            )
        return cls(title.strip(), host or None)

    @classmethod
    def parse_address(cls, entry: str) -> Self:
        """Read an entry of `adt_senders`: an address, a network or a host's name."""
        if not _is_network(entry) and not re.fullmatch(r"[A-Za-z][\w.-]*", entry):
            raise ScreeningError(
                f"adt_senders has {entry!r}, which is not like 10.0.4.7, 10.0.4.0/24 or a host's name."
            )
        return cls(None, entry)

    def _admits_address(self, address: str) -> bool:
        if self.host is None:
            return True
        sender = ip_address(address)
        if isinstance(sender, IPv6Address) and sender.ipv4_mapped:
            sender = sender.ipv4_mapped
        if _is_network(self.host):
            return sender in ip_network(self.host, strict=False)
        try:
            return any(ip_address(found[4][0]) == sender for found in socket.getaddrinfo(self.host, None))
        except (OSError, UnicodeError):
            return False

    def admits(self, ae_title: str, address: str) -> bool:
        return self.ae_title in (None, ae_title) and self._admits_address(address)


def _is_network(spelling: str) -> bool:
    try:
        ip_network(spelling, strict=False)
    except ValueError:
        return False
    return True
