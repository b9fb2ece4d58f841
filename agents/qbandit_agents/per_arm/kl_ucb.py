"""KL-UCB (Garivier and Cappé, 2011): confidence bounds from the relative entropy of coins."""

import math
from typing import Any, NamedTuple

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.per_arm.index_policy import IndexPolicy, new_index_policy
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import failure_chance


@compiled
def kl_upper_bound(p: float, budget: float) -> float:
    """Return the largest q with kl(p, q) ≤ `budget`.

    Newton's method runs on u = log((1 - p) / (1 - q)), in which kl is convex and has no pole.

    >>> round(kl_upper_bound(0.5, math.log(5 / 4)), 12)
    0.8
    """
    if p >= 1.0 or budget <= 0.0:
        return p
    if p <= 0.0:
        return -math.expm1(-budget)
    rest = 1.0 - p
    u = math.sqrt(2.0 * budget * p / rest) + budget * (2.0 - p) / (3.0 * rest)
    for _ in range(50):
        rise = -rest * math.expm1(-u)
        step = (rest * u - p * math.log1p(rise / p) - budget) * (p + rise) / rise
        if abs(step) < 1e-6 * u:  # what is left of the error is about its square
            return p + rise - (rest - rise) * step
        u -= step
    return p + rise


@compiled
class KLRule(NamedTuple):
    level: float  # log(1/δ)

    def score(self, pulls: float, total: float) -> float:
        return 2.0 * kl_upper_bound((total + pulls) / (2.0 * pulls), self.level / pulls) - 1.0


class KLUCB(Agent):
    """Try each arm once, then play the largest q with pulls · kl(mean, q) ≤ log(1/δ).

    Means are scaled to [0, 1], where the bound holds for any number of outcomes. Like `UCB`, this
    is the form for a known horizon: δ does not change with the round.

    Args:
        delta: The chance that a confidence bound may fail. Default: 1/horizon.
    """

    name = "kl-ucb"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, delta: float | None = None) -> None:
        super().__init__(problem)
        self.delta = failure_chance(delta, 1 / self.problem.horizon)

    def new_state(self, runs: int) -> IndexPolicy:
        return new_index_policy(self.problem, runs, KLRule(-math.log(self.delta)))
