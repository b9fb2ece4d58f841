"""`BatchAgent`: a user's agent that plays many runs at once."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from qbandit_gym.checks import whole_number
from qbandit_gym.play.batched_loop import Actor, play_in_batches
from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.problem import Problem, problem_of


class BatchAgent(ABC):
    """Subclass it for an agent whose NumPy arrays or PyTorch tensors have a row for each run.

    Each batch gets a new agent, and the global generators of NumPy and PyTorch are seeded for it.

    Attributes:
        batch_size: How many runs it plays at once; fewer for very large problems. Spare runs fill
            up the last batch, so that a run's result does not depend on the number of runs.

    >>> import qbandit_gym
    >>> class AlwaysX(qbandit_gym.BatchAgent):
    ...     def reset(self, seeds): self.arms = np.zeros(len(seeds), int)
    ...     def act(self): return self.arms
    ...     def update(self, actions, rewards): pass
    >>> qbandit_gym.simulate("PauliPure", AlwaysX, state=[1, 0], horizon=10).mean()
    10.0
    """

    batch_size = 256

    def __init__(self, problem: Any) -> None:
        """Take an environment, a vector environment or a problem."""
        self.problem = problem_of(problem)

    @abstractmethod
    def reset(self, seeds: np.ndarray) -> None:
        """Begin a run for each of `seeds`, an int64 array."""

    @abstractmethod
    def act(self) -> Any:
        """Return an action for each run, as an array or a tensor."""

    @abstractmethod
    def update(self, actions: np.ndarray, rewards: np.ndarray) -> None:
        """Learn that each run's action gave its reward. Both come as NumPy arrays."""

    def best_actions(self) -> Any:
        """Return each run's recommendation, for simple regret. None means its latest action."""
        return None


@dataclasses.dataclass(frozen=True)
class BatchPlayer:
    new_agent: Callable[[Problem], BatchAgent]
    batch_size: int
    name: str
    plays_runs_apart = False

    def __post_init__(self) -> None:
        whole_number("batch_size", self.batch_size, 1, 2**20)

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        def new_actor(seeds: np.ndarray) -> Actor:
            agent = self.new_agent(trial.task.problem)
            agent.reset(seeds)
            return Actor(lambda observations: agent.act(), agent.update, agent.best_actions)

        play_in_batches(trial, new_actor, int(self.batch_size), "last", self.name)
