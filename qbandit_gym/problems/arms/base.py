"""What all kinds of arms offer, and what the finite kinds share."""

import functools
import math
import operator
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from qbandit_gym.checks import InputError, require_memory
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.quantum.basis import coordinates


class Arms(ABC):
    """The observables that a learner may measure.

    Attributes:
        kind: "Pauli", "Projectors", "Observables" or "Rank1".
        dim: The dimension of the states they act on.
        outcome_table: Their rewards, for kernels.
        option: The option of the ids that lists such arms, if they can be listed.
        n_arms: How many there are; None if infinitely many.
        guess_states: Whether every pure state has its own arm, so that an action is a guess of it.
    """

    kind: str
    dim: int
    outcome_table: Outcomes
    option: str | None = None
    n_arms: int | None = None
    guess_states = False

    @classmethod
    @abstractmethod
    def default(cls, dim: int, n_arms: int | None, seed: np.ndarray) -> Self:
        """Return the arms of an id whose options list none. `seed` is the option `arm_seed`."""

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

    def scaled_features(self, action: Any = None) -> np.ndarray:
        """Return `features` for the observables mapped so that rewards span [-1, 1]."""
        features = self.features(action)
        features[..., 0] -= sum(self.reward_range) / 2 * math.sqrt(self.dim)
        return features / self.outcome_table.half_range

    def _check_theta(self, theta: Any) -> np.ndarray:
        theta = np.asarray(theta)
        is_real = theta.dtype.kind in "fiu" and np.isfinite(theta).all()
        if theta.shape != (self.feature_dim,) or not is_real:
            raise InputError(
                f"theta must hold {self.feature_dim} finite real numbers, one for each feature; "
                f"got shape {theta.shape} and dtype {theta.dtype}."
            )
        return theta


class FiniteArms(Arms):
    """A numbered list of observables.

    Attributes:
        n_arms: How many there are.
        orthogonal: Whether their scaled features are known to be orthogonal and equally long.
    """

    n_arms: int
    orthogonal = False

    @abstractmethod
    def chances(self, states: np.ndarray) -> np.ndarray:
        """Return the Born chance of every outcome but the highest: (states, arms, width - 1).

        `states` is a stack of kets or of density matrices.
        """

    @abstractmethod
    def _matrix(self, arm: int) -> np.ndarray: ...

    @property
    def labels(self) -> list[str]:
        """A name for each arm."""
        return [self.label(arm) for arm in range(self.n_arms)]

    def label(self, arm: int) -> str:
        return str(arm)

    def make_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.n_arms)

    def empty_actions(self, count: int) -> np.ndarray:
        return np.zeros(count, np.int64)

    def check_action(self, action: Any) -> int:
        try:
            arm = operator.index(action)
        except TypeError:
            value = np.asarray(action)
            is_whole = value.shape == () and value.dtype.kind == "f" and float(value).is_integer()
            arm = int(value) if is_whole else -1
        if not 0 <= arm < self.n_arms:
            shape = f" of shape {np.shape(action)}" if np.ndim(action) else ""
            raise InputError(
                f"Cannot pull arm {action!r}{shape}: an action is one whole number from 0 to "
                f"{self.n_arms - 1}. env.action_space.sample() gives an example."
            )
        return arm

    def matrix(self, action: Any) -> np.ndarray:
        return self._matrix(self.check_action(action))

    def features(self, action: Any = None) -> np.ndarray:
        if action is None:
            return self._all_features.copy()
        return coordinates(self.matrix(action)[None])[0]

    def argmax(self, theta: Any) -> int:
        return int(np.argmax(self._all_features @ self._check_theta(theta)))

    @functools.cached_property
    def _all_features(self) -> np.ndarray:
        require_memory(
            16 * self.n_arms * self.feature_dim,
            f"The features of {self.n_arms:,} arms in dimension {self.dim:,}",
            "Ask for one arm's at a time, or use fewer arms.",
        )
        features = np.empty((self.n_arms, self.feature_dim))
        for arm in range(self.n_arms):
            features[arm] = self.features(arm)
        return features

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_arms={self.n_arms}, dim={self.dim})"


def read_only(array: np.ndarray) -> np.ndarray:
    """Lock an array that arms expose, so that a stray edit fails instead of changing them."""
    array.flags.writeable = False
    return array
