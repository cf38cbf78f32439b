import json
import subprocess
import sys

from tests.support.programs import require_program

ON_A_FULL_DISK = """
import json, sys
from contextlib import suppress
from screening.settings import load_settings
from screening.store.database import Store
from screening.workers import heartbeat
from tests.support.programs import wait_until
from tests.support.service import screening

heartbeat.SECONDS = 0.25
with Store(settings := load_settings()) as store, heartbeat.HeartbeatThread(store, "listen"):
    wait_until(lambda: "1 listen" in screening("status").stdout)
    with suppress(OSError), (settings.data_dir / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    wait_until(lambda: list(settings.data_dir.glob("alive-*")))
    with store.read() as session:
        wait_until(lambda: session.query(heartbeat.work_tables.Heartbeat.expires_at).scalar() < heartbeat.now())
    full = screening("status").stdout
    (settings.data_dir / "filler").unlink()
    wait_until(lambda: not list(settings.data_dir.glob("alive-*")))
print(json.dumps([full, screening("status").stdout]))
"""


def test_with_the_disk_full_status_still_shows_what_runs_and_says_why_it_is_stuck(tmp_path, request):
    mount = 'mkdir -p "$SCREENING_DATA_DIR" && mount -t tmpfs -o size=8m none "$SCREENING_DATA_DIR" && exec "$@"'
    small_disk = [require_program("unshare", "util-linux"), "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    command = [*small_disk, sys.executable, "-c", ON_A_FULL_DISK]
    finished = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    full, stopped = json.loads(finished.stdout)
    assert "1 listen" in full
    assert "has 0 MB free" in full
    assert "nothing" in stopped.splitlines()[0]
