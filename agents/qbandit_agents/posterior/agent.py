"""The agent: its options, their defaults and its limits."""

import math
from typing import Any

from qbandit_agents.base import Agent
from qbandit_agents.posterior.finite import FinitePosterior, new_finite_posterior, tabulate_events
from qbandit_agents.posterior.history import evidence_of
from qbandit_agents.posterior.rank1 import Rank1Posterior, new_rank1_posterior
from qbandit_agents.tomography.estimate import (
    StateEstimate,
    checked_confidence,
    estimate_from_counts,
)
from qbandit_agents.tomography.evidence import MAX_TABLE, why_too_large
from qbandit_agents.tomography.resampling import least_misfit
from qbandit_agents.tracking.estimates import (
    bring_spare_to_present,
    estimate_from_fading,
    estimate_from_tracker,
)
from qbandit_gym.checks import InputError, real_number, whole_number
from qbandit_gym.problems.problem import Problem

USUAL_SETTINGS = 2048


class Posterior(Agent):
    """Sample states from the posterior of the exact Born likelihood, and play what they favour.

    Args:
        growth: A batch is this share of the shots so far; on finite arms, of the arm's own, and
            at most √t/8. Default: 0.04, falling to 0.005 with the dimension on Rank1 arms.
        draws: Moves of the Markov chain for each batch. Default: 16 on a Rank1 qubit, 8 on other
            Rank1 arms, 2 on finite arms.
        doubt: The prior probability that readout is worse than the problem declares; 0 trusts it.
            Default: 0.1, or 1e-9 for states of full rank, which explain most noise by themselves.
        max_settings: How many Rank1 settings are kept apart before the least used are pooled.
            Default: 2,048, or as many as the agent's own batches need.
    """

    name = "posterior"
    plans_batches = True
    state_version = 2

    def __init__(
        self,
        problem: Any,
        *,
        growth: float | None = None,
        draws: int | None = None,
        doubt: float | None = None,
        max_settings: int | None = None,
    ) -> None:
        super().__init__(problem)
        dim = self.problem.dim
        if growth is None:
            growth = 0.04 if self._is_finite else max(0.04 / (dim - 1), 0.005)
        if draws is None:
            draws = 2 if self._is_finite else 16 if dim == 2 else 8
        self.growth = real_number("growth", growth, 0, 1)
        self.draws = whole_number("draws", draws, 1 if self._is_finite else 4, 10_000)
        self.doubt = self._checked_doubt(doubt)
        self.max_settings = self._checked_max_settings(max_settings)
        self._events = tabulate_events(self.problem) if self._is_finite else None

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        return why_too_large(problem)

    def new_state(self, runs: int) -> FinitePosterior | Rank1Posterior:
        options: dict[str, Any] = {"growth": self.growth, "draws": self.draws, "doubt": self.doubt}
        if self._events is not None:
            return new_finite_posterior(self.problem, self._events, runs, **options)
        return new_rank1_posterior(self.problem, runs, capacity=self.max_settings, **options)

    def estimate(self, confidence: float = 0.95) -> StateEstimate:
        """Return the state now, with an error bar. Later choices are unchanged.

        Args:
            confidence: The probability that the error bar holds the state, from 0.01 to 0.99.
        """
        confidence = checked_confidence(confidence)
        state, rank, may_blame = self.state, self.problem.rank, self.doubt > 0
        if isinstance(state, FinitePosterior):
            return estimate_from_fading(state.fading, self.problem, confidence, may_blame)
        if not state.has_moved[0]:
            bring_spare_to_present(state.tracker)
            evidence = evidence_of(state.history)
            if not state.tracker.refutes_still(-1, -least_misfit(evidence), state.is_pooled(0)):
                return estimate_from_counts(evidence, rank, confidence, may_blame)
        return estimate_from_tracker(state.tracker, rank, confidence)

    def _checked_doubt(self, doubt: float | None) -> float:
        is_binary = (self.problem.arms.outcome_table.sizes == 2).all()
        if doubt is None:
            return 0.0 if not is_binary else 0.1 if self.problem.rank < self.problem.dim else 1e-9
        if real_number("doubt", doubt, 0, 0.999) and not is_binary:
            raise InputError("doubt is about readout, which needs arms with two outcomes. Use 0.")
        return float(doubt)

    def _checked_max_settings(self, max_settings: int | None) -> int:
        most = MAX_TABLE // self.problem.dim**2
        if max_settings is not None:
            return whole_number("max_settings", max_settings, 2, most)
        batches = horizon = self.problem.horizon
        if self.growth * horizon > 1:
            batches = math.ceil((2 + math.log(self.growth * horizon)) / math.log1p(self.growth))
        return min(max(batches, USUAL_SETTINGS), most)
