"""What the benchmarks share: timing on one core, and printing figures beside their targets."""

import os
import time
from collections.abc import Callable


def use_one_core() -> None:
    """Pin this process, and those it starts, to one core where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def best_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """Return the least CPU time that `job` takes, after one call that compiles and warms up."""
    job()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def verdict(value: float, *, at_least: float | None = None, at_most: float | None = None) -> str:
    """Return a target and whether `value` meets it."""
    if at_least is not None:
        return f"≥ {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    assert at_most is not None
    return f"≤ {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
