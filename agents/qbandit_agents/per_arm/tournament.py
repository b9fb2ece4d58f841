"""The argmax of scores that change one at a time, in O(log arms) and without branches."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.ties import Ties, new_ties
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.lanes import bits_of

_MOST_TAG_BITS = 22  # of a score's 52


def arm_mask(n_arms: int) -> int:
    return (1 << (n_arms - 1).bit_length()) - 1


@compiled
class Tournament(NamedTuple):
    """A binary tree for each run, whose nodes hold the best packed score below them.

    A score's last bits give way to a tag, reversed so that ties go to the first place. The tag is
    the arm's place and then, to save a look-up where there is room, the arm itself.
    Scores must be positive, or infinite: add a constant to those that are not.
    """

    nodes: np.ndarray  # for each run: the leaf that is yet to climb, the root, the rest
    n_arms: int
    mask: int
    ties: Ties
    tag_mask: int

    def start(self, run: int, key: Any, score: float) -> None:
        """Draw the order of ties, and give every arm the same score."""
        self.ties.shuffle(run, key)
        self.nodes[run, 0] = 0
        for place in range(self.n_arms):
            arm = self.ties.arm(run, place)
            self.nodes[run, self.mask + 1 + arm] = ~_tag(place, arm, self.mask, self.tag_mask)
            self.put(run, arm, score)
        self.rebuild(run)

    def put(self, run: int, arm: int, score: float) -> None:
        """Change one of many scores; call `rebuild` after the last."""
        leaf = np.uint64(self.mask + 1 + arm)
        tag = self.nodes[run, leaf] & self.tag_mask
        self.nodes[run, leaf] = (bits_of(score) & ~self.tag_mask) | tag

    def rebuild(self, run: int) -> None:
        nodes = self.nodes[run]
        for node in range(self.mask, 0, -1):
            nodes[node] = max(nodes[2 * node], nodes[2 * node + 1])

    def update(self, run: int, arm: int, score: float) -> None:
        """Change one score. It climbs the tree later, so that nothing waits for its arithmetic."""
        self.settle(run)
        self.put(run, arm, score)
        self.nodes[run, 0] = self.mask + 1 + arm

    def winner(self, run: int) -> int:
        self.settle(run)
        last = ~self.nodes[run, 1] & self.mask
        return last if self.tag_mask > self.mask else self.ties.arm(run, last)

    def settle(self, run: int) -> None:
        nodes, one = self.nodes[run], np.uint64(1)
        node = np.uint64(nodes[0])
        if node > one:
            rank = nodes[node]
            while node > one:
                rank = max(rank, nodes[node ^ one])
                node >>= one
                nodes[node] = rank
            nodes[0] = 0


@compiled
def _tag(place: Any, arm: Any, mask: int, tag_mask: int) -> Any:
    return place * (mask + 1) + arm if tag_mask > mask else place


def new_tournament(runs: int, n_arms: int) -> Tournament:
    mask, arms = arm_mask(n_arms), np.arange(n_arms)
    tag_mask = (mask + 1) ** 2 - 1 if 2 * mask.bit_length() <= _MOST_TAG_BITS else mask
    # The spare cache line keeps the runs' roots from competing for one set of the cache.
    nodes = np.zeros((runs, 2 * (mask + 1) + 8), np.int64)
    nodes[:, mask + 1 : mask + 1 + n_arms] = ~_tag(arms, arms, mask, tag_mask) & tag_mask
    return Tournament(nodes, n_arms, mask, new_ties(runs, n_arms), tag_mask)
