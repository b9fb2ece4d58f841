"""Measure the leader or its challenger, whichever closes the gap between them in fewer shots."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.identification.base import Identifier, batch_for
from qbandit_agents.identification.standings import Standings, new_standings
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.confidence import certificate_levels

_ARMS_A_CHOICE = 16  # the rivals' cost is summed anew so seldom that a choice pays for this many


@compiled
class TopTwoState(NamedTuple):
    standings: Standings
    rivals_costs: np.ndarray
    choices: np.ndarray
    extra_level: float  # of the leader's lower bound over the upper bounds
    confidence: float
    growth: float

    def start(self, run: int, key: Any) -> None:
        self.standings.start(run, key, self.confidence)
        self.choices[run] = 0

    def aim(self, run: int, confidence: float) -> None:
        self.standings.aim(run, confidence)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        arm, missing = self.standings.neglected(run, rounds_played)
        if missing:
            return arm, missing
        evidence, uppers = self.standings.evidence, self.standings.uppers[run]
        leader, challenger = self.standings.pair(run)
        # To be sure, the leader's lower bound must rise or every rival's upper bound must fall.
        if self.choices[run] % (1 + len(uppers) // _ARMS_A_CHOICE) == 0:
            self.rivals_costs[run] = 0.0
            for rival in range(len(uppers)):
                if rival != leader:
                    self.rivals_costs[run] += self.cost(
                        run, rival, uppers[rival], uppers[challenger]
                    )
        self.choices[run] += 1
        lower = evidence.lower(run, leader, self.standings.levels[run] + self.extra_level)
        is_cheaper = self.cost(run, leader, lower, lower) < self.rivals_costs[run]
        arm = leader if is_cheaper else challenger
        if evidence.outcomes.size(arm) == 1:  # a constant's mean is known
            arm = leader + challenger - arm
        return arm, batch_for(evidence.tally(run, arm)[0], self.growth)

    def cost(self, run: int, arm: int, bound: float, needed: float) -> float:
        """Return half the shots that a unit more would cost, were the arm's `bound` at `needed`.

        A bound's margin falls as 1/√shots.
        """
        shots, total = self.standings.evidence.tally(run, arm)
        margin, room = shots * bound - total, max(abs(shots * needed - total), 1.0)
        return (shots * margin) ** 2 / room**3

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.standings.learn(run, arm, outcome, count)

    def recommend(self, run: int) -> int:
        return self.standings.leader(run)


class TopTwo(Identifier):
    """Find the best arm in few shots, by the bounds that `is_sure` uses.

    The leader has the best mean less 1/√shots, and the challenger is the rival with the highest
    upper bound. It measures the leader while raising that arm's lower bound is cheaper than
    lowering the upper bounds of all rivals, and otherwise the challenger. It needs no tolerance,
    and models no state, so it takes Pauli strings of any length.

    Args:
        confidence: That of the bounds it plays by. `aim_for` changes it.
        growth: A batch is six shots and this share of the arm's own so far.
    """

    name = "top-two"

    def new_state(self, runs: int) -> TopTwoState:
        lower, upper = certificate_levels(0.0, self._n_arms)
        standings = new_standings(self.problem, runs, upper)
        return TopTwoState(
            standings,
            np.zeros(runs),
            np.zeros(runs, np.int64),
            lower - upper,
            self.confidence,
            self.growth,
        )
