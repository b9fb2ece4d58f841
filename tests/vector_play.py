"""Reference environments and comparisons for the tests of the vector environments."""

import gymnasium as gym
import numpy as np

from plain import density, make
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.seeds import Salt


def make_vec(name, num_envs, **options):
    return gym.make_vec(f"qbandit_gym:qbandit/{name}-v0", num_envs, **options)


class ChainedSeeds(gym.Wrapper):
    """A single environment whose later episodes take the seeds that the native ones derive."""

    def reset(self, *, seed=None, options=None):
        seed = self.next_seed if seed is None else seed
        self.next_seed = int(stream_key(np.array([seed], np.uint64), Salt.NEXT_EPISODE)[0]) | 2**63
        return self.env.reset(seed=seed, options=options)


def chained(name, **options):
    return lambda: ChainedSeeds(make(name, **options))


def assert_same(ours, theirs):
    """Compare nests of tuples, lists, dicts and arrays exactly, with their dtypes."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for our_part, their_part in zip(ours, theirs, strict=True):
            assert_same(our_part, their_part)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def arrays_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list) or getattr(value, "dtype", None) == np.dtype(object):
        return [array for part in value for array in arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []


def true_mean(problem, state, action):
    return np.trace(density(state) @ problem.arms.matrix(action)).real
