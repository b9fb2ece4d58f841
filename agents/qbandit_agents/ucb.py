"""Upper confidence bounds, arm by arm (the paper's Algorithm 2)."""

import math
from typing import Any, NamedTuple

from qbandit_agents._tallies import Tallies, new_tallies, surest_best_arm
from qbandit_agents._tournament import Tournament, new_tournament
from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import real_number


@compiled
class UCBState(NamedTuple):
    tallies: Tallies
    indices: Tournament
    width: float  # 2σ²·log(1/δ)

    def start(self, run: int, key: Any) -> None:
        self.tallies.clear(run)
        self.indices.fill(run, 1e300)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        return self.indices.winner(run), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        pulls, total = self.tallies.add(run, arm, outcome, count)
        # Written so that the root and the division do not wait for each other.
        index = (total + math.sqrt(self.width * pulls)) * (1.0 / pulls)
        self.indices.update(run, arm, 2.0 + index)


class UCB(Agent):
    """Try each arm once, then play the largest mean + σ·√(2·log(1/δ) / pulls).

    Args:
        delta: The chance that a confidence bound may fail. Default: 1/horizon².
        sigma: The noise scale of the rewards, once they are scaled to [-1, 1].
    """

    name = "ucb"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, delta: float | None = None, sigma: float = 1.0) -> None:
        super().__init__(problem)
        self.sigma = real_number("sigma", sigma, 0, 1e6)
        self.delta = self.problem.horizon**-2.0
        if delta is not None:
            self.delta = real_number("delta", delta, 0, 1, strict=True)

    def new_state(self, runs: int) -> UCBState:
        tallies = new_tallies(self.problem, runs)
        indices = new_tournament(runs, tallies.table.shape[1])
        return UCBState(tallies, indices, 2 * self.sigma**2 * abs(math.log(self.delta)))

    def _recommend(self, state: UCBState) -> int:
        return surest_best_arm(state.tallies)
