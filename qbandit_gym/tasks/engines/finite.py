"""Finite arms: each state is tabulated, and a round is one uniform number and one look-up."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import Size, compiled, kernel, size_of
from qbandit_gym._compiled.pinned import Pinned, bound, unpinned
from qbandit_gym._compiled.random import uniform
from qbandit_gym.problems.arms.finite import BornRule, FiniteArms
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import entry
from qbandit_gym.quantum.states import bloch_state
from qbandit_gym.tasks.engines.engine import Follower, Moving, Still
from qbandit_gym.tasks.motion.paths import StatePath

# Means this close, as a share of the range of rewards, differ by rounding alone and are tied.
_TIE = 1e-14


@compiled
class FiniteEngine(NamedTuple):
    table: np.ndarray  # (runs, arms, width): the gap, then cumulative chances of the outcomes
    width: Size
    streams: np.ndarray
    regret: np.ndarray
    motion: Still | Moving

    def advance(self, run: int, played: int) -> int:
        return self.motion.advance(self, run, played)

    def aim(self, run: int, action: int) -> tuple[float, Any]:
        row = self.table[run, np.uint64(action)]
        return row[0], row

    def fire(self, run: int, setting: tuple[float, Any]) -> int:
        gap, row = setting
        self.regret[run] += gap
        draw = uniform(self.streams, run)
        outcome = 0
        for boundary in range(1, size_of(self.width)):
            outcome += draw >= row[boundary]
        return outcome


@compiled
class _Best(NamedTuple):
    values: np.ndarray
    arms: np.ndarray
    tie: float

    def note(self, table: np.ndarray, run: int, best: float, origin: float) -> None:
        """Turn a table's means, of which `best` is the largest, into gaps."""
        first_best = 0
        for arm in range(len(table) - 1, -1, -1):
            row = table[np.uint64(arm)]
            gap = best - row[0]
            row[0] = gap if gap > self.tie else 0.0
            first_best = first_best if gap > self.tie else arm
        self.values[run], self.arms[run] = best + origin, first_best


@compiled
class Tabulator(NamedTuple):
    """Turns Born chances into an engine's table, and finds the best arm."""

    noise_scale: float
    noise_offsets: np.ndarray
    rewards: np.ndarray
    sizes: np.ndarray
    best: _Best

    def fill(self, tables: np.ndarray, width: Size, run: int, born: np.ndarray) -> None:
        table, rewards, sizes = tables[run], self.rewards, self.sizes
        origin = rewards[0, 0]  # means are taken from here, so that a large shift costs no digits
        best = -math.inf
        for arm in range(len(table)):
            row = min(arm, len(sizes) - 1)
            below, mean = 0.0, rewards[row, 0] - origin
            for outcome in range(1, size_of(width)):
                offset = self.noise_offsets[row, outcome - 1]
                chance = self.noise_scale * born[arm, outcome - 1] + offset
                below = min(below + max(chance, 0.0), 1.0) if outcome < sizes[row] else 1.0
                table[arm, outcome] = below
                mean += (1.0 - below) * (rewards[row, outcome] - rewards[row, outcome - 1])
            table[arm, 0] = mean
            best = max(best, mean)
        self.best.note(table, run, best, origin)


@compiled
class _TableFollower(NamedTuple):
    rule: BornRule
    born: np.ndarray  # room for its chances
    tabulator: Tabulator

    def follow(self, engine: Any, run: int, state: np.ndarray, top: Any, is_new: bool) -> None:
        self.rule.write_chances(state, self.born)
        self.tabulator.fill(engine.table, engine.width, run, self.born)


@compiled
class _QubitFollower(NamedTuple):
    """The same in a third of the time: a qubit's table is linear in four numbers."""

    weights: np.ndarray  # (arms, 4): of 1, x, y and z in the lower outcome's chance
    rewards: np.ndarray  # (arms, 2), from `origin`
    origin: float
    best: _Best

    def follow(self, engine: Any, run: int, state: np.ndarray, top: Any, is_new: bool) -> None:
        coherence, z = entry(state, 1, 0), 2.0 * entry(state, 0, 0).real - 1.0
        x, y = 2.0 * coherence.real, 2.0 * coherence.imag
        table, best = engine.table[run], -math.inf
        for arm in range(np.uint64(len(table))):
            w, upper = self.weights[arm], self.rewards[arm, 1]
            chance = w[0] + w[1] * x + w[2] * y + w[3] * z
            mean = upper + chance * (self.rewards[arm, 0] - upper)
            table[arm, 0], table[arm, 1] = mean, chance
            best = max(best, mean)
        self.best.note(table, run, best, self.origin)


def _new_follower(arms: FiniteArms, tabulator: Tabulator) -> Follower:
    if arms.dim > 2:
        born = np.zeros((arms.n_arms, tabulator.rewards.shape[1] - 1))
        return _TableFollower(arms.new_born_rule(), born, tabulator)
    states = np.array([bloch_state(*vector) for vector in np.eye(4, 3, -1)])
    weights = tabulator.noise_scale * arms.chances(states)[:, :, 0].T.copy()
    weights[:, 1:] -= weights[:, :1]
    weights[:, 0] += tabulator.noise_offsets[:, 0]
    weights[np.broadcast_to(tabulator.sizes == 1, len(weights))] = 1.0, 0.0, 0.0, 0.0
    origin = tabulator.rewards[0, 0]
    rewards = np.broadcast_to(tabulator.rewards - origin, (arms.n_arms, 2)).copy()
    return _QubitFollower(weights, rewards, float(origin), tabulator.best)


@kernel(nogil=True)
def _tabulate(pinned: Pinned, runs: np.ndarray, chances: np.ndarray) -> None:
    tabulator, tables, width = unpinned(pinned)
    for i in range(len(runs)):
        tabulator.fill(tables, width, runs[i], chances[min(i, len(chances) - 1)])


class FiniteLoader:
    """Makes an engine, and loads states into it."""

    def __init__(self, problem: Problem, states: np.ndarray, path: StatePath | None) -> None:
        assert isinstance(problem.arms, FiniteArms)
        self._arms = arms = problem.arms
        outcomes, runs = arms.outcome_table, len(states)
        self.optimal_values, self.optimal_actions = np.zeros(runs), arms.empty_actions(runs)
        self._tabulator = Tabulator(
            problem.noise_scale,
            problem.noise_offsets,
            outcomes.rewards,
            outcomes.sizes,
            _Best(self.optimal_values, self.optimal_actions, _TIE * outcomes.half_range),
        )
        table = np.zeros((runs, arms.n_arms, outcomes.rewards.shape[1]))
        motion: Still | Moving = Still()
        if path is not None:
            follower = _new_follower(arms, self._tabulator)
            motion = Moving(states, np.zeros((runs, 0), np.complex128), path, follower)
        streams, regret = np.zeros(runs, np.uint64), np.zeros(runs)
        self.engine = FiniteEngine(table, outcomes.width, streams, regret, motion)

    def load(self, runs: np.ndarray, states: np.ndarray) -> None:
        self._tabulate(runs, np.ascontiguousarray(self._arms.chances(states), np.float64))

    @functools.cached_property
    def _tabulate(self) -> Callable[..., None]:
        state = self._tabulator, self.engine.table, self.engine.width
        return bound(_tabulate, state, np.zeros(0, np.int64), self.engine.table)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tabulate"}
