"""The settings that were measured on Rank1 arms, and how often each gave 1."""

from typing import NamedTuple

import numpy as np

from qbandit_agents.posterior.chain import Records, n_coordinates
from qbandit_agents.tomography.evidence import EventCounts
from qbandit_gym._compiled import Size, compiled, fixed_if, size_of
from qbandit_gym.problems.arms.rank1 import write_ket
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import write_coordinates

HITS, MISSES, SHOTS = range(3)


@compiled
class SettingHistory(NamedTuple):
    """One record for each stretch of shots with the same action."""

    effects: np.ndarray  # (runs, coordinates, capacity)
    tallies: np.ndarray  # (runs, 3, capacity)
    sizes: np.ndarray
    last_actions: np.ndarray
    ket: np.ndarray
    effect: np.ndarray
    distances: np.ndarray
    dim: Size
    noise_scale: float
    noise_offset: float  # as the coordinate of the identity

    def records(self, run: int) -> Records:
        tallies = self.tallies[run]
        return Records(
            self.effects[run], tallies[HITS], tallies[MISSES], tallies[SHOTS], self.sizes[run]
        )

    def add(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        is_new = self.sizes[run] == 0
        for i in range(2 * size_of(self.dim)):
            is_new |= action[i] != self.last_actions[run, i]
        if is_new:
            _open_record(self, run, action)
        last = self.sizes[run] - 1
        self.tallies[run, HITS if outcome else MISSES, last] += count
        self.tallies[run, SHOTS, last] += count


def evidence_of(history: SettingHistory) -> EventCounts:
    """Return the records of run 0."""
    size, dim = history.sizes[0], len(history.ket)
    effects, counts = history.effects[0, : dim * dim, :size], history.tallies[0, :, :size]
    return EventCounts(effects.T, counts.T.copy(), np.ones(size, np.bool_))


@compiled(inline=False)
def _open_record(history: SettingHistory, run: int, action: np.ndarray) -> None:
    effects, tallies, effect = history.effects[run], history.tallies[run], history.effect
    if history.sizes[run] == effects.shape[1]:
        _pool_lightest(effects, tallies, history.distances, history.dim)
    else:
        history.sizes[run] += 1
    last, dim = history.sizes[run] - 1, size_of(history.dim)
    for i in range(2 * dim):
        history.last_actions[run, i] = action[i]
    write_ket(action, dim, history.ket)
    write_coordinates(history.ket, dim, effect)
    for k in range(dim * dim):
        effects[k, last] = history.noise_scale * effect[k]
    effects[0, last] += history.noise_offset
    for row in range(3):
        tallies[row, last] = 0.0


@compiled
def _pool_lightest(
    effects: np.ndarray, tallies: np.ndarray, distances: np.ndarray, dim: Size
) -> None:
    """Free the last place by joining the record with the fewest shots to its nearest neighbour.

    The joint count has the mean effect of the two, so pooling loses information but adds no bias.
    """
    size = len(distances)
    lightest = nearest = 0
    for m in range(size):
        distances[m] = 0.0
        if tallies[SHOTS, m] < tallies[SHOTS, lightest]:
            lightest = m
    for k in range(size_of(dim) ** 2):
        own = effects[k, lightest]
        for m in range(size):
            distances[m] += (effects[k, m] - own) ** 2
    distances[lightest] = np.inf
    for m in range(size):
        if distances[m] < distances[nearest]:
            nearest = m
    share = tallies[SHOTS, lightest] / (tallies[SHOTS, lightest] + tallies[SHOTS, nearest])
    for k in range(size_of(dim) ** 2):
        effects[k, nearest] += share * (effects[k, lightest] - effects[k, nearest])
        effects[k, lightest] = effects[k, size - 1]
    for row in range(3):
        tallies[row, nearest] += tallies[row, lightest]
        tallies[row, lightest] = tallies[row, size - 1]


def new_history(problem: Problem, runs: int, capacity: int) -> SettingHistory:
    """Allocate room for `capacity` records in each run."""
    dim = problem.dim
    return SettingHistory(
        effects=np.zeros((runs, n_coordinates(dim), capacity)),
        tallies=np.zeros((runs, 3, capacity)),
        sizes=np.zeros(runs, np.int64),
        last_actions=problem.arms.empty_actions(runs),
        ket=np.zeros(dim, np.complex128),
        effect=np.zeros(n_coordinates(dim)),
        distances=np.zeros(capacity),
        dim=fixed_if(dim, 2),
        noise_scale=float(problem.noise_scale),
        noise_offset=float(problem.noise_offsets[0, 1] * dim**0.5),
    )
