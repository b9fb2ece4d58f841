"""Ways round what is slow under `vmap`, or inexact in float32."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


def change_if(needed: jax.Array, change: Callable[..., Any], key: jax.Array, old: Any) -> Any:
    """Return `change(key, old)` if it is needed, or else `old`.

    `vmap` would turn `lax.cond` into computing both. This computes only if some row needs it.
    """

    def select(needed: jax.Array, key: jax.Array, old: Any) -> Any:
        return jax.tree.map(lambda a, b: jnp.where(needed, a, b), change(key, old), old)

    return _skipping(select)(needed, needed, key, old)


def _skipping(select: Callable[..., Any]) -> Any:
    @jax.custom_batching.custom_vmap
    def run(any_needed: jax.Array, *arguments: Any) -> Any:
        return jax.lax.cond(any_needed, select, lambda needed, key, old: old, *arguments)

    @run.def_vmap
    def run_batch(size: int, is_batched: Any, *arguments: Any) -> Any:
        def as_batch(is_batched: bool, leaf: jax.Array) -> jax.Array:
            return leaf if is_batched else jnp.broadcast_to(leaf, (size, *leaf.shape))

        needed, *rest = jax.tree.map(as_batch, list(is_batched), list(arguments))
        new = _skipping(jax.vmap(select))(needed.any(), *rest)
        return new, jax.tree.map(lambda _: True, new)

    return run


def bits_of(key: jax.Array, salt: np.uint32) -> jax.Array:
    """Hash a key into 32 bits with MurmurHash3's mixer: `jax.random` would slow a step by half."""
    bits: Any = salt
    for word in jax.random.key_data(key):
        bits ^= word
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
        bits ^= bits >> 16
    return bits


def pieces(vector: Any) -> list[Any]:
    """Split a short vector into numbers, and leave a long one whole.

    XLA's CPU code for a batch of numbers is several times as fast as for a batch of short vectors.
    """
    return list(vector) if len(vector) <= 4 else [vector]


def total(terms: Iterable[jax.Array]) -> Any:
    """Add up all entries of these pieces."""
    return sum(term.sum() for term in terms)


class Sum(NamedTuple):
    """A running sum that remembers what rounding has dropped (Kahan's method)."""

    value: jax.Array
    dropped: jax.Array

    @classmethod
    def of(cls, start: jax.Array) -> "Sum":
        return cls(start, jnp.zeros_like(start))

    def plus(self, term: Any) -> "Sum":
        owed = term + self.dropped
        value = self.value + owed
        return Sum(value, owed - (value - self.value))

    def times(self, factor: Any) -> "Sum":
        return Sum(self.value * factor, self.dropped * factor)
