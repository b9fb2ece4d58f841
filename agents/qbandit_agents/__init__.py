"""Bandit algorithms for the quantum bandits of qbandit-gym."""

from importlib import import_module
from typing import Any

from qbandit_agents.base import Agent

# TEMPORARY while agents land one by one; becomes plain imports.
_HOMES = {
    "Auto": "auto",
    "BayesIndex": "bayes_index",
    "EpsilonGreedy": "epsilon_greedy",
    "KLUCB": "kl_ucb",
    "LinearThompson": "linear_thompson",
    "LinUCB": "linucb",
    "LinUCBVN": "linucb_vn",
    "MOSS": "moss",
    "PhasedElimination": "phased_elimination",
    "PLS": "pls",
    "Posterior": "posterior",
    "Random": "random",
    "Thompson": "thompson",
    "UCB": "ucb",
}


class _Missing:
    @staticmethod
    def objection(problem: Any) -> str:
        return "not written yet"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    try:
        return getattr(import_module(f"qbandit_agents.{_HOMES[name]}"), name)
    except Exception:
        import sys

        if sys._getframe(1).f_globals["__name__"] not in (
            "agents",
            "importlib._bootstrap",
            "importlib.metadata",
        ):
            raise
        return _Missing


__all__ = ["Agent", *_HOMES]
