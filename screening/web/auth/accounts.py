"""Adding and changing users, for both the pages and the commands. Each change writes its own audit entry."""

import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.errors import ScreeningError
from screening.settings import Settings
from screening.store.access_tables import CredentialKind, User
from screening.store.audit import THE_SERVICE, Actor
from screening.store.database import Store, lock_names
from screening.store.terms import Role
from screening.web.auth import credentials, passwords

FIRST_ADMINISTRATOR = "admin"
USER_NAME = re.compile(r"\w[\w.@-]{0,63}")
LONGEST_FULL_NAME = 60
# A full name goes into signed reports as a DICOM person name, where a backslash, ^ and = are separators.
NOT_IN_FULL_NAME = re.compile(r"[\\^=\x00-\x1f\x7f]")

# The names of some sites, or None for every site.
Sites = tuple[str, ...] | None


def chosen_sites(settings: Settings, names: Sequence[str], every: bool) -> Sites:
    """Check a choice of sites. Where there are several, "every site" must be asked for."""
    known = settings.site_names
    if unknown := set(names).difference(known):
        raise ScreeningError(f"There is no site {min(unknown)}. The sites are {', '.join(known)}.")
    if (names and every) or (not names and not every and len(known) > 1):
        raise ScreeningError(f"Choose either every site, or some of {', '.join(known)}.")
    return tuple(name for name in known if name in names) or None


def add_user(
    session: Session, name: str, full_name: str, role: Role, by: Actor = THE_SERVICE, sites: Sites = None
) -> User:
    name = name.strip().lower()
    if not USER_NAME.fullmatch(name):
        raise ScreeningError("A user name is up to 64 letters, digits, dots, hyphens or @, with no spaces.")
    lock_names(session, "users")
    if session.scalar(select(User.id).filter_by(name=name)):
        raise ScreeningError(f"There is already a user {name}.")
    user = User(name=name, full_name=_checked_full_name(full_name), role=role, sites=sites)
    session.add(user)
    session.flush()
    by.did(session, "added a user", detail=", ".join([name, role, *(sites or ())]))
    return user


def find_user(session: Session, name: str) -> User:
    if user := session.scalar(select(User).filter_by(name=name.strip().lower())):
        return user
    raise ScreeningError(f"There is no user {name}. `screening user list` shows them.")


def all_users(session: Session) -> Sequence[User]:
    return session.scalars(select(User).order_by(User.disabled, User.name)).all()


def state_of(user: User) -> str:
    if user.disabled:
        return "disabled"
    return "single sign-on" if user.subject else "active" if user.password_hash else "no password"


def change_user(session: Session, name: str, by: Actor, **wanted: Any) -> str:
    """Set any of `full_name`, `role`, `sites` and `disabled`, and say what changed.

    Disabling ends the user's sign-ins, links and tokens for good.
    """
    lock_names(session, "users")
    user = find_user(session, name)
    if "full_name" in wanted:
        wanted["full_name"] = _checked_full_name(wanted["full_name"])
    if user.subject and wanted.keys() - {"disabled"}:
        raise ScreeningError(f"{user.name} uses single sign-on, so the provider gives their name and role.")
    was_last, was_disabled = _dependable(_administrators(session)) == [user], user.disabled
    said = update_user(session, user, by, **wanted)
    if was_last and user not in _administrators(session):
        raise ScreeningError(
            f"{user.name} is the last administrator who is sure to be able to sign in. First make another, "
            "with a local account, and let them choose a password."
        )
    if user.disabled != was_disabled:
        credentials.end_all(session, user, *CredentialKind)
    return said or "nothing changed"


def update_user(session: Session, user: User, by: Actor, **wanted: Any) -> str:
    """Set columns without checking them. Audit those that change, and return a description of the changes."""
    changes = []
    for column, value in wanted.items():
        if value != getattr(user, column):
            setattr(user, column, value)
            shown = " ".join(value or ["all"]) if column == "sites" else value
            changes.append(f"{column.replace('_', ' ')} = {shown}")
    if changes:
        by.did(session, "changed a user", detail=f"{user.name}: {', '.join(changes)}")
    return ", ".join(changes)


def set_password(session: Session, user: User, password_hash: str | None) -> None:
    """Store or clear a password, which ends the user's sign-ins and links."""
    require_local(user)
    user.password_hash = password_hash
    credentials.end_all(session, user, *credentials.IN_BROWSERS)
    passwords.forget_attempts(session, user.name)


def reset_password(session: Session, user: User, password_hash: str | None, by: Actor) -> int:
    """Replace or clear someone's password, and return how many of their tokens were ended.

    The tokens end because whoever knew the old password may have made them.
    """
    ended = credentials.end_all(session, user, *credentials.TOKENS) if user.password_hash else 0
    set_password(session, user, password_hash)
    action = "set a password" if password_hash else "cleared a password"
    by.did(session, action, detail=f"{user.name}; tokens ended: {ended}")
    return ended


def require_local(user: User) -> None:
    """Refuse a password or token for a user of single sign-on, since it would still work after they had left."""
    if user.subject:
        raise ScreeningError(f"{user.name} uses single sign-on, and so has no password or token here.")


def first_sign_in(store: Store) -> str | None:
    """Return the path of a link for the first administrator, or None once an administrator can sign in."""
    with store.write() as session:
        administrators = ensure_administrator(session)
        if not administrators or any(user.password_hash or user.subject for user in administrators):
            return None
        return credentials.issue_link(session, administrators[0])


def ensure_administrator(session: Session) -> list[User]:
    """Return the administrators. If there has never been one, make the first."""
    lock_names(session, "users")
    if not session.scalar(
        select(User.id).where((User.role == Role.ADMINISTRATOR) | (User.name == FIRST_ADMINISTRATOR))
    ):
        add_user(session, FIRST_ADMINISTRATOR, "Administrator", Role.ADMINISTRATOR)
    return _administrators(session)


def _administrators(session: Session) -> list[User]:
    """Return the users who can manage users: the enabled administrators of every site."""
    return list(
        session.scalars(select(User).filter_by(role=Role.ADMINISTRATOR, disabled=False, sites=None).order_by(User.id))
    )


def _dependable(administrators: list[User]) -> list[User]:
    """Return the administrators who are surest to be able to sign in.

    A local account may have no password yet. A user of single sign-on may have left the provider's group, which the
    service cannot learn by itself.
    """
    local = [user for user in administrators if not user.subject]
    return [user for user in local if user.password_hash] or local or administrators


def _checked_full_name(full_name: str) -> str:
    full_name = " ".join(full_name.split())
    if not 0 < len(full_name) <= LONGEST_FULL_NAME or NOT_IN_FULL_NAME.search(full_name):
        raise ScreeningError(f"A full name is 1 to {LONGEST_FULL_NAME} characters, without \\, ^ or =.")
    return full_name
