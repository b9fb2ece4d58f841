"""The rank-1 projector with the largest upper confidence bound."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.linear.bloch_ridge import Vector
from qbandit_agents.linear.ridge import KetRidge
from qbandit_agents.linear.rows import add_multiple, padded_zeros
from qbandit_gym._compiled import compiled
from qbandit_gym.quantum.basis import write_matrix
from qbandit_gym.quantum.vectors import dot, inner, squared, times, write_gaussian

_MAX_STEPS = 200
_ROUGH, _FINE = 1e-4, 1e-6  # gains, as shares of the confidence width, at which a climb ends
_SAME_PEAK = 0.9  # squared overlap


@compiled(inline=False)
def farthest_point(centre: Vector, squares: Vector) -> Vector:
    """Return the point farthest from the origin of an ellipsoid with these squared semi-axes.

    Its direction r maximises centre·r + √(Σ squares·r²) on the unit sphere. The point is
    μ·centre/(μ - squares), for the μ ≥ max(squares) at which Σ squares·centre²/(μ - squares)² = 1.
    """
    top = max(squares)
    if top == 0.0:
        return centre[0] + 1e-30, centre[1], centre[2]
    gaps = top - squares[0], top - squares[1], top - squares[2]
    # Nudging the centre off the planes of symmetry leaves one case, and changes no digit of it.
    nudge = 1e-30 * math.sqrt(top)
    x, y, z = centre[0] + nudge, centre[1] + nudge, centre[2] + nudge
    px, py, pz = x * math.sqrt(squares[0]), y * math.sqrt(squares[1]), z * math.sqrt(squares[2])
    excess = max(abs(px) - gaps[0], abs(py) - gaps[1], abs(pz) - gaps[2])  # of μ over `top`
    for _ in range(100):  # Newton's method on 1/√sum, which is concave, rises to the root
        ix, iy, iz = 1.0 / (excess + gaps[0]), 1.0 / (excess + gaps[1]), 1.0 / (excess + gaps[2])
        sx, sy, sz = (px * ix) ** 2, (py * iy) ** 2, (pz * iz) ** 2
        total = sx + sy + sz
        if total < 1.0 + 1e-9:
            break
        excess += total * (math.sqrt(total) - 1.0) / (sx * ix + sy * iy + sz * iz)
    reach = top + excess
    return reach * x * ix, reach * y * iy, reach * z * iz


@compiled
class Climbers(NamedTuple):
    """Kets that climb the bound in dimension 3 or more, each from where it stood a round ago."""

    kets: np.ndarray  # (runs, climbers, dim)
    streams: np.ndarray
    heights: np.ndarray  # room for each climber's bound
    slope: np.ndarray  # room for the bound's gradient in the features
    matrix: np.ndarray  # room for the same as a matrix
    sideways: np.ndarray  # room for a step's direction

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key
        for climber in range(len(self.heights)):
            self.scatter(run, climber)

    def scatter(self, run: int, climber: int) -> None:
        write_gaussian(self.streams, run, self.kets[run, climber])
        _rescale(self.kets[run, climber])

    def regroup(self, run: int, best: int) -> None:
        """Send the lowest climber, and any that share a peak with a higher one, somewhere new."""
        kets, heights = self.kets[run], self.heights
        for climber in range(len(kets)):
            is_lowest, is_spare = True, False
            for other in range(len(kets)):
                is_lowest &= heights[climber] <= heights[other]
                if heights[other] > heights[climber]:
                    is_spare |= (
                        squared(inner(kets[other], kets[climber], kets.shape[1])) > _SAME_PEAK
                    )
            if climber != best and (is_lowest or is_spare):
                self.scatter(run, climber)


def new_climbers(runs: int, count: int, dim: int) -> Climbers:
    return Climbers(
        kets=np.zeros((runs, count, dim), np.complex128),
        streams=np.zeros(runs, np.uint64),
        heights=np.zeros(count),
        slope=padded_zeros(dim**2),
        matrix=np.zeros((dim, dim), np.complex128),
        sideways=np.zeros(dim, np.complex128),
    )


@compiled(inline=False)
def highest_climber(climbers: Climbers, model: KetRidge, run: int, width: float) -> int:
    """Let all climb, and return the one whose ket has the largest bound."""
    best = 0
    for climber in range(len(climbers.heights)):
        height = _climb(climbers, model, run, climbers.kets[run, climber], width, _ROUGH)
        climbers.heights[climber] = height
        if height > climbers.heights[best]:
            best = climber
    _climb(climbers, model, run, climbers.kets[run, best], width, _FINE)
    climbers.regroup(run, best)
    return best


@compiled(inline=False)
def _climb(
    room: Climbers, model: KetRidge, run: int, ket: np.ndarray, width: float, tolerance: float
) -> float:
    """Move `ket` uphill and return its bound.

    The bound is convex in the features, so whatever raises its tangent plane raises it too.
    """
    ridge, height = model.ridge, 0.0
    for _ in range(_MAX_STEPS):
        model.describe(ket)
        deviation = math.sqrt(ridge.variance(run, model.features))
        height = ridge.mean(run, model.features) + width * deviation
        for i in range(len(room.slope)):
            room.slope[i] = ridge.estimates[run, i]
        add_multiple(room.slope, width / deviation, ridge.direction, ridge.size)
        write_matrix(room.slope, len(ket), room.matrix)
        gain = 2.0 * _raise_mean(room.matrix, ket, room.sideways)
        height += gain
        if gain <= tolerance * width * deviation + 1e-12:
            break
    return height


@compiled
def _raise_mean(matrix: np.ndarray, ket: np.ndarray, sideways: np.ndarray) -> float:
    """Move to the ket with the largest ⟨M⟩ in the plane of v and Mv, and return the gain."""
    for i in range(len(ket)):
        sideways[i] = dot(matrix[i], ket)
    here = inner(ket, sideways, len(ket)).real
    for i in range(len(ket)):
        sideways[i] -= times(here, ket[i])
    coupling = inner(sideways, sideways, len(ket)).real
    if coupling < 1e-24:
        return 0.0
    there = 0.0
    for i in range(len(ket)):
        there += (sideways[i].conjugate() * dot(matrix[i], sideways)).real
    half_gap = 0.5 * (there / coupling - here)
    radius = math.sqrt(half_gap**2 + coupling)
    gain = half_gap + radius if half_gap > 0.0 else coupling / (radius - half_gap)
    for i in range(len(ket)):
        ket[i] += times(gain / coupling, sideways[i])
    _rescale(ket)
    return gain


@compiled
def _rescale(ket: np.ndarray) -> None:
    scale = 1.0 / math.sqrt(inner(ket, ket, len(ket)).real)
    for i in range(len(ket)):
        ket[i] = times(scale, ket[i])
