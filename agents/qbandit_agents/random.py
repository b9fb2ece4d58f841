"""Play at random: the regret that learning should improve on."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent
from qbandit_agents.base.ties import Ties, new_ties
from qbandit_agents.per_arm.tallies import Tallies, new_tallies
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import integer, normal
from qbandit_gym.quantum.states import normalise


@compiled
class RandomArmState(NamedTuple):
    streams: np.ndarray
    tallies: Tallies
    ties: Ties

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key
        self.tallies.clear(run)
        self.ties.shuffle(run, key)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        return integer(self.streams, run, self.tallies.table.shape[1]), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.tallies.add(run, arm, outcome, count)

    def recommend(self, run: int) -> int:
        return self.ties.surest(run, self.tallies)


@compiled
class RandomKetState(NamedTuple):
    streams: np.ndarray
    action: np.ndarray

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        for i in range(len(self.action)):
            self.action[i] = normal(self.streams, run)
        normalise(self.action)
        return self.action, 1

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        pass


class Random(Agent):
    """Play a uniformly random arm, or a Haar-random projector."""

    name = "random"

    def new_state(self, runs: int) -> RandomArmState | RandomKetState:
        streams = np.zeros(runs, np.uint64)
        if self._is_finite:
            tallies = new_tallies(self.problem, runs)
            return RandomArmState(streams, tallies, new_ties(runs, tallies.table.shape[1]))
        return RandomKetState(streams, self.problem.arms.empty_actions(1)[0])
