"""Single sign-on, against an OpenID Connect provider on loopback."""

import time

import httpx2
import pytest
from playwright.sync_api import expect

from screening.errors import ScreeningError
from screening.settings import Settings
from screening.settings.access import OidcGroup
from screening.settings.sites import Site
from screening.store.audit import THE_SERVICE
from screening.web.auth import accounts, provided_users, single_sign_on, tokens
from screening.web.server import WebServer
from tests.support.openid import OpenIdProvider
from tests.support.programs import free_port, wait_until
from tests.support.web import audited, serving, stranger, with_password

GROUPS = (
    OidcGroup(name="graders", role="reader"),
    OidcGroup(name="admins", role="administrator"),
    OidcGroup(name="desk", role="front-desk"),
    OidcGroup(name="north graders", role="reader", sites=("north",)),
    OidcGroup(name="south graders", role="reader", sites=("south",)),
)
SITES = Site(name="north"), Site(name="south")


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with OpenIdProvider(tmp_path_factory.mktemp("provider")) as provider:
        yield provider


@pytest.fixture
def site(clinic, provider):
    clinic.configure(**provider.settings, oidc_groups=GROUPS, sites=SITES)
    with WebServer(clinic.store) as site:
        yield site


def way_back(client, provider, subject, then="/account"):
    """The address to which the provider sends the browser once `subject` has signed in there."""
    there = client.get("/single-sign-on", params={"then": then}).headers["Location"]
    with stranger(provider) as visit:
        form = visit.get(there).headers["Location"]
        return visit.get(visit.post(form, data={"account": subject}).headers["Location"]).headers["Location"]


def sign_in(site, provider, subject):
    client = stranger(site)
    return client, client.get(way_back(client, provider, subject), follow_redirects=True)


def test_a_reader_signs_in_through_the_provider_in_a_browser(site, provider, chromium):
    provider.enrol("1", "graders", preferred_username="JDoe")
    with chromium.new_context(base_url=site.url) as context:
        page = context.new_page()
        page.goto("/?grade=high")
        page.get_by_role("link", name="Use single sign-on").click()
        page.get_by_label("Account").fill("1")
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="Dr J. Doe")).to_be_visible(timeout=30_000)
        assert page.url == f"{site.url}/?grade=high"
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("link", name="Glaucoma screening").click()
        page.get_by_role("link", name="Use single sign-on").click()
        expect(page.get_by_label("Account")).to_be_visible(timeout=30_000)
    assert ("jdoe", "signed in by single sign-on", "") in audited(site.store)


def test_the_role_follows_the_groups_at_each_sign_in(site, provider):
    provider.enrol("2", "desk", "graders", "unrelated")
    first, _ = sign_in(site, provider, "2")
    assert first.get("/api/studies").status_code == 200
    provider.enrol("2", "desk")
    assert "front desk" in sign_in(site, provider, "2")[1].text
    assert first.get("/api/studies").status_code == 403
    provider.enrol("2", "unrelated")
    assert "in no group" in sign_in(site, provider, "2")[1].text
    assert first.get("/api/studies").status_code == 401


@pytest.mark.parametrize(
    ("groups", "sites"),
    [
        (["north graders", "desk"], ("north",)),
        (["south graders", "north graders"], ("north", "south")),
        (["north graders", "graders"], None),
    ],
)
def test_the_groups_that_give_the_role_give_the_sites(site, provider, groups, sites):
    provider.enrol("5", *groups)
    sign_in(site, provider, "5")
    with site.store.read() as session:
        assert accounts.find_user(session, "5").sites == sites


def test_a_providers_user_never_becomes_a_local_one_nor_gets_a_way_round_the_provider(site, provider):
    with_password(site, "boss", "administrator")
    provider.enrol("3", "graders", preferred_username="boss", name="Doe^Jane=")
    client, account = sign_in(site, provider, "3")
    assert ("<b>boss-2</b> (reader)" in account.text, "<b>Doe Jane</b>" in account.text) == (True, True)
    with site.store.write() as session:
        user = accounts.find_user(session, "boss-2")
        with pytest.raises(ScreeningError, match="single sign-on"):
            accounts.set_password(session, user, "a hash")
        with pytest.raises(ScreeningError, match="single sign-on"):
            tokens.add_token(session, user, THE_SERVICE, "", None, False)
        accounts.change_user(session, "boss-2", THE_SERVICE, disabled=True)
    assert client.get("/api/studies").status_code == 401
    assert "disabled here" in sign_in(site, provider, "3")[1].text


def test_the_way_back_works_once_and_only_in_the_browser_that_set_out(site, provider):
    provider.enrol("4", "graders")
    client = stranger(site)
    back = way_back(client, provider, "4", then="//elsewhere.example")
    assert stranger(site).get(back).status_code == 401
    assert client.get(back).headers["Location"] == "/"
    assert client.get(back).status_code == 401
    assert "cancelled" in client.get(way_back(client, provider, "")).text


def test_local_accounts_work_while_the_provider_is_away(clinic, provider):
    clinic.configure(
        **provider.settings | {"oidc_issuer": f"http://127.0.0.1:{free_port()}"}, oidc_groups=GROUPS, sites=SITES
    )
    with serving(clinic) as site:
        away = stranger(site).get("/single-sign-on")
    assert (away.status_code, "not answering" in away.text, 'name="password"' in away.text) == (502, True, True)


def test_the_next_person_cannot_take_the_question_out_of_the_address(site, provider, monkeypatch):
    monkeypatch.setattr(single_sign_on, "ROUNDING_SECONDS", 0)
    provider.enrol("6", "graders")
    browser = stranger(site, follow_redirects=True)
    browser.post(browser.get("/single-sign-on").url, data={"account": "6"})
    assert browser.get("/api/studies").status_code == 200
    signed_in_at = time.time()
    browser.cookies.delete("screening")
    wait_until(lambda: time.time() > signed_in_at + 2)
    there = httpx2.URL(browser.get("/single-sign-on", follow_redirects=False).headers["Location"])
    back = browser.get(there.copy_remove_param("prompt"))
    assert (back.status_code, browser.get("/api/studies").status_code) == (401, 401)


def test_an_administrator_who_may_have_left_the_provider_does_not_replace_the_last_local_one(site, provider):
    with_password(site, "boss", "administrator")
    provider.enrol("7", "admins")
    assert sign_in(site, provider, "7")[0].get("/users").status_code == 200
    with pytest.raises(ScreeningError, match="last administrator"), site.store.write() as session:
        accounts.change_user(session, "boss", THE_SERVICE, disabled=True)


def test_the_log_says_which_groups_were_claimed(site, provider, caplog):
    provider.enrol("8", "/graders", "5f1c2d3e-0000-4000-8000-000000000001")
    assert sign_in(site, provider, "8")[1].status_code == 403
    for text in (audited(site.store)[-1][2], caplog.text):
        assert "holds '/graders', '5f1c2d3e-0000-4000-8000-000000000001'" in text


@pytest.mark.parametrize(
    ("claims", "says"),
    [
        ({"_claim_names": {"groups": "src1"}}, "too many groups"),
        ({"sub": "1", "roles": ["graders"]}, "missing or empty. The provider sent these claims: roles, sub."),
        ({"groups": [str(number) for number in range(200)]}, "'29', and 170 more"),
    ],
)
def test_a_claim_that_cannot_match_is_explained(claims, says):
    assert says in provided_users.describe_groups(Settings(), claims)
