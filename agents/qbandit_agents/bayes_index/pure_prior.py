"""A Gaussian stand-in for the Haar prior on kets, refitted to the data.

A ket has 2(d - 1) parameters, far fewer than the d² - 1 coordinates of a state, so the means of
some arms foretell those of others even when the arms are orthogonal. Expectation propagation
carries that over to a Gaussian prior with a centre and one variance for all coordinates.
"""

import math
from typing import NamedTuple

import numpy as np

from qbandit_agents.bayes_index.geometry import Geometry
from qbandit_agents.bayes_index.inverse import invert
from qbandit_gym._compiled import compiled
from qbandit_gym.quantum.basis import write_coordinates, write_matrix

# One shared variance overstates what is known of the least measured coordinates, so it may
# shrink only this far below the Haar variance.
MOST_SHRINKAGE = 4.0


@compiled
def coordinate_variance(dim: int, rank: int) -> float:
    """Return the variance of each traceless coordinate of a random state of this rank."""
    return 1.0 / (dim * (dim * rank + 1.0))


@compiled(inline=False)
def write_mean_state(field: np.ndarray, out: np.ndarray) -> None:
    """Write the mean of |ψ⟩⟨ψ| under the density exp⟨ψ|field|ψ⟩ on kets, approximately.

    The saddle-point answer is (t - field)⁻¹ for the t that makes it a state. Scaling the field by
    d / (d + 1) makes it exact for weak fields.
    """
    dim = len(field)
    scale = dim / (dim + 1.0)
    level = 1.0 + scale * math.sqrt(_squared_norm(field))
    for _ in range(200):
        for i in range(dim):
            for j in range(dim):
                out[i, j] = -scale * field[i, j]
            out[i, i] += level
        invert(out)
        trace = 0.0
        for i in range(dim):
            trace += out[i, i].real
        if abs(trace - 1.0) < 1e-7:
            break
        # Newton's step on 1 / trace, cut short where it might cross the top eigenvalue.
        squares = _squared_norm(out)
        level += max(trace * (trace - 1.0) / squares, 1.0 - 1.0 / math.sqrt(squares))


@compiled
def _squared_norm(matrix: np.ndarray) -> float:
    total = 0.0
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            total += matrix[i, j].real ** 2 + matrix[i, j].imag ** 2
    return total


@compiled
class PurePrior(NamedTuple):
    """The prior's centre in all coordinates, and the sparse map from those to the arms' span."""

    dim: int
    directions: np.ndarray  # row, column and value of the map's entries; none if it is not used
    coordinates: np.ndarray
    weights: np.ndarray
    centre: np.ndarray  # (runs, dim²)
    vectors: np.ndarray  # scratch
    matrices: np.ndarray  # scratch

    @compiled(inline=False)
    def refit(
        self, run: int, shift: np.ndarray, spread: float, variance: float, centre: np.ndarray
    ) -> float:
        """Take one step of expectation propagation, and return the prior's new variance.

        Args:
            run: Whose prior to refit.
            shift: How far the data moved the mean along each direction of the span.
            spread: The posterior variances of those directions, summed.
            variance: The prior's variance so far.
            centre: Receives the new centre along those directions.
        """
        dim, size = self.dim, self.dim**2 - 1
        full, message, state = self.centre[run], self.vectors[0], self.vectors[1]
        posterior_precision = size / (spread + (size - len(shift)) * variance)
        gain = posterior_precision - 1.0 / variance
        for i in range(size + 1):
            message[i] = gain * full[i]
        for i in range(len(self.weights)):
            moved = self.weights[i] * shift[self.directions[i]]
            message[self.coordinates[i]] += posterior_precision * moved

        write_matrix(message, dim, self.matrices[0])
        write_mean_state(self.matrices[0], self.matrices[1])
        write_coordinates(self.matrices[1], dim, state)

        # Over pure states Tr ρ² is 1, so what the mean state lacks of it is variance.
        impurity = max(1.0 - _squared_norm(self.matrices[1]), 1e-4)
        haar_precision = 1.0 / coordinate_variance(dim, 1)
        precision = max(size / impurity - gain, haar_precision)
        squares = 0.0
        for i in range(1, size + 1):
            full[i] = ((precision + gain) * state[i] - message[i]) / precision
            squares += full[i] ** 2
        into_ball = 1.0 / max(1.0, math.sqrt(squares))
        for i in range(1, size + 1):
            full[i] *= into_ball
        for i in range(len(centre)):
            centre[i] = 0.0
        for i in range(len(self.weights)):
            centre[self.directions[i]] += self.weights[i] * full[self.coordinates[i]]
        return 1.0 / min(precision, MOST_SHRINKAGE * haar_precision)


def new_pure_prior(geometry: Geometry, dim: int, runs: int) -> PurePrior:
    dim = dim if len(geometry.span[0]) else 0
    scratch = np.zeros((2, dim**2)), np.zeros((2, dim, dim), np.complex128)
    return PurePrior(dim, *geometry.span, np.zeros((runs, dim**2)), *scratch)
