"""Play the arm with the highest index, where an index depends on that arm's tally alone."""

from typing import Any, NamedTuple

from qbandit_agents.per_arm.tallies import Tallies, new_tallies
from qbandit_agents.per_arm.tournament import Tournament, new_tournament
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.lanes import WIDTH, largest_integer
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


@compiled
class FlatIndexPolicy(NamedTuple):
    """The same choices, from all the tree's leaves at once: less work, but a longer wait."""

    tallies: Tallies
    indices: Tournament
    rule: Any

    start, recommend = IndexPolicy.start, IndexPolicy.recommend  # type: ignore[misc]

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        row, mask = self.indices.nodes[run], self.indices.mask  # zeros follow the leaves
        return ~largest_integer(row, mask + 1, mask + 1 + (mask & WIDTH)) & mask, 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        pulls, total = self.tallies.add(run, arm, outcome, count)
        self.indices.put(run, arm, 2.0 + self.rule.score(pulls, total))


def new_index_policy(problem: Problem, runs: int, rule: Any) -> Any:
    tallies = new_tallies(problem, runs)
    n_arms = tallies.table.shape[1]
    kind = FlatIndexPolicy if n_arms <= 2 * WIDTH and runs >= 4 else IndexPolicy
    return kind(tallies, new_tournament(runs, n_arms), rule)
