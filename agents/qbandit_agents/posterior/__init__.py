"""Posterior sampling over quantum states, for all four kinds of arms."""

from qbandit_agents.posterior.agent import Posterior
from qbandit_agents.tomography.estimate import StateEstimate

__all__ = ["Posterior", "StateEstimate"]
