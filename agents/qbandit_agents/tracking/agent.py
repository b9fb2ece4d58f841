"""The filters on their own, for dimensions in which sampling is too slow."""

from typing import Any

from qbandit_agents.base import Agent
from qbandit_agents.tomography.estimate import StateEstimate, checked_confidence
from qbandit_agents.tracking.estimates import estimate_from_tracker
from qbandit_agents.tracking.kets import KetTracker, new_ket_tracker
from qbandit_gym.problems.problem import Problem


class Tracker(Agent):
    """Keep a centre and how far off it may be, and measure around it. A batch costs O(dim).

    It learns from the data how noisy the state is and how fast it moves, and has no options.
    """

    name = "tracker"
    plans_batches = True

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        return None if problem.arms.guess_states else "it needs every rank-1 projector as an arm"

    def new_state(self, runs: int) -> Any:
        return new_ket_tracker(self.problem, runs)

    def estimate(self, confidence: float = 0.95) -> StateEstimate:
        """Return the state now, with an error bar of this confidence. No later choice changes."""
        state: KetTracker = self.state
        return estimate_from_tracker(state, self.problem.rank, checked_confidence(confidence))
