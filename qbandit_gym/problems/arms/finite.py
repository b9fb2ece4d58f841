"""What the finite kinds of arms share."""

import functools
import operator
from abc import abstractmethod
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from gymnasium import spaces

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym.checks import InputError, require_memory
from qbandit_gym.problems.arms.base import Arms
from qbandit_gym.problems.outcomes import Outcomes, tabulate_outcomes
from qbandit_gym.quantum.basis import coordinates
from qbandit_gym.quantum.born import overlap
from qbandit_gym.quantum.convert import to_numpy
from qbandit_gym.quantum.observables import spectrum_of


class BornRule(Protocol):
    """A `@compiled` NamedTuple that tells kernels what finite arms give in a state."""

    def write_chances(self, state: np.ndarray, out: np.ndarray) -> None:
        """Write the chance of every outcome but the highest into `out`: (arms, width - 1)."""


@compiled
class Spectra(NamedTuple):
    """The Born rule of any observables."""

    eigenvectors: np.ndarray  # (arms, dim, dim), a row for each, by rising eigenvalue
    outcome_of: np.ndarray  # (arms, dim), the index of the outcome that each gives

    def write_chances(self, state: np.ndarray, out: np.ndarray) -> None:
        dim = len(state)
        for arm in range(len(out)):
            out[arm, :] = 0.0
            for k in range(dim):
                outcome = self.outcome_of[arm, k]
                if outcome < out.shape[1]:
                    out[arm, outcome] += overlap(state, self.eigenvectors[arm, k], dim)


@kernel(nogil=True)
def _fill_chances(rule: BornRule, states: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(states)):
        rule.write_chances(states[i], out[i])


class FiniteArms(Arms):
    """A numbered list of observables.

    All follows from `_matrix`, by diagonalising. A kind that knows a shorter way sets its own
    `outcome_table`, and replaces `new_born_rule` and `uniform_chances`.
    """

    n_arms: int

    @classmethod
    @abstractmethod
    def given(cls, listed: Any, dim: int | None = None) -> Self:
        """Read the value of the kind's option. `dim` is what the other options state."""

    @abstractmethod
    def _matrix(self, arm: int) -> np.ndarray: ...

    @functools.cached_property
    def outcome_table(self) -> Outcomes:  # type: ignore[override]
        return self._diagonalised[0]

    @property
    def spectra(self) -> Spectra:
        return self._diagonalised[1]

    @functools.cached_property
    def _diagonalised(self) -> tuple[Outcomes, Spectra]:
        each = [spectrum_of(self._matrix(arm)) for arm in range(self.n_arms)]
        eigenvectors = np.array([spectrum.eigenvectors for spectrum in each])
        outcome_of = np.array([np.repeat(range(len(s.outcomes)), s.multiplicities) for s in each])
        table = tabulate_outcomes([spectrum.outcomes for spectrum in each])
        return table, Spectra(read_only(eigenvectors), read_only(outcome_of))

    def new_born_rule(self) -> BornRule:
        """Return the Born rule for kernels, with room of its own: threads may not share one."""
        return self.spectra

    def chances(self, states: np.ndarray) -> np.ndarray:
        """Return the Born chance of every outcome but the highest: (states, arms, width - 1).

        `states` is a stack of kets or of density matrices.
        """
        out = np.empty((len(states), self.n_arms, self.outcome_table.rewards.shape[1] - 1))
        _fill_chances(self.new_born_rule(), states, out)
        return out

    def means_below_top(self, chances: np.ndarray) -> np.ndarray:
        """Return the means that `chances` give, less the highest reward of any arm."""
        rewards = self.outcome_table.rewards - self.reward_range[1]  # a shift then costs no digits
        return rewards[:, -1] + (chances * (rewards[:, :-1] - rewards[:, -1:])).sum(axis=-1)

    def separation(self, pair: np.ndarray) -> float:
        means = self.means_below_top(self.chances(pair))
        return float((means.max(axis=1, keepdims=True) - means).sum(axis=0).min())

    def uniform_chances(self) -> np.ndarray:
        outcomes = np.arange(self.outcome_table.rewards.shape[1])
        return (self.spectra.outcome_of[:, :, None] == outcomes).mean(axis=1)

    def eigenspace(self, arm: int, outcome: int = -1) -> np.ndarray:
        """Return orthonormal rows that span the states in which `arm` surely gives `outcome`.

        By default that is its highest.
        """
        spectrum = spectrum_of(self._matrix(arm))
        return np.split(spectrum.eigenvectors, spectrum.multiplicities.cumsum()[:-1])[outcome]

    def top_part(self, arm: int, columns: np.ndarray) -> np.ndarray:
        """Project columns on the eigenspace of an arm's highest reward."""
        basis = self.eigenspace(arm)
        return basis.T @ (basis.conj() @ columns)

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
            value = to_numpy(action)
            is_whole = value.shape == () and value.dtype.kind == "f" and float(value).is_integer()
            arm = int(value) if is_whole else -1
        if not 0 <= arm < self.n_arms:
            remark = f" of shape {shape}" if (shape := to_numpy(action).shape) else ""
            raise InputError(
                f"Cannot pull arm {action!r}{remark}: an action is one whole number from 0 to "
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
