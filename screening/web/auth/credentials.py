"""The secrets that identify a user: sign-ins, links and tokens. Only their digests are stored."""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.store.access_tables import Credential, CredentialKind, User
from screening.store.terms import now

LINK_LIFE = timedelta(hours=24)
# A credential that is ended early gets this expiry, which is in the past on even a badly set clock.
ENDED = datetime(2000, 1, 1, tzinfo=UTC)
IN_BROWSERS = CredentialKind.SIGN_IN, CredentialKind.LINK, CredentialKind.DEMO
TOKENS = CredentialKind.TOKEN, CredentialKind.SENDER


def digest(secret: str) -> str:
    """Return a secret's hash. A quick one will do, since each secret is 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(session: Session, user: User, kind: CredentialKind, life: timedelta | None, label: str = "") -> str:
    """Store a new credential, and return its secret."""
    if user.disabled:
        raise ScreeningError(f"{user.name} is disabled. Enable them first.")
    # A token's row stays when it ends, or SQLite would give its number to the next token.
    session.execute(delete(Credential).where(Credential.kind.in_(IN_BROWSERS), Credential.expires_at < now()))
    secret = secrets.token_hex(32)
    expires_at = None if life is None else now() + life
    session.add(Credential(user_id=user.id, kind=kind, secret_hash=digest(secret), label=label, expires_at=expires_at))
    return secret


def issue_link(session: Session, user: User, kind: CredentialKind = CredentialKind.LINK) -> str:
    """Return the path of a new link with which the user chooses a password."""
    return f"/sign-in/{issue(session, user, kind, LINK_LIFE)}"


def find(session: Session, secret: str, *kinds: CredentialKind) -> Credential | None:
    """Return the credential with this secret, if it is current, of one of these kinds, and its user is enabled."""
    found = session.scalar(select(Credential).where(Credential.secret_hash == digest(secret), is_current()))
    return found if found and found.kind in kinds and not found.user.disabled else None


def digests(session: Session, user: User, *kinds: CredentialKind) -> list[str]:
    """Return the digests of the user's current credentials of these kinds."""
    theirs = select(Credential.secret_hash).where(Credential.user_id == user.id, Credential.kind.in_(kinds))
    return sorted(session.scalars(theirs.where(is_current())))


def is_current() -> ColumnElement[bool]:
    return Credential.expires_at.is_(None) | (Credential.expires_at > now())


def end(session: Session, secret: str) -> bool:
    """End a sign-in or a link, and return False if it had been ended already."""
    ending = delete(Credential).where(Credential.secret_hash == digest(secret), Credential.kind.in_(IN_BROWSERS))
    return session.scalar(ending.returning(Credential.id)) is not None


def end_all(session: Session, user: User, *kinds: CredentialKind) -> int:
    """End the user's credentials of these kinds, and count them."""
    theirs = update(Credential).where(Credential.user_id == user.id, Credential.kind.in_(kinds), is_current())
    return len(session.scalars(theirs.values(expires_at=ENDED).returning(Credential.id)).all())
