"""What a policy sees: a float32 vector in [-1, 1] made from its own past actions and rewards."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from qbandit_gym._compiled import Size, by_ndim, compiled, fixed_if, size_of
from qbandit_gym.problems.arms.rank1 import write_action
from qbandit_gym.problems.problem import MAX_LEAST_SQUARES_DIM, Problem
from qbandit_gym.problems.statistics import (
    ArmPulls,
    ArmStatistics,
    FadingArmStatistics,
    LeastSquares,
    NoStatistics,
    RunningKet,
)

OBSERVATIONS = ("statistics", "last")
# Statistics fade once in this many rounds over √rate, which raises a variance by about a third.
_FADING_PERIOD = 0.25
_SIGNS = np.array([-1.0, 1.0], np.float32)


def observation_slices(problem: Problem, observation: str) -> dict[str, slice]:
    """Return where each named part of an observation lies."""
    parts = list(problem.observation_slices.items())
    return dict(parts if observation == "statistics" else parts[:3])


def observation_size(slices: dict[str, slice]) -> int:
    return max(part.stop for part in slices.values())


def observation_space(slices: dict[str, slice]) -> spaces.Box:
    """Return the space of such observations. It does not depend on the horizon."""
    low = np.full(observation_size(slices), -1.0, np.float32)
    low[slices["time_left"]] = low[slices.get("uncertainty", slice(0))] = 0.0
    return spaces.Box(low, np.ones_like(low), dtype=np.float32)


def _show_arm(action: int, size: int, ket: np.ndarray, out: np.ndarray) -> None:
    for digit in range(np.uint64(size)):
        out[digit] = _SIGNS[np.uint64(action & 1)]
        action >>= 1


def _show_ket(action: np.ndarray, size: int, ket: np.ndarray, out: np.ndarray) -> None:
    write_action(ket, size // 2, out)


_show_action = by_ndim(scalar=_show_arm, vector=_show_ket)


@compiled
class Remembering(NamedTuple):
    """What a problem that declares no motion does between rounds: nothing."""

    unused: int = 0

    def clear(self, run: int) -> None:
        pass

    def after_round(self, statistics: Any, run: int, out: np.ndarray) -> None:
        pass


@compiled
class Forgetting(NamedTuple):
    """Every `period` rounds, let the statistics fade as far as the state may have moved."""

    waits: np.ndarray  # rounds until the next time, in each run
    period: int
    shrink: float
    doubt: float

    def clear(self, run: int) -> None:
        self.waits[run] = self.period

    def after_round(self, statistics: Any, run: int, out: np.ndarray) -> None:
        self.waits[run] -= 1
        if self.waits[run] == 0:
            self.waits[run] = self.period
            statistics.fade(run, self.shrink, self.doubt, out)


@compiled
class Observer(NamedTuple):
    """The current observation of each run, in `rows`."""

    rows: np.ndarray
    action_size: Size
    statistics: Any
    memory: Remembering | Forgetting

    def clear(self, run: int) -> None:
        row, size = self.rows[run], size_of(self.action_size)
        row[:] = 0.0
        row[size + 1] = 1.0
        self.statistics.clear(run, row[size + 2 :])
        self.memory.clear(run)

    def record(self, run: int, action: Any, ket: Any, value: float, time_left: float) -> None:
        """Take in a round: a Rank1 action's unit `ket`, and the reward scaled to [-1, 1]."""
        row, size = self.rows[run], size_of(self.action_size)
        _show_action(action, size, ket, row)
        row[np.uint64(size)], row[np.uint64(size + 1)] = value, time_left
        rest = row[np.uint64(size + 2) :]
        self.statistics.add(run, action, ket, value, rest)
        self.memory.after_round(self.statistics, run, rest)


def pulls_of(observer: Observer, runs: Any) -> np.ndarray:
    """Return the pulls of each finite arm, in one run or several."""
    return observer.statistics.tallies[runs, :, 0].astype(np.int64)


def observer_bytes_per_run(problem: Problem, observation: str) -> int:
    """Return about how much memory `make_observer` takes for each run."""
    size = observation_size(observation_slices(problem, observation))
    is_dense = not problem.arms.n_arms and problem.dim <= MAX_LEAST_SQUARES_DIM
    return 20 * size + 2 * size**2 * is_dense


def make_observer(problem: Problem, observation: str, runs: int) -> Observer:
    """Return an observer for `runs` runs, each to be cleared before its first round."""
    slices = observation_slices(problem, observation)
    rows = np.zeros((runs, observation_size(slices)), np.float32)
    size = slices["last_action"].stop
    forgets = observation == "statistics" and problem.change_rate > 0
    return Observer(
        rows,
        size if problem.arms.n_arms else fixed_if(size, 4),
        _new_statistics(problem, observation, runs),
        new_forgetting(problem, runs) if forgets else Remembering(),
    )


def _new_statistics(problem: Problem, observation: str, runs: int) -> Any:
    n_arms, dim = problem.arms.n_arms, problem.dim
    if observation == "last":
        return ArmPulls(np.zeros((runs, n_arms, 1))) if n_arms else NoStatistics()
    if n_arms:
        kind, width = (FadingArmStatistics, 3) if problem.change_rate else (ArmStatistics, 2)
        return kind(np.zeros((runs, n_arms, width)))
    if dim > MAX_LEAST_SQUARES_DIM:
        return RunningKet(np.zeros((runs, dim), np.complex128), np.zeros(runs))
    size = dim**2 - 1
    estimates, covariances = np.zeros((runs, size)), np.zeros((runs, size, size))
    sizes = fixed_if(dim, 2), fixed_if(dim**2, 4)
    return LeastSquares(estimates, covariances, np.zeros((2, dim**2)), *sizes)


def new_forgetting(problem: Problem, runs: int) -> Forgetting:
    rate = problem.change_rate
    period = math.ceil(min(_FADING_PERIOD / math.sqrt(rate), 2**62))
    shrink = math.exp(period * math.log1p(-rate)) if rate < 1 else 0.0
    # In a larger space each mean moves less, and so is worth remembering for longer.
    doubt = (1 - shrink**2) / (problem.dim - 1)
    return Forgetting(np.zeros(runs, np.int64), period, shrink, doubt)
