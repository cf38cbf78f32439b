"""A real Orthanc with its DICOMweb plugin.

Debian's Orthanc listens on every address and has no option against it. So a test that uses it is marked `@isolated`,
which runs that test again inside a network namespace that has only loopback.
"""

import json
import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import pytest

from tests.support.programs import free_port, is_listening, require_program
from tests.support.servers import Server

INSIDE = "TESTS_IN_NETWORK_NAMESPACE"
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


def in_namespace(*command):
    """The command, as it is run with only loopback."""
    unshare, ip = require_program("unshare", "util-linux"), require_program("ip", "iproute2", "/usr/sbin:/sbin")
    start = f'{ip} link set lo up && {INSIDE}=1 exec "$@"'
    return [unshare, "--map-root-user", "--net", "sh", "-c", start, "sh", *map(str, command)]


def isolated(test):
    """Put it nearest the function. The test cannot be parametrized."""
    if INSIDE in os.environ:
        return test

    def outside(request, tmp_path):
        if subprocess.run(in_namespace("true"), capture_output=True).returncode:
            pytest.skip("needs permission to make a network namespace (unshare --map-root-user --net)")
        options = ["-q", "-rs", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inside"]
        command = in_namespace(sys.executable, "-m", "pytest", *options, request.node.nodeid)
        run = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, timeout=900)
        if run.returncode:
            pytest.fail(run.stdout + run.stderr, pytrace=False)
        if "1 passed" not in run.stdout:
            pytest.skip(run.stdout.partition("SKIPPED")[2].splitlines()[0])

    return outside


class Orthanc(Server):
    """`url` is for DIMSE and `web_url` for DICOMweb. `lua` is a script, and `options` go into its configuration."""

    def __init__(self, folder, lua="", **options):
        assert INSIDE in os.environ, "Orthanc listens on every address: mark the test @isolated"
        program = require_program("Orthanc", "orthanc", "/usr/sbin")
        if not PLUGIN.exists():
            pytest.skip("needs Orthanc's DICOMweb plugin (Debian package orthanc-dicomweb)")
        Path(folder).mkdir(parents=True, exist_ok=True)
        super().__init__(folder)
        self.http_port = free_port()
        self.url = f"dicom://ORTHANC@127.0.0.1:{self.port}"
        self.web_url = f"http://127.0.0.1:{self.http_port}/dicom-web"
        configuration = {"DicomAet": "ORTHANC", "DicomPort": self.port, "HttpPort": self.http_port}
        configuration |= {"Plugins": [str(PLUGIN)], "LuaScripts": ["routing.lua"], "SyncStorageArea": False}
        (self.folder / "routing.lua").write_text(lua)
        (self.folder / "orthanc.json").write_text(json.dumps(configuration | options))
        self.command = [program, "orthanc.json"]

    def is_ready(self):
        return is_listening(self.http_port) and is_listening(self.port)

    def request(self, method, path, **options):
        """To its own REST API."""
        import httpx2

        url = f"http://127.0.0.1:{self.http_port}/{path}"
        return httpx2.request(method, url, trust_env=False, verify=False, timeout=60, **options).raise_for_status()

    def store(self, *files):
        for file in files:
            self.request("POST", "instances", content=file)

    @property
    def count(self):
        return self.request("GET", "statistics").json()["CountInstances"]

    @property
    def datasets(self):
        from pydicom import dcmread

        names = self.request("GET", "instances").json()
        return [dcmread(BytesIO(self.request("GET", f"instances/{name}/file").content)) for name in names]
