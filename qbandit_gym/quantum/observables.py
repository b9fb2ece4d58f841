"""Observables: Hermitian matrices, and the outcomes of measuring them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled.random import complex_normals
from qbandit_gym.checks import InputError
from qbandit_gym.quantum.convert import as_array, common_dim
from qbandit_gym.quantum.pauli import parse_label, pauli_matrix
from qbandit_gym.seeds import Salt

EPSILON = float(np.finfo(np.float64).eps)


class Spectrum(NamedTuple):
    """Distinct eigenvalues in rising order, and rows of eigenvectors in the same order."""

    outcomes: np.ndarray
    multiplicities: np.ndarray
    eigenvectors: np.ndarray


def as_observable(value: Any, name: str) -> np.ndarray:
    """Return a user's matrix, Pauli label or Pauli sum as a Hermitian matrix."""
    if isinstance(value, str):
        value = {value: 1}
    if isinstance(value, Mapping):
        value = _pauli_sum(value, name)
    matrix = as_array(value, name)
    if matrix.ndim != 2:
        raise InputError(
            f"{name} is a vector, not a square matrix. One matrix needs a list around it too; "
            "kets are arms of the Projectors ids."
        )
    allowed = 1e-6 * np.abs(_traceless(matrix)).max() + 64 * EPSILON * np.abs(matrix).max()
    if np.abs(matrix - matrix.conj().T).max() > allowed:
        raise InputError(
            f"{name} is not Hermitian: an observable equals its conjugate transpose. "
            "Check the signs of the imaginary parts, or pass (O + O.conj().T) / 2."
        )
    return matrix / 2 + matrix.conj().T / 2


def spectrum_of(observable: np.ndarray) -> Spectrum:
    """Diagonalise an observable, merging eigenvalues that differ only by rounding.

    The threshold is relative to the spread of the eigenvalues, so neither units nor a shift
    change which are merged.

    >>> spectrum_of(np.diag([1.0, -1.0, -1.0, 1.0])).outcomes.tolist()
    [-1.0, 1.0]
    """
    shift = observable.trace().real / len(observable)
    values, vectors = np.linalg.eigh(_traceless(observable))
    spread = values[-1] - values[0]
    apart = np.diff(values) > 1e-9 * spread + 16 * EPSILON * abs(shift)
    starts = np.flatnonzero(np.concatenate([[True], apart]))
    multiplicities = np.diff(starts, append=len(values))
    outcomes = np.add.reduceat(values, starts) / multiplicities + shift
    # Report 1 and 0, not 0.9999999999999998 and 1e-17, where rounding explains the difference.
    noise = 8 * EPSILON * spread
    short = np.array([float(f"{value:.10g}") if abs(value) > noise else 0.0 for value in outcomes])
    outcomes = np.where(np.abs(short - outcomes) <= noise, short, outcomes)
    return Spectrum(outcomes, multiplicities, np.ascontiguousarray(vectors.T, np.complex128))


def random_observables(seed: np.ndarray, count: int, dim: int) -> np.ndarray:
    """Return traceless Gaussian Hermitian matrices, each scaled to operator norm 1."""
    gaussians = complex_normals(seed, Salt.ARMS, count, dim, dim)[0]
    matrices = np.array([_traceless(g + g.conj().T) for g in gaussians])
    return matrices / np.abs(np.linalg.eigvalsh(matrices)).max(axis=1)[:, None, None]


def _traceless(matrix: np.ndarray) -> np.ndarray:
    return matrix - matrix.trace().real / len(matrix) * np.eye(len(matrix))


def _pauli_sum(terms: Mapping[Any, Any], name: str) -> np.ndarray:
    if not terms:
        raise InputError(f"{name} is an empty Pauli sum. Give terms such as {{'ZZ': 1.0}}.")
    strings = [parse_label(label, f"A term of {name}") for label in terms]
    common_dim([2**n_qubits for _, _, n_qubits in strings], f"{name}'s terms")
    total: Any = 0
    for (sign, code, n_qubits), (label, weight) in zip(strings, terms.items()):
        if not isinstance(weight, int | float | complex | np.number):
            raise InputError(f"The weight of {label!r} in {name} must be a number, not {weight!r}.")
        total = total + sign * weight * pauli_matrix(code, n_qubits)
    return total
