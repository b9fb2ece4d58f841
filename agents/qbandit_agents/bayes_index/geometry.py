"""How the arms' means depend on the state, with each arm's rewards scaled to [0, 1].

The mean of an arm is its centre plus a linear function of the state's traceless coordinates.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym.problems.problem import Problem

MAX_POOLING_WORK = 2**22  # multiplications in one joint fit, and entries of the features
MAX_PURE_PRIOR_DIM = 64


class Geometry(NamedTuple):
    """The arms, with the declared noise folded in.

    Attributes:
        fractions: (arms, outcomes), where each outcome lies between the arm's extremes.
        lows, widths: (arms,), those extremes on the scale that all arms share.
        centres: (arms,), the means in the state I/dim.
        squares: (arms,), the squared lengths of the linear functions.
        loadings: (arms, directions), the functions in an orthonormal basis of their span.
            It has no columns if each arm is taken to be a direction of its own.
        span: That basis in the state's coordinates, as the rows, columns and values of its
            entries. It is empty where the shape of pure states would be of no use.
    """

    fractions: np.ndarray
    lows: np.ndarray
    widths: np.ndarray
    centres: np.ndarray
    squares: np.ndarray
    loadings: np.ndarray
    span: tuple[np.ndarray, np.ndarray, np.ndarray]

    @property
    def n_directions(self) -> int:
        return self.loadings.shape[1] or len(self.loadings)


def geometry_of(problem: Problem, pool: bool) -> Geometry:
    """Describe the arms; without `pool`, as if they had nothing to do with each other."""
    arms: Any = problem.arms
    values, chances = arms.outcome_table.scaled, arms.uniform_chances()
    lows, widths = values[:, 0], values[:, -1] - values[:, 0]
    fractions = np.full(values.shape, 0.5)
    np.divide(values - lows[:, None], widths[:, None], out=fractions, where=widths[:, None] > 0)
    centres = ((problem.noise_scale * chances + problem.noise_offsets) * fractions).sum(axis=1)
    deviations = fractions - (chances * fractions).sum(axis=1, keepdims=True)
    squares = problem.noise_scale**2 * problem.dim * (chances * deviations**2).sum(axis=1)
    fractions, lows, widths, centres, squares = (
        np.broadcast_to(part, (arms.n_arms, *part.shape[1:])).copy()
        for part in (fractions, lows, widths, centres, squares)
    )
    loadings, basis = np.zeros((arms.n_arms, 0)), None
    if pool:
        loadings, basis = _directions(problem, np.sqrt(squares), widths > 0)
    # A qubit's pure states fill a sphere, which no Gaussian fits. Nor is there anything to gain
    # from fewer directions than a ket has parameters.
    is_useful = 2 < problem.dim <= MAX_PURE_PRIOR_DIM
    is_useful &= (loadings.shape[1] or arms.n_arms) > 2 * (problem.dim - 1)
    span = _entries(basis if is_useful and basis is not None else [])
    return Geometry(fractions, lows, widths, centres, squares, loadings, span)


def _directions(
    problem: Problem, lengths: np.ndarray, varies: np.ndarray
) -> tuple[np.ndarray, Iterable[np.ndarray] | None]:
    """Return the loadings, and the rows of the basis or None if the arms are too many for it."""
    arms: Any = problem.arms
    separate, size = np.zeros((arms.n_arms, 0)), arms.feature_dim
    units = (_unit(arms.features(arm)) * varies[arm] for arm in range(arms.n_arms))
    if arms.orthogonal:
        return separate, units
    if arms.n_arms * size > MAX_POOLING_WORK:
        return separate, None
    rows = np.array(list(units))
    if len(rows) < size and np.allclose(rows @ rows.T, np.diag(varies), atol=1e-9):
        return separate, rows
    basis = _orthonormal_basis(rows.copy(), math.isqrt(MAX_POOLING_WORK // arms.n_arms))
    return (lengths[:, None] * (rows @ basis.T), basis) if len(basis) else (separate, None)


def _orthonormal_basis(rows: np.ndarray, most: int) -> np.ndarray:
    """Use up `rows` to make a basis of their span, or an empty one if it needs over `most`.

    Unlike singular vectors, it is the same on every machine, so saved agents can move.
    """
    basis: list[np.ndarray] = []
    while (lengths := np.linalg.norm(rows, axis=1)).max() > 1e-6:
        if len(basis) == most:
            return np.zeros(0)
        pivot = np.argmax(lengths > 0.6 * lengths.max())
        basis.append(rows[pivot] / lengths[pivot])
        rows -= np.outer(rows @ basis[-1], basis[-1])
    return np.array(basis)


def _unit(features: np.ndarray) -> np.ndarray:
    """Return the direction of an observable's traceless part."""
    features[0] = 0.0
    features /= np.abs(features).max() or 1.0  # squares of extreme units would leave the range
    return features / (np.linalg.norm(features) or 1.0)


def _entries(rows: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for i, row in enumerate(rows):
        columns = np.flatnonzero(np.abs(row) > 1e-12)
        parts.append((np.full(len(columns), i), columns, row[columns]))
    directions, coordinates, weights = map(np.concatenate, zip(*parts))
    return directions, coordinates, weights
