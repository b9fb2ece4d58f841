"""Ridge regression, one observation at a time: V = λI + Σ aaᵀ and θ̂ = V⁻¹ Σ a·x."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents._rows import (
    add_multiple,
    add_outer,
    dot,
    padded_zeros,
    write_combination,
    write_dots,
)
from qbandit_gym._compiled import Size, compiled, fixed_if, size_of
from qbandit_gym.checks import real_number
from qbandit_gym.problems.rank1_arms import write_ket
from qbandit_gym.quantum.basis import write_coordinates


def checked_ridge(ridge: Any) -> float:
    return real_number("ridge", ridge, 1e-6, 1e9)


@compiled
class Ridge(NamedTuple):
    """Keeps a square root of V⁻¹ (Potter's update), so rounding cannot make a variance negative."""

    roots: np.ndarray  # (runs, features, padded features): V⁻¹ = rootᵀ root
    estimates: np.ndarray  # (runs, padded features)
    first_root: float
    whitened: np.ndarray  # room for root · a
    direction: np.ndarray  # room for V⁻¹a

    def start(self, run: int) -> None:
        root = self.roots[run]
        for i in range(len(root)):
            self.estimates[run, i] = 0.0
            for j in range(len(root)):
                root[i, j] = self.first_root * (i == j)

    def variance(self, run: int, features: np.ndarray) -> float:
        """Return aᵀV⁻¹a, and leave V⁻¹a in `direction`."""
        variance = write_dots(self.roots[run], features, self.whitened)
        write_combination(self.whitened, self.roots[run], self.direction)
        return variance

    def add(self, run: int, features: np.ndarray, value: float, count: int) -> tuple[float, float]:
        """Learn from `count` shots, and return (step, shrink).

        With u left in `direction`, θ̂ has grown by step·u and V⁻¹ has lost shrink·uuᵀ.
        """
        growth = 1.0 + count * self.variance(run, features)
        shrink = count / growth
        step = shrink * (value - dot(self.estimates[run], features))
        add_multiple(self.estimates[run], step, self.direction)
        factor = -count / (growth + math.sqrt(growth))
        add_outer(self.roots[run], factor, self.whitened, self.direction)
        return step, shrink


def new_ridge(runs: int, size: int, ridge: float) -> Ridge:
    roots, estimates = padded_zeros(runs, size, size), padded_zeros(runs, size)
    return Ridge(roots, estimates, ridge**-0.5, padded_zeros(size), padded_zeros(size))


@compiled
class KetRidge(NamedTuple):
    """A `Ridge` whose arms are all rank-1 projectors."""

    ridge: Ridge
    dim: Size
    bias: float
    ket: np.ndarray  # room for an action's ket
    features: np.ndarray  # room for its scaled features

    def describe(self, ket: np.ndarray) -> None:
        """Leave the coordinates of 2|ket⟩⟨ket| - I in `features`."""
        dim = size_of(self.dim)
        write_coordinates(ket, dim, self.features)
        add_multiple(self.features, 1.0, self.features)
        self.features[0] -= math.sqrt(dim)

    def add(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        write_ket(action, size_of(self.dim), self.ket)
        self.describe(self.ket)
        self.ridge.add(run, self.features, 2.0 * outcome - 1.0 - self.bias, count)


def new_ket_ridge(runs: int, dim: int, ridge: float, bias: float) -> KetRidge:
    ket, features = np.zeros(dim, np.complex128), padded_zeros(dim**2)
    return KetRidge(new_ridge(runs, dim**2, ridge), fixed_if(dim, 2), bias, ket, features)
