"""Thompson sampling that finds the largest draw without making most of the draws.

A bar is set just under the recent winning draws. Contenders, the arms with a fair chance to pass
it, draw in every round. Each outsider is put forward with a chance that bounds its tail above the
bar, and is then thinned to the true tail. In the rare round in which nobody passes, the outsiders
draw below the bar. The winner has exactly the law of plain Thompson sampling, wherever the bar is.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.base.ties import Ties, assured_mean, new_ties
from qbandit_agents.per_arm.dirichlet_arms import DirichletArms
from qbandit_agents.per_arm.tournament import arm_mask
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import exponential
from qbandit_gym.checks import real_number

_CONTENDER_CHANCE = 0.3  # above this a plain draw is the cheaper way
_FIRST_WINDOW = 8
_BELOW_ALL = -2.0


@compiled
class Hazards(NamedTuple):
    """A tree of sums over the arms' hazards, laid end to end, for a Poisson process to fall on."""

    nodes: np.ndarray  # (runs, 2 * leaves); the root is node 1
    leaves: int

    def update(self, run: int, arm: int, hazard: float) -> None:
        nodes, node, one = self.nodes[run], np.uint64(self.leaves + arm), np.uint64(1)
        while node > one:
            nodes[node] = hazard
            hazard += nodes[node ^ one]
            node >>= one
        nodes[1] = hazard

    def rebuild(self, run: int) -> None:
        for node in range(self.leaves - 1, 0, -1):
            self.nodes[run, node] = self.nodes[run, 2 * node] + self.nodes[run, 2 * node + 1]

    def locate(self, run: int, position: float) -> tuple[int, float]:
        """Return the arm whose stretch holds `position`, and how much of it lies beyond."""
        nodes, node = self.nodes[run], np.uint64(1)
        while node < np.uint64(self.leaves):
            node += node
            passed = position >= nodes[node]
            position -= nodes[node] * passed
            node += np.uint64(passed)
        return np.int64(node) - self.leaves, nodes[node] - position  # type: ignore[return-value]


@compiled
class ThompsonState(NamedTuple):
    arms: DirichletArms
    hazards: Hazards
    prior: float
    contenders: np.ndarray  # (runs, arms), of which the first `n_contenders` count
    n_contenders: np.ndarray
    is_contender: np.ndarray
    bar: np.ndarray
    lowest_winner: np.ndarray  # since the bar was set
    window_end: np.ndarray
    ties: Ties

    def start(self, run: int, key: Any) -> None:
        self.arms.streams[run] = key
        self.ties.shuffle(run, key)
        for arm in range(self.contenders.shape[1]):
            for outcome in range(self.arms.weights.shape[2]):
                is_possible = outcome < self.arms.outcomes.size(arm)
                self.arms.weights[run, arm, outcome] = self.prior * is_possible
        self.lowest_winner[run] = _BELOW_ALL
        self.set_bar(run, 0)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        if rounds_played >= self.window_end[run]:
            self.set_bar(run, rounds_played)
        bar, winner, best = self.bar[run], 0, _BELOW_ALL
        for i in range(self.n_contenders[run]):
            arm = self.contenders[run, i]
            value = self.arms.draw(run, arm)
            if value > best:
                winner, best = arm, value
        position = exponential(self.arms.streams, run)
        while position < self.hazards.nodes[run, 1]:
            arm, rest = self.hazards.locate(run, position)
            if rest > 0.0:  # rounding may land just past a stretch
                value = self.arms.draw_from_bound(run, arm, bar, best)
                if value > best:
                    winner, best = arm, value
            position += rest + exponential(self.arms.streams, run)
        if best <= bar:
            winner, best = self.draw_below_bar(run, winner, best)
        self.lowest_winner[run] = min(self.lowest_winner[run], best)
        return winner, 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.arms.weights[run, np.uint64(arm), np.uint64(outcome)] += count
        if not self.is_contender[run, np.uint64(arm)]:
            self.hazards.update(run, arm, self.classify(run, arm))

    def recommend(self, run: int) -> int:
        return self.ties.surest(run, self)

    def assured_mean(self, run: int, arm: int) -> float:
        pulls = total = 0.0
        for outcome in range(self.arms.outcomes.size(arm)):
            count = self.arms.weights[run, arm, outcome] - self.prior
            pulls += count
            total += count * self.arms.outcomes.value(arm, outcome)
        return assured_mean(pulls, total)

    @compiled(inline=False)
    def draw_below_bar(self, run: int, winner: int, best: float) -> tuple[int, float]:
        for place in range(self.contenders.shape[1]):
            arm = self.ties.arm(run, place)
            while not self.is_contender[run, arm]:
                value = self.arms.draw(run, arm)
                if value <= self.bar[run]:
                    if value > best:
                        winner, best = arm, value
                    break
        return winner, best

    @compiled(inline=False)
    def set_bar(self, run: int, rounds_played: int) -> None:
        n_arms = self.contenders.shape[1]
        self.bar[run] = self.lowest_winner[run] - 1e-9  # so that a constant arm can pass it
        self.lowest_winner[run] = math.inf
        window = min(max(rounds_played, _FIRST_WINDOW), max(128, n_arms))
        self.window_end[run] = rounds_played + window
        self.n_contenders[run] = 0
        for place in range(n_arms):
            arm = self.ties.arm(run, place)
            self.hazards.nodes[run, self.hazards.leaves + arm] = self.classify(run, arm)
        self.hazards.rebuild(run)

    @compiled(inline=False)
    def classify(self, run: int, arm: int) -> float:
        """Return an outsider's hazard, or list the arm as a contender and return 0."""
        chance = self.arms.tail_bound(run, arm, self.bar[run])
        self.is_contender[run, arm] = chance > _CONTENDER_CHANCE
        if chance <= _CONTENDER_CHANCE:
            return -math.log1p(-chance)
        self.contenders[run, self.n_contenders[run]] = arm
        self.n_contenders[run] += 1
        return 0.0


class Thompson(Agent):
    """Draw every arm's mean from its posterior, and play the largest.

    The posteriors are exact and independent: Beta for two outcomes, Dirichlet for more.

    Args:
        prior: The weight of each outcome before any data: 1 is uniform, 0.5 is Jeffreys' prior.
    """

    name = "thompson"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, prior: float = 1.0) -> None:
        super().__init__(problem)
        self.prior = real_number("prior", prior, 0.25, 1e6)

    def new_state(self, runs: int) -> ThompsonState:
        outcomes, n_arms = self.problem.arms.outcome_table, self.problem.arms.n_arms
        weights = np.zeros((runs, n_arms, outcomes.scaled.shape[1]))
        leaves = arm_mask(n_arms) + 1
        return ThompsonState(
            arms=DirichletArms(np.zeros(runs, np.uint64), weights, outcomes),
            hazards=Hazards(np.zeros((runs, 2 * leaves)), leaves),
            prior=self.prior,
            contenders=np.zeros((runs, n_arms), np.int64),
            n_contenders=np.zeros(runs, np.int64),
            is_contender=np.zeros((runs, n_arms), np.bool_),
            bar=np.zeros(runs),
            lowest_winner=np.zeros(runs),
            window_end=np.zeros(runs, np.int64),
            ties=new_ties(runs, n_arms),
        )
