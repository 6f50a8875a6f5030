"""How many workers this machine, or this container, has room for."""

import math
import os
from pathlib import Path

import psutil


def _cgroup(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):  # not Linux, or "max"
        return []


def workers_that_fit(memory_each: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if quota := _cgroup("cpu.max"):
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    memory = min([psutil.virtual_memory().available, *_cgroup("memory.max")])
    return max(1, min(cores, memory // memory_each))
