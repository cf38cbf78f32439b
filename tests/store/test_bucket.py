"""What is particular to a bucket: versions, regions, and where the requests go."""

import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from minio import Minio, S3Error
from minio.versioningconfig import VersioningConfig

from screening.errors import UnavailableError
from screening.network.tls import server_context
from screening.operations import retention
from screening.settings import Settings
from screening.store.bucket import Bucket
from screening.store.database import Store
from tests.support.minio import KEY, SECRET


@pytest.fixture
def owner(minio):
    return Minio(f"127.0.0.1:{minio.port}", KEY, SECRET, secure=False, region="us-east-1")


@contextmanager
def store_in(bucket, owner, minio, folder):
    owner.make_bucket(bucket)
    with Store(Settings(data_dir=folder, bucket_url=minio.url.replace("photographs", bucket))) as store:
        yield store


def versions_in(owner, bucket):
    found = owner.list_objects(bucket, recursive=True, include_version=True)
    return [each.object_name.partition("/")[2] for each in found if not each.object_name.endswith("installation")]


@contextmanager
def answering(status, headers=(), body=b"", tls=None):
    """A server on loopback that gives one answer to everything. Yields its address and the paths that it is asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response_only(status)
            for header in (*headers, ("Content-Length", len(body)), ("Content-Type", "application/xml")):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_PUT = do_GET  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.mark.parametrize("then", ["Enabled", "Suspended"])
def test_removing_a_file_removes_every_version_of_it(owner, minio, tmp_path, then):
    with store_in(bucket := then.lower(), owner, minio, tmp_path) as store:
        older = store.files.write(b"from before versioning")
        owner.set_bucket_versioning(bucket, VersioningConfig("Enabled"))
        kept, mended = store.files.write(b"kept"), store.files.write(b"mended")
        store.files.put(mended, b"mended")
        owner.set_bucket_versioning(bucket, VersioningConfig(then))
        store.files.remove([older, mended])
        assert versions_in(owner, bucket) == [kept]


def test_versions_are_removed_by_a_key_that_may_not_ask_about_versioning(owner, minio, tmp_path, monkeypatch):
    def refuse(*_):
        raise S3Error(None, "AccessDenied", "", "", "", "")

    with store_in("limited", owner, minio, tmp_path) as store:
        owner.set_bucket_versioning("limited", VersioningConfig("Enabled"))
        monkeypatch.setattr(Minio, "get_bucket_versioning", refuse)
        store.files.remove([store.files.write(b"a photograph")])
        assert versions_in(owner, "limited") == []


def test_housekeeping_removes_the_versions_that_a_plain_delete_hid(owner, minio, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "ORPHAN_GRACE", timedelta(seconds=-5))
    with store_in("hidden", owner, minio, tmp_path) as store:
        owner.set_bucket_versioning("hidden", VersioningConfig("Enabled"))
        owner.remove_object("hidden", f"{store.files.installation}/{store.files.write(b'a photograph')}")
        assert len(versions_in(owner, "hidden")) == 2
        retention.tidy(store)
        assert versions_in(owner, "hidden") == []


def test_the_environment_cannot_send_files_elsewhere(minio, tmp_path, monkeypatch):
    with answering(500) as (elsewhere, asked):
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "AWS_PROXY_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT"):
            monkeypatch.setenv(name, f"http://{elsewhere}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with Store(Settings(data_dir=tmp_path, bucket_url=minio.url)) as store:
            assert store.files.read(store.files.write(b"a photograph")) == b"a photograph"
    assert asked == []


def test_a_bucket_in_another_region_is_named_so_and_its_redirect_is_not_followed():
    body = b"<Error><Code>PermanentRedirect</Code></Error>"
    with answering(500) as (elsewhere, asked):
        headers = [("x-amz-bucket-region", "eu-west-2"), ("Location", f"http://{elsewhere}/")]
        with answering(301, headers, body) as (host, _), pytest.raises(UnavailableError, match="region eu-west-2"):
            Bucket(Settings(bucket_url=f"http://key:secret@{host}/photographs"), "one").exists()
    assert asked == []


def test_a_bucket_over_tls_must_have_a_certificate_that_is_trusted(authority, own_certificate):
    with answering(200, body=b"one", tls=server_context(Settings(**own_certificate))) as (host, asked):
        url = f"https://key:secret@{host}/photographs"
        with pytest.raises(UnavailableError, match="tls_ca"):
            Bucket(Settings(bucket_url=url), "one").exists()
        assert asked == []
        assert Bucket(Settings(bucket_url=url, tls_ca=authority.certificate), "one").exists()
