"""Cut the missing runs of cells into jobs of a few seconds, and keep a pool busy with them."""

import collections
import dataclasses
import math
import traceback
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from qbandit_gym.sweeps.run.computing import Cell, Computed, Job
from qbandit_gym.sweeps.run.pools import Pool

SECONDS_A_PIECE = 4.0  # about what a crash costs each worker
_SECONDS_TO_TIME = 0.5
_ROUNDS_UNTIMED = 2 * 10**6
_MAX_RUNS_A_PIECE = 2048  # 10 MB of curves
_DEATH = "The worker process died: it crashed, was killed, or ran out of memory."


@dataclasses.dataclass(eq=False)
class Work:
    """The runs of a cell that no job has yet, and how long one takes once that is known."""

    cell: Cell
    gaps: list[range]
    seconds_a_run: float | None = None
    has_failed: bool = False

    def next_job(self, workers: int) -> Job:
        gap, seconds = self.gaps.pop(0), SECONDS_A_PIECE
        if self.cell.at_once:
            return Job(self.cell, gap, math.inf)
        if self.seconds_a_run is None:
            size, seconds = float(_ROUNDS_UNTIMED // self.cell.record["horizon"]), _SECONDS_TO_TIME
        else:
            # Pieces shrink towards the end, so that the workers finish together.
            share = max(len(gap) / workers, _SECONDS_TO_TIME / self.seconds_a_run)
            size = min(share, 0.8 * seconds / self.seconds_a_run)
        count = min(max(math.ceil(size), 1), _MAX_RUNS_A_PIECE)
        self.give_back(gap[count:])
        return Job(self.cell, gap[:count], seconds)

    def give_back(self, runs: range) -> None:
        if runs and self.gaps and runs.stop == self.gaps[0].start:
            self.gaps[0] = range(runs.start, self.gaps[0].stop)
        elif runs:
            self.gaps.insert(0, runs)


class Scheduler:
    """Iterating gives each finished piece, and the first failure of each cell that has one."""

    def __init__(self, pool: Pool, untouched: Iterator[Work]) -> None:
        self._pool = pool
        self._untouched = untouched
        self._begun: list[Work] = []
        self._running: dict[Future[Computed], tuple[Work, Job]] = {}
        # One death ends all the jobs of a local pool, so each is tried again alone.
        self._suspects: collections.deque[tuple[Work, Job]] = collections.deque()
        self._on_trial: Job | None = None

    def __iter__(self) -> Iterator[tuple[Cell, Computed]]:
        while self._fill_pool():
            for future in wait(self._running, timeout=1, return_when=FIRST_COMPLETED).done:
                work, job = self._running.pop(future)
                computed = self._outcome_of(future, work, job)
                if computed is None or (computed.failure and work.has_failed):
                    continue
                if computed.piece is None:
                    work.has_failed = True
                else:
                    work.seconds_a_run = computed.seconds_a_run
                    work.give_back(job.runs[len(computed.piece.runs) :])
                    if work not in self._begun:
                        self._begun.append(work)
                yield work.cell, computed

    def _outcome_of(self, future: Future[Computed], work: Work, job: Job) -> Computed | None:
        was_alone, self._on_trial = job is self._on_trial, None
        try:
            return future.result()
        except self._pool.deaths:
            if was_alone:
                return Computed(failure=_DEATH)
            self._suspects.append((work, job))
            return None
        except Exception:
            return Computed(failure=traceback.format_exc())

    def _fill_pool(self) -> bool:
        """Hand over as many jobs as fit, and tell whether any is running."""
        while self._suspects and not self._running:
            work, job = self._suspects.popleft()
            if not work.has_failed:
                self._on_trial = job
                self._running[self._pool.submit(job)] = work, job
        while not (self._suspects or self._on_trial) and len(self._running) < self._pool.capacity:
            if (chosen := self._next_work()) is None:
                break
            job = chosen.next_job(self._pool.workers)
            self._running[self._pool.submit(job)] = chosen, job
        return bool(self._running)

    def _next_work(self) -> Work | None:
        """Prefer cells whose pace is known, then new ones, then more of those being timed."""
        self._begun = [work for work in self._begun if work.gaps and not work.has_failed]
        for work in self._begun:
            if work.seconds_a_run is not None:
                return work
        if new := next(self._untouched, None):
            self._begun.append(new)
        return new or next(iter(self._begun), None)
