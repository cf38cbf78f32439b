"""The site on a real port, with clients and a real browser to use it."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.programs import require_program

AXE = Path(__file__).parents[2] / ".tools/axe/axe.min.js"
LAPTOP, TABLET, PHONE = {"width": 1366, "height": 768}, {"width": 820, "height": 1180}, {"width": 360, "height": 740}
PASSWORD = "a sample passphrase"


def _user(session, name, role):
    from sqlalchemy import select

    from screening.store.access_tables import User
    from screening.store.terms import Role
    from screening.web.auth.accounts import add_user

    known = session.scalar(select(User).filter_by(name=name))
    return known or add_user(session, name, f"Sample {name.capitalize()}", Role(role))


def token_for(store, name="reader", role="reader", kind="token"):
    from screening.store.access_tables import CredentialKind
    from screening.web.auth import credentials

    with store.write() as session:
        return credentials.issue(session, _user(session, name, role), CredentialKind(kind), None)


def link_for(site, name="reader", role="reader", kind="demo"):
    """By default the demo's kind of link, which signs in with no password."""
    from screening.store.access_tables import CredentialKind
    from screening.web.auth import credentials

    with site.store.write() as session:
        return site.url + credentials.issue_link(session, _user(session, name, role), CredentialKind(kind))


def belongs_to(site, name, role, *sites):
    with site.store.write() as session:
        _user(session, name, role).sites = sites


def with_password(site, name="reader", role="reader"):
    from screening.web.auth import accounts, passwords

    password_hash = passwords.hash_password(PASSWORD)
    with site.store.write() as session:
        accounts.set_password(session, _user(session, name, role), password_hash)


def audited(store):
    """The audit log, oldest first, as (user, action, detail)."""
    from sqlalchemy import select

    from screening.store.access_tables import AuditEntry

    with store.read() as session:
        entries = session.scalars(select(AuditEntry).order_by(AuditEntry.id))
        return [(entry.user, entry.action, entry.detail) for entry in entries]


def stranger(site, **options):
    """An HTTP client with no credentials. It keeps no connection open, so it need not be closed."""
    import httpx2

    usual = {"verify": False, "limits": httpx2.Limits(max_keepalive_connections=0)}
    return httpx2.Client(base_url=site.url, timeout=60, trust_env=False, **usual | options)


def signed_in(site, name="reader", role="reader"):
    """An HTTP client with a browser's cookie. Its `csrf` is the token that a page would send."""
    client = stranger(site)
    client.get(link_for(site, name, role))
    client.csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/account").text)[1]
    return client


def routes():
    """Every method and path that the site answers."""
    from fastapi.routing import iter_route_contexts

    from screening.settings import Settings
    from screening.web.app import create_app

    found = iter_route_contexts(create_app(SimpleNamespace(settings=Settings())).routes)
    return [(method, route.path) for route in found for method in (route.methods or set()) - {"HEAD"}]


def serving(clinic):
    from screening.web.server import WebServer

    clinic.configure(web_port=0)
    return WebServer(clinic.store)


@pytest.fixture(scope="session")
def first_app():
    from screening.settings import Settings
    from screening.web.app import create_app

    app = create_app(SimpleNamespace(settings=Settings()))
    yield app
    app.state.decoder.close()


@pytest.fixture
def warm_app(first_app, monkeypatch):
    """Lend new sites the routes, API description and decoding processes of one application.

    They hold nothing of a clinic's, and take longer to prepare than most tests take to run. Passwords get a
    cheaper hash for the same reason.
    """
    from argon2 import PasswordHasher

    from screening.web.app import create_app

    def create_warm_app(store):
        app = create_app(store)
        app.router.routes[:], app.openapi = first_app.routes, first_app.openapi
        app.state.decoder.run = first_app.state.decoder.run
        return app

    monkeypatch.setattr("screening.web.server.create_app", create_warm_app)
    monkeypatch.setattr("screening.web.auth.passwords._hasher", PasswordHasher(time_cost=1, memory_cost=4096))


@pytest.fixture
def site(clinic, warm_app):
    with serving(clinic) as site:
        yield site


@pytest.fixture
def either_site(either_clinic, warm_app):
    with serving(either_clinic) as site:
        yield site


@pytest.fixture(scope="session")
def chromium():
    """Chromium without its own windows and menus, which the full program draws again for every test."""
    from playwright.sync_api import sync_playwright

    program = require_program("chromium-headless-shell")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, chromium_sandbox=False)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium, site):
    """A laptop's browser tab. The test fails on a script's error, or on a request to anywhere but the site."""
    context = chromium.new_context(base_url=site.url, viewport=LAPTOP)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
    yield page
    context.close()
    assert not faults


def layout_faults(page, font):
    """What leaves its card or the screen, and which words are broken in two, when the page is set in `font`."""
    return page.evaluate(Path(__file__).with_name("layout_faults.js").read_text(), font)


def accessibility_faults(page):
    if not AXE.exists():
        pytest.skip("axe-core is missing. `make test` fetches it, if npm is installed.")
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
    return [(fault["id"], fault["impact"], fault["nodes"][0]["html"]) for fault in found]
