"""What an agent has seen in its run, in bounded room and in a form that no algorithm decides."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import GOLDEN, mix
from qbandit_gym.problems.arms import Arms, FiniteArms

MOST_RECORDS = 4096
_MOST_NUMBERS = 2**20  # in the records' actions; a Driver writes them all after every job


@compiled
class _ArmBook(NamedTuple):
    counts: np.ndarray

    def add(self, action: int, outcome: int, count: int, rounds_played: int) -> bool:
        self.counts[np.uint64(action), np.uint64(outcome)] += count
        return True


@compiled
class _KetBook(NamedTuple):
    """Row 0 of `entries` holds the number of records. Row 1 + i: misses, hits and first round."""

    actions: np.ndarray
    entries: np.ndarray

    def add(self, action: np.ndarray, outcome: int, count: int, rounds_played: int) -> bool:
        """Note the shots, or tell that they need a record for which there is no room."""
        size = self.entries[0, 0]
        is_new = size == 0
        for i in range(len(action)):
            is_new |= action[i] != self.actions[size - 1, i]
        if is_new:
            if size == len(self.actions):
                return False
            for i in range(len(action)):
                self.actions[size, i] = action[i]
            size = self.entries[0, 0] = size + 1
            self.entries[size, 0] = self.entries[size, 1] = 0
            self.entries[size, 2] = rounds_played
        self.entries[size, outcome] += count
        return True


class ArmLedger:
    """How often each of finitely many arms gave each outcome.

    Attributes:
        counts: (arms, outcomes), laid out like `arms.outcome_table`.
        unlisted: Shots that the agent has learned from but that version 0.1 did not keep.
    """

    def __init__(self, arms: FiniteArms) -> None:
        self.counts = np.zeros((arms.n_arms, arms.outcome_table.rewards.shape[1]), np.int64)
        self.book, self.unlisted = _ArmBook(self.counts), 0

    @property
    def actions(self) -> np.ndarray:
        return np.arange(len(self.counts))

    def clear(self) -> None:
        self.counts[...], self.unlisted = 0, 0

    def stored(self) -> dict[str, np.ndarray]:
        return {"counts": self.counts}

    def restore(self, counts: np.ndarray) -> None:
        self.counts[...] = counts


class KetLedger:
    """A record for each stretch of shots with one Rank1 action, oldest first.

    The newest quarter of its room is always whole. When it is full, older records of one action are
    joined, and then only those with the most shots are kept.

    Attributes:
        unlisted: Shots that the agent has learned from but that version 0.1 did not keep.
    """

    def __init__(self, arms: Arms) -> None:
        self._arms, self.unlisted = arms, 0
        self._allocate(max(min(MOST_RECORDS, _MOST_NUMBERS // (2 * arms.dim)), 4))

    @property
    def actions(self) -> np.ndarray:
        """(records, 2 · dim), as they were told."""
        return self.book.actions[: len(self.counts)]

    @property
    def counts(self) -> np.ndarray:
        """(records, 2): misses and hits."""
        return self._entries()[:, :2]

    @property
    def first_rounds(self) -> np.ndarray:
        """The rounds played before each record's first shot."""
        return self._entries()[:, 2]

    def clear(self) -> None:
        self.book.entries[0, 0] = self.unlisted = 0

    def stored(self) -> dict[str, np.ndarray]:
        return {"actions": self.actions, "counts": self.counts, "first_rounds": self.first_rounds}

    def restore(self, actions: np.ndarray, counts: np.ndarray, first_rounds: np.ndarray) -> None:
        if len(actions) > len(self.book.actions):
            self._allocate(len(actions))
        self.book.entries[0, 0] = len(actions)
        self.actions[...], self.counts[...], self.first_rounds[...] = actions, counts, first_rounds

    def thin(self) -> None:
        """Free half the room."""
        quarter, counts = len(self.counts) // 4, self.counts.copy()
        old = len(counts) - quarter
        salts = mix(np.arange(1, self.actions.shape[1] + 1, dtype=np.uint64) * GOLDEN)
        hashes = mix(self.actions[:old].view(np.uint32) @ salts)
        _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
        for outcome in range(2):
            counts[firsts, outcome] = np.bincount(groups, counts[:old, outcome])
        # `firsts` are in the order of their hashes, so equal records are sampled evenly in time.
        heaviest = np.argsort(-counts[firsts, 0] - counts[firsts, 1], kind="stable")[:quarter]
        kept = np.concatenate([np.sort(firsts[heaviest]), np.arange(old, len(counts))])
        self.restore(self.actions[kept], counts[kept], self.first_rounds[kept])

    def _entries(self) -> np.ndarray:
        return self.book.entries[1 : 1 + self.book.entries[0, 0]]

    def _allocate(self, records: int) -> None:
        self.book = _KetBook(
            self._arms.empty_actions(records), np.zeros((records + 1, 3), np.int64)
        )


def new_ledger(arms: Arms) -> Any:
    return ArmLedger(arms) if isinstance(arms, FiniteArms) else KetLedger(arms)
