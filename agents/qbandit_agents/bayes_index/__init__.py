"""A finite-horizon Bayesian index for finite arms; docs/bayes-index.md describes the method."""

from qbandit_agents.bayes_index.agent import BayesIndex

__all__ = ["BayesIndex"]
