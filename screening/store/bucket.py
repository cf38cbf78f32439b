"""Files in an S3-compatible bucket, so that several hosts need no shared folder.

Everything about the connection comes from the settings. The client reads no proxy, endpoint or key from the
environment and follows no redirect, so photographs go only to the host that `bucket_url` names.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from io import BytesIO
from urllib.parse import unquote, urlsplit

import urllib3
from minio import Minio, S3Error
from minio.datatypes import Object
from minio.deleteobjects import DeleteObject
from minio.error import MinioException
from minio.helpers import MAX_PART_SIZE, check_bucket_name

from screening.errors import ScreeningError, UnavailableError
from screening.network.tls import client_context
from screening.settings import Settings
from screening.store.files import Files

# S3 has no folders. This object shows that the bucket is the one that holds this installation's files.
MARKER = "installation"
WRONG_REGION = ("PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException")
MOST_CONNECTIONS = 64


class Bucket(Files):
    def __init__(self, settings: Settings, installation: str) -> None:
        super().__init__(installation)
        url = urlsplit(str(settings.bucket_url))
        self._bucket, _, folder = url.path.strip("/").partition("/")
        host, self._prefix = url.netloc.rpartition("@")[2], f"{folder}/{installation}/".lstrip("/")
        self._url = f"{url.scheme}://{host}/{self._bucket}/{self._prefix.rstrip('/')}"
        wrong = ScreeningError(
            "bucket_url should look like https://key:secret@host:9000/bucket. In the secret, write / as %2F."
        )
        if not (url.username and url.password):
            raise wrong
        try:
            check_bucket_name(self._bucket)
            self._client = Minio(
                host,
                access_key=unquote(url.username),
                secret_key=unquote(url.password),
                secure=url.scheme == "https",
                region=settings.bucket_region,
                http_client=_connections(settings, secure=url.scheme == "https"),
            )
        except ValueError:
            raise wrong from None

    def __str__(self) -> str:
        return f"folder {self._url}"

    def exists(self) -> bool:
        return self._get(MARKER) is not None

    def create(self) -> None:
        self.put(MARKER, self.installation.encode())

    def put(self, name: str, content: bytes) -> None:
        self._put(name, content)

    def remove(self, names: Iterable[str | None]) -> None:
        """Delete files with all their versions. In a versioned bucket a plain delete would only hide them."""
        if not (wanted := set(filter(None, names))):
            return
        if self._keeps_versions():
            found = (each for name in wanted for each in self._list(name, versions=True) if self._name(each) == name)
            objects = [DeleteObject(self._prefix + self._name(each), each.version_id) for each in found]
        else:
            objects = [DeleteObject(self._prefix + name) for name in wanted]
        with _as_outage():
            refused = [each for each in self._client.remove_objects(self._bucket, objects) if each.code != "NoSuchKey"]
        if refused:
            raise UnavailableError(
                f"The bucket will not remove a file: it answers {refused[0].code}. "
                "Let the key delete objects and their versions, and check that no object lock holds them."
            )

    def days(self) -> list[str]:
        return sorted({self._name(each).rstrip("/") for each in self._list("", self._keeps_versions()) if each.is_dir})

    def written_on(self, day: str) -> Iterator[tuple[str, datetime]]:
        """List hidden versions too, so that the sweep for orphans removes what a plain delete left."""
        found = (each for each in self._list(f"{day}/", self._keeps_versions()) if each.is_latest != "false")
        return ((self._name(each), each.last_modified) for each in found if each.last_modified)

    def free_megabytes(self) -> float:
        """Return infinity, since a bucket does not say. One that is full fails a write."""
        return math.inf

    def _put(self, name: str, content: bytes) -> str | None:
        """Store a file in one request, and return its version if the bucket gives it one."""
        with _as_outage():
            key, body = self._prefix + name, BytesIO(content)
            return self._client.put_object(self._bucket, key, body, len(content), part_size=MAX_PART_SIZE).version_id

    def _get(self, name: str) -> bytes | None:
        with _as_outage():
            try:
                return self._client.get_object(self._bucket, self._prefix + name).read()
            except S3Error as error:
                if error.code != "NoSuchKey":
                    raise
        return None

    def _list(self, start: str, versions: bool) -> Iterator[Object]:
        with _as_outage():
            yield from self._client.list_objects(self._bucket, self._prefix + start, include_version=versions)

    def _name(self, listed: Object) -> str:
        return str(listed.object_name).removeprefix(self._prefix)

    def _keeps_versions(self) -> bool:
        """Return whether versioning is on, or ever was. It can be turned on at any time, so this is not remembered."""
        with _as_outage():
            try:
                return self._client.get_bucket_versioning(self._bucket).status is not None
            except S3Error as error:
                if error.code not in ("AccessDenied", "NotImplemented"):
                    raise
        # The key may not ask, or the server has no versioning. The answer to a write tells.
        return self._put(MARKER, self.installation.encode()) not in (None, "null")


def _connections(settings: Settings, secure: bool) -> urllib3.PoolManager:
    context = client_context(settings) if secure else None
    # One more try is for a pooled connection that has died. The job queue outlasts anything longer.
    retries = urllib3.Retry(1, redirect=False, allowed_methods=None, respect_retry_after_header=False)
    return urllib3.PoolManager(
        ssl_context=context, timeout=settings.send_timeout_seconds, retries=retries, maxsize=MOST_CONNECTIONS
    )


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except S3Error as error:
        if error.code in WRONG_REGION:
            region = error.response.headers.get("x-amz-bucket-region")
            raise UnavailableError(
                f"The bucket is in {f'the region {region[:40]}' if region else 'another region'}. "
                "Set bucket_region, and use that region's host in bucket_url."
            ) from error
        raise UnavailableError(
            f"The bucket answers {error.code}. Check bucket_url, and what its key may do."
        ) from error
    except (MinioException, SyntaxError) as error:
        raise UnavailableError("The bucket's host does not answer as S3 does. Check it, and bucket_url.") from error
    except (urllib3.exceptions.HTTPError, OSError) as error:
        if isinstance(getattr(error, "reason", None), urllib3.exceptions.SSLError):
            raise UnavailableError("TLS with the bucket failed. Check its certificate, and tls_ca.") from error
        raise UnavailableError("The bucket cannot be reached. Check that it is running, and bucket_url.") from error
