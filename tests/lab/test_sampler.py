import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli, SparsePauliOp, Statevector, partial_trace
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator, noise
from qiskit_aer.primitives import SamplerV2 as AerSampler
from scipy import stats

from qbandit_agents import PLS, UCB
from qbandit_gym import InputError, make_problem
from qbandit_gym.lab import Driver, LabEnv, Observable, QiskitBackend
from qbandit_gym.lab.circuits import readout_of

SAMPLERS = {"statevector": StatevectorSampler, "aer": AerSampler}


def y_and_one():
    """|+i⟩ on qubit 0 and |1⟩ on qubit 1: swapping them, or transposing Y, changes it."""
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.s(0)
    circuit.x(1)
    return circuit


def entangled(n_qubits):
    circuit = QuantumCircuit(n_qubits)
    for qubit in range(n_qubits):
        circuit.u(0.7 + qubit, 1.1 * (1 + qubit), 0.3, qubit)
        if qubit:
            circuit.cx(qubit - 1, qubit)
    return circuit


def assert_mean(rewards, mean):
    assert abs(np.mean(rewards) - mean) < 4 * stats.sem(rewards) + 1e-6


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(
    ("env_id", "options", "sure_rewards"),
    [
        ("PauliPure", {"paulis": ["IY", "ZI", "ZY", "-ZY"]}, [1, -1, -1, 1]),
        (
            "ProjectorsPure",
            {"projectors": [[0, 0, 1, 1j], [0, 0, 1, -1j], [1, 1j, 0, 0]]},
            [1, 0, 0],
        ),
        ("ObservablesPure", {"observables": [{"IY": 2, "ZI": 0.5}, "ZY", "II"]}, [1.5, -1, 1]),
    ],
)
def test_qubit_order_and_the_sign_of_y(sampler, env_id, options, sure_rewards):
    backend = QiskitBackend(y_and_one(), SAMPLERS[sampler](seed=0))
    arms = make_problem(env_id, **options).arms
    for arm, reward in enumerate(sure_rewards):
        np.testing.assert_allclose(backend(Observable(arms, arm), 30), [reward] * 30)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("env_id", ["PauliPure", "ProjectorsPure", "ObservablesPure", "Rank1Pure"])
def test_means_agree_with_qiskits_own(sampler, env_id):
    circuit, problem = entangled(3), make_problem(env_id, n_qubits=3)
    backend = QiskitBackend(circuit, SAMPLERS[sampler](seed=1))
    problem.action_space.seed(0)
    for _ in range(3):
        observable = Observable(problem.arms, problem.action_space.sample())
        operator = Pauli(observable.label) if "Pauli" in env_id else observable.matrix
        assert_mean(
            backend(observable, 4000), Statevector(circuit).expectation_value(operator).real
        )


@given(st.lists(st.sampled_from([0, 0, 1, -1, 0.3, 1e-4, 1e-7, 1e-10]), min_size=16, max_size=16))
@example([0] * 16)
def test_the_rotation_takes_even_an_awkward_ket_to_zero(action):
    observable = Observable(make_problem("Rank1Pure", n_qubits=3).arms, action)
    rotated = Statevector(observable.ket).evolve(readout_of(observable, 3).rotation)
    assert rotated.probabilities()[0] == pytest.approx(1, abs=1e-9)


def test_a_long_pauli_string_needs_no_matrix():
    circuit = QuantumCircuit(20)
    circuit.x(17)
    arms = make_problem("PauliPure", paulis=["Z" * 20, "III" + "Z" * 17]).arms
    backend = QiskitBackend(circuit, AerSampler(seed=0))
    assert [backend(Observable(arms, arm), 5).tolist() for arm in (0, 1)] == [[-1] * 5, [1] * 5]


def test_chosen_qubits_hold_a_mixed_state_in_the_order_given():
    circuit = entangled(3)
    circuit.add_register(QuantumCircuit(1, 2).cregs[0])
    reduced = partial_trace(Statevector(circuit), [1]).reverse_qargs()
    operator = SparsePauliOp(["ZI", "XY", "IZ"], [1, 2, -0.5])
    arms = make_problem("ObservablesMixed", observables=[operator]).arms
    backend = QiskitBackend(circuit, StatevectorSampler(seed=0), qubits=[2, 0])
    assert_mean(backend(Observable(arms, 0), 8000), reduced.expectation_value(operator).real)


def test_a_pass_manager_fits_the_circuit_to_a_device():
    device = GenericBackendV2(3, coupling_map=[[0, 1], [1, 2]], noise_info=False, seed=0)

    class DeviceSampler(AerSampler):
        def run(self, circuits, *, shots):
            assert set(circuits[0].count_ops()) <= {*device.operation_names, "barrier"}
            return super().run(circuits, shots=shots)

    passes = generate_preset_pass_manager(1, device, initial_layout=[2, 0], seed_transpiler=0)
    backend = QiskitBackend(y_and_one(), DeviceSampler(seed=0), passes)
    arms = make_problem("Rank1Pure", n_qubits=2).arms
    assert backend(Observable(arms, arms.encode([0, 0, 1, 1j])), 50).all()
    assert_mean(backend(Observable(arms, arms.encode([1, 0, 1, 1j])), 2000), 2 / 3)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_an_integer_seed_gives_independent_jobs_that_can_be_repeated(sampler):
    def shots(sampler):
        backend, arms = QiskitBackend(y_and_one(), sampler), make_problem("PauliPure", dim=4).arms
        return [backend(Observable(arms, 0), 1).item() for _ in range(40)]

    seeded = SAMPLERS[sampler](seed=7)
    assert abs(np.mean(shots(seeded))) < 0.5
    assert shots(seeded) == shots(seeded) and seeded.seed == 7


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("PauliPure", {"paulis": ["-Y"]}),
        ("ProjectorsPure", {"projectors": [[1, 2j]]}),
        ("ObservablesPure", {"observables": [{"Y": 2, "X": -1, "I": 1}]}),
        ("Rank1Pure", {}),
    ],
)
def test_noisy_aer_agrees_with_our_environment(env_id, options):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.3, 1), "id")
    model.add_all_qubit_readout_error([[0.98, 0.02], [0.2, 0.8]])
    circuit = entangled(1)
    circuit.id(0)
    sampler = AerSampler(seed=0, options={"backend_options": {"noise_model": model}})
    options |= {"state": Statevector(circuit), "depolarizing": 0.3, "readout_error": (0.2, 0.02)}
    env = gym.make(f"qbandit/{env_id}-v0", horizon=20_000, **options)
    action = env.reset(seed=0)[1]["optimal_action"]
    ours = [env.step(action)[1] for _ in range(20_000)]
    aers = QiskitBackend(circuit, sampler)(Observable(env.unwrapped.problem.arms, action), 20_000)
    assert stats.ttest_ind(ours, aers).pvalue > 1e-3


def test_agents_learn_through_the_driver_and_the_environment():
    circuit = entangled(1)
    backend, state = QiskitBackend(circuit, StatevectorSampler(seed=0)), Statevector(circuit)
    agent = PLS(make_problem("Rank1Pure", horizon=20_000))
    driver = Driver(agent, backend, reference_state=state).run()
    assert len(driver.jobs) == 4 and driver.regret < 500
    assert abs(np.vdot(agent.problem.arms.decode(agent.best_action()), state.data)) > 0.99

    problem = make_problem("PauliPure", paulis=["YI", "ZY", "IY", "IZ"], horizon=300)
    env, agent = LabEnv(problem, QiskitBackend(y_and_one(), AerSampler(seed=0))), UCB(problem)
    env.reset()
    for _ in range(300):
        agent.update(agent.act(), env.step(agent.act())[1])
    assert agent.best_action() == 2


def test_editing_the_circuit_later_changes_nothing():
    circuit = QuantumCircuit(1)
    backend = QiskitBackend(circuit, StatevectorSampler())
    circuit.x(0)
    assert backend(Observable(make_problem("PauliPure").arms, 2), 3).tolist() == [1] * 3


def test_what_would_give_wrong_shots_is_refused():
    measured, unbound, with_reset = entangled(2), entangled(2), entangled(2)
    measured.measure_all()
    unbound.rx(Parameter("angle"), 0)
    with_reset.reset(1)
    plain, sampler = entangled(2), StatevectorSampler()
    fixed = {"seed_simulator": 1}
    for arguments, options, message in [
        ((measured, sampler), {}, "remove_final_measurements"),
        ((unbound, sampler), {}, "angle"),
        ((with_reset, sampler), {}, "one result of a reset"),
        ((Statevector(plain), sampler), {}, "prepare_state"),
        ((plain, AerSimulator()), {}, "Expected a SamplerV2"),
        ((plain, sampler, AerSimulator()), {}, "pass manager"),
        ((plain, BackendSamplerV2(backend=AerSimulator(), options=fixed)), {}, "seed_simulator"),
        ((plain, AerSampler(options={"run_options": fixed})), {}, "seed_simulator"),
        ((plain, AerSampler(options={"backend_options": fixed})), {}, "seed_simulator"),
        ((plain, BackendSamplerV2(backend=AerSimulator(**fixed))), {}, "seed_simulator"),
        ((plain, AerSampler.from_backend(AerSimulator(**fixed))), {}, "seed_simulator"),
        ((plain, sampler), {"qubits": [0, 0]}, "twice"),
        ((plain, sampler), {"qubits": [2]}, "at most 1"),
    ]:
        with pytest.raises(InputError, match=message):
            QiskitBackend(*arguments, **options)
    with pytest.raises(InputError, match="qubits=\\["):
        QiskitBackend(plain, sampler)(Observable(make_problem("PauliPure").arms, 0), 1)


def test_a_resumed_run_does_not_meet_the_same_shots_again(tmp_path):
    problem = make_problem("PauliPure", paulis=["IX"], horizon=5000)
    for _ in range(4):
        backend = QiskitBackend(y_and_one(), StatevectorSampler(seed=0))
        driver = Driver(UCB(problem), backend, min_shots=1000, folder=tmp_path).run(max_jobs=1)
    assert len({job.counts[1] for job in driver.jobs}) > 2
