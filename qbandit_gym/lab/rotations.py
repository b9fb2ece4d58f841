"""Circuits that turn an eigenbasis into the computational one. Qubit 0 is the lowest bit."""

import itertools
import math

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import UGate
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit.synthesis import OneQubitEulerDecomposer

# The weight of what is treated as rounding. A float32 action is off by about 1e-15.
_NEGLIGIBLE = 1e-13


def letters_to_z(rotation: QuantumCircuit, letters: dict[int, str]) -> None:
    """Append the gates that turn each qubit's Pauli letter into Z."""
    for qubit, letter in letters.items():
        if letter == "Y":
            rotation.sdg(qubit)
        if letter in "XY":
            rotation.h(qubit)


def axis_of(matrix: np.ndarray, qubit: int) -> np.ndarray | None:
    """Return the Bloch axis along which a matrix acts most on a qubit; None if it does not."""
    blocks = matrix.reshape((-1, 2, 1 << qubit, len(matrix) >> qubit + 1, 2, 1 << qubit))
    (a, b), (c, d) = np.moveaxis(blocks, (1, 4), (0, 1)).reshape(2, 2, -1)
    parts = np.array([b + c, 1j * (b - c), a - d])
    weights, axes = np.linalg.eigh((parts @ parts.conj().T).real)
    axis = axes[:, -1] * np.sign(axes[np.abs(axes[:, -1]).argmax(), -1])
    return axis if weights[-1] > _NEGLIGIBLE * len(matrix) else None


def local_rotation(axes: list[np.ndarray]) -> QuantumCircuit:
    """Turn each qubit's axis to Z, with at most one gate."""
    rotation = QuantumCircuit(len(axes))
    for qubit, (x, y, z) in enumerate(axes):
        if x**2 + y**2 > _NEGLIGIBLE:
            rotation.u(-math.atan2(math.hypot(x, y), z), 0, -math.atan2(y, x), qubit)
    return rotation


def clifford_rotation(matrix: np.ndarray) -> QuantumCircuit | None:
    """Turn the Pauli terms of a matrix into strings of I and Z, if they commute."""
    terms = SparsePauliOp.from_operator(matrix, atol=math.sqrt(_NEGLIGIBLE), rtol=0).paulis
    if len(terms) > len(matrix):
        return None
    rotation, unfinished = QuantumCircuit(terms.num_qubits), np.ones(terms.num_qubits, bool)
    while (flips := terms.x[:, unfinished].any(axis=1)).any():
        codes = (terms.x + 2 * terms.z) * unfinished
        n_letters = np.sum([(codes == code).any(axis=0) for code in (1, 2, 3)], axis=0)
        if (n_letters == 1).any():  # a qubit with one letter needs no two-qubit gate
            row = codes.max(axis=0) * (np.arange(len(unfinished)) == (n_letters == 1).argmax())
        else:  # fold the shortest term onto one qubit, where all others then have I or Z
            row = codes[flips][np.count_nonzero(codes[flips], axis=1).argmin()]
        letters = {int(qubit): "IXZY"[row[qubit]] for qubit in np.flatnonzero(row)}
        step, qubits = rotation.copy_empty_like(), list(letters)
        letters_to_z(step, letters)
        for control, target in itertools.pairwise(qubits):
            step.cx(control, target)
        terms, unfinished[qubits[-1]] = terms.evolve(step, frame="s"), False
        rotation.compose(step, inplace=True)
    return None if terms.x.any() else rotation


def ket_rotation(ket: np.ndarray) -> QuantumCircuit:
    """Take a ket to |0…0⟩, clearing one qubit at a time with as few controls as it needs.

    Qiskit's `StatePreparation` and `UCGate` are wrong for some nearly sparse kets.
    """
    left = list(range(len(ket).bit_length() - 1))
    rotation = QuantumCircuit(len(left))
    while left:
        order = min((_target_and_controls(ket, qubit) for qubit in range(len(left))), key=len)
        gates = np.linalg.svd(_slices(ket, order), full_matrices=len(order) == len(left))[0]
        _multiplex(step := QuantumCircuit(len(order)), _adjoint(gates))
        rotation.compose(step, [left[qubit] for qubit in order], inplace=True)
        ket = Statevector(ket).evolve(step, order).data.reshape(-1, 2, 1 << order[0])[:, 0].ravel()
        del left[order[0]]
    return rotation


def dense_rotation(eigenvectors: np.ndarray, attempt: int | None) -> QuantumCircuit:
    """Undo any unitary: as one gate, or as basic gates in another frame for each `attempt`."""
    n_qubits = len(eigenvectors).bit_length() - 1
    rotation = QuantumCircuit(n_qubits)
    if attempt:  # synthesis fails on nearly special matrices, and this makes them ordinary
        rng = np.random.default_rng(attempt)
        rotation = local_rotation(list(rng.normal(size=(n_qubits, 3))))
        turned = [Statevector(vector).evolve(rotation).data for vector in eigenvectors.T]
        eigenvectors = np.transpose(turned) * np.exp(2j * np.pi * rng.random(len(turned)))
    rotation.unitary(eigenvectors.conj().T, range(n_qubits))
    if attempt is None:
        return rotation
    return transpile(rotation, basis_gates=["u", "cx"], optimization_level=0)


def _multiplex(circuit: QuantumCircuit, gates: np.ndarray) -> np.ndarray:
    """Apply gates[k] to qubit 0 where the next qubits hold k, each up to a diagonal after it.

    Returns the gates as applied. The method is that of Bergholm et al., PRA 71, 052330 (2005).
    """
    if len(gates) == 1:
        if abs(gates[0, 0, 1]) ** 2 < _NEGLIGIBLE:
            return np.eye(2)[None]
        circuit.append(gate := UGate(*OneQubitEulerDecomposer("U").angles(gates[0])), [0])
        return gate.to_matrix()[None]
    off, on = np.split(gates, 2)
    # Phases make on·off† a reflection uZu†, so that off = u·v and on = u·Z·v.
    ratio = on @ _adjoint(off)
    ratio[:, 0] *= np.exp(-1j * np.angle(ratio[:, 0, :1]))
    ratio[:, 1] /= -np.linalg.det(ratio)[:, None]
    first = _multiplex(circuit, _adjoint(np.linalg.eigh(-ratio)[1]) @ off)
    circuit.cz(len(off).bit_length(), 0)
    second = _multiplex(circuit, off @ _adjoint(first))
    return np.concatenate([second @ first, second * [1, -1] @ first])


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(1, 2)


def _slices(ket: np.ndarray, order: list[int]) -> np.ndarray:
    """Return amplitudes by the value of the controls `order[1:]`, the target, and the rest."""
    tensor = ket.reshape((2,) * (len(ket).bit_length() - 1)).T
    moved = np.moveaxis(tensor, order[::-1], range(len(order)))
    return moved.reshape(1 << len(order) - 1, 2, -1)


def _target_and_controls(ket: np.ndarray, target: int) -> list[int]:
    """Return `target`, then qubits whose values alone settle its state."""
    order = [target, *(qubit for qubit in range(len(ket).bit_length() - 1) if qubit != target)]
    for control in order[1:]:
        fewer = [qubit for qubit in order if qubit != control]
        if (np.linalg.svd(_slices(ket, fewer), compute_uv=False)[:, 1] ** 2).sum() < _NEGLIGIBLE:
            order = fewer
    return order
