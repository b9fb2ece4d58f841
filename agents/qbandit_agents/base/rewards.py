"""Read the rewards that users tell an agent."""

import math
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.quantum.convert import to_numpy


def as_reward(value: Any) -> float:
    if isinstance(value, float | int):
        return float(value)
    if isinstance(value, str | bytes):
        raise InputError(
            f"The reward {value!r} is text, and could be a bit string or a number. Pass the "
            "number that the observable gave: for Pauli Z, bit 0 is 1 and bit 1 is -1."
        )
    array = to_numpy(value)
    return float(array.item()) if array.size == 1 and array.dtype.kind in "fiub" else math.nan


def reward_totals(rewards: Any, counts: Any) -> list[tuple[Any, int]]:
    if (rewards is None) == (counts is None):
        raise InputError("Pass either the rewards or counts={reward: how many}, and not both.")
    if isinstance(rewards, Mapping):
        counts = rewards
    if counts is None:
        try:
            array = to_numpy(list(rewards) if isinstance(rewards, Iterator) else rewards)
        except ValueError:  # rows of unequal length
            array = np.asarray(None)
        if array.dtype.kind not in "fiub":
            raise InputError(f"Rewards must be real numbers, not {reprlib.repr(rewards)}.")
        return list(zip(*(part.tolist() for part in np.unique(array, return_counts=True))))
    if not hasattr(counts, "items"):  # a mapping, or a Series from value_counts()
        raise InputError("counts must map each reward to how often it came, as in {1: 97, 0: 3}.")
    return [(key, whole_number(f"counts[{key!r}]", n, 0, 2**53)) for key, n in counts.items()]
