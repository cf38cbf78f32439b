"""How many cores this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path, PurePosixPath


def usable_cores(root: Path = Path("/")) -> int:
    """Return the cores that the process may run on, or its CPU quota rounded up if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """Yield the quota, in cores, of the process's control group and of each above it. Python does not read these."""
    groups = root / "sys/fs/cgroup"
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            own = PurePosixPath(line.split(":", 2)[-1].lstrip("/"))
            for group in (own, *own.parents):
                version_1 = [groups / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
                for files in ([groups / group / "cpu.max"], version_1):
                    with suppress(OSError):
                        quota, period = " ".join(file.read_text() for file in files).split()
                        if quota.isdigit():
                            yield ceil(int(quota) / int(period))
