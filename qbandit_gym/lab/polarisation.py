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

Pair = tuple[float, float]  # for the quarter-wave plate, then the half-wave plate
_IDEAL = (90.0, 180.0)


def waveplate_angles(
    ket: Any, *, near: Pair | None = None, offsets: Pair = (0, 0), retardances: Pair = _IDEAL
) -> Pair:
    """Return the quarter-wave and half-wave angles at which the most light in `ket` passes.

    That is all of it, unless `retardances` put the ket out of reach. Diagonal light:

    >>> waveplate_angles([1, 1]), waveplate_angles([1, 1], near=(-40, -60))
    ((45.0, 22.5), (-45.0, -67.5))

    Args:
        near: Where the mounts are. Of the settings that serve, the one with the least travel is
            returned, whatever its range. Without it, both angles lie in [0, 180), and that of an
            ideal half-wave plate in [0, 90).
        offsets: What each mount reads when its plate's fast axis is horizontal.
        retardances: How far each plate delays its slow axis, in degrees.
    """
    ket, zeros, delays = _qubit_ket(ket), _pair("offsets", offsets), _delays(retardances)
    periods = np.array([180, 90 if delays[1] == 180 else 180])
    # The quarter-wave plate goes along either axis of the ellipse; on a circle it can stay.
    here = np.array([_tilt(ket), 0]) if near is None else _pair("near", near) - zeros
    quarters = [here[0], *(_tilt(ket) + np.arange(0, 180, 45))]
    starts = [(q, _tilt(_retarder(q, 90) @ ket) / 2 + turn) for q in quarters for turn in (0, 90)]

    def blocked(angles: Any) -> np.ndarray:
        amplitude = _plates(angles, delays)[1] @ ket
        return np.array([amplitude.real, amplitude.imag])

    if tuple(delays) != _IDEAL:
        from scipy.optimize import least_squares

        starts = [least_squares(blocked, start, method="lm", ftol=1e-12).x for start in starts]
    losses = np.array([math.hypot(*blocked(start)) ** 2 for start in starts])
    moves = np.array(starts)[losses <= losses.min() + 1e-13] - here
    moves -= periods * np.round(moves / periods)
    # Rounding keeps a tiny negative angle from wrapping to the end of its range.
    if near is None:
        best = (here + zeros + moves[0]).round(10) % periods
    else:
        best = (here + zeros + moves[np.abs(moves).sum(axis=1).argmin()]).round(10)
    return float(best[0]), float(best[1])


def transmitted_ket(
    quarter: float, half: float, *, offsets: Pair = (0, 0), retardances: Pair = _IDEAL
) -> np.ndarray:
    """Return the ket that passes whole with the mounts at these angles, in degrees."""
    readings = np.array([real_number("quarter", quarter), real_number("half", half)])
    return _plates(readings - _pair("offsets", offsets), _delays(retardances))[0].conj()


def orthogonal_ket(ket: Any) -> np.ndarray:
    """Return the qubit ket opposite `ket`: what one projector passes, the other blocks."""
    horizontal, vertical = _qubit_ket(ket).conj()
    return np.array([-vertical, horizontal])


def _plates(angles: Any, delays: np.ndarray) -> np.ndarray:
    return _retarder(angles[1], delays[1]) @ _retarder(angles[0], delays[0])


def _retarder(degrees: float, delay: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    rotation = np.array([[cos, -sin], [sin, cos]])
    return rotation * [1, 1j ** (delay / 90)] @ rotation.T


def _tilt(ket: np.ndarray) -> float:
    """Return the angle of the long axis of the light's ellipse."""
    x, _, z = bloch_vector(ket)
    return math.degrees(math.atan2(x, z)) / 2


def _pair(name: str, value: Any) -> np.ndarray:
    if not np.iterable(value) or len(pair := list(value)) != 2:
        raise InputError(f"{name} is a pair (quarter, half) in degrees, not {value!r}.")
    return np.array([real_number(f"Each of {name}", number) for number in pair])


def _delays(retardances: Any) -> np.ndarray:
    delays = _pair("retardances", retardances)
    if np.abs(delays - _IDEAL).max() > 45:
        raise InputError(
            f"retardances={retardances!r} must be within 45° of (90, 180), the quarter-wave plate "
            "first. Multiply waves by 360, and pass radians through np.degrees."
        )
    return delays


def _qubit_ket(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray) and value.shape == (4,) and value.dtype.kind == "f":
        raise InputError("That is an action, not a ket. Pass problem.arms.decode(action).")
    state = as_state(value, "ket", 2)
    if rank_of(state) > 1:
        raise InputError("A mixed state has no one polarisation. Pass a ket or a projector.")
    return state if state.ndim == 1 else top_eigenvector(state)
