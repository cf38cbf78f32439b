"""Real PostgreSQL and Redis servers on loopback, which can be killed and started again."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil
import pytest

from tests.support.programs import free_port, is_listening, require_program, wait_until
from tests.support.store import migrate


class Server:
    """A program in a process group of its own. A subclass gives `command`, and `is_ready` if a port will not do."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder, **popen_options):
        self.folder = Path(folder)
        self.port = free_port()
        self.popen_options = popen_options
        self.log = self.folder / "output.log"
        self.process = None

    def is_ready(self):
        return is_listening(self.port)

    def start(self, wait=True):
        with self.log.open("ab") as log:
            self.log_start = log.tell()
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd=self.folder, start_new_session=True, **self.popen_options
            )
        if wait:
            try:
                wait_until(lambda: self.process.poll() is not None or self.is_ready(), 180, f"{self.command} to start")
            except BaseException:
                self.kill()
                raise
            assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        """The exit status."""
        self.process.send_signal(self.stop_signal)
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Postgresql(Server):
    stop_signal = signal.SIGINT

    def __init__(self, durable=False):
        debian = os.pathsep.join(map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)))
        self.programs = Path(require_program("initdb", "postgresql", debian)).resolve().parent
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders. A user namespace may have
        # no user but root, and then a further namespace gives that user another number.
        root = os.geteuid() == 0
        only_user = root and Path("/proc/self/uid_map").read_text().split()[2] == "1"
        as_user = {"user": "postgres"} if root and not only_user else {}
        prefix = ["unshare", "--map-user=1000", "--map-group=1000"] if only_user else []
        self.temporary = tempfile.TemporaryDirectory(prefix="screening-postgresql-")
        super().__init__(self.temporary.name, **as_user)
        if as_user:
            shutil.chown(self.folder, **as_user)
        initdb = [*prefix, self.programs / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"]
        subprocess.run([*initdb, "--locale=C.UTF-8"], cwd=self.folder, check=True, capture_output=True, **as_user)
        self.command = [*prefix, self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
        self.command += ["-k", ""]
        self.command += [] if durable else ["-F"]
        self.numbers = itertools.count()

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True

    def create_database(self, migrated=False):
        """An empty database's URL. A `migrated` one is copied, which is quicker than migrating it."""
        import psycopg

        name, template = f"screening_{next(self.numbers)}", self.template if migrated else "template1"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    @cached_property
    def template(self):
        migrate(url := self.create_database())
        return url.rpartition("/")[2]

    def kill(self):
        """Its backends each lead a group of their own, and it will not start again while one is left."""
        backends = children_of(self.process.pid) if self.process.poll() is None else []
        super().kill()
        for pid in backends:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not any(map(is_running, backends)))

    def __exit__(self, *_):
        self.stop()
        self.temporary.cleanup()


class Redis(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self.command = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def children_of(pid):
    return [child.pid for child in psutil.Process(pid).children()]


@pytest.fixture(scope="session")
def postgresql():
    with Postgresql() as server:
        yield server


@pytest.fixture
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server
