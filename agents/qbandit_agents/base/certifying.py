"""What any agent can certify about the arms' means, from its ledger alone."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from qbandit_agents.base.turns import Run
from qbandit_gym.problems import confidence as bounds
from qbandit_gym.problems.problem import Problem
from qbandit_gym.problems.shared_shots import planned_setting


class Certifying(ABC):
    """The part of `Agent` that tells when the best arm is known."""

    problem: Problem

    @abstractmethod
    def best_action(self) -> Any: ...

    @abstractmethod
    def _started(self) -> Run: ...

    def intervals(self, confidence: float = 0.95) -> np.ndarray:
        """Return the least and the greatest that each arm's mean may be: (arms, 2).

        With chance `confidence` they hold for all arms and all times at once, in any still state.
        """
        return bounds.intervals_of(
            bounds.evidence_of(self.problem, self._ledger.counts), confidence
        )

    def is_sure(self, confidence: float = 0.95, tolerance: float = 0.0) -> bool:
        """Tell whether `best_action()` is certified to be within `tolerance` of the best arm.

        However often it is asked, it is ever wrongly true with chance at most 1 - `confidence`.
        """
        return bounds.certifies(self._certificate(confidence, tolerance), self.best_action())

    def aim_for(self, confidence: float) -> None:
        """Have an agent that identifies spend this run's shots for `is_sure(confidence)`."""
        confidence = bounds.checked_confidence(confidence)
        if hasattr(self._started().playing.state, "aim"):
            self._started().aim(confidence)

    def open_arms(self, confidence: float = 0.95, tolerance: float = 0.0) -> list[int]:
        """Return the rivals that keep `is_sure` false, most hopeful first."""
        certificate = self._certificate(confidence, tolerance)
        return bounds.open_rivals(certificate, self.best_action()).tolist()

    def setting_for(self, action: Any, confidence: float = 0.95, tolerance: float = 0.0) -> str:
        """Return a Pauli string's letters, with those that serve the open arms on idle qubits."""
        arms, certificate = self.problem.arms, self._certificate(confidence, tolerance)
        return planned_setting(arms, certificate, self.best_action(), arms.check_action(action))

    @property
    def _ledger(self) -> Any:
        """The run's `ArmLedger` or `KetLedger`: `counts[i]` are the outcomes of `actions[i]`."""
        return self._started().ledger

    def _certificate(self, confidence: float, tolerance: float) -> bounds.Certificate:
        evidence = bounds.evidence_of(self.problem, self._ledger.counts)
        return bounds.new_certificate(evidence, confidence, tolerance)
