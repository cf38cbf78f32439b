"""`pytest --quick` skips each test at the moment that it starts a program, opens a port or loads the networks.

Python's audit events tell of those moments, so no test needs a mark and no list needs to be kept.
"""

import sys

import pytest

NETWORK_LIBRARIES = ("onnxruntime", "torch")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip tests that need a program, a port or the networks")


def pytest_sessionstart(session):
    # With pytest-xdist, this process only starts the others.
    if session.config.option.quick and not session.config.pluginmanager.has_plugin("dsession"):
        import urllib3  # noqa: F401 (its import binds a socket, to see whether IPv6 works)

        sys.addaudithook(skip_if_slow)


def skip_if_slow(event, arguments):
    if event in ("subprocess.Popen", "tests.require_program"):
        pytest.skip("starts a program", allow_module_level=True)
    if event == "socket.bind":
        pytest.skip("opens a port", allow_module_level=True)
    if event == "import" and arguments[0].partition(".")[0] in NETWORK_LIBRARIES:
        pytest.skip("loads the networks", allow_module_level=True)
