"""The Gaussian posterior of the arms' means, when they are linear in a Gaussian state."""

import math
from typing import NamedTuple

import numpy as np

from qbandit_agents.bayes_index.geometry import Geometry
from qbandit_agents.bayes_index.inverse import invert
from qbandit_gym._compiled import compiled
from qbandit_gym.quantum.vectors import dot


@compiled
class LinearFit(NamedTuple):
    """All but `loadings` and `squares` is scratch. Means are measured from the arms' centres."""

    loadings: np.ndarray
    squares: np.ndarray
    observed: np.ndarray  # in: each arm's sample mean
    precisions: np.ndarray  # in: one over its variance
    means: np.ndarray  # out: each arm's posterior mean
    variances: np.ndarray  # out: and variance
    shift: np.ndarray  # out: the posterior mean less the prior's, along each direction
    covariance: np.ndarray
    work: np.ndarray

    @compiled(inline=False)
    def solve(self, centre: np.ndarray, variance: float) -> float:
        """Fit under the prior N(centre, variance · I), and return the covariance's trace."""
        if self.loadings.shape[1]:
            return self.solve_jointly(centre, variance)
        trace = 0.0
        for arm in range(len(self.squares)):
            length, precision = math.sqrt(self.squares[arm]), self.precisions[arm]
            left = 1.0 / (1.0 / variance + precision * self.squares[arm])
            surprise = self.observed[arm] - length * centre[arm]
            self.shift[arm] = left * precision * length * surprise
            self.means[arm] = length * (centre[arm] + self.shift[arm])
            self.variances[arm] = self.squares[arm] * left
            trace += left
        return trace

    def solve_jointly(self, centre: np.ndarray, variance: float) -> float:
        covariance, work, size = self.covariance, self.work, len(self.work)
        for i in range(size):
            _clear(covariance[i])
            covariance[i, i] = 1.0 / variance
        _clear(work)
        for arm in range(len(self.loadings)):
            row, precision = self.loadings[arm], self.precisions[arm]
            self.means[arm] = dot(row, centre)
            if precision > 0.0:
                _add(work, precision * (self.observed[arm] - self.means[arm]), row)
                for i in range(size):
                    _add(covariance[i], precision * row[i], row)
        invert(covariance)
        trace = 0.0
        for i in range(size):
            self.shift[i] = dot(covariance[i], work)
            trace += covariance[i, i]
        for arm in range(len(self.loadings)):
            row = self.loadings[arm]
            _clear(work)
            for i in range(size):
                _add(work, row[i], covariance[i])
            self.variances[arm] = dot(row, work)
            self.means[arm] += dot(row, self.shift)
        return trace

    @compiled(inline=False)
    def onto_sphere(self, radius: float) -> None:
        """Add to a joint fit around the origin that the state has this length.

        The sphere is taken to be flat at the fit, and as thick as it bends within its spread.
        """
        covariance, shift, pull = self.covariance, self.shift, self.work
        length, spread = math.sqrt(dot(shift, shift)) + 1e-9, 0.0
        for i in range(len(shift)):
            pull[i] = dot(covariance[i], shift) / length
            spread += covariance[i, i]
        radial = dot(pull, shift) / length
        sag = (spread - radial) / (2.0 * radius)
        gain = 1.0 / (radial + 3.0 * sag * sag + 1e-6)
        for arm in range(len(self.loadings)):
            share = dot(self.loadings[arm], pull)
            self.means[arm] += share * gain * (radius - sag - length)
            self.variances[arm] -= share * share * gain


@compiled
def _clear(vector: np.ndarray) -> None:
    for i in range(len(vector)):
        vector[i] = 0.0


@compiled
def _add(target: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * vector[i]


def new_linear_fit(geometry: Geometry) -> LinearFit:
    n_arms, size = geometry.loadings.shape
    by_arm = (np.zeros(n_arms) for _ in range(4))
    by_direction = np.zeros(geometry.n_directions), np.zeros((size, size)), np.zeros(size)
    return LinearFit(geometry.loadings, geometry.squares, *by_arm, *by_direction)  # type: ignore[call-arg]
