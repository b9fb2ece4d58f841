"""The options that these agents share."""

from typing import Any

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import real_number
from qbandit_gym.problems.confidence import checked_confidence

LEAST_BATCH = 6


@compiled
def batch_for(shots: float, growth: float) -> int:
    return LEAST_BATCH + int(growth * shots)


class Identifier(Agent):
    """An agent that plays in growing batches, by bounds of the confidence that it aims for."""

    plans_batches = True
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, confidence: float = 0.95, growth: float = 0.1) -> None:
        super().__init__(problem)
        self.confidence = checked_confidence(confidence)
        self.growth = real_number("growth", growth, 0, 1)
        self._n_arms = self.problem.arms.n_arms or 0
