"""Observables: Hermitian matrices, and the outcomes of measuring them."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled.random import complex_normals
from qbandit_gym.checks import InputError
from qbandit_gym.quantum.convert import (
    EPSILON,
    SINGLE,
    as_array,
    common_dim,
    precision_of,
    to_numpy,
)
from qbandit_gym.quantum.pauli import parse_label, pauli_matrix
from qbandit_gym.seeds import Salt

_LARGEST = 1e140  # so that the square of a run's regret is still a float64


class Spectrum(NamedTuple):
    """Distinct eigenvalues in rising order, and rows of eigenvectors in the same order."""

    outcomes: np.ndarray
    multiplicities: np.ndarray
    eigenvectors: np.ndarray


def is_term(value: Any) -> bool:
    """Tell whether `value` is a Pauli label and its weight, in either order."""
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return is_pair and sum(isinstance(x, str) and _is_label(x) for x in value) == 1


def as_observable(value: Any, name: str, dim: int | None = None) -> tuple[np.ndarray, float]:
    """Return a user's matrix, Pauli label or Pauli sum as a Hermitian matrix, and its precision."""
    if isinstance(value, str):
        value = {value: 1}
    terms = [value] if is_term(value) else value
    if isinstance(value, Mapping):
        value, terms = _pauli_sum(list(value.items()), name, dim), list(value.values())
    elif isinstance(terms, list | tuple) and all(map(is_term, terms)):
        value = _pauli_sum([t if isinstance(t[0], str) else t[::-1] for t in terms], name, dim)
    matrix = as_array(value, name)
    if matrix.ndim != 2:
        raise InputError(
            f"{name} is a vector, not a square matrix. One matrix needs a list around it too; "
            "kets are arms of the Projectors ids."
        )
    size = np.abs(matrix).max()
    if size > _LARGEST or 0 < size < 1 / _LARGEST:
        raise InputError(
            f"{name} has entries of size {size:.3g}, outside the limits of {1 / _LARGEST:g} and "
            f"{_LARGEST:g} within which regret and its error can be computed. Use other units."
        )
    precision = max(precision_of(terms), SINGLE if _was_single(matrix) else 0)
    allowed = max(1e-6, 4 * _blur(precision)) * np.abs(_traceless(matrix)).max()
    if (
        np.abs(matrix - matrix.conj().T).max()
        > allowed + max(64 * EPSILON, _blur(precision) / 2) * size
    ):
        raise InputError(
            f"{name} is not Hermitian: an observable equals its conjugate transpose. "
            "Check the signs of the imaginary parts, or pass (O + O.conj().T) / 2."
        )
    return matrix / 2 + matrix.conj().T / 2, precision


def sharpened(observable: np.ndarray, precision: float, name: str) -> np.ndarray:
    """Return the observable with the eigenvalues that a coarse `precision` split made equal."""
    is_whole = (observable == observable.round()).all() and abs(observable).max() < 2 / precision
    if precision <= EPSILON or is_whole:
        return observable
    values, vectors = np.linalg.eigh(observable)
    noise = _blur(precision) * np.ptp(values) + _blur(precision) / 2 * abs(values.mean())
    meant = np.repeat(*_merged(values, noise))
    if np.abs(meant - values).max() > 4 * noise:
        raise InputError(
            f"{name} has eigenvalues too close for its type of number to tell which are equal. "
            "Compute it in float64 or complex128."
        )
    meant = _shortened(meant, noise / 2, digits=4 if precision == SINGLE else 2)
    change = (vectors * (meant - values)) @ vectors.conj().T
    return observable + (change + change.conj().T) / 2


def check_resolved(matrices: np.ndarray, rewards: np.ndarray) -> None:
    """Refuse observables whose differences are lost in rounding. A row of `rewards` rises."""
    size, span = np.abs(rewards).max(), np.ptp(rewards)
    is_constant = (matrices == matrices[0, 0, 0] * np.eye(matrices.shape[1])).all()
    if span < 1e-12 * size and len(matrices) > 1 and (not is_constant or size > 2**53):
        raise InputError(
            f"All rewards lie near {rewards[0, 0]:.3g}, and float64 cannot tell them apart there. "
            "Subtract that multiple of the identity from every observable: regret stays the same."
        )
    order = np.argsort(-rewards[:, -1])
    for first, second in itertools.pairwise(order):
        joint = np.ptp(rewards[[first, second]])
        # Below the leading arm, tiny observables are what rounding leaves of zero, as of cos(π/2).
        residue = max(16 * EPSILON * abs(rewards[first, -1]), 0 if first == order[0] else 1e-3)
        if residue < joint < 1e-9 * span:
            raise InputError(
                f"The rewards of observables[{first}] and observables[{second}] span {joint:.3g} "
                f"and those of all arms {span:.3g}, so their gap would be lost in rounding. "
                "Leave out the arms that are far larger or far below."
            )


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
    means, multiplicities = _merged(values, 1e-9 * spread + 16 * EPSILON * abs(shift))
    outcomes = _shortened(means + shift, 8 * EPSILON * spread, digits=10)
    return Spectrum(outcomes, multiplicities, np.ascontiguousarray(vectors.T, np.complex128))


def random_observables(seed: np.ndarray, count: int, dim: int) -> np.ndarray:
    """Return traceless Gaussian Hermitian matrices, each scaled to operator norm 1."""
    gaussians = complex_normals(seed, Salt.ARMS, count, dim, dim)[0]
    matrices = np.array([_traceless(g + g.conj().T) for g in gaussians])
    return matrices / np.abs(np.linalg.eigvalsh(matrices)).max(axis=1)[:, None, None]


def _traceless(matrix: np.ndarray) -> np.ndarray:
    return matrix - matrix.trace().real / len(matrix) * np.eye(len(matrix))


def _merged(values: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the size of each run of rising values no further than `noise` apart."""
    starts = np.flatnonzero(np.concatenate([[True], np.diff(values) > noise]))
    sizes = np.diff(starts, append=len(values))
    return np.add.reduceat(values, starts) / sizes, sizes


def _shortened(values: np.ndarray, noise: float, digits: int) -> np.ndarray:
    """Report 1 and 0, not 0.9999999999999998 and 1e-17, where `noise` explains the difference."""
    short = np.array([float(f"{x:.{digits}g}") if abs(x) > noise else 0.0 for x in values])
    return np.where(np.abs(short - values) <= noise, short, values)


def _blur(precision: float) -> float:
    """Return the relative error of a few matrix products. Half precision sums in single."""
    return max(precision, 8 * min(precision, SINGLE))


def _was_single(matrix: np.ndarray) -> bool:
    """Tell by its digits whether a matrix came from complex64, as through a list or a `Qobj`."""
    fractions = np.frexp(np.triu(matrix - matrix.round(), 1).view(np.float64))[0]
    digits = np.frexp(matrix.view(np.float64))[0]
    return bool((fractions * 2**16 % 1).any() and not (digits * 2**24 % 1).any())


def _is_label(text: str) -> bool:
    return text.strip(" +-−")[:1].upper() in "IXYZ"


def _pauli_sum(terms: list[Any], name: str, dim: int | None) -> np.ndarray:
    if not terms:
        raise InputError(f"{name} is an empty Pauli sum. Give terms such as {{'ZZ': 1.0}}.")
    strings = [parse_label(label, f"A term of {name}", dim) for label, _ in terms]
    common_dim([2**n_qubits for _, _, n_qubits in strings], f"{name}'s terms")
    total: Any = 0
    for (sign, code, n_qubits), (label, weight) in zip(strings, terms):
        number = to_numpy(weight)
        if number.ndim or number.dtype.kind not in "biufc":
            raise InputError(f"The weight of {label!r} in {name} must be a number, not {weight!r}.")
        total = total + sign * complex(number) * pauli_matrix(code, n_qubits)
    return total
