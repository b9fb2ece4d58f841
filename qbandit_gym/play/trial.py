"""A set of runs for one contestant to play."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterable, Iterator

import numpy as np

from qbandit_gym.play.scores import Scores
from qbandit_gym.progress import progress_bar
from qbandit_gym.seeds import Salt, child_seeds
from qbandit_gym.tasks.task import Task


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """Whoever plays run i resets an environment of `task` with `seeds[i]`, and scores row i.

    Attributes:
        seed: The seed of the whole experiment, for randomness that runs share, such as training.
        runs: The numbers that these runs have in that experiment.
        played: The rounds played so far in each run, for the progress bar.
        stop: One flag, which is set when the player should give up at once.
        progress: Whether a player may show a bar of its own; None means on a terminal only.
    """

    task: Task
    seed: int
    runs: range
    scores: Scores
    played: np.ndarray
    stop: np.ndarray
    progress: bool | None = False

    @classmethod
    def empty(
        cls,
        task: Task,
        seed: int,
        runs: range,
        record: Iterable[str] = (),
        progress: bool | None = False,
    ) -> "Trial":
        scores = Scores.empty(task, child_seeds(seed, Salt.RUNS, len(runs), runs.start), record)
        played, stop = np.zeros(len(runs), np.int64), np.zeros(1, np.bool_)
        return cls(task, seed, runs, scores, played, stop, progress)

    @property
    def seeds(self) -> np.ndarray:
        return self.scores.seeds.view(np.uint64)

    def part(self, start: int, stop: int, step: int = 1) -> "Trial":
        """Return the rows from `start` up to `stop`, as a view that writes into this trial."""
        rows = slice(start, stop, step)
        views = self.runs[rows], self.scores.rows(rows), self.played[rows]
        return Trial(self.task, self.seed, *views, self.stop, self.progress)

    def parts(self, size: int) -> Iterator["Trial"]:
        """Yield views of `size` runs at a time, until it is time to stop."""
        for start in range(0, len(self.runs), size):
            if not self.stop[0]:
                yield self.part(start, start + size)

    def fill(self, scores: Scores) -> None:
        """Take over the scores of the same runs, played elsewhere."""
        for name, array in scores.arrays.items():
            self.scores.arrays[name][:] = array
        self.played[:] = self.task.problem.horizon

    @contextlib.contextmanager
    def followed(self, label: str) -> Iterator[None]:
        """Show `played` in a bar, if `progress` asks for one."""
        if self.progress is False:
            yield
            return
        total, finished = len(self.runs) * self.task.problem.horizon, threading.Event()
        bar = progress_bar(self.progress, total=total, desc=label, unit=" rounds", unit_scale=True)

        def follow() -> None:
            while not finished.wait(0.2):
                bar.update(int(self.played.sum()) - bar.n)

        follower = threading.Thread(target=follow, daemon=True)
        with bar:
            follower.start()
            try:
                yield
            finally:
                finished.set()
                follower.join()
