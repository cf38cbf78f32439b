"""Finding out who sent a request. A route limits who may call it by taking one of the types at the end of this file."""

import hmac
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBasic, HTTPBasicCredentials, HTTPBearer
from sqlalchemy.orm import Session

from screening.store import audit
from screening.store.access_tables import Credential, CredentialKind, User
from screening.store.audit import LISTED, Actor
from screening.store.database import Store
from screening.store.order_tables import Order
from screening.store.patient_tables import Camera, Patient
from screening.store.programme_tables import SecondReading
from screening.store.tables import FollowUp, Photograph, Study
from screening.store.terms import Role
from screening.store.visibility import limit_to
from screening.web.auth import credentials
from screening.web.rows import not_found
from screening.web.versions import version_of

COOKIE = "screening"
SAFE_METHODS = ("GET", "HEAD")

ADMINISTRATORS = frozenset({Role.ADMINISTRATOR})
READERS = ADMINISTRATORS | {Role.READER}
FRONT_DESK = READERS | {Role.FRONT_DESK}
PHOTOGRAPHERS = READERS | {Role.PHOTOGRAPHER}
HOMES = {Role.FRONT_DESK: "/actions", Role.PHOTOGRAPHER: "/camera"}
# The rows that a route's path can name.
NAMED_ROWS = {
    "study_id": Study,
    "photograph_id": Photograph,
    "follow_up_id": FollowUp,
    "person_id": Patient,
    "reading_id": SecondReading,
    "camera_id": Camera,
    "order_id": Order,
}
# A client that waits to be asked for a password sends none unless Basic is offered.
SENDERS_CHALLENGE = 'Basic realm="Glaucoma screening", Bearer'

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Basic = Annotated[HTTPBasicCredentials | None, Depends(HTTPBasic(auto_error=False))]


@dataclass(frozen=True)
class CurrentUser:
    """The current user of a request, and the credential that identified them."""

    request: Request
    credential: Credential
    secret: str

    @property
    def user(self) -> User:
        return self.credential.user

    @property
    def actor(self) -> Actor:
        return Actor(self.user.name, address_of(self.request))

    @property
    def store(self) -> Store:
        return store_of(self.request)

    @property
    def is_administrator(self) -> bool:
        return self.user.role in ADMINISTRATORS

    @property
    def is_reader(self) -> bool:
        return self.user.role in READERS

    @property
    def is_front_desk(self) -> bool:
        return self.user.role in FRONT_DESK

    @property
    def is_photographer(self) -> bool:
        return self.user.role in PHOTOGRAPHERS

    @property
    def sites(self) -> frozenset[str] | None:
        """The sites of both the user and their token, or None for every site."""
        limits = [frozenset(names) for names in (self.user.sites, self.credential.sites) if names]
        return frozenset.intersection(*limits) if limits else None

    @property
    def own_sites(self) -> list[str]:
        """The sites in the settings that they belong to."""
        return [name for name in self.store.settings.site_names if self.sites is None or name in self.sites]

    def site_named(self, name: str) -> str:
        """Give the site that a request names, if it is theirs. It may name none if they have only one."""
        if name in self.own_sites or (not name and len(self.own_sites) == 1):
            return name or self.own_sites[0]
        raise HTTPException(422, f"Name one of your sites: {', '.join(self.own_sites) or 'you have none'}.")

    @property
    def runs_the_service(self) -> bool:
        """Whether they are an administrator of every site."""
        return self.is_administrator and self.sites is None

    @property
    def home(self) -> str:
        """The page where this role's work starts."""
        return HOMES.get(self.user.role, "/")

    @property
    def csrf(self) -> str:
        return hmac.digest(self.secret.encode(), b"csrf", "sha256").hex()

    @property
    def access(self) -> str:
        """A digest of the role and sites, by which an open page notices that they have changed."""
        return version_of(self.user.role, self.user.sites)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Open a session that finds only the rows of the user's sites. Whatever they are shown must be read in one."""
        with self.store.read() as session:
            limit_to(session, self.sites)
            yield session

    def did(self, session: Session, action: str, study_id: int | None = None, detail: str = "") -> None:
        """Audit a change in the transaction that makes it."""
        self.actor.did(session, action, study_id, detail)

    def audit(self, action: str, study_id: int | None = None, detail: str = "") -> None:
        """Audit something in a transaction of its own."""
        audit_once(self.store, self.actor, action, study_id, detail)

    def audit_patient(self, person_id: int, study_ids: Iterable[int]) -> None:
        """Audit the opening of a patient's record, under each of the studies that it shows."""
        detail = audit.name_records(person_id)
        with self.store.write() as session:
            if not audit.is_repeat(session, self.actor, audit.OPENED_A_RECORD, detail=detail):
                audit.cover(session, self.actor.did(session, audit.OPENED_A_RECORD, detail=detail), set(study_ids))

    def audit_list(self, study_ids: Iterable[int], action: str = LISTED) -> None:
        """Audit the studies that a list shows, apart from those that one showed lately."""
        with self.store.read() as session:
            new = audit.not_listed_lately(session, self.actor, set(study_ids))
        if new:
            with self.store.write() as session:
                detail = f"{'Studies' if new[1:] else 'Study'} {', '.join(map(str, new))}"
                audit.cover(session, self.actor.did(session, action, detail=detail), new)


def audit_once(store: Store, actor: Actor, action: str, study_id: int | None = None, detail: str = "") -> None:
    """Write an entry, unless it repeats one from a moment ago."""
    with store.read() as session:
        if audit.is_repeat(session, actor, action, study_id, detail):
            return
    with store.write() as session:
        actor.did(session, action, study_id, detail)


def store_of(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


async def _identify(
    request: Request, secret: str | None, *kinds: CredentialKind, challenge: str = "Bearer"
) -> CurrentUser:
    def look_up() -> Credential | None:
        with store_of(request).read() as session:
            return credentials.find(session, secret or "", *kinds)

    if not secret or not (credential := await run_in_threadpool(look_up)):
        raise HTTPException(401, "Sign in, or send an API token.", {"WWW-Authenticate": challenge})
    request.state.current_user = current_user = CurrentUser(request, credential, secret)
    return current_user


async def _signed_in(request: Request) -> CurrentUser:
    current_user = await _identify(request, request.cookies.get(COOKIE), CredentialKind.SIGN_IN)
    if request.method not in SAFE_METHODS:
        sent = request.headers.get("X-CSRF-Token") or (await request.form()).get("csrf")
        if not hmac.compare_digest(str(sent).encode(), current_user.csrf.encode()):
            raise HTTPException(403, "The page is out of date. Reload it and try again.")
    return current_user


async def _caller(request: Request, bearer: Bearer) -> CurrentUser:
    """Identify the user by their sign-in or, in the API only, by a token."""
    if bearer and request.url.path.startswith("/api/"):
        return await _identify(request, bearer.credentials, CredentialKind.TOKEN)
    return await _signed_in(request)


async def _sender(request: Request, bearer: Bearer, basic: Basic) -> CurrentUser:
    """Identify the user by a token. It may come as a password, since some DICOMweb clients can send nothing else."""
    secret = bearer.credentials if bearer else basic.password if basic else None
    return await _identify(request, secret, *credentials.TOKENS, challenge=SENDERS_CHALLENGE)


def _require_own_rows(current_user: CurrentUser) -> None:
    """Answer 404 if the path names another site's row.

    A transaction that writes can see every site, so this check is what keeps a user from changing that row.
    """
    for parameter, text in current_user.request.path_params.items():
        if table := NAMED_ROWS.get(parameter):
            number = int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None
            with current_user.read() as session:
                if number and session.get(table, number):
                    continue
            current_user.audit(
                audit.REFUSED, detail=f"{current_user.request.method} {current_user.request.url.path[:200]}"
            )
            raise not_found(table, text)


def _only(
    roles: frozenset[Role], refusal: str, identify: Callable[..., Awaitable[CurrentUser]] = _caller
) -> Callable[[CurrentUser], Awaitable[CurrentUser]]:
    async def admit(current_user: Annotated[CurrentUser, Depends(identify)]) -> CurrentUser:
        if current_user.user.role not in roles:
            raise HTTPException(403, refusal)
        if current_user.sites is not None:
            await run_in_threadpool(_require_own_rows, current_user)
        return current_user

    return admit


# Any role may call a route that takes this, so such a route must show nothing about a patient.
SignedIn = Annotated[CurrentUser, Depends(_signed_in)]
# A route that takes this must show no risk grade, because a photographer is never shown one.
Photographer = Annotated[CurrentUser, Depends(_only(PHOTOGRAPHERS, "This is for photographers and readers."))]
Sender = Annotated[CurrentUser, Depends(_only(PHOTOGRAPHERS, "This is for photographers and readers.", _sender))]
FrontDesk = Annotated[CurrentUser, Depends(_only(FRONT_DESK, "This is for the front desk and readers."))]
Reader = Annotated[CurrentUser, Depends(_only(READERS, "This is for readers."))]
Administrator = Annotated[CurrentUser, Depends(_only(ADMINISTRATORS, "This is for administrators."))]


async def _service_administrator(current_user: Administrator) -> CurrentUser:
    if not current_user.runs_the_service:
        raise HTTPException(403, "This is for administrators of every site.")
    return current_user


ServiceAdministrator = Annotated[CurrentUser, Depends(_service_administrator)]
