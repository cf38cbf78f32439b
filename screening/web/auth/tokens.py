"""Making, listing and revoking the tokens with which programs use the API and STOW-RS."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.store.access_tables import Credential, CredentialKind, User
from screening.store.audit import Actor
from screening.web.auth import accounts, credentials

USES = {CredentialKind.TOKEN: "API", CredentialKind.SENDER: "send only"}


def add_token(
    session: Session, user: User, by: Actor, label: str, days: int | None, send_only: bool, sites: accounts.Sites = None
) -> str:
    """Store a token that acts as the user, at all their sites or at these, and return its secret."""
    accounts.require_local(user)
    if sites and user.sites and (others := set(sites).difference(user.sites)):
        raise ScreeningError(f"{user.name} does not belong to the site {min(others)}.")
    kind = CredentialKind.SENDER if send_only else CredentialKind.TOKEN
    secret = credentials.issue(session, user, kind, timedelta(days=days) if days else None, label)
    token = session.scalars(select(Credential).filter_by(secret_hash=credentials.digest(secret))).one()
    token.sites = sites
    by.did(session, "added a token", detail=f"Token {token.id}: {user.name} {label}".strip())
    return secret


def current_tokens(session: Session) -> Sequence[Credential]:
    current = select(Credential).where(Credential.kind.in_(credentials.TOKENS), credentials.is_current())
    return session.scalars(current.order_by(Credential.id)).all()


def last_number(session: Session) -> int | None:
    """Return the number of the newest token, whether or not it has ended."""
    return session.scalar(select(func.max(Credential.id)).where(Credential.kind.in_(credentials.TOKENS)))


def revoke_token(session: Session, number: int, by: Actor) -> None:
    token = next((each for each in current_tokens(session) if each.id == number), None)
    if token is None:
        raise ScreeningError(f"There is no token {number}, or it has already ended.")
    token.expires_at = credentials.ENDED
    by.did(session, "revoked a token", detail=f"Token {number}: {token.user.name} {token.label}".strip())
