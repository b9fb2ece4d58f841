"""Qiskit circuits that turn an observable into a reading of bits.

All zeros always reads as the top outcome, so on one qubit a device's readout errors are the
problem's. Qubits that do not matter are left unread, so that their errors do not count.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from qiskit import QiskitError, QuantumCircuit
from qiskit.quantum_info import Statevector

from qbandit_gym.lab import rotations
from qbandit_gym.lab.backend import Observable
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.pauli import PauliArms

_MAX_STABILISER_QUBITS = 10  # looking for a ket's stabilisers takes its whole matrix


class Readout(NamedTuple):
    """Apply `rotation`, measure `qubits` (lowest bit first), and pass the integers to `rewards`."""

    rotation: QuantumCircuit
    qubits: list[int]
    rewards: Callable[[np.ndarray], np.ndarray]


def readout_of(observable: Observable, n_qubits: int, basic_gates: bool = True) -> Readout:
    """Return the cheapest exact readout found. Without `basic_gates` it may hold a `unitary`."""
    arms, action = observable.arms, observable.action
    if isinstance(arms, PauliArms):
        return _pauli_readout(observable.setting or arms.label(action), QuantumCircuit(n_qubits))
    if isinstance(arms, FiniteArms) and not arms.are_projectors:
        # With outcomes' indices as its eigenvalues, it has the same structure and no close ones.
        vectors = arms.spectra.eigenvectors[action]
        matrix = (vectors.T * arms.spectra.outcome_of[action]) @ vectors.conj()
        axes = [rotations.axis_of(matrix, qubit) for qubit in range(n_qubits)]
        support = [qubit for qubit, axis in enumerate(axes) if axis is not None] or [0]
        kept = np.flatnonzero(np.arange(arms.dim) & ~sum(1 << qubit for qubit in support) == 0)
        matrix = matrix[np.ix_(kept, kept)]
        used_axes = [axis for axis in axes if axis is not None] or [np.array([0, 0, 1])]
        rotation, indices = _first_exact(_for_matrix(matrix, used_axes, basic_gates), matrix.dot)
    else:
        ket, support = observable.ket, list(range(n_qubits))
        rotation, indices = _first_exact(_for_ket(ket), lambda vector: ket * np.vdot(ket, vector))
    top, readings = int(indices.argmax()), np.arange(len(indices))
    for bit in range(len(support)):
        if top >> bit & 1:
            rotation.x(bit)
    rewards = observable.outcomes[indices[readings ^ top]]
    idle = [bit for bit in range(len(support)) if (rewards == rewards[readings ^ 1 << bit]).all()]
    idle = idle[: len(support) - 1]  # a sampler needs a bit, even if the reward is certain
    return Readout(
        QuantumCircuit(n_qubits).compose(rotation, support),
        [qubit for bit, qubit in enumerate(support) if bit not in idle],
        rewards[readings & sum(1 << bit for bit in idle) == 0].take,
    )


def _pauli_readout(label: str, rotation: QuantumCircuit) -> Readout:
    backwards = label.removeprefix("-")[::-1]  # qubit 0 is the rightmost letter
    letters = {qubit: letter for qubit, letter in enumerate(backwards) if letter != "I"}
    rotations.letters_to_z(rotation, letters)
    if label.startswith("-"):
        rotation.x(min(letters))
    return Readout(rotation, list(letters), lambda bits: 1.0 - 2.0 * (np.bitwise_count(bits) & 1))


def _for_ket(ket: np.ndarray) -> Iterator[QuantumCircuit]:
    found = [rotations.ket_rotation(ket)]
    if _cost(found[0]) >= found[0].num_qubits <= _MAX_STABILISER_QUBITS:
        clifford = rotations.clifford_rotation(len(ket) * np.outer(ket, ket.conj()))
        found += [] if clifford is None else [clifford]
    yield from sorted(found, key=_cost)


def _for_matrix(
    matrix: np.ndarray, axes: list[np.ndarray], basic_gates: bool
) -> Iterator[QuantumCircuit]:
    """Yield rotations that may diagonalise the matrix, the cheapest first."""
    yield rotations.local_rotation(axes)
    values, vectors = np.linalg.eigh(matrix)
    if values[-2] - values[0] < 0.5 or values[-1] - values[1] < 0.5:  # one ket against the rest
        yield from _for_ket(vectors[:, -1 if values[-2] < 0.5 else 0].copy())
    if (clifford := rotations.clifford_rotation(matrix)) is not None:
        yield clifford
    for attempt in range(8) if basic_gates else [None]:
        with contextlib.suppress(QiskitError):
            yield rotations.dense_rotation(vectors, attempt)


def _first_exact(
    candidates: Iterator[QuantumCircuit], apply: Callable[[np.ndarray], np.ndarray]
) -> tuple[QuantumCircuit, np.ndarray]:
    """Return the first rotation that diagonalises an operator, and the whole numbers left there.

    Only a diagonal matrix multiplies each entry of a vector of random phases by a real number.
    """
    nearly = []
    for rotation in candidates:
        phases = np.exp(2j * np.pi * np.random.default_rng(0).random(2**rotation.num_qubits))
        # A copy, since older versions of Qiskit apply a global phase in place.
        before = Statevector(phases.copy()).evolve(rotation.inverse()).data
        diagonal = Statevector(apply(before)).evolve(rotation).data / phases
        indices = diagonal.real.round().astype(np.int64)
        error = np.abs(diagonal - indices).max()
        if error < 1e-6 * (1 + indices.max()):
            return rotation, indices
        if error < 1e-3:  # Qiskit rounds a two-qubit gate that is within 1e-4 of a simpler one
            nearly.append((error, rotation, indices))
    if nearly:
        return min(nearly, key=lambda found: found[0])[1:]
    raise RuntimeError(
        "Qiskit found no exact circuit for this observable, so nothing was measured. "
        "Try another version of Qiskit."
    )


def _cost(rotation: QuantumCircuit) -> int:
    return rotation.num_nonlocal_gates()
