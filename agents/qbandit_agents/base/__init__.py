"""`Agent`, which turns one algorithm into every interface that users call."""

from qbandit_agents.base.agent import Agent, needs_finite_arms

__all__ = ["Agent", "needs_finite_arms"]
