"""UCB on the latest rounds alone (Garivier and Moulines, 2011), for a state that moves."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.per_arm.tallies import Tallies, new_tallies
from qbandit_agents.per_arm.tournament import Tournament, new_tournament
from qbandit_agents.per_arm.ucb import UCBRule
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import real_number, whole_number
from qbandit_gym.problems.problem import Problem

MAX_WINDOW = 10**6


def useful_memory(problem: Problem) -> float:
    """Return about how many rounds are worth remembering.

    Over that many the arms' means move by as much as their errors. With no motion declared, the
    state is taken to change once in the horizon.
    """
    return math.sqrt(
        problem.arms.n_arms * problem.dim / (problem.change_rate + 1 / problem.horizon)
    )


@compiled
class SlidingWindowState(NamedTuple):
    """A batch's shots come in no known order, so it leaves the window a share at a time."""

    tallies: Tallies
    indices: Tournament
    rule: UCBRule
    ring: np.ndarray  # (runs, window + 1, 3): the arm, pulls and total of each batch
    ends: np.ndarray  # (runs, 2): the places of the oldest batch, and of the one that is open
    shots: np.ndarray  # in the ring

    def start(self, run: int, key: Any) -> None:
        self.tallies.clear(run)
        self.indices.start(run, key, 1e300)
        self.ends[run, :] = self.shots[run] = 0
        self.ring[run, 0, :] = 0.0

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        self.close_batch(run)
        return self.indices.winner(run), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        if self.ring[run, self.ends[run, 1], 0] != arm:
            self.close_batch(run)
        batch = self.ring[run, self.ends[run, 1]]
        batch[0] = arm
        self.add(run, batch, count, count * self.tallies.outcomes.value(arm, outcome))

    def close_batch(self, run: int) -> None:
        ring, ends, window = self.ring[run], self.ends[run], self.ring.shape[1] - 1
        if ring[ends[1], 1] == 0.0:
            return
        while self.shots[run] > window:
            oldest = ring[ends[0]]
            leaving = min(self.shots[run] - window, int(oldest[1]))
            self.add(run, oldest, -leaving, -leaving / oldest[1] * oldest[2])
            if oldest[1] == 0.0:
                ends[0] = ends[0] + 1 if ends[0] < window else 0
        ends[1] = ends[1] + 1 if ends[1] < window else 0
        ring[ends[1], 1] = ring[ends[1], 2] = 0.0

    def add(self, run: int, batch: np.ndarray, pulls: int, total: float) -> None:
        arm = int(batch[0])
        tally = self.tallies.table[run, arm]
        batch[1], batch[2] = batch[1] + pulls, batch[2] + total
        tally[0], tally[1] = tally[0] + pulls, tally[1] + total
        self.shots[run] += pulls
        score = 2.0 + self.rule.score(tally[0], tally[1]) if tally[0] else 1e300
        self.indices.update(run, arm, score)

    def recommend(self, run: int) -> int:
        return self.indices.ties.surest(run, self.tallies)


class SlidingWindowUCB(Agent):
    """Play the largest mean + σ·√(2·log(window) / pulls), counting the last `window` rounds.

    Args:
        window: Default: 3·√(arms · dim / rate), for the declared rate of change.
        sigma: The noise scale of the rewards, once they are scaled to [-1, 1]. The default is
            tuned; the theory's is 1 or more.
    """

    name = "sliding-window-ucb"
    objection = staticmethod(needs_finite_arms)

    def __init__(self, problem: Any, *, window: int | None = None, sigma: float = 0.35) -> None:
        super().__init__(problem)
        if window is None:
            window = min(math.ceil(3 * useful_memory(self.problem)), MAX_WINDOW)
        self.window = whole_number("window", window, 1, MAX_WINDOW)
        self.sigma = real_number("sigma", sigma, 0, 1e6)

    def new_state(self, runs: int) -> SlidingWindowState:
        return SlidingWindowState(
            tallies=new_tallies(self.problem, runs),
            indices=new_tournament(runs, self.problem.arms.n_arms),
            rule=UCBRule(2 * self.sigma**2 * math.log(self.window)),
            ring=np.zeros((runs, self.window + 1, 3)),
            ends=np.zeros((runs, 2), np.int64),
            shots=np.zeros(runs, np.int64),
        )
