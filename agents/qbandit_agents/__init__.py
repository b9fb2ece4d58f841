"""Bandit algorithms for the quantum bandits of qbandit-gym."""

from qbandit_agents.auto import Auto
from qbandit_agents.base import Agent
from qbandit_agents.bayes_index import BayesIndex
from qbandit_agents.epsilon_greedy import EpsilonGreedy
from qbandit_agents.kl_ucb import KLUCB
from qbandit_agents.linear_thompson import LinearThompson
from qbandit_agents.linucb import LinUCB
from qbandit_agents.linucb_vn import LinUCBVN
from qbandit_agents.moss import MOSS
from qbandit_agents.phased_elimination import PhasedElimination
from qbandit_agents.pls import PLS
from qbandit_agents.posterior import Posterior
from qbandit_agents.random import Random
from qbandit_agents.thompson import Thompson
from qbandit_agents.ucb import UCB

__all__ = [
    "KLUCB",
    "MOSS",
    "PLS",
    "UCB",
    "Agent",
    "Auto",
    "BayesIndex",
    "EpsilonGreedy",
    "LinUCB",
    "LinUCBVN",
    "LinearThompson",
    "PhasedElimination",
    "Posterior",
    "Random",
    "Thompson",
]
