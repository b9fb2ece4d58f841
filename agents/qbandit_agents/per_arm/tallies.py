"""Pulls and total reward of each arm, which most finite-arm algorithms start from."""

from typing import NamedTuple

import numpy as np

from qbandit_agents.base.ties import assured_mean
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.problems.problem import Problem


@compiled
class Tallies(NamedTuple):
    table: np.ndarray  # (runs, arms, 2): pulls, and the total of the rewards scaled to [-1, 1]
    outcomes: Outcomes

    def clear(self, run: int) -> None:
        for arm in range(self.table.shape[1]):
            self.table[run, arm, 0] = self.table[run, arm, 1] = 0.0

    def add(self, run: int, arm: int, outcome: int, count: int) -> tuple[float, float]:
        """Count shots, and return the arm's pulls and total."""
        tally = self.table[run, np.uint64(arm)]
        pulls, total = tally[0] + count, tally[1] + count * self.outcomes.value(arm, outcome)
        tally[0], tally[1] = pulls, total
        return pulls, total

    def assured_mean(self, run: int, arm: int) -> float:
        return assured_mean(self.table[run, arm, 0], self.table[run, arm, 1])


def new_tallies(problem: Problem, runs: int) -> Tallies:
    return Tallies(np.zeros((runs, problem.arms.n_arms, 2)), problem.arms.outcome_table)
