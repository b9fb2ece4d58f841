"""`simulate`: many seeded runs of one contestant."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import joblib
import numpy as np

from qbandit_gym.checks import InputError, one_of, require_memory, whole_number
from qbandit_gym.experiments.contestants import Contestant, name_of, player_for
from qbandit_gym.play.contracts import Player
from qbandit_gym.play.scores import (
    METRICS,
    Scores,
    bytes_per_run,
    checked_record,
    standard_error,
)
from qbandit_gym.play.trial import Trial
from qbandit_gym.rl.protocols import TrainedAcrossStates
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result(Scores):
    """The scores of one contestant: `regret`, (runs, checkpoints), and whatever was recorded.

    Attributes:
        model: What an RL learner trained before it played: a list, if its `train_seed` was one.
    """

    agent: str
    task: Task
    model: Any = None

    @classmethod
    def of(cls, scores: Scores, agent: str, task: Task, model: Any = None) -> "Result":
        return cls(scores.seeds, scores.rounds, scores.arrays, agent, task, model)

    @property
    def horizon(self) -> int:
        return int(self.rounds[-1])

    def recorded(self, name: str) -> np.ndarray:
        """Return an array by its name, or say why there is none."""
        if name not in self.arrays:
            checked_record(name, self.task)
            raise InputError(f"{name} was not recorded. Play again with record=[{name!r}].")
        return self.arrays[name]

    def curves(self, metric: str = "regret") -> np.ndarray:
        """Return one of the arrays that have a column for each checkpoint."""
        return self.recorded(one_of("metric", metric, METRICS))

    def mean(self, metric: str = "regret") -> float:
        """Return the mean over runs at the horizon."""
        return float(self.curves(metric)[:, -1].mean())

    def sem(self, metric: str = "regret") -> float:
        """Return the standard error of `mean`, over states and training seeds: NaN for one run."""
        return float(standard_error(self.curves(metric)[:, -1], self.train_seeds))

    def summary(self) -> dict[str, Any]:
        """Return this result's row of a table."""
        row = {"env": self.task.name, "agent": self.agent, "horizon": self.horizon}
        return row | self.statistics()

    def __repr__(self) -> str:
        return (
            f"<{self.agent} on {self.task.name}: regret {self.mean():.4g} ± {self.sem():.2g} "
            f"after {self.horizon:,} rounds, {len(self.seeds):,} runs>"
        )


def simulate(
    env: Any,
    agent: Contestant,
    runs: int = 100,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = False,
    *,
    record: Iterable[str] | None = None,
    **options: Any,
) -> Result:
    """Play `runs` episodes, each on a hidden state of its own, and return their regret.

    Args:
        env: A made environment, or an id (full or short) with its `options`.
        agent: A name such as "ucb" or "ucb(sigma=0.5)"; a callable that takes the problem and
            returns an agent; a `BatchAgent`; a model with `predict`; or a `Policy`.
        seed: Run i depends on this and on i alone, so contestants meet the same hidden states.
        workers: How many cores to use; None for all. It never changes the result.
        progress: Whether to show a bar; None shows one on a terminal.
        record: More arrays for the result: "counts", "simple_regret" at each checkpoint, and for
            each round "actions", "rewards", "observations" and "optimal_actions".

    >>> simulate("PauliPure", "ucb", runs=20, horizon=50).regret.shape
    (20, 50)
    """
    task = make_task(env, **options)
    record = checked_record(record, task)
    check_runs([task], runs, seed, workers, record)
    player = player_for(agent, task.problem)
    return play(task, player, name_of(agent), runs, seed, workers, progress, record=record)


def check_runs(
    tasks: Iterable[Task], runs: Any, seed: Any, workers: Any, record: tuple[str, ...] = ()
) -> None:
    """Refuse settings that `play` cannot take for all of `tasks`, before any work is done."""
    whole_number("seed", seed, 0)
    core_count(workers)
    require_memory(
        whole_number("runs", runs, 1) * sum(32 + bytes_per_run(task, record) for task in tasks),
        f"The {', '.join(['curves', *record])} of {int(runs):,} runs",
        "Record less, or use fewer runs or rounds."
        if record
        else "Use fewer runs, or a sweep, which keeps them on disk.",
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
    record: Iterable[str] = (),
) -> Result:
    """Play runs `first_run` to `first_run + runs - 1` of the experiment with this `seed`."""
    trial = Trial.empty(task, int(seed), range(first_run, first_run + int(runs)), record, progress)
    with trial.followed(label):
        player.play_trial(trial, core_count(workers))
    model = player.model if isinstance(player, TrainedAcrossStates) else None
    return Result.of(trial.scores, label, task, model)
