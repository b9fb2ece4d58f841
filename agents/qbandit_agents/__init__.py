"""Bandit algorithms for the quantum bandits of qbandit-gym."""

from qbandit_agents.auto import Auto
from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.base.ties import Ties, new_ties
from qbandit_agents.bayes_index import BayesIndex
from qbandit_agents.dither import Dither
from qbandit_agents.identification.lucb import LUCB
from qbandit_agents.identification.successive_elimination import SuccessiveElimination
from qbandit_agents.identification.top_two import TopTwo
from qbandit_agents.linear.linear_thompson import LinearThompson
from qbandit_agents.linear.linucb import LinUCB
from qbandit_agents.linear.linucb_vn import LinUCBVN
from qbandit_agents.linear.phased_elimination import PhasedElimination
from qbandit_agents.linear.pls import PLS
from qbandit_agents.per_arm.discounted_thompson import DiscountedThompson
from qbandit_agents.per_arm.epsilon_greedy import EpsilonGreedy
from qbandit_agents.per_arm.kl_ucb import KLUCB
from qbandit_agents.per_arm.moss import MOSS
from qbandit_agents.per_arm.sliding_window_ucb import SlidingWindowUCB
from qbandit_agents.per_arm.thompson import Thompson
from qbandit_agents.per_arm.ucb import UCB
from qbandit_agents.posterior import Posterior
from qbandit_agents.random import Random
from qbandit_agents.tracking.agent import Tracker
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import exponential, integer, normal, uniform
from qbandit_gym.problems.outcomes import Outcomes

__all__ = [
    "KLUCB",
    "LUCB",
    "MOSS",
    "PLS",
    "UCB",
    "Agent",
    "Auto",
    "BayesIndex",
    "DiscountedThompson",
    "Dither",
    "EpsilonGreedy",
    "LinUCB",
    "LinUCBVN",
    "LinearThompson",
    "Outcomes",
    "PhasedElimination",
    "Posterior",
    "Random",
    "SlidingWindowUCB",
    "SuccessiveElimination",
    "Thompson",
    "Ties",
    "TopTwo",
    "Tracker",
    "compiled",
    "exponential",
    "integer",
    "needs_finite_arms",
    "new_ties",
    "normal",
    "uniform",
]
