"""The argmax of scores that change one at a time, in O(log arms) and without branches."""

from typing import NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.lanes import bits_of


@compiled
def ranked(score: float, arm: int, mask: int) -> int:
    """Pack a positive score and an arm into one integer, so that `max` finds the best of both.

    The arm takes the score's last bits, reversed so that ties go to the lowest index.
    `mask` is a power of two, less one, that covers every arm.
    """
    return (bits_of(score) | mask) ^ arm


@compiled
def arm_of(rank: int, mask: int) -> int:
    return ~rank & mask


def arm_mask(n_arms: int) -> int:
    return (1 << (n_arms - 1).bit_length()) - 1


@compiled
class Tournament(NamedTuple):
    """A binary tree for each run, whose nodes hold the best `ranked` score below them.

    Scores must be positive, or infinite: add a constant to those that are not.
    """

    nodes: np.ndarray  # for each run: the leaf that is yet to climb, the root, the rest
    n_arms: int
    mask: int

    def fill(self, run: int, score: float) -> None:
        """Give every arm the same score."""
        for arm in range(self.mask + 1):
            self.put(run, arm, score if arm < self.n_arms else 0.0)
        self.rebuild(run)

    def put(self, run: int, arm: int, score: float) -> None:
        """Change one of many scores; call `rebuild` after the last."""
        self.nodes[run, self.mask + 1 + arm] = ranked(score, arm, self.mask)

    def rebuild(self, run: int) -> None:
        nodes = self.nodes[run]
        for node in range(self.mask, 0, -1):
            nodes[node] = max(nodes[2 * node], nodes[2 * node + 1])

    def update(self, run: int, arm: int, score: float) -> None:
        """Change one score. It climbs the tree later, so that nothing waits for its arithmetic."""
        self.settle(run)
        leaf = np.uint64(self.mask + 1 + arm)
        self.nodes[run, leaf] = ranked(score, arm, self.mask)
        self.nodes[run, 0] = leaf

    def winner(self, run: int) -> int:
        self.settle(run)
        return arm_of(self.nodes[run, 1], self.mask)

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
    return Tournament(np.zeros((runs, 2 * (mask + 1) + 8), np.int64), n_arms, mask)
