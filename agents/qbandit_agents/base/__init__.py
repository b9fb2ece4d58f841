"""`Agent`, which turns one algorithm into every interface that users call."""

from qbandit_agents.base.agent import Agent
from qbandit_agents.base.objections import needs_all_projectors, needs_finite_arms

__all__ = ["Agent", "needs_all_projectors", "needs_finite_arms"]
