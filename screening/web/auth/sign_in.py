"""Signing in and out with a local account, and choosing a password."""

import re
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from screening.errors import ScreeningError, UnavailableError
from screening.store.access_tables import CredentialKind, User
from screening.store.audit import Actor
from screening.store.terms import now
from screening.web.auth import accounts, credentials, passwords
from screening.web.auth.current_user import COOKIE, SignedIn, address_of, store_of
from screening.web.fields import Line
from screening.web.rendering import render

router = APIRouter()
TextField = Annotated[Line, Form()]

SPENT_LINK = "That link has been used or has expired. Your administrator can make a new one."


@router.get("/sign-in")
def sign_in_page(request: Request, then: str = "/") -> Response:
    return sign_in_form(request, then=then)


@router.post("/sign-in")
def sign_in(
    request: Request, name: TextField = "", password: TextField = "", then: Annotated[str, Form()] = "/"
) -> Response:
    try:
        user = passwords.check_password(store_of(request), name, password, address_of(request))
    except (passwords.WrongPasswordError, passwords.TooManyAttemptsError) as error:
        status = 429 if isinstance(error, passwords.TooManyAttemptsError) else 401
        return sign_in_form(request, status, str(error), then, name)
    with store_of(request).write() as session:
        return admit(request, session, user, "signed in", then)


@router.get("/sign-in/{secret}")
def link_page(request: Request, secret: Line) -> Response:
    """Show the form behind a link. Opening it does not use the link up, since mail scanners open every link."""
    with store_of(request).write() as session:
        link = credentials.find(session, secret, CredentialKind.LINK, CredentialKind.DEMO)
        if link and link.kind is CredentialKind.DEMO:
            return admit(request, session, link.user, "signed in by link")
    return _link_form(request, link.user) if link else sign_in_form(request, 401, SPENT_LINK)


@router.post("/sign-in/{secret}")
def spend_link(request: Request, secret: Line, password: TextField = "", again: TextField = "") -> Response:
    with store_of(request).read() as session:
        link = credentials.find(session, secret, CredentialKind.LINK)
    if link is None:
        return sign_in_form(request, 401, SPENT_LINK)
    try:
        password_hash = _new_hash(password, again)
    except ScreeningError as error:
        return _link_form(request, link.user, 422, str(error))
    with store_of(request).write() as session:
        if not credentials.find(session, secret, CredentialKind.LINK) or not credentials.end(session, secret):
            return sign_in_form(request, 401, SPENT_LINK)
        user = session.get_one(User, link.user_id)
        accounts.set_password(session, user, password_hash)
        return admit(request, session, user, "chose a password")


@router.get("/signed-in")
def still_signed_in(current_user: SignedIn) -> dict[str, object]:
    """Tell an open page whose sign-in the browser now has, what that may see, and how long it will last."""
    ends = current_user.credential.expires_at
    return {
        "csrf": current_user.csrf,
        "access": current_user.access,
        "seconds": ends and (ends - now()).total_seconds(),
    }


@router.post("/sign-out")
def sign_out(current_user: SignedIn) -> Response:
    with current_user.store.write() as session:
        credentials.end(session, current_user.secret)
        current_user.did(session, "signed out")
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/account")
def account_page(current_user: SignedIn, changed: bool = False) -> Response:
    return render(current_user.request, "account.html", changed=changed, error=None, shortest=passwords.SHORTEST)


@router.post("/account")
def change_password(
    current_user: SignedIn, current: TextField = "", password: TextField = "", again: TextField = ""
) -> Response:
    try:
        password_hash = _new_hash(password, again)
        if current_user.user.password_hash:
            passwords.check_password(
                current_user.store, current_user.user.name, current, address_of(current_user.request)
            )
    except UnavailableError:
        raise
    except ScreeningError as error:
        return render(
            current_user.request, "account.html", 422, changed=False, error=error, shortest=passwords.SHORTEST
        )
    with current_user.store.write() as session:
        user = session.get_one(User, current_user.user.id)
        accounts.set_password(session, user, password_hash)
        return admit(current_user.request, session, user, "changed their password", "/account?changed=true")


def sign_in_form(request: Request, status: int = 200, error: str = "", then: str = "/", name: str = "") -> Response:
    return render(request, "sign_in.html", status, error=error, then=then, name=name)


def admit(request: Request, session: Session, user: User, action: str, then: str = "/") -> Response:
    """Start a sign-in in place of any that the browser had, and go on to `then` if that is one of our pages."""
    settings = store_of(request).settings
    credentials.end(session, request.cookies.get(COOKIE, ""))
    secret = credentials.issue(session, user, CredentialKind.SIGN_IN, timedelta(hours=settings.sign_in_hours))
    Actor(user.name, address_of(request)).did(session, action)
    is_ours = re.fullmatch(r"/(?!/)[!-\[\]-~]*", then)
    response = RedirectResponse(then if is_ours else "/", 303)
    response.set_cookie(COOKIE, secret, httponly=True, samesite="lax", secure=settings.web_is_https)
    return response


def _link_form(request: Request, user: User, status: int = 200, error: str = "") -> Response:
    return render(request, "link.html", status, user=user, error=error, shortest=passwords.SHORTEST)


def _new_hash(password: str, again: str) -> str:
    if password != again:
        raise ScreeningError("The two new passwords differ.")
    return passwords.hash_password(password)
