"""Pauli strings as bit masks. The leftmost letter is the highest bit, as in `np.kron`.

The string with masks x and z maps |i⟩ to i^popcount(x & z) · (-1)^popcount(z & i) |i ^ x⟩.
Its code reads the letters as base-4 digits, with I < X < Y < Z.
"""

import re
from typing import Any

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym.checks import InputError
from qbandit_gym.quantum.convert import MAX_KET_DIM, MAX_MATRIX_DIM, library_of, refuse_foreign

LETTERS = "IXYZ"
MAX_QUBITS = MAX_KET_DIM.bit_length() - 1
_DIGITS = str.maketrans(LETTERS, "0123")
_INDEXED = re.compile(r"([IXYZ])[_(]?(\d+)\)?[*@]?", re.IGNORECASE)  # X0, X_0 or X(0)


def parse_label(
    label: Any, name: str, dim: int | None = None, limit: int = MAX_QUBITS
) -> tuple[int, int, int]:
    """Return the sign, the code and the number of qubits of a label or a Qiskit `Pauli`.

    Indexed letters need `dim`, and count from the left.

    >>> parse_label("-xz", "label"), parse_label("Z1", "label", dim=8)
    ((-1, 7, 2), (1, 12, 3))
    """
    is_qiskit = library_of(label) == "qiskit" and hasattr(label, "to_label")
    text = label.to_label() if is_qiskit else label
    if not isinstance(text, str):
        refuse_foreign(label, name)
        raise InputError(
            f"{name} is a {type(label).__name__}, not a Pauli label such as 'XZ'. "
            "Matrices and sums are arms of the Observables ids."
        )
    text = "".join(text.split()).replace("−", "-")
    letters = text[1:] if text.startswith(("+", "-")) else text
    if not _INDEXED.sub("", letters) and (letters or dim):
        letters = _spelled_out(letters, name, dim)
    if letters.startswith("i") and letters[1:].isupper():
        raise InputError(
            f"{name} is {text!r}, whose phase i makes it not Hermitian. "
            "Drop the phase, or write a capital I for the identity."
        )
    if not letters or letters.strip("IXYZixyz"):
        raise InputError(
            f"{name} is {text!r}, not a Pauli label. Use the letters I, X, Y and Z, "
            "after a sign if you like. A sum is a dict, such as {'ZZ': 1, 'XI': 0.5}."
        )
    if len(letters) > limit:
        raise InputError(f"{name} acts on {len(letters)} qubits, past the limit of {limit}.")
    return -1 if text[:1] == "-" else 1, int(letters.upper().translate(_DIGITS), 4), len(letters)


def _spelled_out(indexed: str, name: str, dim: int | None) -> str:
    if dim is None or dim & (dim - 1):
        raise InputError(f"{name} is {indexed!r}, which numbers its qubits. Give n_qubits= too.")
    found, n_qubits = _INDEXED.findall(indexed.upper()), dim.bit_length() - 1
    letters = {int(index): letter for letter, index in found}
    if len(letters) < len(found) or max(letters, default=0) >= n_qubits:
        raise InputError(
            f"{name} is {indexed!r}. Name each qubit at most once, by a number from 0 (the "
            f"leftmost factor) to {n_qubits - 1}."
        )
    return "".join(letters.get(qubit, "I") for qubit in range(n_qubits))


def label_of(code: int, n_qubits: int) -> str:
    """Return the letters of a code."""
    return "".join(LETTERS[code >> 2 * qubit & 3] for qubit in reversed(range(n_qubits)))


@compiled
def masks_of(codes: Any) -> tuple[Any, Any]:
    """Return the x and z masks of a code or an array of codes."""
    return _even_bits(codes ^ codes >> 1), _even_bits(codes >> 1)


def pauli_matrix(code: int, n_qubits: int) -> np.ndarray:
    """Return the matrix of a code."""
    dim = 2**n_qubits
    if dim > MAX_MATRIX_DIM:
        raise InputError(
            f"A matrix on {n_qubits} qubits is past the limit of dimension {MAX_MATRIX_DIM:,}. "
            "The Pauli ids take longer labels and never form their matrices."
        )
    x, z = masks_of(int(code))
    columns = np.arange(dim)
    matrix = np.zeros((dim, dim), np.complex128)
    signs = np.where(np.bitwise_count(columns & z) & 1, -1, 1)
    matrix[columns ^ x, columns] = 1j ** ((x & z).bit_count() % 4) * signs
    return matrix


@compiled
def _even_bits(word: Any) -> Any:
    """Gather bits 0, 2, 4, ... into bits 0, 1, 2, ..."""
    word = word & 0x5555555555555555
    word = (word | word >> 1) & 0x3333333333333333
    word = (word | word >> 2) & 0x0F0F0F0F0F0F0F0F
    word = (word | word >> 4) & 0x00FF00FF00FF00FF
    word = (word | word >> 8) & 0x0000FFFF0000FFFF
    return (word | word >> 16) & 0xFFFFFFFF
