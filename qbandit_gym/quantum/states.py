"""States: kets of shape (dim,) and density matrices of shape (dim, dim)."""

import math
from typing import Any

import numpy as np

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym._compiled.random import complex_normals
from qbandit_gym.checks import InputError, real_number
from qbandit_gym.quantum.convert import as_array, to_numpy
from qbandit_gym.seeds import Salt

TYPING_ERROR = 7.5e-4  # how far a complex entry moves when both parts are cut to three decimals


def bloch_state(x: float, y: float, z: float) -> np.ndarray:
    """Return the qubit (I + xX + yY + zZ)/2 as a density matrix. It is pure at length 1.

    >>> bloch_state(0, 0, 1).real.tolist()
    [[1.0, 0.0], [0.0, 0.0]]
    """
    x, y, z = real_number("x", x), real_number("y", y), real_number("z", z)
    length = math.hypot(x, y, z)
    if length > 1 + 2 * TYPING_ERROR:
        raise InputError(
            f"The Bloch vector ({x:g}, {y:g}, {z:g}) has length {length:.4g}, above 1. "
            "Divide it by its length for the pure state in that direction."
        )
    x, y, z = np.array([x, y, z]) / max(length, 1.0)
    return np.array([[1 + z, x - 1j * y], [x + 1j * y, 1 - z]]) / 2


def bloch_vector(state: np.ndarray) -> np.ndarray:
    """Return the means of X, Y and Z in a qubit's ket or density matrix."""
    rho = density_matrix(state)
    return np.array([2 * rho[1, 0].real, 2 * rho[1, 0].imag, (rho[0, 0] - rho[1, 1]).real])


def density_matrix(state: np.ndarray) -> np.ndarray:
    """Return the density matrix of a ket or density matrix."""
    return np.outer(state, state.conj()) if state.ndim == 1 else state


def as_state(value: Any, name: str = "state", dim: int | None = None) -> np.ndarray:
    """Return a user's state as a unit ket or as the nearest density matrix."""
    state = as_array(value, name)
    three_reals = (
        state.shape == (3,)
        and isinstance(value, list | tuple | np.ndarray)
        and to_numpy(value).ndim == 1
        and not np.iscomplexobj(to_numpy(value))
    )
    if three_reals and dim in (None, 2):
        raise InputError(
            f"{name} is three real numbers, which is ambiguous: a Bloch vector or a ket of "
            "dimension 3. For a qubit pass its ket or density matrix, which "
            "qbandit_gym.bloch_state(x, y, z) makes; for the ket, set dim=3."
        )
    if dim is not None and len(state) != dim:
        raise InputError(
            f"{name} has dimension {len(state)}, but the problem has dimension {dim}. "
            "Pass a state of that size, or change the arms, dim or n_qubits."
        )
    return _normalised(state, name) if state.ndim == 1 else _nearest_density_matrix(state, name)


def rank_of(state: np.ndarray) -> int:
    """Return the rank of a state, ignoring weight that rounding to three decimals explains."""
    if state.ndim == 1:
        return 1
    return int((np.cumsum(np.linalg.eigvalsh(state)) > _tolerance(len(state))).sum())


def random_kets(seeds: np.ndarray, dim: int, salt: Salt = Salt.STATE) -> np.ndarray:
    """Return a Haar-random ket for each seed."""
    return unit_rows(complex_normals(seeds, salt, dim))


def random_density_matrices(seeds: np.ndarray, dim: int, rank: int) -> np.ndarray:
    """Return GG†/Tr for each seed, G Gaussian of shape (dim, rank): the induced measure."""
    factors = random_kets(seeds, dim * rank).reshape(-1, dim, rank)
    if dim > 8:
        return factors @ factors.conj().swapaxes(1, 2)
    out = np.empty((len(seeds), dim, dim), np.complex128)
    _times_own_adjoint(factors, out)  # a BLAS call for each would cost more than the product
    return out


def unit_rows(kets: np.ndarray) -> np.ndarray:
    """Normalise the rows of a complex matrix in place, and return it."""
    _normalise_rows(kets.view(np.float64))
    return kets


@compiled
def normalise(vector: np.ndarray) -> None:
    """Scale a real vector, which must not be zero, to length 1."""
    square = 0.0
    for i in range(len(vector)):
        square += vector[i] * vector[i]
    scale = 1.0 / math.sqrt(square)
    for i in range(len(vector)):
        vector[i] *= scale


@kernel
def _normalise_rows(rows: np.ndarray) -> None:
    for row in range(len(rows)):
        normalise(rows[row])


@kernel
def _times_own_adjoint(factors: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(factors)):
        for i in range(factors.shape[1]):
            for j in range(factors.shape[1]):
                entry = 0j
                for k in range(factors.shape[2]):
                    entry += factors[run, i, k] * factors[run, j, k].conjugate()
                out[run, i, j] = entry


def _normalised(ket: np.ndarray, name: str) -> np.ndarray:
    parts = ket.view(np.float64)
    largest = np.abs(parts).max()
    if largest == 0:
        raise InputError(f"{name} is the zero vector, which is no state. Give a non-zero ket.")
    parts /= largest  # so that the squares neither overflow nor vanish
    return ket / np.linalg.norm(ket)


def _tolerance(dim: int) -> float:
    return min(TYPING_ERROR * dim, 0.05)


def _nearest_density_matrix(matrix: np.ndarray, name: str) -> np.ndarray:
    dim = len(matrix)
    if np.abs(matrix - matrix.conj().T).max() > 2 * TYPING_ERROR / math.sqrt(max(1, dim / 32)):
        raise InputError(
            f"{name} is not Hermitian: a density matrix equals its conjugate transpose. "
            "Check the signs of the imaginary parts."
        )
    matrix = (matrix + matrix.conj().T) / 2
    trace = matrix.trace().real
    if abs(trace - 1) > _tolerance(dim):
        raise InputError(f"{name} has trace {trace:.4g}, not 1. Divide it by its trace.")
    if abs(trace - 1) < 1e-12 and _is_positive(matrix):
        return matrix
    weights, vectors = np.linalg.eigh(matrix)
    if weights[0] < -_tolerance(dim):
        raise InputError(
            f"{name} has the negative eigenvalue {weights[0]:.4g}. "
            "A density matrix must be positive semidefinite."
        )
    # The nearest point of the simplex: lower all weights alike, and cut them off at zero.
    level = ((np.cumsum(weights[::-1]) - 1) / np.arange(1, dim + 1)).max()
    return (vectors * np.maximum(weights - level, 0)) @ vectors.conj().T


def _is_positive(matrix: np.ndarray) -> bool:
    try:
        np.linalg.cholesky(matrix + 1e-13 * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True
