"""Cut the missing runs of cells into assignments of a few seconds, and keep a pool busy."""

import collections
import dataclasses
import math
import traceback
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from qbandit_gym.play.workers.parcels import OtherValues
from qbandit_gym.sweeps.run.computing import Assignment, Computed, Recipe
from qbandit_gym.sweeps.run.pools import Pool, compute_here

SECONDS_A_PIECE = 4.0  # about what a crash costs each worker
_SECONDS_TO_TIME = 0.5
_ROUNDS_UNTIMED = 2 * 10**6
_MAX_RUNS_A_PIECE = 2048
_BYTES_A_PIECE = 2**24
_DEATH = "The worker process died: it crashed, was killed, or ran out of memory."


@dataclasses.dataclass(eq=False)
class Work:
    """The runs of a cell that no assignment has yet, and how long one takes once that is known."""

    recipe: Recipe
    gaps: list[range]
    seconds_a_run: float | None = None
    has_failed: bool = False

    def next_assignment(self, workers: int) -> Assignment:
        gap, seconds = self.gaps.pop(0), SECONDS_A_PIECE
        if self.recipe.at_once:
            return Assignment(self.recipe, gap, math.inf)
        if self.seconds_a_run is None:
            size, seconds = float(_ROUNDS_UNTIMED // self.recipe.cell["horizon"]), _SECONDS_TO_TIME
        else:
            # Pieces shrink towards the end, so that the workers finish together.
            share = max(len(gap) / workers, _SECONDS_TO_TIME / self.seconds_a_run)
            size = min(share, 0.8 * seconds / self.seconds_a_run)
        count = max(
            min(math.ceil(size), _MAX_RUNS_A_PIECE, _BYTES_A_PIECE // self.recipe.run_bytes), 1
        )
        self.give_back(gap[count:])
        return Assignment(self.recipe, gap[:count], seconds)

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
        self._running: dict[Future[Any], tuple[Work, Assignment]] = {}
        # One death ends all the assignments of a local pool, so each is tried again alone.
        self._suspects: collections.deque[tuple[Work, Assignment]] = collections.deque()
        self._on_trial: Assignment | None = None

    def __iter__(self) -> Iterator[tuple[Recipe, Computed]]:
        while self._fill_pool():
            for future in wait(self._running, timeout=1, return_when=FIRST_COMPLETED).done:
                work, assignment = self._running.pop(future)
                computed = self._answer_to(future, work, assignment)
                if computed is None or (computed.failure and work.has_failed):
                    continue
                if computed.piece is None:
                    work.has_failed = True
                else:
                    work.seconds_a_run = computed.seconds_a_run
                    work.give_back(assignment.runs[len(computed.piece.runs) :])
                    if work not in self._begun:
                        self._begun.append(work)
                yield work.recipe, computed

    def _answer_to(
        self, future: Future[Any], work: Work, assignment: Assignment
    ) -> Computed | None:
        was_alone, self._on_trial = assignment is self._on_trial, None
        try:
            answer = future.result()
        except self._pool.deaths:
            if was_alone:
                return Computed(failure=_DEATH)
            self._suspects.append((work, assignment))
            return None
        except Exception:
            return Computed(failure=traceback.format_exc())
        if isinstance(answer, OtherValues):
            answer.warn()
            return compute_here(assignment)
        return answer

    def _fill_pool(self) -> bool:
        """Hand over as many assignments as fit, and tell whether any is running."""
        while self._suspects and not self._running:
            work, assignment = self._suspects.popleft()
            if not work.has_failed:
                self._on_trial = assignment
                self._running[self._pool.submit(assignment)] = work, assignment
        while not (self._suspects or self._on_trial) and len(self._running) < self._pool.capacity:
            if (chosen := self._next_work()) is None:
                break
            assignment = chosen.next_assignment(self._pool.workers)
            self._running[self._pool.submit(assignment)] = chosen, assignment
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
