"""The site over TLS: its own, and a reverse proxy's."""

import ssl

import httpx2
import pytest

from screening.errors import ScreeningError
from screening.settings import Settings
from screening.settings.access import require_private_web
from tests.support.dicom import encode, two_eyes
from tests.support.nginx import Nginx
from tests.support.web import PASSWORD, link_for, serving, stranger, token_for, with_password


@pytest.mark.parametrize("web_url", [None, "http://screening.example"])
def test_plain_http_is_not_served_to_the_network(clinic, web_url, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It went on to listen."))
    clinic.configure(web_host="0.0.0.0", web_url=web_url)
    with pytest.raises(ScreeningError, match=r"without TLS.*web_url"):
        serving(clinic).start()


@pytest.mark.parametrize("web_url", ["https://screening.example", "http://127.0.0.1:8080"])
def test_a_proxys_tls_or_a_containers_loopback_port_will_do(web_url):
    settings = Settings(web_host="0.0.0.0", web_url=web_url)
    require_private_web(settings)
    assert settings.web_is_https == web_url.startswith("https")


def test_tls_with_client_certificates(clinic, authority, own_certificate):
    clinic.configure(web_tls=True, **own_certificate, web_client_ca=authority.certificate)
    with serving(clinic) as site:
        context = ssl.create_default_context(cafile=authority.certificate)
        with pytest.raises(httpx2.TransportError):
            stranger(site, verify=context).get("/health")
        context.load_cert_chain(*authority.issue("reader").values())
        with stranger(site, verify=context) as client:
            response = client.get(link_for(site))
            assert "Nothing to read" in client.get("/").text
    assert site.url.startswith("https://127.0.0.1:")
    assert "Secure" in response.headers["Set-Cookie"]


def test_behind_nginx_a_camera_sends_and_a_reader_signs(clinic, authority, own_certificate, chromium, tmp_path):
    nginx = Nginx(tmp_path, **own_certificate)
    clinic.configure(web_url=nginx.url, web_proxies=("127.0.0.1",))
    trust = ssl.create_default_context(cafile=authority.certificate)
    with serving(clinic) as site, nginx.before(site):
        assert site.welcome().split()[-1].startswith(f"{nginx.url}/sign-in/")
        parts = (b"--b\r\nContent-Type: application/dicom\r\n\r\n" + encode(each) + b"\r\n" for each in two_eyes(700))
        body = b"".join(parts) + b"--b--\r\n"
        headers = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=b'}
        headers |= {"Authorization": f"Bearer {token_for(site.store, 'boss', 'administrator')}"}
        # Another loopback address stands for a user's machine, whose own claim to be elsewhere must not count.
        transport = httpx2.HTTPTransport(verify=trust, local_address="127.0.0.2")
        remote = stranger(nginx, transport=transport, headers=headers | {"X-Forwarded-For": "192.0.2.7"})
        assert remote.post("/dicom-web/studies", content=body).status_code == 200
        clinic.drain()
        remote.get("/api/studies/1")
        assert remote.get("/api/audit").json()[0]["address"] == "127.0.0.2"

        with_password(site)
        with chromium.new_context(base_url=nginx.url, ignore_https_errors=True) as context:
            page = context.new_page()
            page.goto("/studies/1")
            page.get_by_label("User name").fill("reader")
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            page.locator("#sign").click()
            page.wait_for_url(f"{nginx.url}/")
            assert [cookie["secure"] for cookie in context.cookies()] == [True]
    assert clinic.study(1).state == "signed"
