"""Between a photon's ket and the wave plates of a polarisation analyser.

Light meets a quarter-wave plate, then a half-wave plate, then a polariser that passes |H⟩.

- |H⟩ = (1, 0) is along x and |V⟩ = (0, 1) along y. The light travels along z; x, y, z are
  right-handed. A ket ψ is the field Re[ψ·exp(i(kz − ωt))].
- An angle is that of a plate's fast axis, in degrees, from x towards y: anticlockwise for someone
  who looks into the beam, towards the source.
- So (1, i)/√2, the +1 eigenket of Y, turns anticlockwise for that person. It has positive
  helicity, and is left-circular in the optics convention.
"""

import math
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, real_number
from qbandit_gym.quantum.eigen import top_eigenvector
from qbandit_gym.quantum.states import as_state, bloch_vector, rank_of


def waveplate_angles(ket: Any) -> tuple[float, float]:
    """Return the quarter-wave and half-wave angles at which all light in `ket` passes.

    They lie in [0, 180) and [0, 90). Diagonal light:

    >>> waveplate_angles([1, 1])
    (45.0, 22.5)
    """
    x, y, z = bloch_vector(_qubit_ket(ket))
    tilt = math.degrees(math.atan2(x, z)) / 2
    ellipticity = math.degrees(math.atan2(y, math.hypot(x, z))) / 2
    # A quarter-wave plate along the ellipse's axis leaves linear light at tilt - ellipticity.
    # Rounding keeps a tiny negative angle from wrapping to the end of its range.
    return round(tilt, 12) % 180, round((tilt - ellipticity) / 2, 12) % 90


def transmitted_ket(quarter: float, half: float) -> np.ndarray:
    """Return the ket that passes whole with the plates at these angles, in degrees."""
    first = _retarder(real_number("quarter", quarter), 1j)
    second = _retarder(real_number("half", half), -1)
    return (second @ first)[0].conj()


def orthogonal_ket(ket: Any) -> np.ndarray:
    """Return the qubit ket opposite `ket`: what one projector passes, the other blocks."""
    horizontal, vertical = _qubit_ket(ket).conj()
    return np.array([-vertical, horizontal])


def _retarder(degrees: float, slow_phase: complex) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    rotation = np.array([[cos, -sin], [sin, cos]])
    return rotation @ np.diag([1, slow_phase]) @ rotation.T


def _qubit_ket(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray) and value.shape == (4,) and value.dtype.kind == "f":
        raise InputError("That is an action, not a ket. Pass problem.arms.decode(action).")
    state = as_state(value, "ket", 2)
    if rank_of(state) > 1:
        raise InputError("A mixed state has no one polarisation. Pass a ket or a projector.")
    return state if state.ndim == 1 else top_eigenvector(state)
