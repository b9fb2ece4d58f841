"""A set of runs for one contestant to play, and the record of its regret."""

import dataclasses

import numpy as np

from qbandit_gym.tasks.task import Task

N_CHECKPOINTS = 300


def checkpoints(horizon: int) -> np.ndarray:
    """Return the rounds at which regret is recorded: log-spaced, ending at the horizon.

    >>> checkpoints(5).tolist()
    [1, 2, 3, 4, 5]
    """
    if horizon <= N_CHECKPOINTS:
        return np.arange(1, horizon + 1)
    return np.unique(np.geomspace(1, horizon, N_CHECKPOINTS).round().astype(np.int64))


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """Whoever plays run i resets an environment of `task` with `seeds[i]`, and fills in row i.

    Attributes:
        seed: The seed of the whole experiment, for randomness that runs share, such as training.
        regret, trace_regret: (runs, checkpoints), the regret after each of `rounds`.
            `trace_regret` has no columns unless the task has it.
        played: The rounds played so far in each run, for the progress bar.
        stop: One flag, which is set when the player should give up at once.
        progress: Whether a player may show a bar of its own; None means on a terminal only.
    """

    task: Task
    seed: int
    seeds: np.ndarray
    rounds: np.ndarray
    regret: np.ndarray
    trace_regret: np.ndarray
    played: np.ndarray
    stop: np.ndarray
    progress: bool | None = False

    @classmethod
    def empty(
        cls, task: Task, seed: int, seeds: np.ndarray, progress: bool | None = False
    ) -> "Trial":
        rounds = checkpoints(task.problem.horizon)
        regret = np.zeros((len(seeds), len(rounds)))
        trace_regret = np.zeros((len(seeds), len(rounds) * task.has_trace_regret))
        played, stop = np.zeros(len(seeds), np.int64), np.zeros(1, np.bool_)
        return cls(task, seed, seeds, rounds, regret, trace_regret, played, stop, progress)

    def part(self, start: int, stop: int) -> "Trial":
        """Return the runs from `start` up to `stop`, as a view that writes into this trial."""
        by_run = ("seeds", "regret", "trace_regret", "played")
        return dataclasses.replace(self, **{n: getattr(self, n)[start:stop] for n in by_run})
