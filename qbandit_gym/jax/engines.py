"""What a measurement gives and what it costs. `solve` does all that depends on the state alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.jax.states import squares, unit
from qbandit_gym.jax.tracing import pieces, total
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.problems.arms.projectors import ProjectorArms
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.pauli import masks_of


class Solved(NamedTuple):
    rows: jax.Array
    optimal_value: jax.Array
    optimal_action: jax.Array
    table: Any = None  # for each finite arm: the gap, then cumulative chances of the outcomes


class Shot(NamedTuple):
    """`setting` is the arm, or the pieces of the unit ket; for a bad action it is -1 or zeros."""

    setting: Any
    is_valid: jax.Array
    outcome: jax.Array
    gap: jax.Array
    distance: Any = None


class FiniteEngine:
    def __init__(self, problem: Problem, dtype: np.dtype) -> None:
        self._problem, self._dtype = problem, dtype
        self._chances = _born_rule(problem.arms, np.result_type(dtype, np.complex64))

    def solve(self, rows: jax.Array) -> Solved:
        problem, dtype, outcomes = self._problem, self._dtype, self._problem.arms.outcome_table
        noise = problem.noise_offsets[:, :-1].astype(dtype)
        below = (problem.noise_scale * self._chances(rows) + noise).cumsum(axis=1).clip(0, 1)
        below = jnp.where(np.arange(below.shape[1]) + 1 < outcomes.sizes[:, None], below, 1)
        origin = float(outcomes.rewards.min())  # so that a large shift costs no digits
        rises = np.diff(outcomes.rewards, prepend=origin).astype(dtype)
        means = rises[:, 0] + ((1 - below) * rises[:, 1:]).sum(axis=1)
        gaps = means.max() - means
        gaps = jnp.where(gaps > 8 * np.finfo(dtype).eps * outcomes.half_range, gaps, 0)
        best = gaps.argmin().astype(jnp.int32)
        return Solved(rows, means.max() + origin, best, jnp.column_stack([gaps, below]))

    def fire(self, solved: Solved, action: jax.Array, draw: jax.Array) -> Shot:
        _check_form(action, (), "one arm's number")
        arm = action.astype(jnp.int32)
        is_valid = (arm == action) & (arm >= 0) & (arm < len(solved.table))
        row = solved.table[arm]
        outcome = total(draw >= below for below in pieces(row[1:]))
        return Shot(jnp.where(is_valid, arm, -1), is_valid, outcome, row[0])


class Rank1Engine:
    def __init__(self, problem: Problem, dtype: np.dtype) -> None:
        self._dim, self._dtype = problem.dim, dtype
        self._scale, self._offset = problem.noise_scale, float(problem.noise_offsets[0, 1])

    def solve(self, rows: jax.Array) -> Solved:
        top = unit(rows[0])
        action = jnp.concatenate([top.real, top.imag]).astype(jnp.float32)
        return Solved(rows, self._scale * squares(rows[0]).sum() + self._offset, action)

    def fire(self, solved: Solved, action: jax.Array, draw: jax.Array) -> Shot:
        _check_form(action, (2 * self._dim,), "a ket's real, then imaginary parts")
        dim, action = self._dim, action.astype(self._dtype)
        parts = pieces(action[:dim]) + pieces(action[dim:])
        size = total(abs(part) / (2 * dim) for part in parts)  # its squares could overflow
        parts = [part / (size + (size == 0)) for part in parts]
        parts[0] += (size == 0) * pieces(np.arange(dim) == 0)[0]
        length = jnp.sqrt(total(part**2 for part in parts))
        is_valid, half = jnp.isfinite(length), len(parts) // 2
        parts = [jnp.where(is_valid, part / length, 0) for part in parts]
        ket = list(map(jax.lax.complex, parts[:half], parts[half:]))

        def amplitude(row: jax.Array) -> jax.Array:
            return total(k.conj() * f for k, f in zip(ket, pieces(row)))

        # The part of the top row that the ket misses: 1 - fidelity would lose a small gap.
        top, others = solved.rows[0], solved.rows[1:]
        missed = total(squares(f - amplitude(top) * k) for k, f in zip(ket, pieces(top)))
        distance = jnp.sqrt(jnp.maximum(missed - squares(jax.vmap(amplitude)(others)).sum(), 0))
        gap = self._scale * distance**2
        outcome = (draw < solved.optimal_value - gap).astype(jnp.int32)
        return Shot(ket, is_valid, outcome, gap, distance)


def _check_form(action: jax.Array, shape: tuple[int, ...], meaning: str) -> None:
    if action.shape != shape or jnp.iscomplexobj(action):
        raise InputError(
            f"An action is {meaning}, of shape {shape}, but got {action.dtype} of shape "
            f"{action.shape}. For a batch of actions, put env.step in jax.vmap."
        )


def _born_rule(arms: Any, dtype: np.dtype) -> Callable[[jax.Array], jax.Array]:
    """Return a function from a state to the chance of every outcome but the highest."""
    if isinstance(arms, PauliArms):
        return _pauli_rule(arms, dtype)

    def overlaps(kets: np.ndarray, rows: jax.Array) -> jax.Array:
        return squares(jnp.matmul(kets.conj().astype(dtype), rows.T, precision="highest")).sum(-1)

    if isinstance(arms, ProjectorArms):
        return lambda rows: 1 - overlaps(arms.kets, rows)[:, None]

    def chances(rows: jax.Array) -> jax.Array:
        each = overlaps(arms.spectra.eigenvectors, rows)
        totals = jnp.zeros(arms.outcome_table.rewards.shape, each.dtype)
        return totals.at[np.arange(arms.n_arms)[:, None], arms.spectra.outcome_of].add(each)[:, :-1]

    return chances


def _pauli_rule(arms: PauliArms, dtype: np.dtype) -> Callable[[jax.Array], jax.Array]:
    """One Walsh–Hadamard transform gives the means of all strings that flip the same qubits."""
    x, z = masks_of(arms.codes)
    flips, flip_of = np.unique(x, return_inverse=True)
    phases = (arms.signs * 1j ** (np.bitwise_count(x & z) % 4)).astype(dtype)

    def chances(rows: jax.Array) -> jax.Array:
        sums = (rows[:, flips[:, None] ^ jnp.arange(arms.dim)].conj() * rows[:, None]).sum(axis=0)
        for _ in range(arms.n_qubits):
            even, odd = sums[:, 0::2], sums[:, 1::2]
            sums = jnp.concatenate([even + odd, even - odd], axis=1)
        return 0.5 - 0.5 * (phases * sums[flip_of, z]).real[:, None]

    return chances
