"""Connecting to a peer, and saying in plain words why that failed."""

import socket
import ssl

from screening.errors import UnavailableError
from screening.network import tls
from screening.network.peer import Peer
from screening.settings import Settings


def open_connection(peer: Peer, settings: Settings) -> socket.socket:
    context = tls.client_context(settings) if peer.uses_tls else None
    try:
        connection = socket.create_connection((peer.host, peer.port), settings.send_timeout_seconds)
        return context.wrap_socket(connection, server_hostname=peer.host) if context else connection
    except OSError as error:
        raise unavailable(peer, error) from error


def unavailable(peer: Peer, error: BaseException) -> UnavailableError:
    """Turn a socket's error, or a library's error that wraps one, into an outage with a plain message."""
    while not isinstance(error, OSError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return UnavailableError(_explain(peer, error))


def _explain(peer: Peer, error: BaseException) -> str:
    match error:
        case socket.gaierror():
            return f"The host {peer.host} cannot be found. Check its name."
        case ConnectionRefusedError():
            return f"Nothing is listening at {peer.address}. Check that it is running, and the port."
        case TimeoutError():
            return f"{peer} did not answer in time. Check its address and port, and any firewall between us."
        case ssl.SSLCertVerificationError():
            return (
                f"The certificate of {peer} is not trusted: {error.verify_message.rstrip('.')}. "
                "It must be in date, name that host, and come from an authority in tls_ca or the system's store."
            )
        case ssl.SSLError() if "ALERT" in str(error) and ("CERT" in str(error) or "_CA" in str(error)):
            return f"{peer} wants a client certificate that it trusts. Check tls_certificate and tls_key."
        case ssl.SSLError() if not isinstance(error, ssl.SSLEOFError):
            return f"TLS with {peer} failed ({error.reason}). If it does not use TLS, write {peer.scheme[:-1]}://."
        case OSError() if error.strerror and not isinstance(error, ConnectionError | ssl.SSLError):
            return f"{peer} cannot be reached: {error.strerror}."
    return f"{peer} dropped the connection. If it always does, check the port, and whether it uses TLS."
