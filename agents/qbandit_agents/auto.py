"""Pick the agent with the least regret from the problem's public description."""

import math
from typing import Any

from qbandit_agents.base import Agent
from qbandit_agents.bayes_index import BayesIndex
from qbandit_agents.identification.top_two import TopTwo
from qbandit_agents.linear.pls import PLS
from qbandit_agents.per_arm.discounted_thompson import DiscountedThompson
from qbandit_agents.per_arm.thompson import Thompson
from qbandit_agents.posterior import Posterior, StateEstimate
from qbandit_gym.checks import InputError
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.problem import Problem

MANY_PROJECTORS = 100
LONG_HORIZON = 10_000


def _best_agent(problem: Problem) -> Agent:
    if problem.goal == "identify":
        return TopTwo(problem)
    if problem.arms.n_arms and BayesIndex.objection(problem):  # a lab's long Pauli strings
        return (DiscountedThompson if problem.change_rate else Thompson)(problem)
    can_sample = Posterior.objection(problem) is None
    if not isinstance(problem.arms, FiniteArms):
        if can_sample:
            return Posterior(problem)
        # N shots cost N, and leave an infidelity of about 2·dim²/N for the rounds after them.
        return PLS(problem, budget=math.ceil(problem.dim * math.sqrt(2 * problem.horizon)))
    # Among many projectors one lies near a pure state and almost never misses. The exact
    # likelihood makes far more of that than the index's Gaussian one.
    are_projectors = problem.arms.kind == "Projectors" or problem.dim == 2
    is_sharp = are_projectors and problem.rank == 1 and not problem.is_noisy
    is_large = problem.arms.n_arms >= MANY_PROJECTORS and problem.horizon >= LONG_HORIZON
    return Posterior(problem) if can_sample and is_sharp and is_large else BayesIndex(problem)


class Auto(Agent):
    """The best agent here for the problem: `BayesIndex` on finite arms, `Posterior` on Rank1.

    Both allow for the class of states and the declared noise. `Posterior` also plays long,
    noiseless games of many projectors on a pure state, and `PLS` plays Rank1 past `Posterior`'s
    largest dimension. There are no options: to set some, build the chosen agent.

    Attributes:
        chosen: The agent whose algorithm it plays.
    """

    name = "auto"

    def __init__(self, problem: Any) -> None:
        super().__init__(problem)
        self.chosen = _best_agent(self.problem)
        self.plans_batches = self.chosen.plans_batches
        self.state_version = self.chosen.state_version

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if isinstance(problem.arms, FiniteArms) or Posterior.objection(problem) is None:
            return None
        return PLS.objection(problem)

    def new_state(self, runs: int) -> Any:
        return self.chosen.new_state(runs)

    def estimate(self, confidence: float = 0.95) -> StateEstimate:
        """Return the state that the data point to, if the chosen agent is `Posterior`."""
        chosen = self._chosen_in_step()
        if not isinstance(chosen, Posterior):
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
        chosen._learners = run
        return chosen
