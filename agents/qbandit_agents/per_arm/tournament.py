"""The argmax of scores that change one at a time, in O(log arms) and without branches."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.ties import Ties, new_ties
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.lanes import bits_of


@compiled
def _rescored(rank: int, score: float, mask: int) -> int:
    """Pack a positive score and a place into one integer, so that `max` finds the best of both.

    The place stays in the last bits of `rank`, reversed so that ties go to the first.
    `mask` is a power of two, less one, that covers every place.
    """
    return (bits_of(score) & ~mask) | (rank & mask)


def arm_mask(n_arms: int) -> int:
    return (1 << (n_arms - 1).bit_length()) - 1


@compiled
class Tournament(NamedTuple):
    """A binary tree for each run, whose nodes hold the best packed score below them.

    Scores must be positive, or infinite: add a constant to those that are not.
    """

    nodes: np.ndarray  # for each run: the leaf that is yet to climb, the root, the rest
    n_arms: int
    mask: int
    ties: Ties

    def start(self, run: int, key: Any, score: float) -> None:
        """Draw the order of ties, and give every arm the same score."""
        self.ties.shuffle(run, key)
        self.nodes[run, 0] = 0
        for place in range(self.n_arms):
            leaf = self.mask + 1 + self.ties.arm(run, place)
            self.nodes[run, leaf] = _rescored(~place, score, self.mask)
        self.rebuild(run)

    def put(self, run: int, arm: int, score: float) -> None:
        """Change one of many scores; call `rebuild` after the last."""
        leaf = np.uint64(self.mask + 1 + arm)
        self.nodes[run, leaf] = _rescored(self.nodes[run, leaf], score, self.mask)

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
        return self.ties.arm(run, ~self.nodes[run, 1] & self.mask)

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


def new_tournament(runs: int, n_arms: int) -> Tournament:
    mask = arm_mask(n_arms)
    # The spare cache line keeps the runs' roots from competing for one set of the cache.
    nodes = np.zeros((runs, 2 * (mask + 1) + 8), np.int64)
    return Tournament(nodes, n_arms, mask, new_ties(runs, n_arms))
