"""Seeds, and the salts that keep apart the random streams which one seed starts."""

import enum
import hashlib
import secrets
from typing import Any

import numpy as np

from qbandit_gym._compiled.random import words
from qbandit_gym.checks import whole_number


class Salt(enum.IntEnum):
    """What a stream is for. Equal seeds with different salts give unrelated streams."""

    STATE = 1
    MEASUREMENT = 2
    AGENT = 3
    ARMS = 4
    RUNS = 5
    VECTOR = 6
    NEXT_EPISODE = 7
    TRAINING = 8
    SEARCH = 9
    MOTION = 10


def seed_array(seed: Any, name: str = "seed") -> np.ndarray:
    """Return a user's seed as a uint64 array of length one. None draws a fresh seed."""
    seed = secrets.randbits(63) if seed is None else whole_number(name, seed, 0)
    if seed >= 2**64:
        seed = int.from_bytes(hashlib.blake2b(hex(seed).encode(), digest_size=8).digest())
    return np.array([seed], dtype=np.uint64)


def child_seeds(seed: Any, salt: Salt, count: int, start: int = 0) -> np.ndarray:
    """Return `count` seeds below 2^63. Seed i depends on `seed`, `salt` and `start` + i alone."""
    return words(seed_array(seed), salt, count, start)[0] >> np.uint64(1)
