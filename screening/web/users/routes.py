"""The list of users, each user's page, and the list of tokens. A new link or token is shown once, in the answer."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse
from pydantic import Field
from sqlalchemy.orm import Session

from screening.errors import ScreeningError, StaleError, UnavailableError
from screening.store.access_tables import CredentialKind, User
from screening.store.database import lock_names
from screening.store.terms import Role
from screening.web.address import public_url
from screening.web.auth import accounts, credentials, tokens
from screening.web.auth.current_user import CurrentUser, ServiceAdministrator
from screening.web.auth.sign_in import TextField
from screening.web.fields import Id, Line
from screening.web.rendering import render
from screening.web.versions import Version, require_version, version_of

router = APIRouter()
Checkbox = Annotated[bool, Form()]
Checkboxes = Annotated[tuple[Line, ...], Form()]


@router.get("/users")
def users_page(current_user: ServiceAdministrator) -> Response:
    return _users(current_user)


@router.post("/users")
def add_user(
    current_user: ServiceAdministrator,
    role: Annotated[Role, Form()],
    name: TextField = "",
    full_name: TextField = "",
    sites: Checkboxes = (),
    every_site: Checkbox = False,
) -> Response:
    try:
        chosen = accounts.chosen_sites(current_user.store.settings, sites, every_site)
        with current_user.store.write() as session:
            user = accounts.add_user(session, name, full_name, role, current_user.actor, chosen)
            link = public_url(session, current_user.store.settings) + credentials.issue_link(session, user)
    except UnavailableError:
        raise
    except ScreeningError as error:
        return _users(current_user, 422, error=error, typed={"name": name, "full_name": full_name, "role": role})
    return _users(current_user, link=link, link_for=user.name)


@router.get("/users/{name}")
def user_page(current_user: ServiceAdministrator, name: Line) -> Response:
    return _user(current_user, name)


@router.post("/users/{name}")
def change_user(
    current_user: ServiceAdministrator,
    name: Line,
    full_name: TextField = "",
    role: Annotated[Role | None, Form()] = None,
    sites: Checkboxes = (),
    every_site: Checkbox = False,
    disabled: Checkbox = False,
    version: Version = "",
) -> Response:
    """Save a user's form, which has no name, role or sites if the provider gives those."""
    try:
        wanted: dict[str, Any] = {"disabled": disabled}
        if role:
            chosen = accounts.chosen_sites(current_user.store.settings, sites, every_site)
            wanted |= {"full_name": full_name, "role": role, "sites": chosen}
        with current_user.store.write() as session:
            require_version(version, _details_version(_locked_user(session, name)), "This user")
            accounts.change_user(session, name, current_user.actor, **wanted)
    except UnavailableError:
        raise
    except ScreeningError as error:
        return _user(current_user, name, 409 if isinstance(error, StaleError) else 422, error=error)
    return RedirectResponse("/" if name == current_user.user.name else "/users", 303)


@router.post("/users/{name}/link")
def reset_password(current_user: ServiceAdministrator, name: Line, version: Version = "") -> Response:
    with current_user.store.write() as session:
        user = _locked_user(session, name)
        if user.id == current_user.user.id:
            raise ScreeningError("Change your own password on your account page.")
        if version != _secrets_version(session, user):
            raise StaleError(
                f"{user.name} has had a new link, password or token since the page was opened, so no link was made. "
                "To make one, open their page again."
            )
        accounts.reset_password(session, user, None, current_user.actor)
        link = public_url(session, current_user.store.settings) + credentials.issue_link(session, user)
    return _users(current_user, link=link, link_for=user.name)


@router.get("/tokens")
def tokens_page(current_user: ServiceAdministrator) -> Response:
    return _tokens(current_user)


@router.post("/tokens")
def add_token(
    current_user: ServiceAdministrator,
    user: TextField,
    label: TextField = "",
    days: Annotated[Annotated[int, Field(ge=1, le=36500)] | None, Form()] = None,
    send_only: Checkbox = False,
    site: TextField = "",
    version: Version = "",
) -> Response:
    sites = accounts.chosen_sites(current_user.store.settings, [site], every=False) if site else None
    with current_user.store.write() as session:
        holder = _locked_user(session, user)
        if version != version_of(tokens.last_number(session)):
            raise StaleError(
                "A token has been added since the page was opened, so no other was added. "
                "Open the list of tokens again to see it."
            )
        secret = tokens.add_token(session, holder, current_user.actor, label, days, send_only, sites)
    return _tokens(current_user, secret=secret)


@router.post("/tokens/{number}/revoke")
def revoke_token(current_user: ServiceAdministrator, number: Id) -> Response:
    with current_user.store.write() as session:
        tokens.revoke_token(session, number, current_user.actor)
    return RedirectResponse("/tokens", 303)


def _locked_user(session: Session, name: str) -> User:
    lock_names(session, "users")
    return accounts.find_user(session, name)


def _details_version(user: User) -> str:
    return version_of(user.full_name, user.role, user.sites, user.disabled)


def _secrets_version(session: Session, user: User) -> str:
    """Return the version of all that a new link would end, apart from sign-ins."""
    return version_of(user.password_hash, credentials.digests(session, user, CredentialKind.LINK, *credentials.TOKENS))


def _users(current_user: CurrentUser, status: int = 200, **shown: Any) -> Response:
    with current_user.store.read() as session:
        users = [(user, accounts.state_of(user)) for user in accounts.all_users(session)]
    return render(current_user.request, "users.html", status, users=users, **shown)


def _user(current_user: CurrentUser, name: str, status: int = 200, **shown: Any) -> Response:
    with current_user.store.read() as session:
        user = accounts.find_user(session, name)
        theirs = [token for token in tokens.current_tokens(session) if token.user_id == user.id]
        versions = {"details": _details_version(user), "secrets": _secrets_version(session, user)}
    return render(current_user.request, "user.html", status, user=user, tokens=theirs, versions=versions, **shown)


def _tokens(current_user: CurrentUser, **shown: Any) -> Response:
    with current_user.store.read() as session:
        holders = [user for user in accounts.all_users(session) if not user.disabled and not user.subject]
        current, shown["version"] = tokens.current_tokens(session), version_of(tokens.last_number(session))
    return render(current_user.request, "tokens.html", tokens=current, holders=holders, uses=tokens.USES, **shown)
