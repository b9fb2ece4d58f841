"""The summaries of past rounds that an observation shows.

Each has `clear` and `add`. Where the state moves, `fade` is the prediction step of a Kalman
filter: the estimate is multiplied by `shrink`, and a variance v grows by `doubt` · (1 - v).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import Size, compiled, size_of
from qbandit_gym._compiled.hints import held
from qbandit_gym.quantum.basis import write_coordinates
from qbandit_gym.quantum.vectors import inner


@compiled
class NoStatistics(NamedTuple):
    unused: int = 0

    def clear(self, run: int, out: np.ndarray) -> None:
        pass

    def add(self, run: int, action: Any, ket: np.ndarray, value: float, out: np.ndarray) -> None:
        pass


@compiled
class ArmPulls(NamedTuple):
    """Shows nothing, and counts pulls for info and rendering."""

    tallies: np.ndarray  # (runs, arms, 1)

    def clear(self, run: int, out: np.ndarray) -> None:
        self.tallies[run] = 0.0

    def add(self, run: int, action: Any, ket: np.ndarray, value: float, out: np.ndarray) -> None:
        self.tallies[run, action, 0] += 1.0


@compiled
class ArmStatistics(NamedTuple):
    """For each arm, total / (1 + pulls) and 1 / √(1 + pulls)."""

    tallies: np.ndarray  # (runs, arms, 2): pulls, total

    def clear(self, run: int, out: np.ndarray) -> None:
        n_arms = self.tallies.shape[1]
        for arm in range(n_arms):
            self.tallies[run, arm, 0] = self.tallies[run, arm, 1] = 0.0
            out[n_arms + arm] = 1.0

    def add(self, run: int, action: Any, ket: np.ndarray, value: float, out: np.ndarray) -> None:
        arm = np.uint64(action)
        tally = self.tallies[run, arm]
        pulls, total = tally[0] + 1.0, tally[1] + value
        tally[0], tally[1] = pulls, total
        share = 1.0 / (1.0 + pulls)
        out[arm] = total * share
        out[np.uint64(self.tallies.shape[1]) + arm] = math.sqrt(np.float32(share))


@compiled
class FadingArmStatistics(NamedTuple):
    """The same, held as a mean and its variance so that they can fade."""

    tallies: np.ndarray  # (runs, arms, 3): pulls, mean, variance

    def clear(self, run: int, out: np.ndarray) -> None:
        for arm in range(self.tallies.shape[1]):
            self.tallies[run, arm, 0] = 0.0
            self.set(run, arm, 0.0, 1.0, out)

    def add(self, run: int, action: Any, ket: np.ndarray, value: float, out: np.ndarray) -> None:
        tally = self.tallies[run, np.uint64(action)]
        tally[0] += 1.0
        gain = tally[2] / (1.0 + tally[2])
        self.set(run, action, tally[1] + gain * (value - tally[1]), gain, out)

    def fade(self, run: int, shrink: float, doubt: float, out: np.ndarray) -> None:
        for arm in range(self.tallies.shape[1]):
            mean, variance = self.tallies[run, arm, 1], self.tallies[run, arm, 2]
            self.set(run, arm, _faded(shrink * mean), variance + doubt * (1.0 - variance), out)

    def set(self, run: int, action: int, mean: float, variance: float, out: np.ndarray) -> None:
        arm = np.uint64(action)
        self.tallies[run, arm, 1], self.tallies[run, arm, 2] = mean, variance
        out[arm] = mean
        out[np.uint64(self.tallies.shape[1]) + arm] = math.sqrt(np.float32(variance))


@compiled
def _faded(value: float) -> float:
    """Round a vanishing number to zero: arithmetic on subnormal ones is many times slower."""
    return value if abs(value) > 1e-30 else 0.0


@compiled
class LeastSquares(NamedTuple):
    """The ridge estimate of the state's Bloch vector, and the uncertainty of each component."""

    estimates: np.ndarray  # (runs, dim² - 1)
    covariances: np.ndarray  # (runs, dim² - 1, dim² - 1)
    work: np.ndarray  # (2, dim²)
    dim: Size
    square: Size

    def clear(self, run: int, out: np.ndarray) -> None:
        size = size_of(self.dim) ** 2 - 1
        for i in range(size):
            self.estimates[run, i] = 0.0
            out[size + i] = 1.0
            for j in range(size):
                self.covariances[run, i, j] = i == j

    def add(self, run: int, action: Any, ket: np.ndarray, value: float, out: np.ndarray) -> None:
        dim = size_of(self.dim)
        size, stretch = dim * dim - 1, dim / (dim - 1)
        estimate, covariance = self.estimates[run], self.covariances[run]
        coordinates, gain = held(self.work[0], self.square), held(self.work[1], self.square)
        write_coordinates(ket, dim, coordinates)
        direction = coordinates[1:]
        # With Bloch vectors of length 1 for pure states, the reward's mean is
        # 1/dim + direction · estimate / stretch.
        surprise, spread = (0.5 + 0.5 * value - 1.0 / dim) * stretch, 1.0
        for i in range(size):
            direction[i] *= math.sqrt(stretch)
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += covariance[i, j] * direction[j]
            gain[i] = total
            spread += total * direction[i]
            surprise -= estimate[i] * direction[i]
        weight = 1.0 / spread
        for i in range(size):
            estimate[i] += gain[i] * weight * surprise
            for j in range(size):
                covariance[i, j] -= gain[i] * gain[j] * weight
            self.show(run, i, out)

    def fade(self, run: int, shrink: float, doubt: float, out: np.ndarray) -> None:
        size, covariance = size_of(self.dim) ** 2 - 1, self.covariances[run]
        for i in range(size):
            self.estimates[run, i] = _faded(shrink * self.estimates[run, i])
            for j in range(size):
                covariance[i, j] = _faded((1.0 - doubt) * covariance[i, j])
            covariance[i, i] += doubt
            self.show(run, i, out)

    def show(self, run: int, i: int, out: np.ndarray) -> None:
        out[i] = min(max(self.estimates[run, i], -1.0), 1.0)
        variance = max(self.covariances[run, i, i], 0.0)
        out[size_of(self.dim) ** 2 - 1 + i] = math.sqrt(np.float32(variance))


@compiled
class RunningKet(NamedTuple):
    """The mean of the kets that paid 1, each turned into phase with it, and 1 / √(1 + hits)."""

    totals: np.ndarray  # (runs, dim)
    hits: np.ndarray

    def clear(self, run: int, out: np.ndarray) -> None:
        self.totals[run, :] = 0.0
        self.hits[run] = 0.0
        out[-1] = 1.0

    def add(self, run: int, action: Any, ket: np.ndarray, value: float, out: np.ndarray) -> None:
        if value < 0.0:
            return
        total, dim = self.totals[run], len(ket)
        amplitude = inner(ket, total, dim)
        phase = amplitude * (1.0 / abs(amplitude)) if amplitude != 0.0 else 1.0
        self.hits[run] += 1.0
        share = 1.0 / (1.0 + self.hits[run])
        for i in range(dim):
            total[i] += phase * ket[i]
            out[i], out[dim + i] = total[i].real * share, total[i].imag * share
        out[-1] = math.sqrt(share)

    def fade(self, run: int, shrink: float, doubt: float, out: np.ndarray) -> None:
        total, dim = self.totals[run], self.totals.shape[1]
        before = 1.0 / (1.0 + self.hits[run])
        share = before + doubt * (1.0 - before)
        self.hits[run] = 1.0 / share - 1.0
        for i in range(dim):
            total[i] *= math.sqrt(shrink) * before / share  # a ket is the root of a state
            out[i], out[dim + i] = total[i].real * share, total[i].imag * share
        out[-1] = math.sqrt(share)
