"""Running system programs, and waiting on what they do."""

import os
import random
import shutil
import socket
import sys
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import pytest

# Below the range that the system gives to outgoing connections, one of which could take the port of a killed server.
# Each of pytest-xdist's processes has a share of its own, for the same reason.
_PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(20_000 + _PROCESS, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
PORTS = cycle(random.sample(_SHARE, len(_SHARE)))


def require_program(name, package=None, path=None):
    """The program's path. Without it the test is skipped, and says what to install."""
    sys.audit("tests.require_program", name)
    # pynetdicom puts programs with DCMTK's names in the virtual environment.
    folders = [folder for folder in os.get_exec_path() if Path(folder) != Path(sys.prefix, "bin")]
    found = shutil.which(name, path=os.pathsep.join([*folders, *filter(None, [path])]))
    if not found:
        pytest.skip(f"needs the program {name} (Debian package {package or name})")
    return found


def free_port():
    for port in islice(PORTS, len(_SHARE)):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("No port is free.")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, timeout=90, what=None):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(0.05)
    return value
