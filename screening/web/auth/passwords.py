"""Hashing and checking passwords, and the limits on wrong attempts."""

import threading
import unicodedata
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.store import audit
from screening.store.access_tables import FailedSignIn, User
from screening.store.database import Store, lock_names
from screening.store.terms import now
from screening.web.auth import credentials

SHORTEST, LONGEST = 12, 256

ATTEMPT_WINDOW = timedelta(minutes=15)
ATTEMPTS_AT_NAME_FROM_ADDRESS, ATTEMPTS_AT_NAME, ATTEMPTS_FROM_ADDRESS = 5, 25, 50

_hasher = PasswordHasher()
# Each hash takes 64 MiB, so a crowd at the sign-in page must take turns.
_hashing = threading.Semaphore(2)


class WrongPasswordError(ScreeningError):
    pass


class TooManyAttemptsError(ScreeningError):
    pass


def hash_password(password: str) -> str:
    """Check a new password's length, and hash it. That is slow, so call it outside a transaction."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise ScreeningError(f"A password is {SHORTEST} to {LONGEST} characters long.")
    with _hashing:
        return _hasher.hash(unicodedata.normalize("NFKC", password))


def check_password(store: Store, name: str, password: str, address: str) -> User:
    """Return the user with this name and password.

    An unknown name takes as long as a wrong password and gets the same answer, so that names cannot be discovered.
    """
    name = name.strip().lower()
    with store.write() as session:
        user = session.scalar(select(User).filter_by(name=name, disabled=False))
        claimed = audit.Actor(user.name if user else audit.UNKNOWN, address)
        # Counted before it is checked, so that attempts made all at once cannot pass the limit.
        allowed = _count_attempt(session, credentials.digest(name), address)
        if not allowed and not audit.is_repeat(session, claimed, audit.LOCKED_OUT):
            claimed.did(session, audit.LOCKED_OUT)
    if not allowed:
        raise TooManyAttemptsError(f"Too many attempts. Try again in {ATTEMPT_WINDOW.seconds // 60} minutes.")
    matches = _matches(user.password_hash if user else None, password)
    with store.write() as session:
        if user and matches:
            session.execute(delete(FailedSignIn).filter_by(name_hash=credentials.digest(name), address=address))
            return user
        claimed.did(session, "failed to sign in")
    raise WrongPasswordError("The user name or password is wrong.")


def forget_attempts(session: Session, name: str) -> None:
    session.execute(delete(FailedSignIn).filter_by(name_hash=credentials.digest(name)))


def _count_attempt(session: Session, name_hash: str, address: str) -> bool:
    """Count one more attempt, and say whether the limits allow it."""
    lock_names(session, "attempts")
    session.execute(delete(FailedSignIn).where(FailedSignIn.at < now() - ATTEMPT_WINDOW))
    at_name = session.scalars(select(FailedSignIn.address).filter_by(name_hash=name_hash)).all()
    from_address = session.scalars(select(FailedSignIn.id).filter_by(address=address)).all()
    allowed = (
        at_name.count(address) < ATTEMPTS_AT_NAME_FROM_ADDRESS
        and len(at_name) < ATTEMPTS_AT_NAME
        and len(from_address) < ATTEMPTS_FROM_ADDRESS
    )
    if allowed:
        session.add(FailedSignIn(name_hash=name_hash, address=address))
    return allowed


def _matches(password_hash: str | None, password: str) -> bool:
    with _hashing:
        try:
            _hasher.verify(password_hash or _hash_of_nothing(), unicodedata.normalize("NFKC", password))
        except VerificationError:
            return False
    return password_hash is not None


@cache
def _hash_of_nothing() -> str:
    return _hasher.hash("")
