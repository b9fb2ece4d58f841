"""The filters on their own, for dimensions in which sampling is too slow."""

from typing import Any

from qbandit_agents.base import Agent, needs_all_projectors
from qbandit_agents.tomography.estimate import StateEstimate, checked_confidence
from qbandit_agents.tracking.estimates import estimate_from_tracker
from qbandit_agents.tracking.kets import KetTracker, new_ket_tracker


class Tracker(Agent):
    """Keep a centre and how far off it may be, and measure around it. A batch costs O(dim).

    It learns from the data how noisy the state is and how fast it moves, and has no options.
    """

    name = "tracker"
    plans_batches = True
    objection = staticmethod(needs_all_projectors)

    def new_state(self, runs: int) -> Any:
        return new_ket_tracker(self.problem, runs)

    def estimate(self, confidence: float = 0.95) -> StateEstimate:
        """Return the state now, with an error bar of this confidence. No later choice changes."""
        state: KetTracker = self.state
        return estimate_from_tracker(state, self.problem.rank, checked_confidence(confidence))
