"""A real Triton server on the CPU, from the `nvidia-pytriton` wheel that `make test` unpacks under .tools/."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.support.programs import free_port, wait_until

WHEEL = Path(__file__).parents[2] / ".tools/triton"
SERVER = WHEEL / "pytriton/tritonserver"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
STUB = SERVER / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"


class Triton:
    """Serves a repository on loopback. It keeps its ports from one start to the next."""

    def __init__(self, repository, folder):
        if not STUB.exists():
            pytest.skip(f"needs tritonserver for Python {PYTHON} on Linux (make .tools/triton)")
        self.repository, self.folder = Path(repository), Path(folder)
        self.grpc_port, self.http_port = free_port(), free_port()
        self.url = f"127.0.0.1:{self.grpc_port}"
        self.log = self.folder / "triton.log"
        self.process = None
        backends = self.folder / "backends"
        shutil.copytree(SERVER / "backends/python", backends / "python", dirs_exist_ok=True)
        Path(shutil.copy(STUB, backends / "python")).chmod(0o755)
        shutil.copytree(Path(__file__).with_name("triton_backend"), backends / "pytorch", dirs_exist_ok=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, wait=True):
        command = [
            SERVER / "bin/tritonserver",
            f"--model-repository={self.repository}",
            f"--backend-directory={self.folder / 'backends'}",
            "--backend-config=python,shm-default-byte-size=8388608",
            f"--backend-config=python,shm-region-prefix-name=screening{self.grpc_port}_",
            "--backend-config=python,stub-timeout-seconds=300",
            *("--grpc-address=127.0.0.1", f"--grpc-port={self.grpc_port}"),
            *("--http-address=127.0.0.1", f"--http-port={self.http_port}"),
            "--allow-metrics=false",
        ]
        environment = os.environ | {
            "LD_LIBRARY_PATH": f"{WHEEL / 'nvidia_pytriton.libs'}:{sysconfig.get_config_var('LIBDIR')}",
            # The backend's stub finds its virtual environment by PATH alone.
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )
        if wait:
            wait_until(self.is_ready, timeout=300, what="Triton")

    def is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"Triton stopped:\n{self.log.read_text()[-4000:]}")
        try:
            return httpx2.get(f"http://127.0.0.1:{self.http_port}/v2/health/ready", trust_env=False).is_success
        except httpx2.TransportError:
            return False

    def batches(self):
        """How many batches of each size it has run, over all its models, by its own statistics."""
        models = httpx2.get(f"http://127.0.0.1:{self.http_port}/v2/models/stats", trust_env=False).json()["model_stats"]
        sizes = Counter()
        for batch in (batch for model in models for batch in model["batch_stats"]):
            sizes[batch["batch_size"]] += batch["compute_infer"]["count"]
        return sizes

    def kill(self):
        """SIGKILL for the server and its model processes, whose shared memory is then freed."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
        for region in Path("/dev/shm").glob(f"screening{self.grpc_port}_*"):
            region.unlink()


def export_repository(folder, precision="auto"):
    command = [sys.executable, "-m", "screening", "export", folder, "--target", "cpu"]
    subprocess.run(command, env=os.environ | {"SCREENING_PRECISION": precision}, check=True)
    return folder


@pytest.fixture(scope="session")
def triton(tmp_path_factory):
    """The shipped weights, served in float32 as the embedded runner has them. A test that kills it starts it again."""
    folder = tmp_path_factory.mktemp("triton")
    server = Triton(folder / "models", folder)
    export_repository(server.repository, "float32")
    with server:
        yield server
