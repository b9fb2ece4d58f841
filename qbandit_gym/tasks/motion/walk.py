"""A random unitary walk with no preferred direction.

On average a tick shrinks the Bloch vector of any state by the same factor. A ket turns by a fixed
angle towards a random orthogonal ket, in O(dim). A density matrix is conjugated with
I + (exp(iφ) - 1)|v⟩⟨v| for random kets v, in O(dim²) each.
"""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import Size, by_ndim, by_size, compiled, fixed_if
from qbandit_gym._compiled.random import bits, uniform
from qbandit_gym.quantum.vectors import inner, squared, times, write_gaussian

NEVER = 2**62  # a round past any horizon
# A tick of this many rounds over √drift loses a twentieth of what the best tracker must.
_TICK = 0.05
# Evenly spaced phases have the moments of a uniform one, up to the 255th.
_PHASES = np.exp(2j * np.pi * np.arange(256) / 256)


@compiled
def _phase(streams: np.ndarray, run: int) -> complex:
    return _PHASES[bits(streams, run) & np.uint64(255)]


def _turn_qubit(
    dim: Size, walk: Any, streams: np.ndarray, run: int, ket: np.ndarray, carried: Any
) -> None:
    up, down = ket[0], ket[1]
    # One step of Newton's method keeps rounding from adding up in the length.
    scale = 1.5 - 0.5 * (up.real**2 + up.imag**2 + down.real**2 + down.imag**2)
    stay, leave = scale * walk.step.real, times(scale * walk.step.imag, _phase(streams, run))
    ket[0] = times(stay, up) - leave * down.conjugate()
    ket[1] = times(stay, down) + leave * up.conjugate()


def _turn_any_ket(
    dim: Size, walk: Any, streams: np.ndarray, run: int, ket: np.ndarray, carried: Any
) -> None:
    away = walk.work[0]
    write_gaussian(streams, run, away)
    along = inner(ket, away, len(ket))
    for i in range(len(ket)):
        away[i] -= along * ket[i]
    stay = walk.step.real / math.sqrt(inner(ket, ket, len(ket)).real)
    leave = walk.step.imag / math.sqrt(inner(away, away, len(ket)).real)
    for i in range(len(ket)):
        ket[i] = times(stay, ket[i]) + times(leave, away[i])


def _turn_bloch_vector(
    dim: Size, walk: Any, streams: np.ndarray, run: int, state: np.ndarray, carried: Any
) -> None:
    """The same law as `_turn_any_matrix`, by Rodrigues' formula. `carried` is left behind."""
    c = 2.0 * uniform(streams, run) - 1.0
    across = times(math.sqrt(1.0 - c * c), _phase(streams, run))
    a, b = across.real, across.imag
    x, y, z = state[1, 0].real, state[1, 0].imag, state[0, 0].real - 0.5
    along, fall, sine = a * x + b * y + c * z, walk.step.real, walk.step.imag
    below = complex(
        x + fall * (x - along * a) + sine * (b * z - c * y),
        y + fall * (y - along * b) + sine * (c * x - a * z),
    )
    z += fall * (z - along * c) + sine * (a * y - b * x)
    state[0, 0], state[0, 1], state[1, 0], state[1, 1] = 0.5 + z, below.conjugate(), below, 0.5 - z


def _turn_any_matrix(
    dim: Any, walk: Any, streams: np.ndarray, run: int, state: np.ndarray, carried: Any
) -> None:
    axis, partner = walk.work[0], walk.work[1]
    for _ in range(walk.turns):
        # With U = I + c·vv†, UρU† is ρ + vy† + yv† for y = c*·ρv + ½|c|²(v†ρv)·v.
        c = times(1.0 / write_gaussian(streams, run, axis), walk.step)
        for i in range(dim):
            partner[i] = inner(axis, state[:, i], dim).conjugate()
        weight = 0.5 * squared(c) * inner(axis, partner, dim).real
        for i in range(dim):
            partner[i] = c.conjugate() * partner[i] + times(weight, axis[i])
        for i in range(dim):
            state[i, i] += 2.0 * (axis[i] * partner[i].conjugate()).real
            for j in range(i):
                state[i, j] += axis[i] * partner[j].conjugate() + partner[i] * axis[j].conjugate()
                state[j, i] = state[i, j].conjugate()
        if len(carried):
            shift = c * inner(axis, carried, dim)
            for i in range(dim):
                carried[i] += shift * axis[i]


_turn_ket = by_size(fixed=_turn_qubit, free=_turn_any_ket)
_turn_matrix = by_size(fixed=_turn_bloch_vector, free=_turn_any_matrix)
_turn = by_ndim(
    position=4, vector=lambda *args: _turn_ket(*args), matrix=lambda *args: _turn_matrix(*args)
)


@compiled
class Walk(NamedTuple):
    tick: int  # rounds from one turn to the next
    step: complex  # for kets exp(i·angle), for matrices exp(iφ) - 1
    turns: int  # how many of them a matrix needs in a tick
    dim: Size
    work: np.ndarray  # (2, dim)

    def turn(self, streams: np.ndarray, run: int, state: np.ndarray, carried: np.ndarray) -> None:
        """Move `state` by one tick. The ket `carried` turns with a matrix beyond a qubit."""
        _turn(self.dim, self, streams, run, state, carried)


def new_walk(drift: float, dim: int, as_kets: bool) -> Walk:
    """Return the walk in which a pure state loses the fidelity `drift` in a round."""
    tick = max(1, int(min(_TICK / math.sqrt(drift), NEVER))) if drift else NEVER
    log_shrink = tick * math.log1p(-drift * dim / (dim - 1))
    if as_kets:
        loss = -math.expm1(log_shrink) * (dim - 1) / dim
        step, turns = complex(math.sqrt(1 - loss), math.sqrt(loss)), 1
    else:  # one conjugation shrinks by 1 - 4·sin²(φ/2) / (dim + 1)
        turns = max(1, math.ceil(-log_shrink * (dim + 1) / 4))
        sine = math.sqrt(-math.expm1(log_shrink / turns) * (dim + 1) / 4)
        step = 2j * sine * cmath.exp(1j * math.asin(sine))
    return Walk(tick, step, turns, fixed_if(dim, 2), np.zeros((2, dim), np.complex128))
