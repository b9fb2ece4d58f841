"""Coordinates of Hermitian matrices in the generalised Gell-Mann basis.

The basis is orthonormal, so Tr(AB) is the dot product of the coordinates. It starts with I/√d.
Then for each j = 1, ..., d - 1 come, for each i < j, (|i⟩⟨j| + |j⟩⟨i|)/√2 and
(-i|i⟩⟨j| + i|j⟩⟨i|)/√2, followed by (Σ_{i<j} |i⟩⟨i| - j|j⟩⟨j|)/√(j(j+1)).
For a qubit that is I, X, Y and Z over √2.
"""

import math

import numpy as np

from qbandit_gym._compiled import by_ndim, compiled, kernel

ROOT_TWO = math.sqrt(2)


def _entry_of_projector(operator: np.ndarray, i: int, j: int) -> complex:
    return operator[i] * operator[j].conjugate()


def _entry_of_matrix(operator: np.ndarray, i: int, j: int) -> complex:
    return operator[i, j]


# entry(operator, i, j) reads a matrix, or the projector on a ket without forming it.
entry = by_ndim(vector=_entry_of_projector, matrix=_entry_of_matrix)


@compiled
def write_coordinates(operator: np.ndarray, dim: int, out: np.ndarray) -> None:
    """Write the dim² coordinates of a Hermitian matrix, or of the projector on a ket."""
    trace = entry(operator, 0, 0).real
    for j in range(1, dim):
        for i in range(j):
            below = entry(operator, j, i)
            out[j * j + 2 * i] = ROOT_TWO * below.real
            out[j * j + 2 * i + 1] = ROOT_TWO * below.imag
        diagonal = entry(operator, j, j).real
        out[j * j + 2 * j] = (trace - j * diagonal) * (1.0 / math.sqrt(j * (j + 1)))
        trace += diagonal
    out[0] = trace * (1.0 / math.sqrt(dim))


@compiled
def write_matrix(theta: np.ndarray, dim: int, out: np.ndarray) -> None:
    """Write the Hermitian matrix whose coordinates are `theta`."""
    shared = theta[0] / math.sqrt(dim)
    for j in range(dim - 1, 0, -1):
        for i in range(j):
            below = complex(theta[j * j + 2 * i], theta[j * j + 2 * i + 1]) * (1.0 / ROOT_TWO)
            out[j, i] = below
            out[i, j] = below.conjugate()
        weight = theta[j * j + 2 * j] / math.sqrt(j * (j + 1))
        out[j, j] = shared - j * weight
        shared += weight
    out[0, 0] = shared


@kernel
def _fill_coordinates(operators: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(operators)):
        write_coordinates(operators[k], operators.shape[1], out[k])


_fill_matrix = kernel(write_matrix)


def coordinates(operators: np.ndarray) -> np.ndarray:
    """Return the coordinates of a stack of kets or Hermitian matrices, shape (n, dim²).

    >>> (coordinates(np.array([[[1, 0], [0, -1]]])) / 2**0.5).round(9).tolist()
    [[0.0, 0.0, 0.0, 1.0]]
    """
    out = np.empty((len(operators), operators.shape[1] ** 2))
    _fill_coordinates(np.array(operators, np.complex128, order="C"), out)
    return out


def matrix_from(theta: np.ndarray) -> np.ndarray:
    """Return the Hermitian matrix whose coordinates are `theta`."""
    dim = math.isqrt(len(theta))
    out = np.empty((dim, dim), np.complex128)
    _fill_matrix(np.array(theta, np.float64), dim, out)
    return out
