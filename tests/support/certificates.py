"""A certificate authority and certificates made for one test run."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.programs import require_program


@dataclass(frozen=True)
class Authority:
    certificate: Path
    key: Path

    @classmethod
    def create(cls, folder, name):
        return cls(*_make(folder / name, 30, "-addext", "keyUsage=keyCertSign"))

    def issue(self, name, days=365, host="IP:127.0.0.1"):
        """The settings for a certificate that is good for `host`."""
        signed = ("-CA", self.certificate, "-CAkey", self.key, "-addext", "basicConstraints=CA:FALSE")
        certificate, key = _make(self.key.with_name(name), days, *signed, "-addext", f"subjectAltName={host}")
        return {"tls_certificate": certificate, "tls_key": key}


def _make(stem, days, *options):
    certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
    request = f"req -x509 -newkey rsa:2048 -nodes -days {days} -subj /CN={stem.name}".split()
    command = [require_program("openssl"), *request, "-out", certificate, "-keyout", key, *options]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority.create(tmp_path_factory.mktemp("certificates"), "authority")


@pytest.fixture(scope="session")
def own_certificate(authority):
    """`tls_certificate` and `tls_key` for 127.0.0.1, signed by `authority`."""
    return authority.issue("own")
