"""Play the best arm so far, and now and then a random one."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.per_arm.index_policy import IndexPolicy, new_index_policy
from qbandit_agents.per_arm.moss import MOSSRule
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import integer, uniform
from qbandit_gym.checks import real_number

_NO_BONUS = MOSSRule(fair_share=0.0, width=0.0)


@compiled
class EpsilonGreedyState(NamedTuple):
    streams: np.ndarray
    greedy: IndexPolicy
    epsilon: float

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key
        self.greedy.start(run, key)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        if uniform(self.streams, run) < self.epsilon:
            return integer(self.streams, run, self.greedy.indices.n_arms), 1
        return self.greedy.choose(run, rounds_played)

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.greedy.learn(run, arm, outcome, count)

    def recommend(self, run: int) -> int:
        return self.greedy.recommend(run)


class EpsilonGreedy(Agent):
    """With chance ε play a uniformly random arm; otherwise an untried arm, or the best mean.

    Args:
        epsilon: The chance of a random arm. It is constant, so regret grows linearly.
    """

    name = "epsilon-greedy"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, epsilon: float = 0.1) -> None:
        super().__init__(problem)
        self.epsilon = real_number("epsilon", epsilon, 0, 1)

    def new_state(self, runs: int) -> EpsilonGreedyState:
        greedy = new_index_policy(self.problem, runs, _NO_BONUS)
        return EpsilonGreedyState(np.zeros(runs, np.uint64), greedy, self.epsilon)
