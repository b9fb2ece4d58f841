"""Play the arm with the highest index, where an index depends on that arm's tally alone."""

from typing import Any, NamedTuple

from qbandit_agents.per_arm.tallies import Tallies, new_tallies
from qbandit_agents.per_arm.tournament import Tournament, new_tournament
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.problem import Problem


@compiled
class IndexPolicy(NamedTuple):
    """Tries each arm once, then follows `rule.score(pulls, total)`, which must be above -2."""

    tallies: Tallies
    indices: Tournament
    rule: Any

    def start(self, run: int, key: Any) -> None:
        self.tallies.clear(run)
        self.indices.start(run, key, 1e300)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        return self.indices.winner(run), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        pulls, total = self.tallies.add(run, arm, outcome, count)
        self.indices.update(run, arm, 2.0 + self.rule.score(pulls, total))

    def recommend(self, run: int) -> int:
        return self.indices.ties.surest(run, self.tallies)


def new_index_policy(problem: Problem, runs: int, rule: Any) -> IndexPolicy:
    tallies = new_tallies(problem, runs)
    return IndexPolicy(tallies, new_tournament(runs, tallies.table.shape[1]), rule)
