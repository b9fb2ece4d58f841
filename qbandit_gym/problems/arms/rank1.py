"""Every rank-1 projector as an arm. An action is a ket: real parts, then imaginary parts."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from qbandit_gym._compiled import by_ndim, compiled, kernel
from qbandit_gym.checks import InputError
from qbandit_gym.problems.arms.base import Arms
from qbandit_gym.problems.outcomes import tabulate_outcomes
from qbandit_gym.quantum.basis import coordinates, matrix_from
from qbandit_gym.quantum.convert import as_array, to_numpy
from qbandit_gym.quantum.eigen import top_eigenvector
from qbandit_gym.quantum.states import as_state, density_matrix

FLOAT32 = np.dtype(np.float32)


@compiled
def write_ket(action: np.ndarray, dim: int, out: np.ndarray) -> None:
    """Write the unit ket that an action stands for. Zero means the first basis state."""
    square = 0.0
    for i in range(2 * dim):
        square += np.float64(action[i]) * np.float64(action[i])
    scale = 1.0 / math.sqrt(square) if square > 0.0 else 0.0
    for i in range(dim):
        out[i] = complex(np.float64(action[i]) * scale, np.float64(action[dim + i]) * scale)
    if square == 0.0:
        out[0] = 1.0


@compiled
def write_action(ket: np.ndarray, dim: int, out: np.ndarray) -> None:
    """Write the action that stands for a unit ket."""
    for i in range(dim):
        out[i] = ket[i].real
        out[dim + i] = ket[i].imag


_fill_ket = kernel(write_ket)
# The same for any action: an arm's number leaves `out` alone.
write_any_ket = by_ndim(scalar=lambda arm, dim, out: None, vector=write_ket)


def actions_of(kets: np.ndarray) -> np.ndarray:
    """Return the action for a unit ket, or a row of them for a stack of kets."""
    return np.concatenate([kets.real, kets.imag], axis=-1, dtype=FLOAT32)


class Rank1Arms(Arms):
    """All projectors |v⟩⟨v| in one dimension, with rewards 0 and 1."""

    kind = "Rank1"
    labels = None
    are_projectors = True
    guess_states = True

    def __init__(self, dim: int) -> None:
        self.dim = self.ket_size = dim
        self.outcome_table = tabulate_outcomes([np.array([0.0, 1.0])])

    @classmethod
    def default(cls, dim: int, n_arms: int | None, seed: np.ndarray) -> Self:
        return cls(dim)

    @classmethod
    def restored(cls, dim: int, stored: Mapping[str, Any]) -> Self:
        return cls(dim)

    def ket(self, action: Any) -> np.ndarray:
        return self.decode(action)

    def encode(self, ket: Any) -> np.ndarray:
        """Return the action that measures the projector on `ket`."""
        array = as_array(ket, "ket")
        if array.ndim != 1:
            raise InputError("encode takes a ket, not a matrix. Pass the vector it projects on.")
        return actions_of(as_state(array, "ket", self.dim))

    def decode(self, action: Any) -> np.ndarray:
        """Return the unit ket that `action` stands for."""
        ket = np.empty(self.dim, np.complex128)
        _fill_ket(self.check_action(action), self.dim, ket)
        return ket

    def make_space(self) -> spaces.Space[Any]:
        return spaces.Box(-1.0, 1.0, (2 * self.dim,), np.float32)

    def empty_actions(self, count: int) -> np.ndarray:
        return np.zeros((count, 2 * self.dim), FLOAT32)

    def check_action(self, action: Any, batch: tuple[int, ...] = ()) -> np.ndarray:
        shape = (*batch, 2 * self.dim)
        try:
            array = to_numpy(action)
        except ValueError:
            array = np.asarray(None)
        if array.shape != shape or array.dtype.kind not in "fiu":
            raise InputError(
                f"Expected real numbers of shape {shape} as the action, but got shape "
                f"{array.shape} and dtype {array.dtype}. An action holds a ket's real parts, "
                "then its imaginary parts; problem.arms.encode(ket) makes one."
            )
        if not np.isfinite(array).all():
            raise InputError("The action holds NaN or infinity. Every entry must be finite.")
        if array.dtype.itemsize > 4:
            # A power of two keeps the direction of a vector that float32 could not hold.
            exponent = np.frexp(np.abs(array).max(axis=-1, keepdims=True))[1]
            array = np.ldexp(array, np.where(np.abs(exponent) > 60, -exponent, 0))
        return np.array(array, FLOAT32, order="C")

    def matrix(self, action: Any) -> np.ndarray:
        return density_matrix(self.decode(action))

    def features(self, action: Any = None) -> np.ndarray:
        if action is None:
            raise InputError(
                "Rank1 has infinitely many arms. Pass the action you want features of."
            )
        return coordinates(self.decode(action)[None])[0]

    def argmax(self, theta: Any) -> np.ndarray:
        return actions_of(top_eigenvector(matrix_from(self._check_theta(theta))))

    def uniform_chances(self) -> np.ndarray:
        return np.array([[1 - 1 / self.dim, 1 / self.dim]])

    def separation(self, pair: np.ndarray) -> float:
        if pair.ndim == 2:
            return 1 - float(abs(np.vdot(*pair)))
        first, second, both = np.linalg.eigvalsh([*pair, pair.sum(axis=0)])[:, -1]
        return float(first + second - both)

    def __repr__(self) -> str:
        return f"Rank1Arms(dim={self.dim})"
