"""LUCB (Kalyanakrishnan, Tewari, Auer and Stone, 2012), in batches."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.identification.base import Identifier, batch_for
from qbandit_agents.identification.standings import Standings, new_standings
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.confidence import interval_level


@compiled
class LUCBState(NamedTuple):
    standings: Standings
    owed: np.ndarray  # shots that the leader gets next
    confidence: float
    growth: float

    def start(self, run: int, key: Any) -> None:
        self.standings.start(run, key, self.confidence)
        self.owed[run] = 0

    def aim(self, run: int, confidence: float) -> None:
        self.standings.aim(run, confidence)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        arm, missing = self.standings.neglected(run, rounds_played)
        if missing:
            return arm, missing
        (leader, challenger), evidence = self.standings.pair(run), self.standings.evidence
        owed, self.owed[run] = self.owed[run], 0
        if owed:
            return leader, owed
        fewer = min(evidence.tally(run, leader)[0], evidence.tally(run, challenger)[0])
        self.owed[run] = batch_for(fewer, self.growth)
        return challenger, self.owed[run]

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.standings.learn(run, arm, outcome, count)

    def recommend(self, run: int) -> int:
        return self.standings.leader(run)


class LUCB(Identifier):
    """Measure the leader and the rival with the highest upper bound, equally often.

    The bounds are those of `intervals`, which are tighter than the authors'.

    Args:
        confidence: That of the bounds it plays by. `aim_for` changes it.
        growth: A batch is six shots and this share of the fewer that the two have had.
    """

    name = "lucb"

    def new_state(self, runs: int) -> LUCBState:
        standings = new_standings(self.problem, runs, interval_level(0.0, self._n_arms))
        return LUCBState(standings, np.zeros(runs, np.int64), self.confidence, self.growth)
