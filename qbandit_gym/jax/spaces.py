"""Spaces like gymnax's, for programs that do without it."""

import dataclasses
import sys
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp


@dataclasses.dataclass
class Discrete:
    n: int
    shape: tuple[int, ...] = ()
    dtype: Any = jnp.int32

    def sample(self, key: jax.Array) -> jax.Array:
        return jax.random.randint(key, (), 0, self.n, self.dtype)

    def contains(self, x: Any) -> jax.Array:
        return jnp.logical_and(x >= 0, x < self.n) & (x % 1 == 0)


@dataclasses.dataclass(eq=False)
class Box:
    low: Any
    high: Any
    shape: tuple[int, ...]
    dtype: Any = jnp.float32

    def sample(self, key: jax.Array) -> jax.Array:
        return jax.random.uniform(key, self.shape, self.dtype, self.low, self.high)

    def contains(self, x: Any) -> jax.Array:
        return jnp.all((x >= self.low) & (x <= self.high))


def space_like(space: Any) -> Any:
    """Convert a Gymnasium space: to gymnax's own class if it is in use, as its wrappers ask."""
    spaces = sys.modules.get("gymnax.environments.spaces", sys.modules[__name__])
    if isinstance(space, gymnasium.spaces.Discrete):
        return spaces.Discrete(int(space.n))
    return spaces.Box(jnp.asarray(space.low), jnp.asarray(space.high), space.shape)
