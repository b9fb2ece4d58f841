"""Successive elimination (Even-Dar, Mannor and Mansour, 2006), in batches."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.ties import Ties, assured_mean, new_ties
from qbandit_agents.identification.base import Identifier, batch_for
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.confidence import Evidence, interval_level


@compiled
class SuccessiveEliminationState(NamedTuple):
    evidence: Evidence
    ties: Ties
    is_open: np.ndarray  # (runs, arms)
    next_places: np.ndarray
    quotas: np.ndarray  # the shots that this sweep brings each open arm to
    levels: np.ndarray
    base_level: float  # what a confidence of 0 would need
    confidence: float
    growth: float

    def start(self, run: int, key: Any) -> None:
        self.evidence.clear(run)
        self.ties.shuffle(run, key)
        self.next_places[run], self.quotas[run] = self.is_open.shape[1], 0
        self.aim(run, self.confidence)

    def aim(self, run: int, confidence: float) -> None:
        self.levels[run] = self.base_level - math.log(1.0 - confidence)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        while True:
            for place in range(self.next_places[run], self.is_open.shape[1]):
                arm = self.ties.arm(run, place)
                missing = self.quotas[run] - int(self.evidence.tally(run, arm)[0])
                if self.is_open[run, arm] and missing > 0:
                    self.next_places[run] = place
                    return arm, missing
            self.begin_sweep(run)

    @compiled(inline=False)
    def begin_sweep(self, run: int) -> None:
        evidence, level, n_arms = self.evidence, self.levels[run], self.is_open.shape[1]
        bar, fewest, n_open = -math.inf, math.inf, 0
        for arm in range(n_arms):
            bar = max(bar, evidence.lower(run, arm, level))
        for arm in range(n_arms):
            self.is_open[run, arm] = evidence.upper(run, arm, level) >= bar
            if self.is_open[run, arm]:
                fewest, n_open = min(fewest, evidence.tally(run, arm)[0]), n_open + 1
        self.next_places[run], self.quotas[run] = 0, int(fewest) + batch_for(fewest, self.growth)
        if n_open == 1:  # whoever goes on asking wants more confidence
            self.levels[run] += 1.0

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.evidence.counts[run, arm, outcome] += count

    def recommend(self, run: int) -> int:
        return self.ties.surest(run, self)

    def assured_mean(self, run: int, arm: int) -> float:
        shots, total = self.evidence.tally(run, arm)
        return assured_mean(shots, total)


class SuccessiveElimination(Identifier):
    """Measure all open arms equally, and drop each whose interval lies below another's.

    The intervals are those of `intervals`, which are tighter than Hoeffding's. Once a single arm
    is left, they widen until it has rivals again.

    Args:
        confidence: That of the first intervals. `aim_for` changes it.
        growth: A sweep gives each open arm six shots and this share of its own so far.
    """

    name = "successive-elimination"

    def new_state(self, runs: int) -> SuccessiveEliminationState:
        n_arms, outcomes = self._n_arms, self.problem.arms.outcome_table
        return SuccessiveEliminationState(
            Evidence(np.zeros((runs, n_arms, outcomes.scaled.shape[1]), np.int64), outcomes),
            new_ties(runs, n_arms),
            is_open=np.zeros((runs, n_arms), np.bool_),
            next_places=np.zeros(runs, np.int64),
            quotas=np.zeros(runs, np.int64),
            levels=np.zeros(runs),
            base_level=interval_level(0.0, n_arms),
            confidence=self.confidence,
            growth=self.growth,
        )
