import logging
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from screening.errors import ScreeningError
from screening.store.access_tables import Credential, FailedSignIn, User
from screening.store.terms import now
from screening.web.server import WebServer
from tests.support.dicom import encode, two_eyes
from tests.support.web import (
    PASSWORD,
    audited,
    link_for,
    routes,
    signed_in,
    stranger,
    token_for,
    with_password,
)

OPEN_TO_ALL = {"/sign-in", "/sign-in/{secret}", "/health", "/ready", "/metrics", "/api/docs", "/api/openapi.json"}
OPEN_TO_ALL |= {"/single-sign-on", "/single-sign-on/return"}
NEW_PASSWORD = {"password": PASSWORD, "again": PASSWORD}


def sign_in(client, name="reader", password=PASSWORD, **more):
    return client.post("/sign-in", data={"name": name, "password": password, **more})


def change(site, statement):
    with site.store.write() as session:
        session.execute(statement)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("headers", [{}, bearer("wrong"), {"Cookie": "screening=wrong"}])
def test_every_route_is_closed_to_a_stranger(clinic, site, headers):
    clinic.screen(*two_eyes(400))
    closed = [(method, re.sub(r"{\w+}", "1", path)) for method, path in routes() if path not in OPEN_TO_ALL]
    assert len(closed) > 20
    with stranger(site, headers=headers) as client:
        for method, path in closed:
            response = client.request(method, path)
            if path.startswith(("/api", "/dicom-web")):
                assert response.status_code == 401, path
            else:
                assert response.headers["Location"].startswith("/sign-in"), path
        for path in OPEN_TO_ALL:
            assert "SAMPLE-1" not in client.get(path).text


def test_every_change_needs_the_pages_own_token(clinic, site):
    clinic.screen(*two_eyes(400))
    administrator, other = signed_in(site, "boss", "administrator"), signed_in(site)
    posts = [path for method, path in routes() if method == "POST" and not path.startswith(("/sign-in", "/dicom-web"))]
    for path in posts:
        for data in ({}, {"csrf": other.csrf}, {"csrf": "é"}):
            assert administrator.post(re.sub(r"{\w+}", "1", path), data=data).status_code == 403, path


@pytest.mark.parametrize("headers", [{"Sec-Fetch-Site": "same-site"}, {"Origin": "http://elsewhere.example"}])
def test_another_sites_form_cannot_sign_anyone_in(site, headers):
    with_password(site)
    assert sign_in(stranger(site, headers=headers)).status_code == 403
    assert audited(site.store)[-1] == ("(unknown)", "was refused", "POST /sign-in")
    assert sign_in(stranger(site, headers={"Origin": site.url})).status_code == 303


def test_the_first_start_prints_a_link_until_a_password_is_chosen(either_site):
    site, client = either_site, stranger(either_site)
    link_for(site, "added-before-the-first-start")
    unused, link = (site.welcome().split()[-1] for _ in range(2))
    assert sign_in(client, "admin", "").status_code == 401
    assert client.post(link, data=NEW_PASSWORD, follow_redirects=True).url.path == "/"
    assert site.welcome() == f"Worklist: {site.url}"
    assert stranger(site).get(unused).status_code == 401
    assert sign_in(stranger(site), " Admin ").status_code == 303
    with site.store.read() as session:
        assert session.scalar(select(User.password_hash).filter_by(name="admin")).startswith("$argon2id$")
        assert client.cookies["screening"] not in session.scalars(select(Credential.secret_hash)).all()


@pytest.mark.parametrize(
    ("then", "lands"),
    [
        ("/studies/1?grade=high", "/studies/1?grade=high"),
        ("//x.example", "/"),
        ("/\\x.example", "/"),
        ("http://x", "/"),
    ],
)
def test_signing_in_leads_only_to_our_own_pages(site, then, lands):
    with_password(site)
    response = sign_in(stranger(site), then=then)
    assert response.headers["Location"] == lands
    assert "HttpOnly" in response.headers["Set-Cookie"]


@pytest.mark.parametrize("ending", [update(Credential).values(expires_at=now()), update(User).values(disabled=True)])
def test_expiry_and_disabling_end_sign_ins_and_tokens(site, ending):
    clients = signed_in(site), stranger(site, headers=bearer(token_for(site.store)))
    assert [client.get("/api/studies").status_code for client in clients] == [200, 200]
    change(site, ending)
    assert [client.get("/api/studies").status_code for client in clients] == [401, 401]


def test_signing_out_ends_the_sign_in_on_the_server(site):
    client = signed_in(site)
    copy = stranger(site, cookies=dict(client.cookies))
    client.post("/sign-out", data={"csrf": client.csrf})
    assert copy.get("/api/studies").status_code == 401


def test_a_new_password_needs_the_old_one_and_ends_other_sign_ins(site):
    with_password(site)
    client, elsewhere = signed_in(site), signed_in(site)
    new = {"csrf": client.csrf, "current": PASSWORD, "password": "another passphrase", "again": "another passphrase"}
    for fault, words in [
        ({"current": "wrong"}, "wrong"),
        ({"again": "other"}, "differ"),
        ({"password": "short", "again": "short"}, "12 to"),
    ]:
        assert words in client.post("/account", data=new | fault).text
    assert client.post("/account", data=new).status_code == 303
    assert [each.get("/api/studies").status_code for each in (client, elsewhere)] == [200, 401]


def test_attempts_are_limited_even_when_made_at_once(either_site):
    site = either_site
    with_password(site)
    with_password(site, "other")
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda _: sign_in(stranger(site), password="wrong").status_code, range(8)))
    assert sorted(statuses) == [401] * 5 + [429] * 3
    assert sign_in(stranger(site)).status_code == 429
    assert sign_in(stranger(site, headers={"X-Forwarded-For": "192.0.2.7"})).status_code == 429
    assert audited(site.store).count(("reader", "was locked out", "")) == 1
    assert sign_in(stranger(site), "other").status_code == 303
    change(site, update(FailedSignIn).values(at=now() - timedelta(minutes=16)))
    assert sign_in(stranger(site)).status_code == 303


def test_a_reader_cannot_administer_and_a_sender_cannot_read(clinic, site):
    clinic.screen(*two_eyes(400))
    reader = signed_in(site)
    assert [reader.get(path).status_code for path in ("/audit", "/api/audit")] == [403, 403]
    for path in ("/studies/1/retry", "/photographs/1/withdraw", "/photographs/1/accept"):
        assert reader.post(path, data={"csrf": reader.csrf}).status_code == 403
    assert ("reader", "was refused", "GET /api/audit") in audited(site.store)
    assert stranger(site).get("/api/studies", headers=bearer(token_for(site.store, kind="sender"))).status_code == 401


def test_the_audit_log_says_who_saw_exported_and_changed_what(either_clinic, either_site):
    study = either_clinic.screen(*two_eyes(400))
    reader = signed_in(either_site)
    for path in ("/", "/", "/studies/1", "/api/photographs/1/picture", "/api/studies.csv", "/api/studies/1/report.pdf"):
        assert reader.get(path).raise_for_status().headers["Cache-Control"] == "no-store"
    reader.post("/api/studies/1/review", json={"revision": 1}, headers={"X-CSRF-Token": reader.csrf})
    sign_in(stranger(either_site), "a password in the wrong box")

    administrator = signed_in(either_site, "boss", "administrator")
    entries = administrator.get("/api/audit?user=reader").json()
    assert [(entry["action"], entry["study_id"]) for entry in reversed(entries)] == [
        ("signed in by link", None),
        ("listed", None),
        ("viewed", study),
        ("exported CSV", None),
        ("exported PDF", study),
        ("signed", study),
    ]
    assert administrator.get(f"/api/audit?user=reader&before={entries[1]['id']}").json() == entries[2:]
    page = administrator.get("/audit?user=&study=").text
    assert "failed to sign in" in page
    assert "wrong box" not in page


@pytest.mark.usefixtures("pacs")
def test_no_name_or_link_reaches_the_log(clinic, site, caplog):
    clinic.screen(*two_eyes(400))
    caplog.set_level(logging.DEBUG)
    signed_in(site).get("/?search=SAMPLE-1")
    served = " ".join(record.getMessage() for record in caplog.records if not record.name.startswith("http"))
    assert "SAMPLE" not in served
    assert "sign-in/" not in served


def test_a_link_is_spent_only_by_choosing_a_password(either_site):
    link, client = link_for(either_site, "new", kind="link"), stranger(either_site)
    for _ in range(2):
        assert "Sample New" in client.get(link).text
    assert client.get("/api/studies").status_code == 401
    assert "differ" in client.post(link, data=NEW_PASSWORD | {"again": "other"}).text
    with ThreadPoolExecutor(2) as pool:
        twice = pool.map(lambda _: stranger(either_site).post(link, data=NEW_PASSWORD).status_code, range(2))
    assert sorted(twice) == [303, 401]

    spent = signed_in(either_site, "colleague").get(link, follow_redirects=True)
    assert (spent.status_code, "has been used" in spent.text, "Colleague" in spent.text) == (401, True, False)


def test_a_sender_that_waits_to_be_asked_for_a_password_is_asked(clinic, site):
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    passwords.add_password(None, site.url, "camera", token_for(site.store, "camera", "photographer", "sender"))
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPBasicAuthHandler(passwords)
    )
    body = b"--b\r\nContent-Type: application/dicom\r\n\r\n" + encode(two_eyes(100)[0]) + b"\r\n--b--\r\n"
    headers = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=b'}
    with opener.open(urllib.request.Request(f"{site.url}/dicom-web/studies", body, headers)) as response:
        assert response.status == 200
    assert len(clinic.study(1).photographs) == 1


def test_a_large_form_is_refused(site):
    assert sign_in(stranger(site), password="x" * 1_100_000).status_code == 413


def test_a_port_in_use_names_the_setting(clinic, site):
    clinic.configure(web_port=int(site.url.rpartition(":")[2]))
    with pytest.raises(ScreeningError, match=r"already in use.*web_port"):
        WebServer(clinic.store).start()
