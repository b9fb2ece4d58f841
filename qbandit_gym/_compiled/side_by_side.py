"""Compile in other processes too, since Numba compiles one kernel at a time in each.

They hand their work over through the cache on disk. What they fail to do, `Kernel` does itself.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterable
from typing import Any

from qbandit_gym._compiled.kernels import Kernel, claims

_MOST_PROCESSES = 4  # each takes a second to start, and up to 400 MB


def compile_ahead(calls: Iterable[tuple[Kernel, tuple[Any, ...]]], processes: int) -> None:
    """Have other processes work back from the last of the calls that this one is about to make."""
    jobs = [(kernel, *job) for kernel, args in calls if (job := kernel.missing(*args))][1:]
    for _ in range(min(processes, len(jobs), _MOST_PROCESSES)):
        threading.Thread(target=_feed_a_process, args=(jobs,), daemon=True).start()


def _feed_a_process(jobs: list[Any]) -> None:
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        contextlib.suppress(OSError, IndexError),  # the process has died, or no job is left
        subprocess.Popen([sys.executable, "-m", __name__], env=environment, **pipes) as process,
    ):
        assert process.stdin and process.stdout
        while process.stdout.read(1):
            kernel, name, arguments = jobs.pop()
            with (claim := threading.Lock()):
                if claims.setdefault(name, claim) is not claim:
                    break  # the caller has come this far
                process.stdin.write(pickle.dumps((kernel, arguments)))
                process.stdin.flush()
                process.stdout.peek(1)  # type: ignore[attr-defined]
        process.kill()


if __name__ == "__main__":
    while os.write(1, b"."):  # until the end of the input raises
        kernel, arguments = pickle.load(sys.stdin.buffer)
        kernel.compile(*arguments)
