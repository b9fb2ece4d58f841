"""Reward frequencies through a noisy Qiskit Aer sampler, beside our environments' under that noise.

python benchmarks/lab_aer.py
"""

import gymnasium as gym
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Statevector
from qiskit_aer import noise
from qiskit_aer.primitives import SamplerV2
from scipy import stats

from qbandit_gym.lab import Observable, QiskitBackend
from timing import verdict

SHOTS, ACTIONS = 100_000, 3
DEPOLARIZING, READOUT_ERROR = 0.1, (0.05, 0.01)
SIGNIFICANCE = 0.001


def noisy_backend(n_qubits, readout_error, seed):
    """Return a back end for a complex, unsymmetric state, and that state before the noise."""
    circuit = QuantumCircuit(n_qubits)
    for qubit in range(n_qubits):
        circuit.u(0.7 + qubit, 1.1 * (1 + qubit), 0.3, qubit)
        if qubit:
            circuit.cx(qubit - 1, qubit)
    circuit.append(UnitaryGate(np.eye(2**n_qubits), label="wait"), range(n_qubits))
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(DEPOLARIZING, n_qubits), "wait")
    lower, upper = readout_error  # bit 0 is the upper outcome
    if lower or upper:
        model.add_all_qubit_readout_error([[1 - upper, upper], [lower, 1 - lower]])
    sampler = SamplerV2(seed=seed, options={"backend_options": {"noise_model": model}})
    return QiskitBackend(circuit, sampler), Statevector(circuit)


def agreement(env_id, backend, seed, **options):
    """Return the largest difference of frequencies, and the p-value of one χ² test on all arms."""
    envs = gym.make_vec(f"qbandit/{env_id}-v0", 1000, observation="last", **options)
    envs.single_action_space.seed(seed)
    envs.reset(seed=seed)
    largest = statistic = freedom = 0
    for arm in range(ACTIONS):
        action = envs.single_action_space.sample() if "Rank1" in env_id else arm
        observable, actions = Observable(envs.problem.arms, action), np.array([action] * 1000)
        ours = np.concatenate([envs.step(actions)[1] for _ in range(SHOTS // 1000)])
        both = np.array([ours, backend(observable, SHOTS)])
        table = (both[:, :, None] == observable.outcomes).sum(axis=1)
        test = stats.chi2_contingency(table, correction=False)
        largest = max(largest, np.abs(table[0] - table[1]).max() / SHOTS)
        statistic, freedom = statistic + test.statistic, freedom + test.dof
    return largest, stats.chi2.sf(statistic, freedom)


def main():
    print(f"{SHOTS:,} shots of each of {ACTIONS} actions; depolarizing={DEPOLARIZING}")
    print("The last column leaves the noise out of our side, to show that the test can fail.")
    print(f"{'id':16} qubits  {'readout':13} largest diff  p      {'target':14} p without noise")
    # Aer misreads each qubit and we misread the outcome, so the two are alike on one qubit only.
    for n_qubits, readout_error in ((1, READOUT_ERROR), (3, (0, 0))):
        for seed, arms in enumerate(("Pauli", "Projectors", "Observables", "Rank1"), 4 * n_qubits):
            backend, state = noisy_backend(n_qubits, readout_error, seed)
            options = {"state": state}
            if (arms, n_qubits) == ("Pauli", 3):
                options["paulis"] = ["IIZ", "-XYX", "ZZI"]
            declared = {"depolarizing": DEPOLARIZING, "readout_error": readout_error}
            largest, p = agreement(f"{arms}Pure", backend, seed, **options, **declared)
            _, control = agreement(f"{arms}Pure", backend, seed, **options)
            print(
                f"{arms + 'Pure':16} {n_qubits:<7} {readout_error!s:13} {largest:<13.4f} {p:<6.3f} "
                f"{verdict(p, at_least=SIGNIFICANCE):14} {control:.0e}"
            )


if __name__ == "__main__":
    main()
