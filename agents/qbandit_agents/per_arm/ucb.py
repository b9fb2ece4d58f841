"""Upper confidence bounds, arm by arm (the paper's Algorithm 2)."""

import math
from typing import Any, NamedTuple

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.per_arm.index_policy import IndexPolicy, new_index_policy
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import failure_chance, real_number


@compiled
class UCBRule(NamedTuple):
    width: float  # 2σ²·log(1/δ)

    def score(self, pulls: float, total: float) -> float:
        # Written so that the root and the division do not wait for each other.
        return (total + math.sqrt(self.width * pulls)) * (1.0 / pulls)


class UCB(Agent):
    """Try each arm once, then play the largest mean + σ·√(2·log(1/δ) / pulls).

    Args:
        delta: The chance that a confidence bound may fail. Default: 1/horizon².
        sigma: The noise scale of the rewards, once they are scaled to [-1, 1].
    """

    name = "ucb"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, delta: float | None = None, sigma: float = 1.0) -> None:
        super().__init__(problem)
        self.sigma = real_number("sigma", sigma, 0, 1e6)
        self.delta = failure_chance(delta, self.problem.horizon**-2.0)

    def new_state(self, runs: int) -> IndexPolicy:
        rule = UCBRule(2 * self.sigma**2 * abs(math.log(self.delta)))
        return new_index_policy(self.problem, runs, rule)
