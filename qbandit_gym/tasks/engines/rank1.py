"""All projectors as arms: a round is one quadratic form."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import Size, by_ndim, compiled, fixed_if, size_of
from qbandit_gym._compiled.random import uniform
from qbandit_gym.problems.arms.rank1 import actions_of, write_action, write_ket
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.born import overlap
from qbandit_gym.quantum.eigen import top_eigenpairs, write_top_eigenvector
from qbandit_gym.tasks.engines.engine import Moving, Still
from qbandit_gym.tasks.motion.paths import StatePath


@compiled
class Rank1Engine(NamedTuple):
    states: np.ndarray  # (runs, dim) or (runs, dim, dim)
    top_eigenvalues: np.ndarray
    dim: Size
    noise_scale: float
    noise_offset: float
    ket: np.ndarray  # room for the action
    streams: np.ndarray
    regret: np.ndarray
    trace_regret: np.ndarray
    motion: Still | Moving

    def advance(self, run: int, played: int) -> int:
        return self.motion.advance(self, run, played)

    def aim(self, run: int, action: np.ndarray) -> tuple[float, float, float]:
        write_ket(action, size_of(self.dim), self.ket)
        return self.aim_at(run, self.ket)

    def aim_at(self, run: int, ket: np.ndarray) -> tuple[float, float, float]:
        """The same, for a caller that already has the action's unit ket."""
        chance = overlap(self.states[run], ket, size_of(self.dim))
        shortfall = max(self.top_eigenvalues[run] - chance, 0.0)
        noisy_chance = self.noise_scale * chance + self.noise_offset
        return self.noise_scale * shortfall, math.sqrt(shortfall), noisy_chance

    def fire(self, run: int, setting: tuple[float, float, float]) -> int:
        gap, distance, chance = setting
        self.regret[run] += gap
        self.trace_regret[run] += distance
        return int(uniform(self.streams, run) < chance)


def _top_of_ket(state: np.ndarray, top: Any, is_new: bool, engine: Any, run: int) -> np.ndarray:
    return state


def _top_of_matrix(state: np.ndarray, top: Any, is_new: bool, engine: Any, run: int) -> np.ndarray:
    if is_new or len(state) == 2:  # a qubit's takes less time to find than to turn
        engine.top_eigenvalues[run] = write_top_eigenvector(state, engine.dim, top)
    return top


_top_of = by_ndim(vector=_top_of_ket, matrix=_top_of_matrix)


@compiled
class _TopFollower(NamedTuple):
    optimal_values: np.ndarray
    optimal_actions: np.ndarray

    def follow(self, engine: Any, run: int, state: np.ndarray, top: Any, is_new: bool) -> None:
        ket = _top_of(state, top, is_new, engine, run)
        write_action(ket, size_of(engine.dim), self.optimal_actions[run])
        value = engine.noise_scale * engine.top_eigenvalues[run] + engine.noise_offset
        self.optimal_values[run] = value


class Rank1Loader:
    """Makes an engine, and loads states into it."""

    def __init__(self, problem: Problem, states: np.ndarray, path: StatePath | None) -> None:
        runs, dim = len(states), problem.dim
        self.optimal_values, self.optimal_actions = np.zeros(runs), problem.arms.empty_actions(runs)
        self._tops = np.zeros((runs, dim if states.ndim == 3 else 0), np.complex128)
        follower = _TopFollower(self.optimal_values, self.optimal_actions)
        self.engine = Rank1Engine(
            states=states,
            top_eigenvalues=np.ones(runs),
            dim=fixed_if(dim, 2),
            noise_scale=problem.noise_scale,
            noise_offset=float(problem.noise_offsets[0, 1]),
            ket=np.zeros(dim, np.complex128),
            streams=np.zeros(runs, np.uint64),
            regret=np.zeros(runs),
            trace_regret=np.zeros(runs),
            motion=Still() if path is None else Moving(states, self._tops, path, follower),
        )

    def load(self, runs: np.ndarray, states: np.ndarray) -> None:
        engine, kets = self.engine, states
        values: Any = 1.0
        if states.ndim == 3:
            values, kets = top_eigenpairs(states)
            engine.top_eigenvalues[runs], self._tops[runs] = values, kets
        engine.trace_regret[runs] = 0.0
        self.optimal_values[runs] = engine.noise_scale * values + engine.noise_offset
        self.optimal_actions[runs] = actions_of(kets)
