"""Hidden states in play: what a measurement gives and what it costs, for a batch of runs.

A round is `setting = bandits.aim(run, action)` and then `outcome = bandits.fire(run, setting)`.
A batch of shots aims once. Every environment and `simulate` go through these two methods.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import Size, compiled, fixed_if, kernel, size_of
from qbandit_gym._compiled.random import stream_key, uniform
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.rank1 import actions_of, write_ket
from qbandit_gym.quantum.born import overlap
from qbandit_gym.quantum.eigen import top_eigenpairs
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.task import Task

_MEASUREMENT = int(Salt.MEASUREMENT)
# Means this close, as a share of the range of rewards, differ by rounding alone and are tied.
_TIE = 1e-14


@compiled
class FiniteBandits(NamedTuple):
    """Finite arms: a round is one uniform number and one look-up."""

    table: np.ndarray  # (runs, arms, width): the gap, then cumulative chances of the outcomes
    width: Size
    streams: np.ndarray
    regret: np.ndarray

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

    def trace_regret_of(self, run: int) -> float:
        return 0.0


@compiled
class Rank1Bandits(NamedTuple):
    """All projectors: a round is one quadratic form."""

    states: np.ndarray  # (runs, dim) or (runs, dim, dim)
    top_eigenvalues: np.ndarray
    dim: Size
    noise_scale: float
    noise_offset: float
    ket: np.ndarray  # room for the action
    streams: np.ndarray
    regret: np.ndarray
    trace_regret: np.ndarray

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

    def trace_regret_of(self, run: int) -> float:
        return self.trace_regret[run]


class Bandits:
    """Room for `runs` hidden states of a task.

    Attributes:
        core: What kernels play on.
        optimal_values, optimal_actions: The best mean of each run, and an action that has it.
    """

    def __init__(self, task: Task, runs: int) -> None:
        self._problem = problem = task.problem
        arms, dim = problem.arms, problem.dim
        streams, regret = np.zeros(runs, np.uint64), np.zeros(runs)
        self.optimal_values = np.zeros(runs)
        self.optimal_actions = arms.empty_actions(runs)
        self.core: FiniteBandits | Rank1Bandits
        if isinstance(arms, FiniteArms):
            table = np.zeros((runs, arms.n_arms, arms.outcome_table.rewards.shape[1]))
            self.core = FiniteBandits(table, arms.outcome_table.width, streams, regret)
        else:
            self.core = Rank1Bandits(
                states=np.zeros((runs, *task.state_class.shape), np.complex128),
                top_eigenvalues=np.ones(runs),
                dim=fixed_if(dim, 2),
                noise_scale=problem.noise_scale,
                noise_offset=float(problem.noise_offsets[0, 1]),
                ket=np.zeros(dim, np.complex128),
                streams=streams,
                regret=regret,
                trace_regret=np.zeros(runs),
            )

    @staticmethod
    def bytes_per_run(task: Task) -> int:
        """Return about how much memory a run takes, while it is being loaded too."""
        arms = task.problem.arms
        cells = (arms.n_arms or 0) * arms.outcome_table.rewards.shape[1]
        return 64 + 24 * cells + 48 * math.prod(task.state_class.shape)

    def load(self, runs: np.ndarray, seeds: np.ndarray, states: np.ndarray) -> None:
        """Start the given runs afresh, from a seed each and a state each (or one for all)."""
        problem, core = self._problem, self.core
        if isinstance(core, FiniteBandits):
            assert isinstance(problem.arms, FiniteArms)
            _tabulate(
                core.table,
                core.width,
                runs,
                problem.arms.chances(states),
                problem.noise_scale,
                problem.noise_offsets,
                problem.arms.outcome_table.rewards,
                problem.arms.outcome_table.sizes,
                problem.arms.outcome_table.half_range,
                self.optimal_values,
                self.optimal_actions,
            )
        else:
            tops, kets = top_eigenpairs(states) if states.ndim == 3 else (1.0, states)
            core.states[runs], core.top_eigenvalues[runs] = states, tops
            core.trace_regret[runs] = 0.0
            self.optimal_values[runs] = core.noise_scale * tops + core.noise_offset
            self.optimal_actions[runs] = actions_of(kets)
        _restart(core.streams, core.regret, runs, seeds)


@kernel
def _restart(streams: np.ndarray, regret: np.ndarray, runs: np.ndarray, seeds: np.ndarray) -> None:
    for i in range(len(runs)):
        streams[runs[i]] = stream_key(seeds[i], _MEASUREMENT)
        regret[runs[i]] = 0.0


@kernel(nogil=True)
def _tabulate(
    tables: np.ndarray,
    width: Size,
    runs: np.ndarray,
    chances: np.ndarray,
    noise_scale: float,
    noise_offsets: np.ndarray,
    rewards: np.ndarray,
    sizes: np.ndarray,
    half_range: float,
    optimal_values: np.ndarray,
    optimal_arms: np.ndarray,
) -> None:
    origin = rewards[0, 0]  # means are taken from here, so that a large shift costs no digits
    for i in range(len(runs)):
        table, born = tables[runs[i]], chances[min(i, len(chances) - 1)]
        best = -math.inf
        for arm in range(len(table)):
            row = min(arm, len(sizes) - 1)
            below, mean = 0.0, rewards[row, 0] - origin
            for outcome in range(1, size_of(width)):
                chance = noise_scale * born[arm, outcome - 1] + noise_offsets[row, outcome - 1]
                below = min(below + max(chance, 0.0), 1.0) if outcome < sizes[row] else 1.0
                table[arm, outcome] = below
                mean += (1.0 - below) * (rewards[row, outcome] - rewards[row, outcome - 1])
            table[arm, 0] = mean
            best = max(best, mean)
        optimal_values[runs[i]] = best + origin
        for arm in range(len(table) - 1, -1, -1):
            table[arm, 0] = best - table[arm, 0]
            if table[arm, 0] <= _TIE * half_range:
                table[arm, 0] = 0.0
                optimal_arms[runs[i]] = arm
