"""The circuits that the Qiskit back end sends, judged by their exact distributions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import QFTGate
from qiskit.circuit.random import random_circuit
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import (
    SparsePauliOp,
    Statevector,
    partial_trace,
    random_clifford,
    random_unitary,
)
from qiskit.transpiler import CouplingMap, PassManager, generate_preset_pass_manager
from qiskit.transpiler.passes import SabreLayout
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler

from plain import kron, random_ket
from qbandit_gym import InputError, make_problem
from qbandit_gym.lab import Observable, QiskitBackend, rotations
from qbandit_gym.lab.circuits import readout_of

LINE = GenericBackendV2(7, coupling_map=CouplingMap.from_line(7), seed=1)
AWKWARD = np.array([3, 0, 1, 1j, 1, 0, 1j, -1j]) / 14**0.5


def arm(kind, value):
    return Observable(make_problem(f"{kind}Pure", **{kind.lower(): [value]}).arms, 0)


def pauli(label):
    return Observable(make_problem("PauliPure", paulis=[label]).arms, 0)


def measured_qubits(circuit):
    places = {s.clbits[0]: s.qubits[0] for s in circuit if s.name == "measure"}
    return [circuit.find_bit(places[bit]).index for bit in circuit.cregs[-1]]


def exact_chances(backend, observable):
    circuit, rewards = backend._job_for(observable)
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    chances = state.probabilities(measured_qubits(circuit))
    paid = rewards(np.arange(len(chances)))
    return [chances[paid == outcome].sum() for outcome in observable.outcomes]


def borns_chances(rho, observable):
    shift = observable.matrix[0, 0].real  # taken off, or it would blur close eigenvalues
    values, vectors = np.linalg.eigh(observable.matrix - shift * np.eye(len(rho)))
    nearest = np.abs(values[:, None] + shift - observable.outcomes).argmin(axis=1)
    return np.bincount(nearest, np.einsum("ia,ij,ja->a", vectors.conj(), rho, vectors).real)


def awkward_ket(rng, n):
    kets = [
        random_ket(rng, 2**n),
        Statevector(random_clifford(n, rng).to_circuit()).data,
        rng.choice([0, 0, 1, -1, 1j, 3], 2**n) + (np.arange(2**n) == 0) * 0.5,
        np.linalg.eigh(ising(n, rng.choice([1e-3, 1])))[1][:, rng.integers(2**n)],
    ]
    return kets[rng.integers(4)] + noise(rng) * random_ket(rng, 2**n)


def noise(rng):
    return rng.choice([0, 0, 1e-12, 1e-10, 1e-8, 1e-7, 1e-6, 1e-4])


def ising(n, field):
    terms = [("ZZ", [i, i + 1], 1) for i in range(n - 1)] + [("X", [i], field) for i in range(n)]
    return SparsePauliOp.from_sparse_list(terms, n).to_matrix()


def awkward_matrix(rng, n):
    def random_sum(letters):
        return sum(rng.normal() * kron("".join(rng.choice(list(letters), n))) for _ in range(3))

    def commuting():
        clifford = random_clifford(n, rng).to_matrix()
        return clifford @ random_sum("IZ") @ clifford.conj().T

    def projector():
        return rng.choice([-2, 1]) * np.outer(ket := awkward_ket(rng, n), ket.conj())

    def permuted():
        basis = np.linalg.qr(np.eye(2**n) + noise(rng) * random_unitary(2**n, rng).data)[0]
        return (basis * rng.permutation(2**n)) @ basis.conj().T

    makers = [commuting, projector, permuted, lambda: ising(n, rng.choice([0.01, 1]))]
    makers += [lambda: random_sum("IIXYZ"), lambda: random_sum("IY"), lambda: np.eye(2**n)]
    matrix = makers[rng.integers(len(makers))]()
    return matrix + rng.choice([0, 0, 0, 1e-12, 1e-6]) * random_sum("IXYZ")


def check_a_random_job(seed):
    rng = np.random.default_rng(seed)
    n, spare = int(rng.integers(1, 5)), int(rng.integers(2))
    circuit = QuantumCircuit(n + spare)
    ket = awkward_ket(rng, n + spare)
    circuit.prepare_state(ket := ket / np.linalg.norm(ket))
    gates = random_circuit(n + spare, 2, max_operands=2, seed=rng.integers(2**31))
    if n > 1:
        gates.swap(0, n - 1)
    qubits = rng.permutation(n + spare)[:n].tolist()
    others = [qubit for qubit in range(n + spare) if qubit not in qubits]
    moved = Statevector(ket).evolve(gates).data.reshape([2] * (n + spare)).T
    rho = partial_trace(moved.transpose(qubits + others).T.ravel(), range(n, n + spare)).data
    circuit.compose(gates, inplace=True)
    passes = generate_preset_pass_manager(int(rng.integers(4)), LINE, seed_transpiler=0)
    if rng.random() < 0.3:
        exact = rotations.ket_rotation(ket).inverse().compose(gates)
        circuit = transpile(exact, LINE if rng.random() < 0.5 else None, seed_transpiler=0)
    passes = passes if rng.random() < 0.6 else None
    backend = QiskitBackend(circuit, StatevectorSampler(), passes, qubits=qubits)
    rank1 = make_problem("Rank1Pure", n_qubits=n).arms
    for observable in [
        pauli(
            rng.choice(["-", ""]) + "".join(rng.permutation([*rng.choice([*"IXZ"], n - 1), "Y"]))
        ),
        arm("Projectors", awkward_ket(rng, n)),
        Observable(rank1, rank1.encode(awkward_ket(rng, n))),
        arm("Observables", awkward_matrix(rng, n)),
        arm("Observables", awkward_matrix(rng, n)),
    ]:
        # Qiskit's optimiser may cost a gate 1e-9 of fidelity, or 3e-5 of amplitude.
        np.testing.assert_allclose(
            exact_chances(backend, observable),
            borns_chances(rho, observable),
            atol=1e-5 if passes is None and circuit.layout is None else 2e-4,
        )


@given(st.integers(0, 2**32))
@settings(max_examples=25)
def test_a_jobs_exact_distribution_is_borns(seed):
    check_a_random_job(seed)


def test_nearly_sparse_kets_are_prepared_and_measured():
    rng = np.random.default_rng(0)
    kets = [AWKWARD + 1e-8 * random_ket(rng, 8) for _ in range(5)]
    kets += list(np.linalg.eigh(ising(4, 1))[1].T)
    for seed in range(10):
        stabiliser = Statevector(random_clifford(4, seed).to_circuit()).data
        kets.append(stabiliser + 1e-8 * random_ket(rng, 16))
    for ket in kets:
        circuit = QuantumCircuit(len(ket).bit_length() - 1)
        circuit.prepare_state(ket, normalize=True)
        observable, backend = arm("Projectors", ket), QiskitBackend(circuit, AerSampler())
        rotated = Statevector(observable.ket).evolve(backend._preparation._circuit.inverse())
        assert rotated.probabilities()[0] == pytest.approx(1)
        assert exact_chances(backend, observable)[1] == pytest.approx(1)


def test_a_wrong_rotation_is_never_used(monkeypatch):
    monkeypatch.setattr(rotations, "ket_rotation", lambda ket: QuantumCircuit(3))
    with pytest.raises(RuntimeError, match="no exact circuit"):
        readout_of(arm("Projectors", AWKWARD), 3)


@pytest.mark.parametrize(
    ("kind", "value", "most_cx", "read"),
    [
        ("Observables", "IIIZZ", 0, [0, 1]),
        ("Observables", {"XIYIZ": 0.4, "IIYII": -3, "IIIII": 7}, 0, [0, 2, 4]),
        ("Observables", {"IX": 1, "IZ": 2, "YI": 1, "XI": 0.3}, 0, [0, 1]),
        ("Observables", {"XIIXI": 1, "ZIIZI": 0.5, "YIIYI": 0.2}, 1, [1, 4]),
        ("Observables", {"XXXX": 1, "ZZII": 2, "IZZI": 4, "IIZZ": 8}, 3, [0, 1, 2, 3]),
        ("Observables", {"IZIIZ": 1, "IXIII": 0.5, "IIIIX": 0.3}, 3, [0, 3]),
        ("Observables", np.kron(np.outer(AWKWARD, AWKWARD.conj()), np.eye(2)), 4, [1, 2, 3]),
        ("Projectors", np.kron(np.kron([1, 2j], [3, 1]), [0, 1]), 0, [0, 1, 2]),
        ("Projectors", np.eye(32)[0] + 1j * np.eye(32)[31], 4, [0, 1, 2, 3, 4]),
        ("Projectors", 1 - np.bitwise_count(np.arange(32)) % 2, 4, [0, 1, 2, 3, 4]),
        ("Projectors", random_ket(np.random.default_rng(0), 16), 11, [0, 1, 2, 3]),
    ],
)
def test_structure_makes_the_circuit_cheap(kind, value, most_cx, read):
    observable = arm(kind, value)
    readout = readout_of(observable, observable.arms.dim.bit_length() - 1)
    assert readout.rotation.num_nonlocal_gates() <= most_cx and readout.qubits == read
    assert "unitary" not in readout.rotation.count_ops()


@pytest.mark.parametrize("level", range(4))
@pytest.mark.parametrize("entangles", [True, False])
def test_all_arms_share_one_preparation_on_neighbouring_qubits(level, entangles):
    circuit = QuantumCircuit(2)
    circuit.ry(0.4, [0, 1])
    if entangles:
        circuit.cx(0, 1)
    passes = generate_preset_pass_manager(level, LINE, seed_transpiler=0)
    backend, arms = (
        QiskitBackend(circuit, AerSampler(), passes),
        make_problem("PauliPure", dim=4).arms,
    )
    jobs = [backend._job_for(Observable(arms, action))[0] for action in range(15)]
    low, high = sorted({qubit for job in jobs for qubit in measured_qubits(job)})
    starts = [job.data[: [step.name for step in job].index("barrier")] for job in jobs]
    assert high - low == 1 and all(start == starts[0] for start in starts)
    dense = backend._job_for(arm("Observables", ising(2, 1)))[0]
    assert sorted(measured_qubits(dense)) == [low, high]
    for step in dense:
        places = tuple(dense.find_bit(qubit).index for qubit in step.qubits)
        assert step.name == "barrier" or LINE.target.instruction_supported(step.name, places)


def test_a_pass_manager_that_cannot_be_held_to_one_layout_is_refused():
    passes = PassManager([SabreLayout(LINE.coupling_map, seed=1)])
    circuit = QuantumCircuit(2)
    circuit.cx(0, 1)
    with pytest.raises(InputError, match="other qubits"):
        QiskitBackend(circuit, AerSampler(), passes)(arm("Observables", ising(2, 1)), 1)


@pytest.mark.parametrize("device", [None, LINE])
def test_a_transpiled_circuit_keeps_its_qubits_order(device):
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.swap(0, 1)
    backend = QiskitBackend(transpile(circuit, device, seed_transpiler=0), StatevectorSampler())
    assert [backend(pauli(label), 1).item() for label in ("IZ", "ZI")] == [1, -1]


def test_a_sub_circuit_hides_nothing():
    inner, circuit = QuantumCircuit(2), QuantumCircuit(2)
    inner.h(0)
    inner.cx(0, 1)
    inner.reset(1)
    circuit.append(inner, [0, 1])
    with pytest.raises(InputError, match="one result of a reset"):
        QiskitBackend(circuit, StatevectorSampler())
    assert abs(QiskitBackend(circuit, AerSampler(seed=0))(pauli("IZ"), 400).mean()) < 0.2
    inner, circuit = QuantumCircuit(1, 1), QuantumCircuit(1, 1)
    inner.measure(0, 0)
    circuit.append(inner, [0], [0])
    with pytest.raises(InputError, match="ends by measuring qubit 0"):
        QiskitBackend(circuit, AerSampler())


@pytest.mark.parametrize("on_device", [False, True])
def test_a_teleported_state(on_device):
    circuit = QuantumCircuit(3, 3)
    circuit.rx(-1.2, 0)
    circuit.h(1)
    circuit.cx(1, 2)
    circuit.cx(0, 1)
    circuit.h(0)
    circuit.measure([0, 1], [0, 1])
    with circuit.if_test((1, 1)):
        circuit.x(2)
    with circuit.if_test((0, 1)):
        circuit.z(2)
    device = GenericBackendV2(5, coupling_map=CouplingMap.from_line(5), control_flow=True, seed=0)
    passes = generate_preset_pass_manager(2, device, seed_transpiler=0) if on_device else None
    for qubits, label in (([2], "Y"), (None, "YII")):
        rewards = QiskitBackend(circuit, AerSampler(seed=0), passes, qubits=qubits)(
            pauli(label), 2000
        )
        assert rewards.mean() == pytest.approx(np.sin(1.2), abs=0.03)
    with pytest.raises(InputError, match="Use Aer"):
        QiskitBackend(circuit, StatevectorSampler(), qubits=[2])
    circuit.measure(2, 2)
    with pytest.raises(InputError, match="qubit 2.*Leave that out, before"):
        QiskitBackend(circuit, AerSampler(), qubits=[2])


@pytest.mark.parametrize("method", ["prepare_state", "initialize"])
def test_aer_needs_no_pass_manager(method):
    circuit = QuantumCircuit(3)
    getattr(circuit, method)(AWKWARD)
    circuit.append(QFTGate(3), range(3))
    observable = arm("Projectors", QFTGate(3).to_matrix() @ AWKWARD)
    for sampler in (AerSampler(), BackendSamplerV2(backend=AerSimulator())):
        assert QiskitBackend(circuit, sampler)(observable, 200).all()


def test_no_seed_makes_jobs_repeat():
    for seed in (np.random.SeedSequence(1), [1, 2], np.random.default_rng(1)):
        backend = QiskitBackend(QuantumCircuit(1), StatevectorSampler(seed=seed))
        assert (backend(pauli("X"), 50) != backend(pauli("X"), 50)).any()
    sampler = BackendSamplerV2(backend=AerSimulator())
    backend = QiskitBackend(QuantumCircuit(1), sampler)
    sampler.options.seed_simulator = 1
    with pytest.raises(InputError, match="seed_simulator"):
        backend(pauli("X"), 1)
