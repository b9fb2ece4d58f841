"""Weighted ridge regression on Bloch vectors, with V kept diagonal in a frame that turns."""

import math
from typing import NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled

Vector = tuple[float, float, float]


@compiled
def bloch_of(action: np.ndarray) -> Vector:
    """Return the Bloch vector of a qubit's action."""
    up = complex(np.float64(action[0]), np.float64(action[2]))
    down = complex(np.float64(action[1]), np.float64(action[3]))
    above, below = up.real**2 + up.imag**2, down.real**2 + down.imag**2
    if above + below == 0.0:
        return 0.0, 0.0, 1.0
    scale, coherence = 1.0 / (above + below), 2.0 * up.conjugate() * down
    return coherence.real * scale, coherence.imag * scale, (above - below) * scale


@compiled
def write_bloch_action(vector: Vector, out: np.ndarray) -> None:
    """Write the action whose Bloch vector points along `vector`, which must not be zero."""
    x, y, z = vector
    length = math.sqrt(x * x + y * y + z * z)
    large = length + abs(z)
    scale = 1.0 / math.sqrt(2.0 * length * large)
    if z >= 0.0:
        out[0], out[1], out[2], out[3] = large * scale, x * scale, 0.0, y * scale
    else:
        out[0], out[1], out[2], out[3] = x * scale, large * scale, -y * scale, 0.0


@compiled
class BlochRidge(NamedTuple):
    """V = λI + Σ w·rrᵀ and b = Σ w·x·r, for Bloch vectors r."""

    axes: np.ndarray  # (runs, 3, 3): V's eigenvectors as rows, in no particular order
    designs: np.ndarray  # (runs, 3, 3): V along those axes; only the upper triangle is kept
    totals: np.ndarray  # (runs, 3): b
    ridge: float
    bias: float

    def start(self, run: int) -> None:
        for i in range(3):
            self.totals[run, i] = 0.0
            for j in range(3):
                self.axes[run, i, j] = i == j
                self.designs[run, i, j] = self.ridge * (i == j)

    def add(self, run: int, bloch: Vector, outcome: int, weight: float) -> None:
        along = self.along_axes(run, bloch)
        for i in range(3):
            self.totals[run, i] += weight * (2.0 * outcome - 1.0 - self.bias) * bloch[i]
            for j in range(i, 3):
                self.designs[run, i, j] += weight * along[i] * along[j]

    def solve(self, run: int) -> tuple[Vector, Vector]:
        """Turn the axes until V is diagonal. Return its eigenvalues, and V⁻¹b along the axes."""
        design, totals = self.designs[run], self.totals[run]
        _diagonalise(design, self.axes[run])
        x, y, z = self.along_axes(run, (totals[0], totals[1], totals[2]))
        values = design[0, 0], design[1, 1], design[2, 2]
        return values, (x / values[0], y / values[1], z / values[2])

    def along_axes(self, run: int, vector: Vector) -> Vector:
        axes, (x, y, z) = self.axes[run], vector
        return (
            axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z,
            axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z,
            axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z,
        )

    def from_axes(self, run: int, along: Vector) -> Vector:
        axes, (x, y, z) = self.axes[run], along
        return (
            axes[0, 0] * x + axes[1, 0] * y + axes[2, 0] * z,
            axes[0, 1] * x + axes[1, 1] * y + axes[2, 1] * z,
            axes[0, 2] * x + axes[1, 2] * y + axes[2, 2] * z,
        )


def new_bloch_ridge(runs: int, ridge: float, bias: float) -> BlochRidge:
    axes, designs = np.zeros((runs, 3, 3)), np.zeros((runs, 3, 3))
    return BlochRidge(axes, designs, np.zeros((runs, 3)), ridge, bias)


def estimated_state(model: BlochRidge) -> np.ndarray:
    """Return the Gell-Mann coordinates of run 0's estimate."""
    axes, upper = model.axes[0], model.designs[0]
    bloch = axes.T @ np.linalg.solve(upper + np.triu(upper, 1).T, axes @ model.totals[0])
    return np.array([1.0, *bloch]) / math.sqrt(2)


@compiled(inline=False)
def _diagonalise(design: np.ndarray, axes: np.ndarray) -> None:
    """Jacobi's method, which needs few turns since the axes were right one shot ago."""
    a, b, c = design[0, 0], design[1, 1], design[2, 2]
    ab, ac, bc = design[0, 1], design[0, 2], design[1, 2]
    for _ in range(12):
        if max(ab * ab * c, ac * ac * b, bc * bc * a) <= 1e-24 * a * b * c:
            break
        a, b, ac, bc = _rotate(a, b, ab, ac, bc, axes[0], axes[1])
        a, c, ab, bc = _rotate(a, c, ac, 0.0, bc, axes[0], axes[2])
        b, c, ab, ac = _rotate(b, c, bc, ab, 0.0, axes[1], axes[2])
        bc = 0.0
    design[0, 0], design[1, 1], design[2, 2] = a, b, c
    design[0, 1], design[0, 2], design[1, 2] = ab, ac, bc


@compiled
def _rotate(
    p: float, q: float, pq: float, pr: float, qr: float, p_axis: np.ndarray, q_axis: np.ndarray
) -> tuple[float, float, float, float]:
    """Turn two axes so that their entry `pq` vanishes, and return the new p, q, pr and qr."""
    if pq * pq <= 1e-26 * p * q:
        return p, q, pr, qr
    half_gap = 0.5 * (q - p)
    tangent = pq / (half_gap + math.copysign(math.sqrt(half_gap**2 + pq * pq), half_gap))
    cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
    sine = tangent * cosine
    for i in range(3):
        u, v = p_axis[i], q_axis[i]
        p_axis[i], q_axis[i] = cosine * u - sine * v, sine * u + cosine * v
    return p - tangent * pq, q + tangent * pq, cosine * pr - sine * qr, sine * pr + cosine * qr
