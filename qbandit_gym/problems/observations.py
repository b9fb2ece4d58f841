"""What a policy sees: a float32 vector in [-1, 1] made from its own past actions and rewards."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from qbandit_gym._compiled import Size, by_ndim, compiled, fixed_if, size_of
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.rank1 import write_action
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import write_coordinates

OBSERVATIONS = ("statistics", "last")
# Least squares costs dim⁴ a round. Beyond this, Rank1 shows one running ket instead.
MAX_LEAST_SQUARES_DIM = 8
_SIGNS = np.array([-1.0, 1.0], np.float32)


def observation_slices(problem: Problem, observation: str) -> dict[str, slice]:
    """Return where each named part of an observation lies."""
    arms, dim = problem.arms, problem.dim
    if isinstance(arms, FiniteArms):
        action, estimate, uncertainty = max(1, (arms.n_arms - 1).bit_length()), *[arms.n_arms] * 2
    elif dim <= MAX_LEAST_SQUARES_DIM:
        action, estimate, uncertainty = 2 * dim, dim**2 - 1, dim**2 - 1
    else:
        action, estimate, uncertainty = 2 * dim, 2 * dim, 1
    sizes = {"last_action": action, "last_reward": 1, "time_left": 1}
    if observation == "statistics":
        sizes |= {"estimate": estimate, "uncertainty": uncertainty}
    stops = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(stop - size, stop) for (name, size), stop in zip(sizes.items(), stops)}


def observation_size(slices: dict[str, slice]) -> int:
    return max(part.stop for part in slices.values())


def observation_space(slices: dict[str, slice]) -> spaces.Box:
    """Return the space of such observations. It does not depend on the horizon."""
    low = np.full(observation_size(slices), -1.0, np.float32)
    low[slices["time_left"]] = low[slices.get("uncertainty", slice(0))] = 0.0
    return spaces.Box(low, np.ones_like(low), dtype=np.float32)


def _show_arm(action: int, size: int, ket: np.ndarray, out: np.ndarray) -> None:
    for digit in range(size):
        out[digit] = _SIGNS[action & 1]
        action >>= 1


def _show_ket(action: np.ndarray, size: int, ket: np.ndarray, out: np.ndarray) -> None:
    write_action(ket, size // 2, out)


_show_action = by_ndim(scalar=_show_arm, vector=_show_ket)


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
class LeastSquares(NamedTuple):
    """The ridge estimate of the state's Bloch vector, and the uncertainty of each component."""

    estimates: np.ndarray  # (runs, dim² - 1)
    covariances: np.ndarray  # (runs, dim² - 1, dim² - 1)
    work: np.ndarray  # (2, dim²)
    dim: Size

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
        write_coordinates(ket, dim, self.work[0])
        direction, gain = self.work[0, 1:], self.work[1]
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
            out[i] = min(max(estimate[i], -1.0), 1.0)
            out[size + i] = math.sqrt(np.float32(max(covariance[i, i], 0.0)))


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
        amplitude = 0j
        for i in range(dim):
            amplitude += ket[i].conjugate() * total[i]
        phase = amplitude * (1.0 / abs(amplitude)) if amplitude != 0.0 else 1.0
        self.hits[run] += 1.0
        share = 1.0 / (1.0 + self.hits[run])
        for i in range(dim):
            total[i] += phase * ket[i]
            out[i], out[dim + i] = total[i].real * share, total[i].imag * share
        out[-1] = math.sqrt(share)


@compiled
class Observer(NamedTuple):
    """The current observation of each run, in `rows`."""

    rows: np.ndarray
    action_size: Size
    statistics: Any

    def clear(self, run: int) -> None:
        row, size = self.rows[run], size_of(self.action_size)
        row[:] = 0.0
        row[size + 1] = 1.0
        self.statistics.clear(run, row[size + 2 :])

    def record(self, run: int, action: Any, ket: Any, value: float, time_left: float) -> None:
        """Take in a round: a Rank1 action's unit `ket`, and the reward scaled to [-1, 1]."""
        row, size = self.rows[run], size_of(self.action_size)
        _show_action(action, size, ket, row)
        row[size], row[size + 1] = value, time_left
        self.statistics.add(run, action, ket, value, row[size + 2 :])


def pulls_of(observer: Observer, runs: Any) -> np.ndarray:
    """Return the pulls of each finite arm, in one run or several."""
    return observer.statistics.tallies[runs, :, 0].astype(np.int64)


def observer_bytes_per_run(problem: Problem, observation: str) -> int:
    """Return about how much memory `make_observer` takes for each run."""
    size = observation_size(observation_slices(problem, observation))
    is_dense = not isinstance(problem.arms, FiniteArms) and problem.dim <= MAX_LEAST_SQUARES_DIM
    return 16 * size + 2 * size**2 * is_dense


def make_observer(problem: Problem, observation: str, runs: int) -> Observer:
    """Return an observer for `runs` runs, each to be cleared before its first round."""
    arms, dim = problem.arms, problem.dim
    slices = observation_slices(problem, observation)
    statistics: Any
    if isinstance(arms, FiniteArms):
        kind, width = (ArmPulls, 1) if observation == "last" else (ArmStatistics, 2)
        statistics = kind(np.zeros((runs, arms.n_arms, width)))
    elif observation == "last":
        statistics = NoStatistics()
    elif dim <= MAX_LEAST_SQUARES_DIM:
        size = dim**2 - 1
        statistics = LeastSquares(
            np.zeros((runs, size)),
            np.zeros((runs, size, size)),
            np.zeros((2, dim**2)),
            fixed_if(dim, 2),
        )
    else:
        statistics = RunningKet(np.zeros((runs, dim), np.complex128), np.zeros(runs))
    rows = np.zeros((runs, observation_size(slices)), np.float32)
    size = slices["last_action"].stop
    return Observer(rows, size if isinstance(arms, FiniteArms) else fixed_if(size, 4), statistics)
