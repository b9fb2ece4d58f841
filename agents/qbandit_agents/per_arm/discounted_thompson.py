"""Thompson sampling on counts that fade (Raj and Kalyani, 2017), for a state that moves."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.base.ties import Ties, assured_mean, new_ties
from qbandit_agents.per_arm.dirichlet_arms import DirichletArms
from qbandit_agents.per_arm.sliding_window_ucb import useful_memory
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import real_number


@compiled
class DiscountedThompsonState(NamedTuple):
    arms: DirichletArms
    discount: float
    weight: float
    ties: Ties
    open_arms: np.ndarray  # the arm of the latest batch, whose outcomes arrive one by one
    open_counts: np.ndarray  # (runs, outcomes)

    def start(self, run: int, key: Any) -> None:
        self.arms.streams[run] = key
        self.ties.shuffle(run, key)
        self.open_counts[run, :] = self.open_arms[run] = 0
        weights = self.arms.weights[run]
        for arm, outcome in np.ndindex(weights.shape):
            weights[arm, outcome] = outcome < self.arms.outcomes.size(arm)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        self.close_batch(run)
        winner, best = 0, -math.inf
        for place in range(self.arms.weights.shape[1]):
            arm = self.ties.arm(run, place)
            mean = self.arms.draw(run, arm)
            if mean > best:
                winner, best = arm, mean
        return winner, 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        if arm != self.open_arms[run]:
            self.close_batch(run)
        self.open_arms[run] = arm
        self.open_counts[run, outcome] += count

    def close_batch(self, run: int) -> None:
        """Fade the old counts, and the batch's own as if its shots had come in random order."""
        weights, counts = self.arms.weights[run], self.open_counts[run]
        shots = counts.sum()
        if shots == 0.0:
            return
        kept = self.discount if shots == 1.0 else self.discount**shots
        for arm in range(len(weights)):
            for outcome in range(self.arms.outcomes.size(arm)):
                weights[arm, outcome] = 1.0 + kept * (weights[arm, outcome] - 1.0)
        share = (1.0 - kept) / ((1.0 - self.discount) * shots) if self.discount < 1.0 else 1.0
        for outcome in range(len(counts)):
            weights[self.open_arms[run], outcome] += self.weight * share * counts[outcome]
            counts[outcome] = 0.0

    def assured_mean(self, run: int, arm: int) -> float:
        pulls = total = 0.0
        for outcome in range(self.arms.outcomes.size(arm)):
            shots = (self.arms.weights[run, arm, outcome] - 1.0) / self.weight
            shots += self.open_counts[run, outcome] * (arm == self.open_arms[run])
            pulls += shots
            total += shots * self.arms.outcomes.value(arm, outcome)
        return assured_mean(pulls, total)

    def recommend(self, run: int) -> int:
        return self.ties.surest(run, self)


class DiscountedThompson(Agent):
    """Draw every arm's mean from a Dirichlet posterior of faded counts, and play the largest.

    Args:
        discount: Every count is multiplied by it in each round. Default: for the declared rate of
            change, a memory of 1.5·√(arms · dim / rate) rounds.
        weight: What a shot adds to its count. 1 is Bayes' rule; the tuned default explores less.
    """

    name = "discounted-thompson"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, discount: float | None = None, weight: float = 4.0) -> None:
        super().__init__(problem)
        if discount is None:
            discount = math.exp(-1 / (1.5 * useful_memory(self.problem)))
        self.discount = real_number("discount", discount, 0, 1)
        self.weight = real_number("weight", weight, 0, 1e6, strict=True)

    def new_state(self, runs: int) -> DiscountedThompsonState:
        n_arms, outcomes = self.problem.arms.n_arms, self.problem.arms.outcome_table
        weights = np.zeros((runs, n_arms, outcomes.scaled.shape[1]))
        arms = DirichletArms(np.zeros(runs, np.uint64), weights, outcomes)
        batch = np.zeros(runs, np.int64), np.zeros((runs, weights.shape[2]))
        ties = new_ties(runs, n_arms)
        return DiscountedThompsonState(arms, self.discount, self.weight, ties, *batch)
