"""TLS 1.2 or later, for the listener and for every connection that the service makes."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from screening.errors import ScreeningError
from screening.settings import Settings


def server_context(
    settings: Settings, client_ca: Literal["dicom_client_ca", "web_client_ca", "adt_client_ca"] = "dicom_client_ca"
) -> ssl.SSLContext:
    """Make a listener's context. It requires a client certificate if the setting named by `client_ca` has a value."""
    authorities = getattr(settings, client_ca)
    with _loading(client_ca):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authorities)
    context.verify_mode = ssl.CERT_REQUIRED if authorities else ssl.CERT_NONE
    return _with_own_certificate(context, settings)


def client_context(settings: Settings) -> ssl.SSLContext:
    """Make a sender's context. It trusts the system's authorities and `tls_ca`, and shows our certificate if asked."""
    context = ssl.create_default_context()
    if settings.tls_ca:
        with _loading("tls_ca"):
            context.load_verify_locations(settings.tls_ca)
    return _with_own_certificate(context, settings)


def redis_options(settings: Settings) -> dict[str, Any]:
    """Return the options that make redis-py do as `client_context` does. Without them, Celery checks nothing."""
    if not str(settings.broker_url).lower().startswith("rediss:"):
        return {}
    files = {"ssl_ca_certs": settings.tls_ca, "ssl_certfile": settings.tls_certificate, "ssl_keyfile": settings.tls_key}
    checks = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True, "ssl_min_version": ssl.TLSVersion.TLSv1_2}
    return checks | {option: str(path) for option, path in files.items() if path}


def _with_own_certificate(context: ssl.SSLContext, settings: Settings) -> ssl.SSLContext:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if settings.tls_certificate:
        with _loading("tls_certificate and tls_key"):
            # Without a password, OpenSSL would prompt for that of an encrypted key.
            context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    return context


@contextmanager
def _loading(names: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError as error:
        raise ScreeningError(
            f"Check {names}: certificates must be PEM files, and a key must be unencrypted and match its certificate."
        ) from error
    except OSError as error:
        raise ScreeningError(f"Check {names}: a file cannot be read ({error.strerror}).") from error
