"""The settings that say how the worklist is reached, and who may sign in to it."""

from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from screening.errors import ScreeningError
from screening.settings.checks import Port, Positive, require, require_scheme
from screening.settings.sites import SiteSettings


class OidcGroup(Struct, frozen=True, kw_only=True):
    """A group at the OpenID provider, and the role that its members have here. No `sites` means every site."""

    name: str
    role: Literal["photographer", "front-desk", "reader", "administrator"]
    sites: tuple[str, ...] = ()


class AccessSettings(SiteSettings, frozen=True, kw_only=True):
    web_host: str = "127.0.0.1"
    web_port: Port = 8080
    web_url: str | None = None
    web_proxies: tuple[str, ...] = ()
    web_tls: bool = False
    web_client_ca: Path | None = None
    sign_in_hours: Positive = 12

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = None
    oidc_scopes: tuple[str, ...] = ("openid", "profile", "email")
    oidc_groups_claim: str = "groups"
    oidc_groups: tuple[OidcGroup, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_scheme("web_url", self.web_url, "http", "https")
        if self.web_url:
            url = urlsplit(self.web_url)
            require(bool(url.hostname) and not url.path.strip("/"), "web_url names a host and perhaps a port: no path")
            require(url.scheme == "https" or not self.web_tls, "with web_tls, web_url must start https://")
        require(self.web_tls or not self.web_client_ca, "web_client_ca needs web_tls = true")
        for proxy in self.web_proxies:
            require(_is_network(proxy), f"web_proxies takes addresses and networks such as 10.0.4.0/24, not {proxy}")

        provider = self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret, self.oidc_groups
        require(
            all(provider) or not any(provider),
            "single sign-on needs all of oidc_issuer, oidc_client_id, oidc_client_secret and oidc_groups",
        )
        require(not self.oidc_issuer or _is_private(self.oidc_issuer), "oidc_issuer must start https://")
        for group in self.oidc_groups:
            for site in group.sites:
                require(site in self.site_names, f"group {group.name} names the site {site}, and there is none")

    @property
    def web_is_https(self) -> bool:
        """Whether browsers use TLS, ours or a proxy's."""
        return self.web_tls or urlsplit(self.web_url or "").scheme == "https"


def require_private_web(settings: AccessSettings) -> None:
    """Refuse to serve passwords and patients' details across a network in the clear."""
    if not (settings.web_tls or (_is_private(settings.web_url) if settings.web_url else _is_local(settings.web_host))):
        raise ScreeningError(
            "The worklist would be open to the network without TLS. Set web_tls or, "
            "if a proxy provides TLS, set web_url to the proxy's https:// address."
        )


def _is_private(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and _is_local(parts.hostname or ""))


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_network(text: str) -> bool:
    try:
        ip_network(text)
    except ValueError:
        return False
    return True
