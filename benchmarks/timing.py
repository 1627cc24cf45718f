"""Timing in CPU seconds of this process."""

import time
from collections.abc import Callable


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of a few runs, so that compiling and noise are left out."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)
