"""What the benchmarks share: timing on one core, and printing figures beside their targets."""

import os
import time
from collections.abc import Callable, Iterable, Sequence


def use_one_core() -> None:
    """Pin this process, and those it starts, to one core where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def use_all_cores() -> None:
    """Undo `use_one_core`."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, range(os.cpu_count() or 1))


def best_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """Return the least CPU time that `job` takes, after one call that compiles and warms up."""
    job()
    return min(_seconds(job) for _ in range(repeats))


def verdict(value: float, *, at_least: float | None = None, at_most: float | None = None) -> str:
    """Return a target and whether `value` meets it."""
    if at_least is not None:
        return f"≥ {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    assert at_most is not None
    return f"≤ {at_most:g}: {'met' if value <= at_most else 'MISSED'}"


def seconds_each(job: Callable[[int], object], start: int = 1, seconds: float = 0.04) -> float:
    """Return the CPU time for one of `job(n)`'s n units, with n raised until it can be timed."""
    job(start)
    count = start
    while (taken := _seconds(job, count)) < seconds:
        count *= 4
    return min(taken, *(_seconds(job, count) for _ in range(2))) / count


def duration(seconds: float) -> str:
    """Return a time with three digits and a unit."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def _seconds(job: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start
