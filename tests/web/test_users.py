"""The pages for users and tokens, in a browser."""

import re

from playwright.sync_api import expect

from screening.settings.sites import Site
from tests.support.web import PASSWORD, audited, link_for, signed_in, stranger, with_password

expect.set_options(timeout=30_000)


def opened(client, path, form=0):
    """The hidden fields of one of a page's forms, as they are when it is opened."""
    return {"csrf": client.csrf, "version": re.findall(r'name="version" value="(\w+)"', client.get(path).text)[form]}


def test_an_administrator_adds_a_user_who_chooses_a_password(site, page):
    page.goto(link_for(site, "boss", "administrator"))
    page.get_by_role("link", name="Users").click()
    page.get_by_label("Full name").fill("<b>Pat</b> Desk")
    page.get_by_label("User name").fill("two words")
    page.get_by_label("Role").select_option("Front desk")
    page.get_by_role("button", name="Add the user").click()
    expect(page.get_by_role("alert")).to_contain_text("no spaces")
    page.get_by_label("User name").fill("pat")
    page.get_by_role("button", name="Add the user").dblclick()
    page.goto(page.locator(".secret").inner_text())
    for box in page.get_by_label("New password").all():
        box.fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="<b>Pat</b> Desk")).to_be_visible()
    assert page.url.startswith(f"{site.url}/actions")
    assert ("boss", "added a user", "pat, front-desk") in audited(site.store)


def test_users_are_changed_but_the_last_administrator_stays(site, page):
    reader = signed_in(site)
    page.goto(link_for(site, "boss", "administrator"))
    page.goto("/users/boss")
    page.get_by_label("Role").select_option("Reader")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("last administrator")
    page.goto("/users/reader")
    page.get_by_label("Disabled").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name="Sample Reader")).to_contain_text("Disabled")
    assert reader.get("/api/studies").status_code == 401


def test_with_several_sites_a_user_must_be_given_some(clinic, site):
    clinic.configure(sites=(Site(name="north"), Site(name="south")))
    boss = signed_in(site, "boss", "administrator")
    form = {"csrf": boss.csrf, "name": "pat", "full_name": "Pat", "role": "reader"}
    for fault in ({}, {"sites": "north", "every_site": "true"}, {"sites": "west"}):
        assert boss.post("/users", data=form | fault).status_code == 422
    assert "north, south" in boss.post("/users", data=form | {"sites": ["south", "north"]}).text
    boss.post("/users/pat", data=form | opened(boss, "/users/pat") | {"sites": "south"})
    assert audited(site.store)[-1] == ("boss", "changed a user", "pat: sites = south")
    assert (
        "does not belong" in boss.post("/tokens", data=opened(boss, "/tokens") | {"user": "pat", "site": "north"}).text
    )
    narrowed = form | opened(boss, "/users/boss") | {"role": "administrator", "sites": "south"}
    assert "last administrator" in boss.post("/users/boss", data=narrowed).text


def test_a_token_is_shown_once_and_can_be_revoked(site, page):
    page.goto(link_for(site, "boss", "administrator"))
    page.goto("/tokens")
    page.get_by_label("What it is for").fill("Monthly report")
    page.get_by_role("button", name="Add the token").dblclick()
    secret = page.locator(".secret").inner_text()
    program = stranger(site, headers={"Authorization": f"Bearer {secret}"})
    assert program.get("/api/studies").status_code == 200
    page.goto("/tokens")
    assert secret not in page.content()
    page.get_by_text("Revoke…").click()
    page.get_by_role("button", name="Revoke the token").click()
    expect(page.get_by_text("No tokens")).to_be_visible()
    assert program.get("/api/studies").status_code == 401


def test_a_form_that_was_opened_before_a_user_was_disabled_does_not_enable_them(either_site):
    signed_in(either_site)
    boss, other = (signed_in(either_site, name, "administrator") for name in ("boss", "other"))
    form = opened(boss, "/users/reader") | {"full_name": "New Name", "role": "reader"}
    other.post("/users/reader", data=form | opened(other, "/users/reader") | {"disabled": "true"})
    refused = boss.post("/users/reader", data=form)
    assert (refused.status_code, 'value="true" checked' in refused.text) == (409, True)
    assert audited(either_site.store)[-1][0] == "other"


def test_a_reload_makes_no_second_link_and_keeps_the_password_that_was_chosen(site):
    with_password(site)
    boss = signed_in(site, "boss", "administrator")
    form = opened(boss, "/users/reader", form=1)
    link = re.search(r"/sign-in/\w+", boss.post("/users/reader/link", data=form).text)[0]
    assert boss.post("/users/reader/link", data=form).status_code == 409
    assert stranger(site).post(link, data={"password": PASSWORD, "again": PASSWORD}).status_code == 303
    assert boss.post("/users/reader/link", data=form).status_code == 409
    assert stranger(site).post("/sign-in", data={"name": "reader", "password": PASSWORD}).status_code == 303


def test_a_reload_makes_no_second_token_even_once_the_first_is_revoked(site):
    boss = signed_in(site, "boss", "administrator")
    form = opened(boss, "/tokens") | {"user": "boss", "label": "Report"}
    revoke = re.search(r"/tokens/\d+/revoke", boss.post("/tokens", data=form).text)[0]
    assert boss.post("/tokens", data=form).status_code == 409
    boss.post(revoke, data=form)
    assert boss.post("/tokens", data=form).status_code == 409
    assert "No tokens" in boss.get("/tokens").text


def test_an_administrator_with_no_password_yet_does_not_replace_the_last_one(site):
    with_password(site, "boss", "administrator")
    link_for(site, "new", "administrator", kind="link")
    boss = signed_in(site, "boss", "administrator")
    form = opened(boss, "/users/boss") | {"disabled": "true"}
    assert "last administrator" in boss.post("/users/boss", data=form).text
    with_password(site, "new")
    assert boss.post("/users/boss", data=form).status_code == 303


def test_a_demoted_readers_page_leaves_the_screen(site, page):
    page.goto(link_for(site))
    expect(page.get_by_role("link", name="Worklist")).to_be_visible()
    boss = signed_in(site, "boss", "administrator")
    boss.post("/users/reader", data=opened(boss, "/users/reader") | {"full_name": "Pat", "role": "photographer"})
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("link", name="Worklist")).to_have_count(0)


def test_a_page_whose_sign_in_ends_does_not_cancel_a_slow_way_out(site, page):
    page.goto(link_for(site, "pat", "photographer"))
    held = []
    page.route("**/health", lambda route: held.append(route))
    with page.expect_request("**/health"):
        page.evaluate("location.assign('/health')")
    with_password(site, "pat", "photographer")
    for _ in range(2):  # The camera's page asks again only after it has acted on the first answer.
        page.wait_for_event(
            "response", lambda response: "/sign-in" in response.url and response.request.resource_type == "fetch"
        )
    held[0].continue_()
    expect(page).to_have_url(re.compile("/health$"))
