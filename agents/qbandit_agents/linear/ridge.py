"""Ridge regression, one observation at a time: V = λI + Σ aaᵀ and θ̂ = V⁻¹ Σ a·x."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.linear.model import readout_bias, unbiased_values
from qbandit_agents.linear.rows import (
    RankedTies,
    Rows,
    add_multiple,
    dot,
    first_best,
    new_ranked_ties,
    padded,
    padded_zeros,
)
from qbandit_gym._compiled import Size, compiled, fixed_if, size_of
from qbandit_gym._compiled.hints import keep_small
from qbandit_gym._compiled.lanes import WIDTH
from qbandit_gym.checks import real_number
from qbandit_gym.problems.arms.rank1 import write_ket
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import write_coordinates

_UNROLLED = 16  # the features of two qubits: this many fit in registers


def checked_ridge(ridge: Any) -> float:
    return real_number("ridge", ridge, 1e-6, 1e9)


@compiled
class Ridge(NamedTuple):
    """Keeps a square root of V⁻¹ (Potter's update), so rounding cannot make a variance negative."""

    roots: np.ndarray  # (runs, size, padded size): V⁻¹ = rootᵀ root
    estimates: np.ndarray  # (runs, padded size)
    size: Size
    first_root: float
    whitened: np.ndarray  # room for root · a
    direction: np.ndarray  # room for V⁻¹a

    def start(self, run: int) -> None:
        keep_small()
        for i in range(size_of(self.size)):
            self.estimates[run, i] = 0.0
            for j in range(size_of(self.size)):
                self.roots[run, i, j] = 0.0
            self.roots[run, i, i] = self.first_root

    def root(self, run: int) -> Rows:
        return Rows(self.roots[run], self.size, self.size)

    def mean(self, run: int, features: np.ndarray) -> float:
        return dot(self.estimates[run], features, self.size)

    def variance(self, run: int, features: np.ndarray) -> float:
        """Return aᵀV⁻¹a, and leave V⁻¹a in `direction`."""
        variance = self.root(run).write_dots(features, self.whitened)
        self.root(run).write_combination(self.whitened, self.direction)
        return variance

    def add(self, run: int, features: np.ndarray, value: float, count: int) -> tuple[float, float]:
        """Learn from `count` shots, and return (step, shrink).

        With u left in `direction`, θ̂ has grown by step·u and V⁻¹ has lost shrink·uuᵀ.
        """
        growth = 1.0 + count * self.variance(run, features)
        shrink = count / growth
        step = shrink * (value - self.mean(run, features))
        add_multiple(self.estimates[run], step, self.direction, self.size)
        factor = -count / (growth + math.sqrt(growth))
        self.root(run).add_outer(factor, self.whitened, self.direction)
        return step, shrink


def new_ridge(runs: int, n_features: int, ridge: float) -> Ridge:
    size = _UNROLLED if _UNROLLED // 2 < n_features < _UNROLLED else n_features
    return Ridge(
        roots=padded_zeros(runs, size, size),
        estimates=padded_zeros(runs, size),
        size=fixed_if(size, _UNROLLED),
        first_root=ridge**-0.5,
        whitened=padded_zeros(size),
        direction=padded_zeros(size),
    )


@compiled
class ArmRidge(NamedTuple):
    """A `Ridge` whose arms are a finite list."""

    ridge: Ridge
    rows: np.ndarray  # (arms, padded size)
    tiles: np.ndarray  # (blocks of arms, size, lanes): the same, transposed a block at a time
    biases: np.ndarray  # (padded arms,), -inf for the padding so that it never wins
    values: np.ndarray  # (arms, outcomes)
    ranked: RankedTies

    def start(self, run: int, key: Any) -> None:
        self.ridge.start(run)
        self.ranked.shuffle(run, key)

    def best(self, run: int, scores: np.ndarray) -> int:
        return first_best(scores, self.ranked.ranks[run])

    def recommend(self, run: int) -> int:
        return self.ranked.ties.surest(run, self)

    def assured_mean(self, run: int, arm: int) -> float:
        """Return an arm's mean less one standard error."""
        mean = self.ridge.mean(run, self.rows[arm]) + self.biases[arm]
        return mean - math.sqrt(self.ridge.variance(run, self.rows[arm]))

    def add(self, run: int, arm: int, outcome: int, count: int) -> tuple[float, float]:
        return self.ridge.add(run, self.rows[arm], self.values[arm, outcome], count)

    def products(self, vector: np.ndarray, block: int) -> Any:
        """Return the lanes of features · `vector` for one block of arms."""
        return Rows(self.tiles[block], self.ridge.size, WIDTH).combination(vector, 0)


def new_arm_ridge(runs: int, problem: Problem, coordinates: np.ndarray, ridge: float) -> ArmRidge:
    model = new_ridge(runs, coordinates.shape[1], ridge)
    rows = np.pad(coordinates, [(0, 0), (0, model.roots.shape[1] - coordinates.shape[1])])
    biases = padded(readout_bias(problem), -math.inf)
    tiles = padded(padded(rows.T).reshape(rows.shape[1], -1, WIDTH).swapaxes(0, 1))
    ranked = new_ranked_ties(runs, len(rows))
    return ArmRidge(model, padded(rows), tiles, biases, unbiased_values(problem), ranked)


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
        add_multiple(self.features, 1.0, self.features, self.ridge.size)
        self.features[0] -= math.sqrt(dim)

    def add(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        write_ket(action, size_of(self.dim), self.ket)
        self.describe(self.ket)
        self.ridge.add(run, self.features, 2.0 * outcome - 1.0 - self.bias, count)


def new_ket_ridge(runs: int, dim: int, ridge: float, bias: float) -> KetRidge:
    ket, features = np.zeros(dim, np.complex128), padded_zeros(dim**2)
    return KetRidge(new_ridge(runs, dim**2, ridge), fixed_if(dim, 2), bias, ket, features)
