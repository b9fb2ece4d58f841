"""Rival accounts of how the state moves, weighed by how well each foretells the shots.

There is one for a still state, one for each rate of drift, and one for a jump in the latest shots.
"""

import math
from typing import NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import keep_small
from qbandit_gym.problems.problem import Problem

FASTEST, SLOWEST, RATIO = 0.1, 1e-14, 5.0
UNDECLARED_ODDS = 1e-3  # of each rate against the declared one
CHANGES = 1e-3  # expected of an undeclared kind, while the rounds played grow by a factor e


@compiled
class Motions(NamedTuple):
    """Account i is a drift at `rates[i]`, where the first is zero. The last is the jump."""

    rates: np.ndarray
    declared: int
    declared_jumps: float
    weights: np.ndarray  # (runs, 2, accounts): log odds against the leader; now, before the jump
    leaders: np.ndarray
    evidence: np.ndarray  # the log-likelihood of all shots under the leading account
    jumps: np.ndarray  # how many were found
    clock: np.ndarray  # the shots so far

    def start(self, run: int) -> None:
        for i in range(len(self.rates)):
            self.weights[run, 0, i] = 0.0 if i == self.declared else math.log(UNDECLARED_ODDS)
        self.weights[run, 0, -1] = -math.inf
        self.leaders[run] = self.declared
        self.evidence[run] = self.jumps[run] = self.clock[run] = 0.0

    def rate(self, run: int) -> float:
        return self.rates[self.leaders[run]]

    def hazard(self, run: int) -> float:
        """Return the chance of a jump in a round, as declared or as seen."""
        return max(self.declared_jumps, (self.jumps[run] - 0.3) / (self.clock[run] + 1.0))

    def longest_batch(self, run: int) -> float:
        """Return the shots in which a jump would lose about as much as finding the state anew."""
        return 0.3 / math.sqrt(self.hazard(run) + 1e-300)

    def floor(self, run: int, rounds: float) -> float:
        """Return the weight at which a refuted account starts again from the leader's belief."""
        return math.log(0.1 * CHANGES * rounds / (self.clock[run] + 1.0))

    def weigh_jump(self, run: int, rounds: float, if_earlier: float, if_now: float) -> bool:
        """Weigh the latest `rounds` by their log-likelihood after an earlier jump, or a fresh one.

        Tell whether the fresh one is the likelier. Call it before the drifts are weighed.
        """
        weights = self.weights[run]
        found = (CHANGES + 0.3 * self.jumps[run]) / (self.clock[run] + 1.0)
        fresh = math.log(min(max(found, self.declared_jumps) * rounds, 0.5)) + if_now
        weights[0, -1] += if_earlier
        if weights[0, -1] >= fresh:
            return False
        for i in range(len(self.rates)):
            weights[1, i] = weights[0, i]
        weights[0, -1] = fresh
        return True

    @compiled(inline=False)
    def settle(self, run: int) -> bool:
        """Find the leader after new shots were weighed, and tell whether the state has jumped."""
        keep_small()
        weights, best, leader = self.weights[run], -math.inf, 0
        has_jumped = True
        for i in range(len(self.rates)):
            has_jumped &= weights[0, -1] > weights[0, i]
        if has_jumped:  # the shots since then say nothing of the drift
            for i in range(len(self.rates)):
                weights[0, i] = weights[1, i] + weights[0, -1]
            weights[0, -1] = -math.inf
            self.jumps[run] += 1.0
        for i in range(len(self.rates)):
            if weights[0, i] > best:
                best, leader = weights[0, i], i
        for i in range(weights.shape[1]):
            weights[0, i] -= best
        self.leaders[run] = leader
        self.evidence[run] += best
        return has_jumped

    def copy_run(self, target: int, source: int) -> None:
        copy_into(self.weights[target], self.weights[source])
        self.leaders[target], self.evidence[target] = self.leaders[source], self.evidence[source]
        self.jumps[target], self.clock[target] = self.jumps[source], self.clock[source]


@compiled
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    keep_small()
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@compiled(inline=False)
def _log_rise(start: float, count: float) -> float:
    """Return log Γ(start + count) - log Γ(start) by Stirling's series, which no size upsets."""
    if count <= 0.0:
        return 0.0
    first, last = start + 1.0, start + count + 1.0
    series = (first - 0.5) * math.log1p(count / first) - count * (1.0 + 1.0 / (12.0 * first * last))
    return series + count * math.log(last) + math.log(start / (start + count))


@compiled
def log_chance(hits: float, misses: float, hit_weight: float, miss_weight: float) -> float:
    """Return the log-probability of a sequence of shots, if their chance of a hit is Beta."""
    both = _log_rise(hit_weight + miss_weight, hits + misses)
    return _log_rise(hit_weight, hits) + _log_rise(miss_weight, misses) - both


def new_motions(problem: Problem, runs: int) -> Motions:
    """Allocate accounts for the declared rate and all that could matter within the horizon."""
    least = min(max(1.0 / problem.horizon**2, SLOWEST), FASTEST)
    grid = FASTEST / RATIO ** np.arange(1 + int(math.log(FASTEST / least, RATIO)))
    is_apart = (grid > 2 * problem.drift) | (grid < problem.drift / 2)
    rates = np.unique([0.0, problem.drift, *grid[is_apart]])
    return Motions(
        rates=rates,
        declared=int(np.searchsorted(rates, problem.drift)),
        declared_jumps=float(problem.jumps),
        weights=np.zeros((runs, 2, len(rates) + 1)),
        leaders=np.zeros(runs, np.int64),
        evidence=np.zeros(runs),
        jumps=np.zeros(runs),
        clock=np.zeros(runs),
    )
