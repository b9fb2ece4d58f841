"""Turn users' objects into arrays, without importing the libraries they come from."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError

MAX_KET_DIM = 2**24
MAX_MATRIX_DIM = 2**12
EPSILON, SINGLE = 2.0**-52, 2.0**-23
_EPSILONS = {"float32": SINGLE, "complex64": SINGLE, "float16": 2.0**-10, "bfloat16": 2.0**-7}

# Their matrices depend on an order of qubits that only the user knows.
_WAYS_TO_A_MATRIX = {
    "cirq": "cirq.PauliSum.wrap(op).matrix(qubits), or cirq.unitary(op)",
    "openfermion": "openfermion.get_sparse_operator(op, n_qubits)",
    "pennylane": "qml.matrix(op, wire_order=wires)",
    "stim": "op.to_unitary_matrix(endian='big')",
}
_QISKIT_NON_ARRAYS = {
    "QuantumCircuit": "holds no array. Convert it to a Statevector, DensityMatrix or Operator.",
    "StabilizerState": "holds no array. Pass Statevector(state.clifford.to_circuit()).",
    "QuantumChannel": "is a channel. Pass a state or an observable, or .data for its own matrix.",
}


def library_of(value: Any) -> str:
    """Return the package that defines the class of `value`."""
    return str(type(value).__module__).partition(".")[0]  # it is None for Qiskit's shared gates


def to_numpy(value: Any) -> np.ndarray:
    """Like `np.asarray`, also for PyTorch tensors in any condition, and lists of them."""
    try:
        return np.asarray(value)
    except (RuntimeError, TypeError):
        if isinstance(value, list | tuple):
            return np.asarray([to_numpy(item) for item in value])
        if not hasattr(value, "resolve_conj"):
            raise
        dense = value.to_dense()
        return (dense.float() if "bfloat" in str(dense.dtype) else dense).numpy(force=True)


def refuse_foreign(value: Any, name: str) -> None:
    """Refuse an object of a quantum library that would be misread, naming its way to an array."""
    kind, library = type(value).__name__, library_of(value)
    if library in _WAYS_TO_A_MATRIX and not isinstance(value, np.ndarray):
        raise InputError(
            f"{name} is a {kind} from {library}. Pass arrays: {_WAYS_TO_A_MATRIX[library]} "
            "gives an operator's matrix, which is an arm of the Observables ids."
        )
    for base in type(value).__mro__:
        if base.__name__ in _QISKIT_NON_ARRAYS:
            raise InputError(f"{name} is a {kind}, which {_QISKIT_NON_ARRAYS[base.__name__]}")


def as_array(value: Any, name: str) -> np.ndarray:
    """Return a fresh complex vector or square matrix. Single rows and columns become vectors."""
    refuse_foreign(value, name)
    _check_size(value, name)
    if library_of(value) == "qutip" and hasattr(value, "full"):
        value = _from_qutip(value, name)
    elif hasattr(value, "toarray"):
        value = value.toarray()
    elif type(value).__name__ == "SparseObservable":
        from qiskit.quantum_info import SparsePauliOp

        value = SparsePauliOp.from_sparse_observable(value)
    try:
        if isinstance(value, str | bytes | Mapping) or value is None:
            raise TypeError
        array = to_numpy(value)
        if array.dtype.kind == "U":
            array = np.char.replace(np.char.replace(array, " ", ""), "i", "j")
        array = np.array(array, dtype=np.complex128, order="C")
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


def precision_of(value: Any) -> float:
    """Return the machine epsilon of the coarsest type of number in `value`."""
    if isinstance(value, list | tuple):
        return max(map(precision_of, value), default=EPSILON)
    return _EPSILONS.get(str(getattr(value, "dtype", "")).removeprefix("torch."), EPSILON)


def as_list(value: Any, name: str) -> list[Any]:
    """Return the items of a list of states or arms, refusing a single one given in its place."""
    refuse_foreign(value, name)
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
