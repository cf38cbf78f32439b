"""Users of single sign-on: their names, and the role and sites that their groups give them."""

import re
from collections.abc import Mapping
from itertools import count
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.settings import Settings
from screening.settings.access import OidcGroup
from screening.store.access_tables import CredentialKind, User
from screening.store.audit import THE_SERVICE
from screening.store.database import lock_names
from screening.store.terms import Role
from screening.web.auth import accounts, credentials

WIDEST_FIRST = Role.ADMINISTRATOR, Role.READER, Role.FRONT_DESK, Role.PHOTOGRAPHER
LONGEST_STEM = 56
MOST_GROUPS_NAMED = 30


def user_for(session: Session, settings: Settings, claims: Mapping[str, Any]) -> User | None:
    """Add or update the user with these claims. Return None if none of their groups gives a role.

    Only the issuer and subject identify them: a name or an e-mail address may be one that anybody can choose.
    """
    lock_names(session, "users")
    subject = f"{claims['iss']} {claims['sub']}"
    user = session.scalar(select(User).filter_by(subject=subject))
    groups = _widest_groups(settings, claims)
    if not groups:
        if user:
            credentials.end_all(session, user, *CredentialKind)
        return None
    role, full_name = Role(groups[0].role), _full_name(claims)
    named = tuple(name for name in settings.site_names if any(name in group.sites for group in groups))
    sites = named if all(group.sites for group in groups) else None
    if user is None:
        user = accounts.add_user(session, _free_name(session, name_in(claims)), full_name, role, sites=sites)
        user.subject = subject
    accounts.update_user(session, user, THE_SERVICE, full_name=full_name, role=role, sites=sites)
    return user


def name_in(claims: Mapping[str, Any]) -> str:
    """Return the provider's name for the user, in the characters that a user name may have."""
    name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"]).lower()
    return re.sub(r"[^\w.@-]+", "-", name).lstrip(".@-")[:LONGEST_STEM] or "user"


def describe_groups(settings: Settings, claims: Mapping[str, Any]) -> str:
    """Say which groups the provider claimed, so that an administrator can see why none of them matched."""
    claim, groups = settings.oidc_groups_claim, _claimed_groups(settings, claims)
    if groups:
        named = ", ".join(repr(str(group)[:200]) for group in groups[:MOST_GROUPS_NAMED])
        more = f", and {len(groups) - MOST_GROUPS_NAMED} more" if groups[MOST_GROUPS_NAMED:] else ""
        return f"The claim '{claim}' holds {named}{more}. A name in oidc_groups must equal one of them exactly."
    if claim in claims.get("_claim_names", ()):
        return (
            f"The provider left out the claim '{claim}', because the user is in too many groups. "
            "Have it send only the groups that are assigned to this application, or use application roles."
        )
    return (
        f"The claim '{claim}' is missing or empty. The provider sent these claims: {', '.join(sorted(claims))[:500]}."
    )


def _claimed_groups(settings: Settings, claims: Mapping[str, Any]) -> list[Any]:
    claimed = claims.get(settings.oidc_groups_claim) or []
    return claimed if isinstance(claimed, list) else [claimed]


def _widest_groups(settings: Settings, claims: Mapping[str, Any]) -> list[OidcGroup]:
    """Return the user's groups that give their widest role.

    Only these give sites. Otherwise a reader at one site who is on the front desk at another could read at both.
    """
    claimed = _claimed_groups(settings, claims)
    theirs = [group for group in settings.oidc_groups if group.name in claimed]
    widest = next((role for role in WIDEST_FIRST if any(group.role == role for group in theirs)), None)
    return [group for group in theirs if group.role == widest]


def _free_name(session: Session, stem: str) -> str:
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not session.scalar(select(User.id).filter_by(name=name)))


def _full_name(claims: Mapping[str, Any]) -> str:
    name = " ".join(accounts.NOT_IN_FULL_NAME.sub(" ", str(claims.get("name") or "")).split())
    return name[: accounts.LONGEST_FULL_NAME].strip() or name_in(claims)
