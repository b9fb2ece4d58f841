"""Turn users' objects into arrays, without importing the libraries they come from."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError

MAX_KET_DIM = 2**24
MAX_MATRIX_DIM = 2**12


def library_of(value: Any) -> str:
    """Return the package that defines the class of `value`."""
    return type(value).__module__.partition(".")[0]


def as_array(value: Any, name: str) -> np.ndarray:
    """Return a fresh complex vector or square matrix. Single rows and columns become vectors."""
    _check_size(value, name)
    if library_of(value) == "qutip" and hasattr(value, "full"):
        value = _from_qutip(value, name)
    elif hasattr(value, "toarray"):
        value = value.toarray()
    elif type(value).__name__ in ("QuantumCircuit", "StabilizerState", "SparseObservable"):
        raise InputError(
            f"{name} is a {type(value).__name__}, which holds no array. Convert it to a "
            "Statevector, DensityMatrix, Operator or SparsePauliOp first."
        )
    try:
        if isinstance(value, str | bytes | Mapping) or value is None:
            raise TypeError
        array = np.array(np.asarray(value), dtype=np.complex128, order="C")
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is not a vector or matrix of numbers with rows of equal length: "
            f"got {' '.join(repr(value).split())[:80]}."
        ) from None
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim not in (1, 2) or len(set(array.shape)) != 1 or len(array) < 2:
        raise InputError(
            f"{name} has shape {array.shape}. Pass a vector or a square matrix, "
            "of dimension 2 or more."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Every entry must be finite.")
    return array


def as_list(value: Any, name: str) -> list[Any]:
    """Return the items of a list of states or arms, refusing a single one given in its place."""
    is_array = hasattr(value, "ndim") and not hasattr(value, "toarray")
    if is_array and value.ndim == 2 and value.shape[0] == value.shape[1]:
        raise InputError(
            f"{name} is a bare square array, which could be kets in rows, kets in columns or "
            "one matrix. Pass list(array), list(array.T) or [array]."
        )
    # One QuTiP or Qiskit operator iterates by row, qubit or term, which would make wrong arms.
    is_operator = library_of(value) in ("qutip", "qiskit") and type(value).__name__ != "PauliList"
    is_single = isinstance(value, str | bytes | Mapping) or hasattr(value, "toarray")
    if is_operator or is_single or not np.iterable(value):
        raise InputError(
            f"{name} must be a list, not one {type(value).__name__}. Write {name}=[...]."
        )
    if isinstance(value, set | frozenset):
        raise InputError(f"{name} is a set, whose order changes between runs. Pass a list.")
    items = list(value)
    if not items:
        raise InputError(f"{name} is empty. Give at least one entry, or leave the option out.")
    if _is_density_matrix(items):
        raise InputError(
            f"{name} could be one density matrix, or kets in its rows. Write {name}=[matrix] for "
            "the first, or scale the kets to length 1 for the second."
        )
    return items


def _is_density_matrix(rows: list[Any]) -> bool:
    """Tell whether nested lists are Hermitian with trace 1, and not all unit kets."""
    is_square = all(isinstance(row, list | tuple) and len(row) == len(rows) for row in rows)
    if not is_square or not all(isinstance(x, numbers.Number) for row in rows for x in row):
        return False
    matrix = np.array(rows, complex)
    is_state = np.allclose(matrix, matrix.conj().T, atol=0.002) and abs(matrix.trace() - 1) < 0.05
    return is_state and not np.allclose(np.linalg.norm(matrix, axis=1), 1, atol=0.05)


def common_dim(dims: list[int], name: str) -> int:
    """Return the dimension that all items of the list `name` share."""
    for position, dim in enumerate(dims):
        if dim != dims[0]:
            raise InputError(
                f"{name}[{position}] has dimension {dim}, but {name}[0] has dimension {dims[0]}. "
                "All must have the same size."
            )
    return dims[0]


def _from_qutip(value: Any, name: str) -> np.ndarray:
    if value.type not in ("ket", "bra", "oper"):
        raise InputError(
            f"{name} is a QuTiP object of type {value.type!r}. Pass a ket or an operator."
        )
    return (value.dag() if value.type == "bra" else value).full()


def _check_size(value: Any, name: str) -> None:
    """Refuse sparse or symbolic objects whose dense form would be too large, before making it."""
    shape = getattr(value, "shape", ())
    if library_of(value) == "qiskit" and getattr(value, "num_qubits", None):
        shape = (2**value.num_qubits,) * (1 if type(value).__name__ == "Statevector" else 2)
    if math.prod(shape) > MAX_KET_DIM:
        raise InputError(
            f"{name} has shape {tuple(shape)}, past the limit of {MAX_KET_DIM:,} for kets and "
            f"{MAX_MATRIX_DIM:,} for matrices. Use a smaller system, a ket or Pauli labels."
        )
