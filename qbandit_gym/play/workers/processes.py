"""Worker processes on this machine. Each experiment gets new ones, with one thread each."""

import collections
import contextlib
import functools
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import numpy as np
from joblib.externals import loky

from qbandit_gym.play.scores import Scores
from qbandit_gym.play.trial import Trial
from qbandit_gym.play.workers.identity import Code, code_of
from qbandit_gym.play.workers.parcels import Codebase, OtherValues, Parcel

# More threads would crowd the workers, and could change the last bits of a result.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1"
}
Play = Callable[[Trial], None]
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Processes:
    """joblib's processes. If one dies, the calls in hand raise `Died`, and the next get others."""

    Died = loky.BrokenProcessPool

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._executor = self._start()
        self._warnings = contextlib.ExitStack()
        self._warnings.enter_context(warnings.catch_warnings())
        # joblib renews, between calls, a worker that has grown, as one that compiles a lot does.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")

    def _start(self) -> loky.ProcessPoolExecutor:
        executor = loky.ProcessPoolExecutor(
            self.workers, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        with _deaf_to_ctrl_c():  # the first call starts the workers, which inherit this
            executor.submit(int)
        return executor

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        try:
            return self._executor.submit(function, *args)
        except self.Died:
            self._executor.shutdown(kill_workers=True)
            self._executor = self._start()
            return self._executor.submit(function, *args)

    def close(self, unfinished: bool) -> None:
        """Let go of the workers, at once if calls are `unfinished`."""
        with self._warnings:
            self._executor.shutdown(kill_workers=unfinished)
        # An exit straight after Ctrl-C would report the semaphores of its queue as leaked.
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":
                thread.join(0.3)


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # elsewhere a process keeps the id of a parent that has gone
        threading.Thread(target=watch, daemon=True).start()


def code_behind(*subjects: object) -> Code | None:
    """Return what workers must agree with to stand in for this process, if that can be told."""
    with contextlib.suppress(Exception):
        return code_of(subjects)
    return None


def map_in_processes(
    function: Callable[[Item], Answer], items: Sequence[Item], code: Code | None, workers: int
) -> Generator[Answer, None, None]:
    """Like `map`. What workers cannot be sent, or would not do alike, is done in this process."""
    parcel, done = None, 0
    with contextlib.suppress(Exception):
        parcel = code and workers > 1 and Parcel.of(function, [code], Codebase.of([code]))
    if parcel:
        processes = Processes(workers)
        try:
            futures = collections.deque(processes.submit(parcel.call, item) for item in items)
            while futures:
                if isinstance(answer := futures.popleft().result(), OtherValues):
                    answer.warn()
                    break
                done += 1
                yield answer
        finally:
            processes.close(unfinished=done < len(items))
    yield from map(function, items[done:])


def play_in_processes(
    play: Play, code: Code | None, trial: Trial, done: int, size: int, workers: int
) -> None:
    """Fill in the rows of `trial` from `done` on, `size` at a time.

    The last row that is done is played again by a worker, which shows what `code` cannot, such
    as a setting that was changed in an installed library.
    """
    known, rest = trial.part(max(done - 1, 0), done), trial.part(done, len(trial.runs))
    scores_of = functools.partial(_scores_of, play, trial.task, trial.seed, [*trial.scores.arrays])
    runs = [part.runs for part in (known, *rest.parts(size))]
    with contextlib.closing(map_in_processes(scores_of, runs, code, workers)) as answers:
        # An agent that ignores its seed does not even agree with itself.
        if _agree(next(answers), known.scores) or not _agree(scores_of(known.runs), known.scores):
            for part, scores in zip(rest.parts(size), answers):
                part.fill(scores)
            return
    OtherValues("Something that the agent reads").warn()
    play(rest)


def _scores_of(play: Play, task: Any, seed: int, record: list[str], runs: range) -> Scores:
    trial = Trial.empty(task, seed, runs, record)
    play(trial)
    return trial.scores


def _agree(one: Scores, other: Scores) -> bool:
    return np.allclose(one.regret, other.regret, rtol=1e-9, atol=0)
