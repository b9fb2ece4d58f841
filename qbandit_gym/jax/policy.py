"""A JAX policy as a contestant."""

from collections.abc import Callable

import jax
import numpy as np

from qbandit_gym.rl.policy import Policy


def to_policy(act: Callable[[jax.Array, jax.Array], jax.Array], name: str | None = None) -> Policy:
    """Return the `Policy` for `act(key, observation)`, which gives one environment's action."""

    @jax.jit
    def act_on_batch(seed: int, observations: np.ndarray) -> jax.Array:
        keys = jax.random.split(jax.random.key(seed), len(observations))
        return jax.vmap(act)(keys, observations)

    def policy(observations: np.ndarray) -> np.ndarray:
        seed = np.random.randint(2**31)  # noqa: NPY002 (Policy seeds it from the runs)
        return np.asarray(act_on_batch(seed, observations))

    return Policy(policy, name=name)
