"""The compiled loops of the vector environment."""

from typing import Any

import numpy as np

from qbandit_gym._compiled import kernel
from qbandit_gym._compiled.pinned import Pinned, unpinned
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.envs.episodes import prepare
from qbandit_gym.problems.arms import Arms
from qbandit_gym.seeds import Salt

# Set in every seed that a vector environment derives, and in none that `simulate` evaluates on.
TOP_BIT = np.uint64(2**63)
_NEXT_EPISODE = int(Salt.NEXT_EPISODE)
_BLOCK = 48  # runs, which take longer to prepare than a fetch from memory does


def action_bounds(arms: Arms) -> tuple[float, float]:
    """Return the least and the greatest number that a valid action may hold."""
    largest = float(np.finfo(np.float32).max)
    return (0.0, arms.n_arms - 1.0) if arms.n_arms else (-largest, largest)


@kernel
def step_all(pinned: Pinned, actions: np.ndarray, rewards: np.ndarray, ended: np.ndarray) -> int:
    """Step the runs that have not ended. Return how many end now; with -1, none was stepped."""
    rounds, bounds, left_at_end = unpinned(pinned)
    n_valid = 0
    for i in range(actions.size):
        n_valid += (bounds[0] <= actions.flat[i]) & (actions.flat[i] <= bounds[1])
    if n_valid < actions.size:
        return -1
    n_ended = 0
    for first in range(0, len(actions), _BLOCK):
        runs: Any = range(np.uint64(first), np.uint64(min(first + _BLOCK, len(actions))))
        for run in runs:
            prepare(rounds, np.int64(run), actions[run])
        for run in runs:
            is_playing = rounds.left[run] > left_at_end
            rewards[run] = rounds.play(run, actions[run]) if is_playing else 0.0
            has_ended = is_playing and rounds.left[run] == left_at_end
            ended[run] = has_ended
            n_ended += has_ended
    return n_ended


@kernel
def advance_seeds(runs: np.ndarray, seeds: np.ndarray, next_seeds: np.ndarray) -> None:
    """Give each run a chain of seeds of its own, which does not depend on what the others do."""
    for i in range(len(runs)):
        next_seeds[runs[i]] = stream_key(seeds[i], _NEXT_EPISODE) | TOP_BIT
