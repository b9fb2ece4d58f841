"""Qiskit circuits that turn an observable into a reading of bits.

On one qubit, bit 0 is always the upper outcome, so a device's readout errors are the problem's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation

from qbandit_gym.lab.backend import Observable
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.pauli import PauliArms


class Readout(NamedTuple):
    """Apply `rotation`, measure `qubits` (lowest bit first), and pass the integers to `rewards`."""

    rotation: QuantumCircuit
    qubits: list[int]
    rewards: Callable[[np.ndarray], np.ndarray]


def readout_of(observable: Observable, n_qubits: int) -> Readout:
    arms, rotation = observable.arms, QuantumCircuit(n_qubits)
    if isinstance(arms, PauliArms):
        return _pauli_readout(arms.label(observable.action), rotation)
    qubits = list(range(n_qubits))
    if isinstance(arms, FiniteArms) and not arms.are_projectors:
        rotation.unitary(arms.spectra.eigenvectors[observable.action, ::-1].conj(), qubits)
        eigenvalues = observable.outcomes[arms.spectra.outcome_of[observable.action, ::-1]]
        return Readout(rotation, qubits, eigenvalues.take)
    # Undoing the ket's preparation takes about 2^n two-qubit gates, and a full unitary 4^n.
    rotation.append(StatePreparation(observable.ket), qubits)
    rotation = transpile(rotation, basis_gates=["u", "cx"], optimization_level=0).inverse()
    return Readout(rotation, qubits, lambda readings: 1.0 * (readings == 0))


def _pauli_readout(label: str, rotation: QuantumCircuit) -> Readout:
    """Qubits under an I are left unread, so that their readout errors do not count."""
    letters = label.removeprefix("-")[::-1]  # qubit 0 is the rightmost letter
    qubits = [qubit for qubit, letter in enumerate(letters) if letter != "I"]
    for qubit in qubits:
        if letters[qubit] == "Y":
            rotation.sdg(qubit)
        if letters[qubit] != "Z":
            rotation.h(qubit)
    if label.startswith("-"):
        rotation.x(qubits[0])
    return Readout(rotation, qubits, lambda readings: 1.0 - 2.0 * (np.bitwise_count(readings) & 1))
