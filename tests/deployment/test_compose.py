"""The compose files, checked by Compose itself and then rehearsed without Docker."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from shlex import quote

import httpx2
import pytest

from tests.support.dicom import encode, two_eyes
from tests.support.orthanc import Orthanc, isolated
from tests.support.programs import require_program, wait_until
from tests.support.reports import vertical_cdrs
from tests.support.servers import Postgresql, Server
from tests.support.triton import Triton

ROOT = Path(__file__).parents[2]
CPU = ("-f", "docker-compose.yml", "-f", "docker-compose.cpu.yml")
FILLED_IN = {
    "POSTGRES_PASSWORD": "p@ss/word #1",
    "SCREENING_ALLOWED_SENDERS": "ORTHANC",
    "SCREENING_PACS": "dicom://ORTHANC@orthanc:4242",
}


def compose_program():
    if shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode:
        return ["docker", "compose"]
    unpacked = ROOT / ".tools/compose/bin/docker-compose"
    return [unpacked if unpacked.exists() else require_program("docker-compose", "docker-compose, 2.24 or later")]


def compose_config(folder, *options, **variables):
    """What Compose makes of the files, with `.env.example` filled in as a user would."""
    for file in ROOT.glob("docker-compose*.yml"):
        shutil.copy(file, folder)
    lines = [(ROOT / ".env.example").read_text(), *(f"{name}='{value}'" for name, value in variables.items())]
    (folder / ".env").write_text("\n".join(lines))
    command = [*compose_program(), *options, "--profile", "orthanc", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})


def services_of(folder, *options):
    checked = compose_config(folder, *options, **FILLED_IN)
    assert checked.returncode == 0, checked.stderr
    return json.loads(checked.stdout)["services"]


@pytest.mark.parametrize("missing", ["POSTGRES_PASSWORD", "SCREENING_ALLOWED_SENDERS"])
def test_nothing_starts_without_a_password_and_the_allowed_senders(tmp_path, missing):
    checked = compose_config(tmp_path, **{name: value for name, value in FILLED_IN.items() if name != missing})
    assert checked.returncode != 0
    assert missing in checked.stderr


def test_only_the_listener_and_the_web_are_published_and_on_loopback(tmp_path):
    services = services_of(tmp_path)
    published = {
        (name, port["host_ip"], port["published"]) for name in services for port in services[name].get("ports", [])
    }
    ports = {("listener", "11112"), ("listener", "2576"), ("web", "8080")}
    assert published == {(name, "127.0.0.1", port) for name, port in ports}


def test_the_hl7_listener_starts_once_its_senders_are_named(tmp_path):
    def port(**variables):
        checked = compose_config(tmp_path, **FILLED_IN, **variables)
        return json.loads(checked.stdout)["services"]["listener"]["environment"]["SCREENING_ADT_PORT"]

    assert (port(), port(SCREENING_ADT_SENDERS="10.0.4.7")) == ("", "2576")


def test_the_web_is_told_where_it_is_published_so_that_it_can_insist_on_tls(tmp_path):
    def web_url(**variables):
        checked = compose_config(tmp_path, **FILLED_IN, **variables)
        return json.loads(checked.stdout)["services"]["web"]["environment"]["SCREENING_WEB_URL"]

    assert web_url() == "http://127.0.0.1:8080"
    assert web_url(PUBLISH_WEB="10.0.4.9:80") == "http://10.0.4.9:80"
    assert web_url(PUBLISH_WEB="10.0.4.9:80", SCREENING_WEB_URL="https://x.example") == "https://x.example"


def test_triton_has_a_gpu_unless_the_cpu_file_is_added(tmp_path):
    gpu, cpu = services_of(tmp_path), services_of(tmp_path, *CPU)
    assert gpu["triton"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert "deploy" not in cpu["triton"]
    assert (gpu["export"]["command"][-1], cpu["export"]["command"][-1]) == ("gpu", "cpu")


def test_the_image_gets_all_that_the_wheel_needs_and_does_not_run_as_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    needed += [*project["project"]["license-files"], project["project"]["readme"], "pyproject.toml"]
    assert {f"!{Path(path).parts[0]}" for path in needed} <= set((ROOT / ".dockerignore").read_text().split())
    (user,) = (line.split()[1] for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("USER"))
    assert int(user) > 0


class Container(Server):
    """A service's own command and environment, seeing its volumes and the other services' names."""

    def __init__(self, folder, name, services):
        (folder / name).mkdir()
        super().__init__(folder / name)
        self.service = services[name]
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(services)}\n")
        mounts = ["mount --bind hosts /etc/hosts", "mount -t tmpfs none /srv"]
        for volume in self.service.get("volumes", []):
            (source := folder / "volumes" / volume["source"]).mkdir(parents=True, exist_ok=True)
            mounts += [f"mkdir {volume['target']}", f"mount --bind {quote(str(source))} {volume['target']}"]
        self.prefix = ["unshare", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]
        self.command = self.prefix + self.service["command"]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.popen_options = {"env": os.environ | {"PATH": path} | self.service.get("environment", {})}

    def run(self, *command):
        options = {"cwd": self.folder, "capture_output": True, "text": True} | self.popen_options
        return subprocess.run(self.prefix + list(command or self.service["command"]), **options)

    def is_ready(self):
        """Each check is a program to start, so it is not tried before the service has printed something."""
        return self.log.stat().st_size and self.run(*self.service["healthcheck"]["test"][1:]).returncode == 0


def passes_health_check(service):
    return subprocess.run(service["healthcheck"]["test"][1:], capture_output=True).returncode == 0


def start_postgresql(running, service):
    """As its image does: one user, who owns one database and must give the password."""
    import psycopg
    from psycopg.sql import SQL, Identifier

    server = Postgresql()
    server.command[server.command.index(str(server.port))], server.port = "5432", 5432
    user, database, password = (service["environment"][f"POSTGRES_{name}"] for name in ("USER", "DB", "PASSWORD"))
    rules = server.folder / "data/pg_hba.conf"
    rules.write_text(f"host all {user} all scram-sha-256\n{rules.read_text()}")
    with psycopg.connect(running.enter_context(server).url(), autocommit=True) as connection:
        connection.execute(SQL("CREATE USER {} PASSWORD {}").format(Identifier(user), password))
        connection.execute(SQL("CREATE DATABASE {} OWNER {}").format(Identifier(database), Identifier(user)))
    assert passes_health_check(service)


def start_triton(running, folder, service):
    (volume,) = service["volumes"]
    assert service["command"] == ["tritonserver", f"--model-repository={volume['target']}"]
    server = Triton(folder / "volumes" / volume["source"], folder)
    server.http_port, server.grpc_port = 8000, 8001
    running.enter_context(server)
    assert passes_health_check(service)


def start_orthanc(running, folder, service):
    configuration = json.loads(service["environment"]["ORTHANC_JSON"])
    configuration["DicomModalities"]["screening"][1] = "127.0.0.1"
    server = Orthanc(folder / "orthanc", **configuration)
    server.port = configuration["DicomPort"]
    return running.enter_context(server)


@isolated
def test_the_services_own_commands_and_settings_screen_a_study(tmp_path):
    require_program("redis-server")
    services = services_of(tmp_path, *CPU)
    ours = {
        name: Container(tmp_path, name, services)
        for name in ("redis", "migrate", "export", "listener", "worker", "web")
    }
    with ExitStack() as running:
        start_postgresql(running, services["postgres"])
        running.enter_context(ours["redis"])
        for step in ("migrate", "export"):
            finished = ours[step].run()
            assert finished.returncode == 0, finished.stderr
        start_triton(running, tmp_path, services["triton"])
        for role in ("listener", "worker", "web"):
            running.enter_context(ours[role])

        orthanc = start_orthanc(running, tmp_path, services["orthanc"])
        orthanc.store(*map(encode, two_eyes()))
        orthanc.request("POST", "modalities/screening/store", json=orthanc.request("GET", "studies").json())
        wait_until(lambda: orthanc.count == 6, what="two SEGs, an SR and a summary")
        (report,) = (dataset for dataset in orthanc.datasets if dataset.Modality == "SR")
        assert len(vertical_cdrs(report)) == 2

        assert httpx2.get("http://127.0.0.1:8080/api/studies", trust_env=False).status_code == 401
        assert "/sign-in/" in ours["web"].log.read_text()
        doctor = ours["worker"].run("screening", "doctor")
        assert doctor.returncode == 0, doctor.stdout
