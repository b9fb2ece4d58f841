"""The top eigenvector of a Hermitian matrix."""

import math

import numpy as np

from qbandit_gym._compiled import Size, by_size, compiled, kernel


def _of_qubit(matrix: np.ndarray, dim: Size, out: np.ndarray) -> float:
    z = 0.5 * (matrix[0, 0].real - matrix[1, 1].real)
    below = matrix[1, 0]
    length = math.sqrt(z * z + below.real**2 + below.imag**2)
    if length == 0.0:
        out[0], out[1] = 1.0, 0.0
    else:  # of the two formulas for the eigenvector, take the one that cancels no digits
        large = length + abs(z)
        scale = 1.0 / math.sqrt(2.0 * length * large)
        if z >= 0.0:
            out[0], out[1] = large * scale, below * scale
        else:
            out[0], out[1] = below.conjugate() * scale, large * scale
    return matrix[1, 1].real + z + length


def _of_any(matrix: np.ndarray, dim: Size, out: np.ndarray) -> float:
    return _by_lapack(matrix, out)


@compiled(inline=False, allocates=True)
def _by_lapack(matrix: np.ndarray, out: np.ndarray) -> float:
    values, vectors = np.linalg.eigh(matrix)
    for i in range(len(values)):
        out[i] = vectors[i, -1]
    return values[-1]


# write_top_eigenvector(matrix, fixed_if(dim, 2), out) returns the eigenvalue.
write_top_eigenvector = by_size(position=1, fixed=_of_qubit, free=_of_any)


@kernel
def _fill_for_qubits(matrices: np.ndarray, values: np.ndarray, kets: np.ndarray) -> None:
    for i in range(len(matrices)):
        values[i] = write_top_eigenvector(matrices[i], (None, None), kets[i])


def top_eigenpairs(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalue and its unit eigenvector for each of a stack of matrices."""
    if matrices.shape[1] > 2:
        values, vectors = np.linalg.eigh(matrices)
        return values[:, -1].copy(), vectors[:, :, -1].copy()
    values, kets = np.empty(len(matrices)), np.empty((len(matrices), 2), np.complex128)
    _fill_for_qubits(matrices, values, kets)  # twenty times as fast as a LAPACK call for each
    return values, kets


def top_eigenvector(matrix: np.ndarray) -> np.ndarray:
    """Return the unit eigenvector with the largest eigenvalue."""
    return top_eigenpairs(matrix[None])[1][0]
