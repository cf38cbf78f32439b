"""What a program and its children use, and which cores they may use."""

import os
from contextlib import suppress

import psutil


def family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pid):
    return sum(map(own_cpu_seconds, family(pid)))


def own_cpu_seconds(process):
    """Return the CPU time of a process, and of its children that have ended, as PostgreSQL's do."""
    try:
        return sum(process.cpu_times()[:4])
    except psutil.NoSuchProcess:
        return 0


def resident_bytes(pid):
    """Resident memory summed over the processes, so a library that they share counts once for each."""
    return sum(process.memory_info().rss for process in family(pid))


def confine(cores):
    """Move every thread of this process and of its children to these cores."""
    for process in family(os.getpid()):
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            for thread in process.threads():
                os.sched_setaffinity(thread.id, cores)
