"""What all kinds of arms offer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from qbandit_gym.checks import InputError
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.quantum.convert import to_numpy


class Arms(ABC):
    """The observables that a learner may measure.

    Attributes:
        kind: Their key in `KINDS`.
        dim: The dimension of the states they act on.
        outcome_table: Their rewards, for kernels.
        n_arms: How many there are; None if infinitely many.
        arrays: The attributes that define them, in the order that the constructor takes.
        are_projectors: Whether each is a rank-1 projector, and so has a `ket`.
        guess_states: Whether every pure state has its own arm, so that an action is a guess of it.
        orthogonal: Whether their scaled features are known to be orthogonal and equally long.
        ket_size: The length of the ket in an action; 0 where actions are numbers.
    """

    kind: str
    dim: int
    outcome_table: Outcomes
    n_arms: Any = None
    arrays: tuple[str, ...] = ()
    are_projectors = False
    guess_states = False
    orthogonal = False
    ket_size = 0

    @classmethod
    @abstractmethod
    def default(cls, dim: int, n_arms: int | None, seed: np.ndarray) -> Self:
        """Return the arms of an id whose options list none. `seed` is the option `arm_seed`."""

    @classmethod
    def restored(cls, dim: int, stored: Mapping[str, Any]) -> Self:
        """Return the arms whose `stored()` this was."""
        return cls(*(stored[name] for name in cls.arrays))

    def stored(self) -> dict[str, Any]:
        """Return what a file must hold of these arms: arrays, and values that JSON takes."""
        return {name: getattr(self, name) for name in self.arrays}

    @abstractmethod
    def make_space(self) -> spaces.Space[Any]:
        """Return a new action space."""

    @abstractmethod
    def check_action(self, action: Any) -> Any:
        """Return an action in the form that kernels take, or raise an error that says why not."""

    @abstractmethod
    def empty_actions(self, count: int) -> np.ndarray:
        """Return zeroed room for `count` actions in the form that kernels take."""

    @abstractmethod
    def matrix(self, action: Any) -> np.ndarray:
        """Return the observable that `action` measures."""

    @abstractmethod
    def features(self, action: Any = None) -> np.ndarray:
        """Return an observable's Gell-Mann coordinates; with no action, a row for each arm."""

    @abstractmethod
    def argmax(self, theta: Any) -> Any:
        """Return the action with the largest `features(action) @ theta`."""

    @abstractmethod
    def uniform_chances(self) -> np.ndarray:
        """Return each outcome's chance in the state I/dim, laid out like `outcome_table`."""

    @abstractmethod
    def separation(self, pair: np.ndarray) -> float:
        """Return the least, over all actions, of the gaps in a stack of two states added up."""

    @property
    def feature_dim(self) -> int:
        return self.dim**2

    @property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward of any arm."""
        rewards = self.outcome_table.rewards
        return float(rewards.min()), float(rewards.max())

    def outcomes(self, action: Any) -> np.ndarray:
        """Return the distinct rewards that `action` can give, in rising order."""
        action, table = self.check_action(action), self.outcome_table
        row = action if len(table.sizes) > 1 else 0
        return table.rewards[row, : table.sizes[row]].copy()

    def label(self, action: Any) -> str | None:
        """Return the name of a finite arm, such as "XZ"."""
        return None

    def ket(self, action: Any) -> np.ndarray:
        """Return the unit ket on which a projector gives reward 1."""
        raise InputError(f"{self.kind} arms have no single ket. Use .label or .matrix.")

    def scaled_features(self, action: Any = None) -> np.ndarray:
        """Return `features` for the observables mapped so that rewards span [-1, 1]."""
        features = self.features(action)
        features[..., 0] -= sum(self.reward_range) / 2 * math.sqrt(self.dim)
        return features / self.outcome_table.half_range

    def _check_theta(self, theta: Any) -> np.ndarray:
        theta = to_numpy(theta)
        is_real = theta.dtype.kind in "fiu" and np.isfinite(theta).all()
        if theta.shape != (self.feature_dim,) or not is_real:
            raise InputError(
                f"theta must hold {self.feature_dim} finite real numbers, one for each feature; "
                f"got shape {theta.shape} and dtype {theta.dtype}."
            )
        return theta
