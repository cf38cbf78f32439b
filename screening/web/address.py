"""The address at which browsers find the worklist, for the links that are printed and sent."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from screening.settings import Settings
from screening.store.access_tables import WebAddress
from screening.store.database import lock_names


def listening_url(settings: Settings, port: int | None = None) -> str:
    """Return the URL at which the server itself listens, as a browser on this machine would use it."""
    host = {"0.0.0.0": "localhost", "::": "localhost"}.get(settings.web_host, settings.web_host)
    scheme = "https" if settings.web_tls else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port or settings.web_port}"


def public_url(session: Session, settings: Settings) -> str:
    """Return the URL that users go to: `web_url`, or else the address at which the worklist was last served."""
    return (settings.web_url or session.scalar(select(WebAddress.url)) or listening_url(settings)).rstrip("/")


def remember(session: Session, url: str) -> None:
    lock_names(session, "web address")
    session.execute(delete(WebAddress))
    session.add(WebAddress(url=url))
