"""Draw and move hidden states on the device.

A state is held as orthogonal rows f, the longest first, with ρ = Σ |f⟩⟨f|. A ket is one row.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.jax.tracing import pieces, total
from qbandit_gym.tasks.motion.walk import Walk
from qbandit_gym.tasks.sources import ListedStates, Source, StateClass, Trajectory


def squares(amplitudes: jax.Array) -> jax.Array:
    return amplitudes.real**2 + amplitudes.imag**2


def unit(rows: jax.Array) -> jax.Array:
    return rows / jnp.sqrt(total(map(squares, pieces(rows.ravel()))))


def rows_of(states: np.ndarray, rank: int, dtype: Any) -> np.ndarray:
    """Return the rows of each in a stack of kets or density matrices."""
    if states.ndim == 2:
        return states[:, None].astype(dtype)
    weights, columns = np.linalg.eigh(states)
    rows = columns.swapaxes(1, 2) * np.sqrt(weights.clip(0))[:, :, None]
    return rows[:, ::-1][:, :rank].astype(dtype)


def drawer(source: Source, rank: int, dtype: Any) -> Callable[[jax.Array], jax.Array]:
    """Return a function from a key to a state from `source`."""
    if isinstance(source, StateClass):
        return lambda key: _orthogonal(unit(jax.random.normal(key, (rank, source.dim), dtype)))
    if isinstance(source, Trajectory | ListedStates):
        states = source.states[:1] if isinstance(source, Trajectory) else source.states
        listed = rows_of(states, rank, dtype)
        return lambda key: jax.random.choice(key, listed)
    raise InputError(
        "JAX cannot trace the function in draw_from. Call it beforehand and pass a list of "
        "states, as in draw_from=[function(rng) for _ in range(10_000)]."
    )


def _orthogonal(rows: jax.Array) -> jax.Array:
    if len(rows) == 1:
        return rows
    if len(rows) == 2:  # one rotation, in a tenth of the time of `eigh`
        first, second = rows
        cross = total(pieces(first.conj() * second))
        angle = jnp.arctan2(2 * abs(cross), total(pieces(squares(first) - squares(second)))) / 2
        cos, sin, second = jnp.cos(angle), jnp.sin(angle), second * jnp.sign(cross).conj()
        return jnp.stack([cos * first + sin * second, cos * second - sin * first])
    _, mixing = jnp.linalg.eigh(jnp.matmul(rows, rows.conj().T, precision="highest"))
    return jnp.matmul(mixing[:, ::-1].conj().T, rows, precision="highest")


def turned(walk: Walk, as_kets: bool, key: jax.Array, rows: jax.Array) -> jax.Array:
    """Return the state one tick later."""
    if as_kets:
        away = jax.random.normal(key, rows.shape, rows.dtype)
        away -= (rows.conj() * away).sum() * rows
        return unit(walk.step.real * rows + walk.step.imag * unit(away))

    def turn(count: jax.Array, rows: jax.Array) -> jax.Array:
        axis = unit(jax.random.normal(jax.random.fold_in(key, count), rows.shape[1:], rows.dtype))
        return rows + walk.step * (axis.conj() * rows).sum(axis=1, keepdims=True) * axis

    return unit(jax.lax.fori_loop(0, walk.turns, turn, rows))
