"""The arm that leads, and the rival that may most surpass it."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.ties import assured_mean
from qbandit_agents.per_arm.tournament import Tournament, new_tournament
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.confidence import Evidence
from qbandit_gym.problems.problem import Problem

_LEAST_SHARE = 0.02  # of an even split
_RAISE = 3.0  # makes every score positive


@compiled
class Standings(NamedTuple):
    """An arm's upper bound is worked out once for a batch, when the next one is chosen."""

    evidence: Evidence
    means: Tournament
    ceilings: Tournament  # of all but the arm in `leaders`
    leaders: np.ndarray
    uppers: np.ndarray  # (runs, arms): NaN once the arm has new shots
    waiting: np.ndarray  # (runs, 1 + arms): how many arms have new shots, and which
    sweeps: np.ndarray  # (runs, 2): the next place to look for a neglected arm, and the round
    levels: np.ndarray
    base_level: float  # what a confidence of 0 would need

    def start(self, run: int, key: Any, confidence: float) -> None:
        self.evidence.clear(run)
        self.means.start(run, key, 0.0)
        self.ceilings.start(run, key, 0.0)
        self.leaders[run] = self.means.winner(run)
        self.waiting[run, 0] = self.sweeps[run, 0] = self.sweeps[run, 1] = 0
        for arm in range(self.uppers.shape[1]):
            self.uppers[run, arm] = 0.0
        self.aim(run, confidence)

    @compiled(inline=False)
    def aim(self, run: int, confidence: float) -> None:
        self.levels[run] = self.base_level - math.log(1.0 - confidence)
        for arm in range(self.uppers.shape[1]):
            self.learn(run, arm, 0, 0)

    def neglected(self, run: int, rounds_played: int) -> tuple[int, int]:
        """Return an arm that lacks its least share of the shots and how many, or no shots.

        With that share every bound shrinks in the end, whatever confidence is asked for.
        """
        n_arms, sweep = self.uppers.shape[1], self.sweeps[run]
        if rounds_played >= 2 * sweep[1]:
            sweep[0], sweep[1] = 0, rounds_played
        while sweep[0] < n_arms:
            arm = self.means.ties.arm(run, sweep[0])
            missing = int(_LEAST_SHARE * sweep[1] / n_arms - self.evidence.tally(run, arm)[0])
            if missing > 0 and self.evidence.outcomes.size(arm) > 1:
                return arm, missing
            sweep[0] += 1
        return 0, 0

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.evidence.counts[run, arm, outcome] += count
        shots, total = self.evidence.tally(run, arm)
        score = assured_mean(shots, total) if shots else -2.0
        if self.evidence.outcomes.size(arm) == 1:
            score = self.evidence.outcomes.value(arm, 0)
        self.means.update(run, arm, _RAISE + score)
        self.means.settle(run)
        if not np.isnan(self.uppers[run, arm]):
            self.uppers[run, arm] = np.nan
            self.waiting[run, 0] += 1
            self.waiting[run, self.waiting[run, 0]] = arm

    def leader(self, run: int) -> int:
        return self.means.winner(run)

    def pair(self, run: int) -> tuple[int, int]:
        """Return the leader and its challenger."""
        former, leader = self.leaders[run], self.leader(run)
        self.leaders[run] = leader
        for i in range(self.waiting[run, 0]):
            arm = self.waiting[run, 1 + i]
            self.uppers[run, arm] = self.evidence.upper(run, arm, self.levels[run])
            self.enter(run, arm)
        self.waiting[run, 0] = 0
        if leader != former:
            self.enter(run, former)
            self.enter(run, leader)
        return leader, self.ceilings.winner(run)

    @compiled(inline=False)
    def enter(self, run: int, arm: int) -> None:
        is_leader = arm == self.leaders[run]
        self.ceilings.update(run, arm, 1.0 if is_leader else _RAISE + self.uppers[run, arm])


def new_standings(problem: Problem, runs: int, base_level: float) -> Standings:
    n_arms, outcomes = problem.arms.n_arms or 0, problem.arms.outcome_table
    return Standings(
        evidence=Evidence(np.zeros((runs, n_arms, outcomes.scaled.shape[1]), np.int64), outcomes),
        means=new_tournament(runs, n_arms),
        ceilings=new_tournament(runs, n_arms),
        leaders=np.zeros(runs, np.int64),
        uppers=np.zeros((runs, n_arms)),
        waiting=np.zeros((runs, 1 + n_arms), np.int64),
        sweeps=np.zeros((runs, 2), np.int64),
        levels=np.zeros(runs),
        base_level=base_level,
    )
