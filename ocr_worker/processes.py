"""Ending processes, and how many cores they may use."""

import contextlib
import functools
import math
import os
import threading
import time
from pathlib import Path

import psutil

# A container's CPU time and the period that it is for, under cgroups version 2 and version 1.
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def exit_with_parent(parent: int) -> None:
    def watch() -> None:
        # Polled, because the runpod SDK forks, and its child would hold any pipe of ours open.
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def kill_with_children(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                process.kill()


@functools.cache
def allowed_cores() -> int:
    """In a container, that is fewer than the machine shows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        # With no quota, the first is "max" or -1.
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(each) for name in names for each in Path("/sys/fs/cgroup", name).read_text().split())
            return min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores
