"""`simulate`: many seeded runs of one contestant."""

import dataclasses
import math
from typing import Any

import joblib
import numpy as np

from qbandit_gym.checks import InputError, one_of, require_memory, whole_number
from qbandit_gym.experiments.contestants import Player, name_of, player_for
from qbandit_gym.play.progress import progress_bar
from qbandit_gym.play.trial import Trial, checkpoints
from qbandit_gym.seeds import Salt, child_seeds
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

METRICS = ("regret", "trace_regret")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The regret of each run of one contestant, at log-spaced rounds that end at the horizon.

    Attributes:
        rounds: (checkpoints,).
        regret: (runs, checkpoints).
        trace_regret: The same for trace-distance regret, or None if the id has none.
        seeds: (runs,). Run i replays with `int(seeds[i])` for both environment and agent.
    """

    agent: str
    task: Task
    rounds: np.ndarray
    regret: np.ndarray
    trace_regret: np.ndarray | None
    seeds: np.ndarray

    @property
    def horizon(self) -> int:
        return int(self.rounds[-1])

    def curves(self, metric: str = "regret") -> np.ndarray:
        """Return `regret` or `trace_regret` by name."""
        curves = getattr(self, one_of("metric", metric, METRICS))
        if curves is None:
            raise InputError(
                f"{self.task.name} has no trace_regret: only Rank1Pure and Rank1PureHard do. "
                "Use metric='regret'."
            )
        return curves

    def mean(self, metric: str = "regret") -> float:
        """Return the mean over runs at the horizon."""
        return float(self.curves(metric)[:, -1].mean())

    def sem(self, metric: str = "regret") -> float:
        """Return the standard error of `mean`: NaN for a single run."""
        return float(standard_error(self.curves(metric)[:, -1]))

    def summary(self) -> dict[str, Any]:
        """Return this result's row of a table."""
        row = {"env": self.task.name, "agent": self.agent, "horizon": self.horizon}
        return row | final_statistics(self.regret, self.trace_regret)

    def __repr__(self) -> str:
        return (
            f"<{self.agent} on {self.task.name}: regret {self.mean():.4g} ± {self.sem():.2g} "
            f"after {self.horizon:,} rounds, {len(self.seeds):,} runs>"
        )


def standard_error(samples: np.ndarray) -> Any:
    """Return the standard error of the mean along the first axis."""
    if len(samples) < 2:
        return np.full(samples.shape[1:], math.nan)
    return samples.std(axis=0, ddof=1) / math.sqrt(len(samples))


def final_statistics(regret: np.ndarray, trace_regret: np.ndarray | None) -> dict[str, Any]:
    """Return the number of runs, and the mean, standard error and 99th percentile at the end."""
    row: dict[str, Any] = {"runs": len(regret)}
    for metric, curves in zip(METRICS, (regret, trace_regret)):
        if curves is not None:
            final = curves[:, -1]
            row[f"{metric}_mean"] = float(final.mean())
            row[f"{metric}_sem"] = float(standard_error(final))
            row[f"{metric}_p99"] = float(np.quantile(final, 0.99))
    return row


def simulate(
    env: Any,
    agent: Any,
    runs: int = 100,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = False,
    **options: Any,
) -> Result:
    """Play `runs` episodes, each on a hidden state of its own, and return their regret.

    Args:
        env: A made environment, or an id (full or short) with its `options`.
        agent: A name such as "ucb" or "ucb(sigma=0.5)"; a callable that takes the problem and
            returns an agent; a model with `predict`; or a `Policy`.
        seed: Run i depends on this and on i alone, so contestants meet the same hidden states.
        workers: How many cores to use; None for all. It never changes the result.
        progress: Whether to show a bar; None shows one on a terminal.

    >>> simulate("PauliPure", "ucb", runs=20, horizon=50).regret.shape
    (20, 50)
    """
    task = make_task(env, **options)
    check_runs(task, runs, seed, workers)
    player = player_for(agent, task.problem)
    return play(task, player, name_of(agent), runs, seed, workers, progress)


def check_runs(task: Task, runs: Any, seed: Any, workers: Any) -> None:
    """Refuse settings that `play` cannot take, before any work is done."""
    whole_number("seed", seed, 0)
    core_count(workers)
    n_values = whole_number("runs", runs, 1) * (len(checkpoints(task.problem.horizon)) + 4)
    require_memory(
        8 * n_values * (1 + task.has_trace_regret),
        f"The curves of {int(runs):,} runs",
        "Use fewer runs, or a sweep, which keeps them on disk.",
    )


def core_count(workers: Any) -> int:
    """Return the number of workers that a user's `workers=` asks for."""
    return (
        joblib.cpu_count() if workers in (None, -1) else whole_number("workers", workers, 1, 1024)
    )


def play(
    task: Task,
    player: Player,
    label: str,
    runs: int,
    seed: int,
    workers: int | None = 1,
    progress: bool | None = False,
    first_run: int = 0,
) -> Result:
    """Play runs `first_run` to `first_run + runs - 1` of the experiment with this `seed`."""
    trial = Trial.empty(
        task, int(seed), child_seeds(seed, Salt.RUNS, int(runs), first_run), progress
    )
    with progress_bar(trial, label):
        player(trial, core_count(workers))
    trace_regret = trial.trace_regret if task.has_trace_regret else None
    return Result(label, task, trial.rounds, trial.regret, trace_regret, trial.seeds.view(np.int64))
