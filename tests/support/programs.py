"""Running system programs, and waiting on what they do."""

import shutil
import socket
import time

import pytest


def require_program(name, package=None, path=None):
    """The program's path. Without it the test is skipped, and says what to install."""
    found = shutil.which(name) or (path and shutil.which(name, path=path))
    if not found:
        pytest.skip(f"needs the program {name} (Debian package {package or name})")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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
