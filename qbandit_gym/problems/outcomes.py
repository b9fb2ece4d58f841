"""The rewards that each arm can give. Inside the library a reward travels as its index here."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import Size, by_ndim, compiled, fixed_if

# How far from an outcome a reward may be, in scaled units: enough for three typed decimals.
SNAP_TOLERANCE = 6e-4


def _row_of_arm(action: int, n_rows: int) -> Any:
    return min(np.uint64(action), np.uint64(n_rows - 1))


def _row_of_ket(action: np.ndarray, n_rows: int) -> Any:
    return 0


_row_of = by_ndim(scalar=_row_of_arm, vector=_row_of_ket)


@compiled
class Outcomes(NamedTuple):
    """A row for each arm, or one row that all share. Short rows repeat their last entry."""

    rewards: np.ndarray  # (rows, width), rising
    scaled: np.ndarray  # the same, mapped so that all rows together span [-1, 1]
    sizes: np.ndarray  # (rows,) distinct outcomes
    width: Size
    half_range: float

    def reward(self, action: Any, outcome: int) -> float:
        return self.rewards[_row_of(action, len(self.sizes)), np.uint64(outcome)]

    def value(self, action: Any, outcome: int) -> float:
        """Return the reward on the scale that agents and observations use."""
        return self.scaled[_row_of(action, len(self.sizes)), np.uint64(outcome)]

    def size(self, action: Any) -> int:
        return self.sizes[_row_of(action, len(self.sizes))]

    def outcome_of_reward(self, action: Any, reward: float) -> int:
        """Return the index of the outcome that `reward` stands for, or -1."""
        row = self.rewards[_row_of(action, len(self.sizes))]
        return _nearest(row, reward, SNAP_TOLERANCE * self.half_range)

    def outcome_of_value(self, action: Any, value: float) -> int:
        """Return the index of the outcome with this scaled value, or -1."""
        return _nearest(self.scaled[_row_of(action, len(self.sizes))], value, 1e-6)


@compiled
def _nearest(row: np.ndarray, target: float, tolerance: float) -> int:
    best = -1
    for outcome in range(len(row)):
        distance = abs(row[outcome] - target)
        if distance < tolerance:
            best, tolerance = outcome, distance
    return best


def tabulate_outcomes(rows: list[np.ndarray]) -> Outcomes:
    """Return the table for rows of distinct, rising rewards."""
    width = max(2, *map(len, rows))
    rewards = np.array([np.pad(row, (0, width - len(row)), mode="edge") for row in rows])
    low, high = rewards.min(), rewards.max()
    half_range = float(high / 2 - low / 2) or abs(float(high)) or 1.0
    # Rounding makes the table, and so every tie, the same in any units.
    scaled = ((rewards - (low / 2 + high / 2)) / half_range).round(10)
    sizes = np.array([len(row) for row in rows], np.int64)
    return Outcomes(rewards, scaled, sizes, fixed_if(width, 2), half_range)
