"""A Driver that stops when sure, with and without shared shots."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Pauli, Statevector
from qiskit_aer.primitives import SamplerV2

from qbandit_agents import Agent, Auto, BayesIndex, Posterior, TopTwo
from qbandit_gym import CannotPlay, InputError, make_problem
from qbandit_gym.lab import Driver, QiskitBackend

LABELS = ["XX", "-ZI", "IZ", "YI"]


def agent_on(paulis=LABELS, horizon=100_000, **options):
    agent = Auto(
        make_problem("PauliMixed", paulis=paulis, horizon=horizon, goal="identify", **options)
    )
    agent.reset(seed=0)
    return agent


def coins(means_at):
    def measure(observable, shots):
        mean = means_at(observable.first_round)[observable.action]
        ups = np.random.default_rng(observable.first_round).binomial(shots, (1 + mean) / 2)
        return {1: ups, -1: shots - ups}

    return measure


def all_zeros(observable, shots):
    """Measure |00⟩ in a setting."""
    bits = np.random.default_rng(observable.first_round).integers(0, 2, (shots, 2))
    bits[:, [letter == "Z" for letter in observable.setting]] = 0
    return {f"{a}{b}": (bits == (a, b)).all(axis=1).sum() for a in (0, 1) for b in (0, 1)}


def test_it_stops_when_sure_and_prints_the_winner(capsys):
    driver = Driver(agent_on(), coins(lambda _: [0, 0.9, 0, 0])).run(confidence=0.95)
    low, high = driver.verdict.interval
    assert driver.shots < 400 and driver.verdict.sure and low < 0.9 <= high
    assert f"95% sure after {driver.shots} shots: -ZI is the best" in capsys.readouterr().out
    assert driver.run().shots == 100_000 and driver.verdict is None
    assert not capsys.readouterr().out


def test_a_tie_runs_out_and_names_the_open_arms(capsys):
    driver = Driver(agent_on(), coins(lambda _: [0.5, 0, 0.5, 0])).run(confidence=0.95)
    verdict, text = driver.verdict, capsys.readouterr().out
    assert not verdict.sure and verdict.moved is None
    assert {0, 2} <= {verdict.arm, *verdict.open_arms}
    assert "All 100,000 shots ran out" in text and "Exact ties can never be certified" in text


def test_a_state_that_moved_gets_no_certificate():
    source = coins(lambda played: [0.3, 0.3, 0, 0] if played < 3000 else [0.8, 0.3, 0, 0])
    driver = Driver(agent_on(), source).run(confidence=0.95)
    assert driver.verdict.moved == 0 and not driver.verdict.sure and driver.shots < 20_000
    assert "the state moved" in str(driver.verdict)


@pytest.mark.parametrize("shared", [False, True])
def test_a_run_resumes_from_its_folder(shared, tmp_path):
    source = all_zeros if shared else coins(lambda _: [0.5, 0.2, 0, 0])
    aim = {"confidence": 1 - 1e-9}
    whole = Driver(agent_on(), source, shared=shared).run(**aim)
    Driver(agent_on(), source, shared=shared, folder=tmp_path).run(2, **aim)
    earlier = (tmp_path / "agent.npz").read_bytes()
    assert not Driver(agent_on(), source, shared=shared, folder=tmp_path).run(2, **aim).verdict.sure
    (tmp_path / "agent.npz").write_bytes(earlier)  # as after a crash
    resumed = Driver(agent_on(), source, shared=shared, folder=tmp_path).run(**aim)
    assert resumed.jobs == whole.jobs and resumed.verdict == whole.verdict and whole.verdict.sure
    assert resumed.shots == 100_000 - resumed.agent.rounds_left
    assert len(Driver(agent_on(), print, folder=tmp_path).run(**aim).jobs) == len(whole.jobs)


@given(st.text("XYZ", min_size=3, max_size=3), st.lists(st.text("01", min_size=3, max_size=3)))
def test_every_string_that_a_shot_reads_learns_from_it_once(setting, shots):
    agent = TopTwo(make_problem("PauliMixed", n_qubits=3))
    agent.tell(setting, bits={bits: shots.count(bits) for bits in shots})
    assert agent.rounds_left == 1000 - len(shots)
    for label, counts in zip(agent.problem.arms.labels, agent._ledger.counts):
        is_read = all(own in ("I", letter) for own, letter in zip(label, setting))
        odd = sum(sum(b == "1" and own != "I" for b, own in zip(bits, label)) % 2 for bits in shots)
        assert counts.tolist() == ([odd, len(shots) - odd] if is_read else [0, 0])


def test_idle_qubits_serve_the_open_arms():
    agent = agent_on(["ZII", "IXI", "IYI", "IYX", "IIZ"])
    for closed in (1, 4):
        agent.tell(closed, counts={-1: 500})
    agent.tell(0, counts={1: 400, -1: 100})
    assert agent.setting_for(0) == "ZYX" and agent.setting_for(1) == "ZXZ"


@pytest.mark.parametrize(
    ("setting", "bits", "message"),
    [
        ("XXX", {"00": 1}, "each of the 2 qubits"),
        (0, {"00": 1}, "A setting has"),
        ("XY", {"00": 1}, "reads none"),
        *[("XX", {"00": 1, key: 1}, "one key is") for key in ("0", "02", 3, "0x3")],
        ("XX", {"00": 0.5}, "whole number"),
        ("XX", [1, -1], "bit string: count"),
    ],
)
def test_bad_bits_are_refused_and_nothing_is_learned(setting, bits, message):
    agent = agent_on()
    with pytest.raises(InputError, match=message):
        agent.tell(setting, bits=bits)
    assert agent.rounds_left == 100_000 and not agent._ledger.counts.any()


def test_qiskit_measures_settings_in_its_own_order():
    circuit = QuantumCircuit(2)
    circuit.ry(2.2, 1)
    circuit.rx(0.9, 0)
    labels = ["-ZI", "IZ", "XI", "IY", "-XY", "ZY"]
    agent, backend = agent_on(labels), QiskitBackend(circuit, StatevectorSampler(seed=1))
    Driver(agent, backend, shared=True, min_shots=300).run(12)
    means = [Statevector(circuit).expectation_value(Pauli(label)).real for label in labels]
    low, high = agent.intervals().T
    assert ((low < means) & (means < high) & (high - low < 0.5)).all()


@pytest.mark.parametrize("shared", [False, True])
def test_a_hundred_qubits_on_the_stabiliser_simulator(shared, tmp_path):
    circuit = QuantumCircuit(100)
    circuit.h(0)
    circuit.cx(range(99), range(1, 100))
    sampler = SamplerV2(seed=1, options={"backend_options": {"method": "stabilizer"}})
    agent = agent_on(["Z0", "-Z3 Z70", "X" * 100, "X5 X6"], n_qubits=100)
    driver = Driver(agent, QiskitBackend(circuit, sampler), shared=shared, min_shots=40)
    assert driver.run(confidence=0.95).verdict[:2] == (True, 2)
    agent.save(tmp_path / "a")
    assert Agent.load(tmp_path / "a").problem.arms.labels == agent.problem.arms.labels
    with pytest.raises(InputError, match="arms differ"):
        agent_on(["Z1", "-Z3 Z70", "X" * 100, "X5 X6"], n_qubits=100).load(tmp_path / "a")


def test_long_strings_are_for_agents_that_model_no_state():
    problem = make_problem("PauliPure", paulis=["XY" * 128, "Z" * 256])
    for agent_class in (BayesIndex, Posterior):
        with pytest.raises(CannotPlay, match="These can: auto"):
            agent_class(problem)
    assert Auto(problem).act() in (0, 1)
    with pytest.raises(InputError, match="limit of 256"):
        make_problem("PauliPure", paulis=["Z" * 257])
