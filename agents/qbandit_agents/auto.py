"""Pick the agent with the least regret from the problem's public description."""

from typing import Any

from qbandit_agents.base import Agent
from qbandit_agents.bayes_index import BayesIndex
from qbandit_agents.identification.top_two import TopTwo
from qbandit_agents.per_arm.discounted_thompson import DiscountedThompson
from qbandit_agents.per_arm.thompson import Thompson
from qbandit_agents.posterior import Posterior, StateEstimate
from qbandit_agents.tracking.agent import Tracker
from qbandit_gym.checks import InputError
from qbandit_gym.problems.problem import Problem

MOST_SAMPLED_DIM = 8


def _best_agent(problem: Problem) -> Agent:
    if problem.goal == "identify":
        return TopTwo(problem)
    if problem.arms.n_arms and BayesIndex.objection(problem):  # a lab's long Pauli strings
        return (DiscountedThompson if problem.change_rate else Thompson)(problem)
    if problem.arms.n_arms:
        return BayesIndex(problem)
    return (Posterior if problem.dim <= MOST_SAMPLED_DIM else Tracker)(problem)


class Auto(Agent):
    """The best agent here for the problem: `BayesIndex` on finite arms, `Posterior` on Rank1.

    Past dimension 8, `Tracker` plays Rank1 about as well in a small part of the time. All three
    allow for the class of states, noise and motion. To set options, build the chosen agent.

    Attributes:
        chosen: The agent whose algorithm it plays.
    """

    name = "auto"

    def __init__(self, problem: Any) -> None:
        super().__init__(problem)
        self.chosen = _best_agent(self.problem)
        self.plans_batches = self.chosen.plans_batches
        self.state_version = self.chosen.state_version

    def new_state(self, runs: int) -> Any:
        return self.chosen.new_state(runs)

    def estimate(self, confidence: float = 0.95) -> StateEstimate:
        """Return the state now, with an error bar of this confidence. No later choice changes."""
        chosen = self._chosen_in_step()
        if not hasattr(chosen, "estimate"):
            raise InputError(
                f"On this problem Auto plays {type(chosen).__name__}, which has no estimate of "
                "the state with an error bar. Tell the same data to Posterior for one."
            )
        return chosen.estimate(confidence)

    def best_action(self) -> Any:
        return self._chosen_in_step().best_action()

    def _check_told(self, action: Any) -> None:
        self._chosen_in_step()._check_told(action)

    def _algorithm(self) -> Agent:
        return self.chosen

    def _chosen_in_step(self) -> Agent:
        """Return the chosen agent, holding what this one has learned."""
        run = self._started()
        chosen = run.former or self.chosen
        chosen._run = run
        return chosen
