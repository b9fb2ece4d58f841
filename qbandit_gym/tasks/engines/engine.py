"""What kernels play on."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym.tasks.motion.paths import StatePath
from qbandit_gym.tasks.motion.walk import NEVER


class Engine(Protocol):
    """A `@compiled` NamedTuple that measures the hidden states of a batch of runs.

    A round is `advance`, `aim` and `fire`. Shots of one action need only `fire`, up to the round
    that `advance` returned.
    """

    @property
    def regret(self) -> np.ndarray:
        """The sum of each run's gaps."""

    @property
    def streams(self) -> np.ndarray: ...

    def advance(self, run: int, played: int) -> int:
        """Move the state to round `played`, and return the round at which it next changes."""

    def aim(self, run: int, action: Any) -> tuple[Any, ...]:
        """Return the setting for an action. Its first item is the gap."""

    def fire(self, run: int, setting: Any) -> int:
        """Measure once, add the gap to the regret, and return the index of the outcome."""


class Follower(Protocol):
    """Keeps an engine, and the best action, up to date with a state that moves."""

    def follow(self, engine: Any, run: int, state: np.ndarray, top: Any, is_new: bool) -> None:
        """Take in a state that is new, or that has turned along with its `top` eigenvector."""


@compiled
class Still(NamedTuple):
    unused: int = 0

    def advance(self, engine: Any, run: int, played: int) -> int:
        return NEVER


@compiled
class Moving(NamedTuple):
    states: np.ndarray
    tops: np.ndarray  # (runs, dim), or no columns where no eigenvector is needed
    path: StatePath
    follower: Follower

    def advance(self, engine: Any, run: int, played: int) -> int:
        if played >= self.path.due(run):
            state, top = self.states[run], self.tops[run]
            is_new = self.path.move(run, played, state, top)
            self.follower.follow(engine, run, state, top, is_new)
        return self.path.due(run)
