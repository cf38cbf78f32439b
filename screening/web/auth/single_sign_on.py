"""Signing in through the hospital's OpenID Connect provider: the authorization code flow, with PKCE."""

import hmac
import logging
from collections.abc import Mapping
from typing import Any

import httpx2
from authlib.integrations.starlette_client import OAuth, OAuthError, StarletteOAuth2App
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.middleware.sessions import SessionMiddleware

from screening.network.tls import client_context
from screening.settings import Settings
from screening.store import audit
from screening.store.terms import now
from screening.web.address import public_url
from screening.web.auth import provided_users
from screening.web.auth.current_user import address_of, store_of
from screening.web.auth.sign_in import admit, sign_in_form

log = logging.getLogger(__name__)
router = APIRouter(prefix="/single-sign-on")

SECONDS_AT_THE_PROVIDER = 900
TIMEOUT_SECONDS = 10
# A token's times are whole seconds, and may come from two of the provider's servers.
ROUNDING_SECONDS = 5


def connect(app: FastAPI, settings: Settings) -> None:
    """Give the application its provider, if one is set. Nothing is fetched until someone signs in."""
    app.state.provider = None
    if not (settings.oidc_issuer and settings.oidc_client_secret):
        return
    app.state.provider = OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *settings.oidc_scopes])),
            "code_challenge_method": "S256",
            "verify": client_context(settings),
            "timeout": TIMEOUT_SECONDS,
        },
    )
    # This cookie holds the state and nonce meanwhile. Its key is derived, so that every web process has the same.
    app.add_middleware(
        SessionMiddleware,
        secret_key=hmac.digest(settings.oidc_client_secret.encode(), b"single sign-on", "sha256").hex(),
        session_cookie="screening-single-sign-on",
        path=router.prefix,
        max_age=SECONDS_AT_THE_PROVIDER,
        https_only=settings.web_is_https,
    )


@router.get("")
async def go_to_provider(request: Request, then: str = "/") -> Response:
    """Send the browser to the provider, which must ask who is there.

    The provider's own session outlasts ours, so at a shared computer it may belong to the person who came before.
    """
    provider, back = _provider(request), await run_in_threadpool(_return_address, request)
    request.session.update(then=then[:1000], left_at=now().timestamp())
    try:
        # `max_age` obliges the provider to say when the user signed in. It allows time for a second factor.
        return await provider.authorize_redirect(request, back, prompt="login", max_age=SECONDS_AT_THE_PROVIDER)
    except (OAuthError, httpx2.HTTPError, ValueError) as error:
        return _failed(request, error, then)


@router.get("/return")
async def return_from_provider(request: Request) -> Response:
    provider = _provider(request)
    then, left_at = request.session.pop("then", "/"), request.session.pop("left_at", 0)
    try:
        token = await provider.authorize_access_token(request)
        claims = dict(token["userinfo"])
        if not _was_asked(claims, seconds_away=now().timestamp() - left_at):
            raise OAuthError("the provider did not ask the user to sign in")
        # Some providers keep the profile and the groups out of the ID token.
        if store_of(request).settings.oidc_groups_claim not in claims:
            claims = dict(await provider.userinfo(token=token)) | claims
    except (OAuthError, httpx2.HTTPError, KeyError, ValueError) as error:
        return _failed(request, error, then)
    return await run_in_threadpool(_sign_in, request, claims, then)


def _was_asked(claims: Mapping[str, Any], seconds_away: float) -> bool:
    """Return whether the user signed in at the provider on this trip. Anyone can take `prompt` out of the address.

    Both times are the provider's, so its clock need not agree with ours. A provider that gives no time is believed.
    """
    return bool(claims["iat"] - claims.get("auth_time", claims["iat"]) <= seconds_away + ROUNDING_SECONDS)


def _sign_in(request: Request, claims: Mapping[str, Any], then: str) -> Response:
    store, name = store_of(request), provided_users.name_in(claims)
    with store.write() as session:
        user = provided_users.user_for(session, store.settings, claims)
        if user and not user.disabled:
            return admit(request, session, user, "signed in by single sign-on", then)
        why = "disabled here" if user else "in no group that gives access"
        claimed = "" if user else provided_users.describe_groups(store.settings, claims)
        who = audit.Actor(user.name if user else audit.UNKNOWN, address_of(request))
        who.did(session, "failed to sign in", detail=f"{name} is {why}. {claimed}".strip())
    if claimed:
        log.warning("Single sign-on refused someone who is in none of oidc_groups. %s", claimed)
    return sign_in_form(request, 403, f"Your account is {why}. Ask your administrator.", then)


def _failed(request: Request, error: Exception, then: str) -> Response:
    log.warning("Single sign-on failed: %s", repr(error.error)[:60] if isinstance(error, OAuthError) else type(error))
    if isinstance(error, OAuthError):
        return sign_in_form(request, 401, "Single sign-on was refused, cancelled or took too long. Try again.", then)
    return sign_in_form(request, 502, "The single sign-on provider is not answering as it should. Try again.", then)


def _provider(request: Request) -> StarletteOAuth2App:
    provider: StarletteOAuth2App | None = request.app.state.provider
    if provider is None:
        raise HTTPException(404, "Single sign-on is not set up here.")
    return provider


def _return_address(request: Request) -> str:
    with store_of(request).read() as session:
        return f"{public_url(session, store_of(request).settings)}{router.prefix}/return"
