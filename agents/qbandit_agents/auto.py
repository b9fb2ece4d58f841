"""Pick the agent with the least regret from the problem's public description."""

from typing import Any

from qbandit_agents.base import Agent
from qbandit_agents.bayes_index import BayesIndex
from qbandit_agents.pls import PLS
from qbandit_agents.posterior import Posterior, StateEstimate
from qbandit_gym.checks import InputError
from qbandit_gym.problems.problem import Problem

_BEST_FIRST: tuple[type[Agent], ...] = (BayesIndex, Posterior, PLS)


class Auto(Agent):
    """The best agent here for the problem: `BayesIndex` on finite arms, `Posterior` on Rank1.

    Both allow for the class of states and the declared noise. Past `Posterior`'s largest
    dimension it plays `PLS`. It has no options: to set some, build the chosen agent.

    Attributes:
        chosen: The agent whose algorithm it plays.
    """

    name = "auto"

    def __init__(self, problem: Any) -> None:
        super().__init__(problem)
        best = next(agent for agent in _BEST_FIRST if not agent.objection(self.problem))
        self.chosen = PLS(self.problem, budget="regret") if best is PLS else best(self.problem)
        self.plans_batches = self.chosen.plans_batches
        self.state_version = self.chosen.state_version

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if all(agent.objection(problem) for agent in _BEST_FIRST):
            return Posterior.objection(problem)
        return None

    def new_state(self, runs: int) -> Any:
        return self.chosen.new_state(runs)

    def estimate(self, confidence: float = 0.95) -> StateEstimate:
        """Return the state that the data point to, as `Posterior.estimate` does, on Rank1 arms."""
        if not isinstance(self.chosen, Posterior):
            raise InputError(
                f"On this problem Auto plays {type(self.chosen).__name__}, which keeps no estimate "
                "of the state. Tell the same data to Posterior for one."
            )
        self.chosen._learners = self._started()
        return self.chosen.estimate(confidence)

    def _recommend(self, state: Any) -> Any:
        return self.chosen._recommend(state)

    def _check_told(self, action: Any) -> None:
        self.chosen._check_told(action)
