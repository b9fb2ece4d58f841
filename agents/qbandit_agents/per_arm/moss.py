"""MOSS (Audibert and Bubeck, 2009), whose worst-case regret is of order √(arms · horizon)."""

import math
from typing import Any, NamedTuple

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.per_arm.index_policy import IndexPolicy, new_index_policy
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import real_number


@compiled
class MOSSRule(NamedTuple):
    fair_share: float  # horizon / arms
    width: float  # 4σ²

    def score(self, pulls: float, total: float) -> float:
        if pulls < self.fair_share:
            total += math.sqrt(self.width * pulls * math.log(self.fair_share / pulls))
        return total / pulls


class MOSS(Agent):
    """Try each arm once, then play the largest mean + σ·√(4·log⁺(horizon / (arms·pulls)) / pulls).

    Args:
        sigma: The noise scale of the rewards, once they are scaled to [-1, 1].
    """

    name = "moss"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, sigma: float = 1.0) -> None:
        super().__init__(problem)
        self.sigma = real_number("sigma", sigma, 0, 1e6)

    def new_state(self, runs: int) -> IndexPolicy:
        fair_share = self.problem.horizon / self.problem.arms.n_arms
        return new_index_policy(self.problem, runs, MOSSRule(fair_share, 4 * self.sigma**2))
