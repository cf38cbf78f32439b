"""A real MinIO server on loopback, which can be killed and started again."""

import os
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.support.programs import require_program
from tests.support.servers import Server

KEY, SECRET = "screening", "s3cr3t/for+tests"
INSTALLED = Path(__file__).parents[2] / ".tools/minio/bin"


class Minio(Server):
    """`url` names its one bucket."""

    def __init__(self, folder):
        (folder / "disk/photographs").mkdir(parents=True)
        # It would otherwise ask its makers for updates.
        variables = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "HOME": str(folder)}
        super().__init__(folder, env=os.environ | variables | {"MINIO_BROWSER": "off"})
        program = require_program("minio", "minio-server, from conda-forge", str(INSTALLED))
        self.command = [program, "server", "disk", "--quiet", "--address", f"127.0.0.1:{self.port}"]
        self.url = f"http://{KEY}:{SECRET.replace('/', '%2F')}@127.0.0.1:{self.port}/photographs"

    def is_ready(self):
        with suppress(httpx2.HTTPError):
            return httpx2.get(f"http://127.0.0.1:{self.port}/minio/health/cluster", trust_env=False).is_success


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server
