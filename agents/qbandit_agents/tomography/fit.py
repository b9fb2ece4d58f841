"""Maximum-likelihood fits of a state of given rank plus white noise, by L-BFGS.

A point holds the real and imaginary parts of `rank` kets a_k, then three amplitudes w, u and v. It
stands for the state ∝ Σ|a_k⟩⟨a_k| + w²·I/dim, behind a detector that misreads the lower outcome
with odds u² and the upper with odds v². An amplitude that starts at zero stays there.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym.quantum.basis import write_coordinates, write_matrix

AMPLITUDES = 3
_MEMORY = 12
_MOST_STEPS = 1500
_WINDOW, _LEAST_GAIN = 6, 0.01  # a fit ends when so many steps gain less log-likelihood than this
_ROUNDING = 1e-15


@compiled
class Likelihood(NamedTuple):
    """Records whose chances are linear in the state, as the rows of a sparse matrix."""

    row_starts: np.ndarray
    columns: np.ndarray
    entries: np.ndarray
    kets: np.ndarray  # from here on, scratch
    matrix: np.ndarray
    theta: np.ndarray
    slopes: np.ndarray

    @compiled(inline=False)
    def misfit(self, point: np.ndarray, counts: np.ndarray, gradient: np.ndarray) -> float:
        """Return how far the log-likelihood lies below that of the observed frequencies.

        `counts` has the hits, misses and shots of each record.
        """
        dim, theta, slopes = len(self.matrix), self.theta, self.slopes
        trace = self.write_state(point)
        up, down = point[-2] ** 2, point[-1] ** 2
        contrast = 1.0 / (1.0 + up + down)
        for k in range(len(slopes)):
            slopes[k] = 0.0
        total = on_up = on_down = 0.0
        for m in range(len(counts)):
            entries = range(np.uint64(self.row_starts[m]), np.uint64(self.row_starts[m + 1]))
            chance = 0.0
            for i in entries:
                chance += self.entries[i] * theta[self.columns[i]]
            seen = min(max((up + chance) * contrast, _ROUNDING), 1.0 - _ROUNDING)
            hits, misses, shots = counts[m, 0], counts[m, 1], counts[m, 2]
            if hits > _ROUNDING:  # a resampled count may be so small that its inverse overflows
                total -= hits * math.log(seen * shots / hits)
            if misses > _ROUNDING:
                total -= misses * math.log((1.0 - seen) * shots / misses)
            slope = (misses / (1.0 - seen) - hits / seen) * contrast
            on_up += slope * (1.0 - seen)
            on_down -= slope * seen
            for i in entries:
                slopes[self.columns[i]] += slope * self.entries[i]
        level = _dot(slopes, theta)  # a change of the point's length changes nothing
        gradient[-3] = 2.0 * point[-3] * (slopes[0] / math.sqrt(dim) - level) / trace
        gradient[-2], gradient[-1] = 2.0 * point[-2] * on_up, 2.0 * point[-1] * on_down
        write_matrix(slopes, dim, self.matrix)
        for k in range(len(self.kets)):
            for a in range(dim):
                image = -level * self.kets[k, a]
                for b in range(dim):
                    image += self.matrix[a, b] * self.kets[k, b]
                gradient[2 * (k * dim + a)] = 2.0 * image.real / trace
                gradient[2 * (k * dim + a) + 1] = 2.0 * image.imag / trace
        return total

    def write_state(self, point: np.ndarray) -> float:
        """Leave the state's coordinates in `theta`, and return the trace that was divided out."""
        dim, kets = len(self.matrix), self.kets
        trace = _dot(point[:-2], point[:-2])
        for k in range(len(kets)):
            for a in range(dim):
                kets[k, a] = complex(point[2 * (k * dim + a)], point[2 * (k * dim + a) + 1])
        for a in range(dim):
            for b in range(a + 1):
                entry = 0j
                for k in range(len(kets)):
                    entry += kets[k, a] * kets[k, b].conjugate()
                self.matrix[a, b] = entry * (1.0 / trace)
        write_coordinates(self.matrix, dim, self.theta)
        self.theta[0] = 1.0 / math.sqrt(dim)  # which adds the white noise
        return trace


@compiled(inline=False)
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled(inline=False)
def _write_sum(out: np.ndarray, start: np.ndarray, factor: float, step: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = start[i] + factor * step[i]


@compiled
def _write_ascent(
    out: np.ndarray, history: np.ndarray, numbers: np.ndarray, count: int, scale: float
) -> None:
    """Multiply `out` by the inverse curvature that the latest of `count` steps have shown."""
    first = max(count - _MEMORY, 0)
    for step in range(count - 1, first - 1, -1):
        slot = step % _MEMORY
        numbers[1, slot] = _dot(history[0, slot], out) / numbers[0, slot]
        _write_sum(out, out, -numbers[1, slot], history[1, slot])
    _write_sum(out, out, scale - 1.0, out)
    for step in range(first, count):
        slot = step % _MEMORY
        excess = numbers[1, slot] - _dot(history[1, slot], out) / numbers[0, slot]
        _write_sum(out, out, excess, history[0, slot])


@kernel(nogil=True)
def _descend(
    likelihood: Likelihood,
    point: np.ndarray,
    counts: np.ndarray,
    history: np.ndarray,
    numbers: np.ndarray,
    work: np.ndarray,
) -> float:
    gradient, ascent, trial, new_gradient = work[0], work[1], work[2], work[3]
    value = earlier = likelihood.misfit(point, counts, gradient)
    count, scale = 0, 0.1 / math.sqrt(_dot(gradient, gradient) + 1.0)
    for step in range(1, _MOST_STEPS):
        _write_sum(ascent, gradient, 0.0, gradient)
        _write_ascent(ascent, history, numbers, count, scale)
        length = min(1.0, 0.5 * math.sqrt(_dot(point, point) / _dot(ascent, ascent)))
        for _ in range(30):
            _write_sum(trial, point, -length, ascent)
            new_value = likelihood.misfit(trial, counts, new_gradient)
            if new_value < value:
                break
            length *= 0.3
        if not new_value < value:
            break
        _write_sum(gradient, new_gradient, -1.0, gradient)
        curvature = -length * _dot(ascent, gradient)
        if curvature > 0.0:
            slot = count % _MEMORY
            _write_sum(history[0, slot], trial, -1.0, point)
            _write_sum(history[1, slot], gradient, 0.0, gradient)
            numbers[0, slot], scale = curvature, curvature / _dot(gradient, gradient)
            count += 1
        else:
            count, scale = 0, 4.0 * scale
        _write_sum(gradient, new_gradient, 0.0, new_gradient)
        _write_sum(point, trial, 0.0, trial)
        value = new_value
        if step % _WINDOW == 0:
            if earlier - value < _LEAST_GAIN:
                break
            earlier = value
    return value


def fit(effects: sparse.csr_array, points: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Move each of `points` to a best fit of its own counts, or of shared ones; return misfits."""
    size, dim = points.shape[1], math.isqrt(effects.shape[1])
    likelihood = Likelihood(
        effects.indptr.astype(np.int64),
        effects.indices.astype(np.uint32),
        effects.data,
        np.zeros(((size - AMPLITUDES) // (2 * dim), dim), np.complex128),
        np.zeros((dim, dim), np.complex128),
        np.zeros(dim**2),
        np.zeros(dim**2),
    )
    room = np.zeros((2, _MEMORY, size)), np.zeros((2, _MEMORY)), np.zeros((4, size))
    each = counts if counts.ndim == 3 else [counts] * len(points)
    return np.array([_descend(likelihood, point, own, *room) for point, own in zip(points, each)])


def states_at(points: np.ndarray, dim: int) -> np.ndarray:
    """Return the density matrix that each of `points` stands for."""
    kets = points[:, :-AMPLITUDES].copy().view(np.complex128).reshape(len(points), -1, dim)
    states = kets.swapaxes(1, 2) @ kets.conj() + points[:, -3, None, None] ** 2 * np.eye(dim) / dim
    return states / (points[:, :-2] ** 2).sum(axis=1)[:, None, None]
