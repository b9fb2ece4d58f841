"""What is recorded of a set of runs, in kernels, in memory and on disk alike."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from qbandit_gym.checks import InputError, one_of
from qbandit_gym.problems.observations import observation_size, observation_slices
from qbandit_gym.tasks.task import Task

N_CHECKPOINTS = 300


class Score(NamedTuple):
    """One thing that can be recorded. Tables, plots and sweeps learn of it from here.

    Attributes:
        per: Whether it has one entry for each "run", "checkpoint" or "round".
        entry: Returns an array like one entry, or None if the task has no such score.
        is_total: Whether it is always recorded, as a running sum that the engine has by its name.
        ids: The ids that have it, if some do not.
    """

    label: str
    per: Literal["run", "checkpoint", "round"]
    entry: Callable[[Task], Any] = lambda task: np.float64()
    is_total: bool = False
    ids: str = ""


def _an_action(task: Task) -> Any:
    return task.problem.arms.empty_actions(1)[0]


def _an_observation(task: Task) -> np.ndarray:
    return np.zeros(observation_size(observation_slices(task.problem, task.observation)), "f4")


SCORES = {
    "regret": Score("regret", "checkpoint", is_total=True),
    "trace_regret": Score(
        "trace-distance regret",
        "checkpoint",
        lambda task: np.float64() if "trace_regret" in task.totals else None,
        is_total=True,
        ids="Rank1Pure and Rank1PureHard",
    ),
    "simple_regret": Score("simple regret", "checkpoint"),
    "counts": Score(
        "pulls",
        "run",
        lambda task: np.zeros(n, np.int64) if (n := task.problem.arms.n_arms) else None,
        ids="the ids with finite arms",
    ),
    "actions": Score("actions", "round", _an_action),
    "rewards": Score("rewards", "round"),
    "observations": Score("observations", "round", _an_observation),
    "optimal_actions": Score("optimal actions", "round", _an_action),
}
METRICS = tuple(name for name, score in SCORES.items() if score.per == "checkpoint")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Named arrays with a row for each run. Each is an attribute too, None if it is absent.

    Attributes:
        seeds: (runs,). Run i replays with `int(seeds[i])` for both environment and agent.
        rounds: (checkpoints,), log-spaced and ending at the horizon.
        train_seeds: (runs,), for a learner that was given some: whose model played each run.
    """

    seeds: np.ndarray
    rounds: np.ndarray
    arrays: dict[str, np.ndarray]

    @staticmethod
    def empty(task: Task, seeds: np.ndarray, record: Iterable[str] = ()) -> "Scores":
        """Return room for the totals of a task, and for those in `record` that it has."""
        layout = _layout(task, record)
        arrays = {name: np.zeros((len(seeds), *shape), dtype) for name, shape, dtype in layout}
        return Scores(seeds.view(np.int64), checkpoints(task.problem.horizon), arrays)

    @staticmethod
    def joined(parts: Sequence["Scores"]) -> "Scores":
        """Return the runs of all `parts`, one after another."""
        first = parts[0]
        arrays = {name: np.concatenate([p.arrays[name] for p in parts]) for name in first.arrays}
        return Scores(np.concatenate([part.seeds for part in parts]), first.rounds, arrays)

    def __getattr__(self, name: str) -> Any:
        if name not in (*SCORES, "train_seeds"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.arrays.get(name)

    def rows(self, runs: slice | np.ndarray) -> "Scores":
        """Return some of the runs. A slice gives a view that writes into these."""
        arrays = {name: array[runs] for name, array in self.arrays.items()}
        return Scores(self.seeds[runs], self.rounds, arrays)

    def finals(self) -> "Scores":
        """Return a copy of each metric at the last checkpoint alone."""
        arrays = {name: self.arrays[name][:, -1:].copy() for name in self.metrics}
        arrays |= {} if self.train_seeds is None else {"train_seeds": self.train_seeds}
        return Scores(self.seeds, self.rounds[-1:], arrays)

    @property
    def metrics(self) -> list[str]:
        """The names of the arrays that have a column for each checkpoint."""
        return [name for name in METRICS if name in self.arrays]

    @property
    def n_models(self) -> int:
        """How many trained models took the runs in turn: 1 for any other contestant."""
        return 1 if self.train_seeds is None else len(np.unique(self.train_seeds))

    @property
    def degrees_of_freedom(self) -> int:
        """Those of a standard error of these runs."""
        return (self.n_models if self.n_models > 1 else len(self.seeds)) - 1

    def statistics(self) -> dict[str, Any]:
        """Return the number of runs, and each metric's final mean, error and 99th percentile."""
        row: dict[str, Any] = {"runs": len(self.seeds)}
        for metric in self.metrics:
            final = self.arrays[metric][:, -1]
            row[f"{metric}_mean"] = float(final.mean())
            row[f"{metric}_sem"] = float(standard_error(final, self.train_seeds))
            row[f"{metric}_p99"] = float(np.quantile(final, 0.99))
        return row


def checkpoints(horizon: int) -> np.ndarray:
    """Return the rounds at which metrics are recorded.

    >>> checkpoints(5).tolist()
    [1, 2, 3, 4, 5]
    """
    if horizon <= N_CHECKPOINTS:
        return np.arange(1, horizon + 1)
    return np.unique(np.geomspace(1, horizon, N_CHECKPOINTS).round().astype(np.int64))


def standard_error(samples: np.ndarray, train_seeds: np.ndarray | None = None) -> Any:
    """Return the standard error of the mean along the first axis.

    Each trained model meets states of its own, so the scatter of the models' means holds the luck
    of both. A few means may agree by chance, so the error over states alone is a floor.
    """
    if len(samples) < 2:
        return np.full(samples.shape[1:], math.nan)
    error = samples.std(axis=0, ddof=1) / math.sqrt(len(samples))
    if train_seeds is None:
        return error
    means = [samples[train_seeds == seed].mean(axis=0) for seed in np.unique(train_seeds)]
    return np.fmax(error, standard_error(np.array(means)))


def checked_record(record: Any, task: Task | None = None) -> tuple[str, ...]:
    """Return what a user's `record=` adds to the totals. It must all exist on `task`."""
    listed = record if np.iterable(record) and not isinstance(record, str) else [record]
    names = set() if record is None else {one_of("score", name, SCORES) for name in listed}
    for name in names:
        if task and SCORES[name].entry(task) is None:
            raise InputError(f"{task.name} has no {name}: only {SCORES[name].ids} do.")
    return tuple(name for name, score in SCORES.items() if name in names and not score.is_total)


def bytes_per_run(task: Task, record: Iterable[str]) -> int:
    """Return the memory that the scores of one run take."""
    return sum(math.prod(shape) * dtype.itemsize for _, shape, dtype in _layout(task, record))


def _layout(task: Task, record: Iterable[str]) -> list[tuple[str, tuple[int, ...], np.dtype]]:
    horizon = task.problem.horizon
    axes = {"run": (), "checkpoint": checkpoints(horizon).shape, "round": (horizon,)}
    return [
        (name, axes[score.per] + entry.shape, entry.dtype)
        for name, score in SCORES.items()
        if (score.is_total or name in record) and (entry := score.entry(task)) is not None
    ]
