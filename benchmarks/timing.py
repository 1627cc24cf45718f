"""Timing a function in this process, and a command from outside."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """CPU time: the quickest of a few runs, so that compiling and noise are left out."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


class Cost(NamedTuple):
    seconds: float  # on the clock, from the start of Python to the finished report
    megabytes: float  # the peak of the largest process


def command_cost(*arguments: str, one_core: bool) -> Cost:
    """Runs `kswap` in a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        start, peak, quiet = time.perf_counter(), 0, subprocess.DEVNULL
        process = psutil.Popen([sys.executable, "-m", "abm", *arguments], cwd=scratch, stdout=quiet, stderr=quiet)
        if one_core and hasattr(process, "cpu_affinity"):
            process.cpu_affinity(process.cpu_affinity()[:1])
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process, with_children=not one_core))
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        return Cost(time.perf_counter() - start, peak / 1e6)


def _resident_bytes(process: psutil.Process, *, with_children: bool) -> int:
    try:
        return max(one.memory_info().rss for one in [process, *(process.children() if with_children else [])])
    except psutil.NoSuchProcess:
        return 0
