"""What can play. `experiments/contestants.py` makes a `Player` of each."""

from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.algorithm import Algorithm
from qbandit_gym.problems.problem import Problem


@runtime_checkable
class Player(Protocol):
    """A contestant that is built for a problem, and owns its loop."""

    @property
    def plays_runs_apart(self) -> bool:
        """Whether any run costs and scores the same when it is played alone."""

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        """Fill in the scores of `trial`."""


@runtime_checkable
class PlainAgent(Protocol):
    """Anyone's agent, for one run at a time. It may have a `best_action()` too."""

    def reset(self, seed: int | None = None) -> None: ...

    def act(self) -> Any: ...

    def update(self, action: Any, reward: float) -> None: ...


@runtime_checkable
class CompiledAgent(PlainAgent, Protocol):
    """A subclass of `qbandit_agents.Agent`."""

    plans_batches: bool
    options: dict[str, Any]

    def plays_compiled(self) -> bool: ...

    def recommends_compiled(self) -> bool: ...

    def playable_state(self, runs: int) -> Algorithm: ...

    def bytes_per_run(self) -> int: ...

    def on_problem(self, problem: Problem) -> Self: ...


@runtime_checkable
class Predictor(Protocol):
    """Anything that acts as Stable-Baselines3's models do."""

    def predict(self, observation: np.ndarray, *args: Any, **options: Any) -> tuple[Any, Any]: ...
