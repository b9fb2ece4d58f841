"""The summaries of `problems/statistics.py`, as values that each round replaces.

Vectors are lists of `pieces`, and a matrix is a list of lists of blocks.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qbandit_gym.jax.states import squares
from qbandit_gym.jax.tracing import Sum, pieces, total
from qbandit_gym.problems.observations import MAX_LEAST_SQUARES_DIM
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import matrix_from


class ArmStatistics(NamedTuple):
    totals: list[Sum]
    weights: list[jax.Array]  # 1 + pulls

    def add(self, arm: jax.Array, value: jax.Array) -> "ArmStatistics":
        pulled = [arms == arm for arms in pieces(np.arange(sum(w.size for w in self.weights)))]
        totals = [old.plus(jnp.where(hit, value, 0)) for old, hit in zip(self.totals, pulled)]
        return ArmStatistics(totals, [old + hit for old, hit in zip(self.weights, pulled)])

    def fade(self, shrink: jax.Array, doubt: jax.Array) -> "ArmStatistics":
        kept = [1 / (1 + doubt * (weight - 1)) for weight in self.weights]
        totals = [old.times(shrink * share) for old, share in zip(self.totals, kept)]
        return ArmStatistics(totals, [old * share for old, share in zip(self.weights, kept)])

    def shown(self) -> list[jax.Array]:
        means = [each.value / weight for each, weight in zip(self.totals, self.weights)]
        return means + [jnp.sqrt(1 / weight) for weight in self.weights]


class LeastSquares(NamedTuple):
    estimate: list[Sum]
    covariance: list[list[Sum]]

    def add(self, ket: list[jax.Array], value: jax.Array) -> "LeastSquares":
        ket = list(ket[0]) if len(ket) == 1 else ket
        dim, stretch = len(ket), len(ket) / (len(ket) - 1)
        basis = map(matrix_from, np.eye(dim**2)[1:] * math.sqrt(stretch))
        direction = [_mean_of(matrix, ket) for matrix in basis]
        direction = direction if len(self.estimate) > 1 else [jnp.stack(direction)]

        def along(vector: list[Sum]) -> jax.Array:
            return sum(jnp.dot(a.value, b, precision="highest") for a, b in zip(vector, direction))

        gain = [along(row) for row in self.covariance]
        spread = jnp.sqrt(1 + total(a * b for a, b in zip(gain, direction)))
        gain = [piece / spread for piece in gain]
        step = ((0.5 + 0.5 * value - 1 / dim) * stretch - along(self.estimate)) / spread
        covariance = [
            [block.plus(-_outer(left, right)) for block, right in zip(row, gain)]
            for row, left in zip(self.covariance, gain)
        ]
        return LeastSquares([old.plus(step * g) for old, g in zip(self.estimate, gain)], covariance)

    def fade(self, shrink: jax.Array, doubt: jax.Array) -> "LeastSquares":
        covariance = [
            [block.plus(-doubt * block.value) for block in row] for row in self.covariance
        ]
        for i, row in enumerate(covariance):
            row[i] = row[i].plus(doubt * _identity(self.estimate[i].value))
        return LeastSquares([piece.times(shrink) for piece in self.estimate], covariance)

    def shown(self) -> list[jax.Array]:
        variances = [row[i].value.clip(0) for i, row in enumerate(self.covariance)]
        variances = [block.diagonal() if block.ndim else block for block in variances]
        return [piece.value.clip(-1, 1) for piece in self.estimate] + [*map(jnp.sqrt, variances)]


def _outer(left: jax.Array, right: jax.Array) -> jax.Array:
    return left[:, None] * right if left.ndim else left * right


def _identity(piece: jax.Array) -> jax.Array:
    return jnp.eye(piece.size, dtype=piece.dtype).reshape(2 * piece.shape)


def _mean_of(matrix: np.ndarray, ket: list[jax.Array]) -> jax.Array:
    entries = np.argwhere(matrix).tolist()
    mean = sum((complex(matrix[i, j]) * ket[i].conj() * ket[j]).real for i, j in entries)
    return mean / jnp.maximum(sum(map(squares, ket)), 0.5)


class RunningKet(NamedTuple):
    totals: Sum
    weight: jax.Array  # 1 + hits

    def add(self, whole: list[jax.Array], value: jax.Array) -> "RunningKet":
        (ket,) = whole
        amplitude, is_hit = (ket.conj() * self.totals.value).sum(), value > 0
        phase = jnp.where(squares(amplitude) > 0, amplitude / jnp.abs(amplitude), 1)
        return RunningKet(self.totals.plus(is_hit * phase * ket), self.weight + is_hit)

    def fade(self, shrink: jax.Array, doubt: jax.Array) -> "RunningKet":
        kept = 1 / (1 + doubt * (self.weight - 1))
        return RunningKet(self.totals.times(jnp.sqrt(shrink) * kept), self.weight * kept)

    def shown(self) -> list[jax.Array]:
        mean = self.totals.value / self.weight
        return [mean.real, mean.imag, jnp.sqrt(1 / self.weight)]


def blank_statistics(problem: Problem, dtype: np.dtype) -> Any:
    """Return the statistics of no rounds."""
    if not problem.arms.n_arms and problem.dim > MAX_LEAST_SQUARES_DIM:
        return RunningKet(Sum.of(jnp.zeros(problem.dim, dtype) * 1j), jnp.ones((), dtype))
    zeros = pieces(jnp.zeros(problem.arms.n_arms or problem.dim**2 - 1, dtype))
    sums, count = [Sum.of(piece) for piece in zeros], range(len(zeros))
    if problem.arms.n_arms:
        return ArmStatistics(sums, [piece + 1 for piece in zeros])
    block = _identity(zeros[0])
    return LeastSquares(sums, [[Sum.of(block * (i == j)) for j in count] for i in count])
