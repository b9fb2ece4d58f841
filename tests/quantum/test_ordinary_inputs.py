"""Single precision, tensors, other ways to write a sum, and sizes that float64 cannot hold."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import qutip
import torch
from hypothesis import given
from hypothesis import strategies as st
from qiskit import quantum_info as qi
from qiskit.circuit.library import XGate
from scipy import sparse, stats

from plain import kron, make
from qbandit_agents import UCB, Agent, Auto
from qbandit_gym import InputError, make_problem
from qbandit_gym.lab import Driver
from qbandit_gym.sweeps.study.typed_values import read_option

RELEASE = Path(__file__).with_name("release_0.1.0")
ROTATED = np.load(RELEASE / "observable.npy")  # ZZ in a random basis, as complex64
X, Y, Z, I = map(kron, "XYZI")  # noqa: E741


def arms_of(*observables, **options):
    return make_problem("ObservablesMixed", observables=observables, **options).arms


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, torch.tensor, sparse.csr_array, qutip.Qobj, qi.Operator]
)
def test_single_precision_splits_no_outcome(form):
    arms = arms_of(form(ROTATED), readout_error=0.01)
    assert arms.outcomes(0).tolist() == [-1, 1]
    np.testing.assert_allclose(arms.matrix(0), ROTATED, atol=1e-6)


@given(st.integers(0, 2**32), st.sampled_from([3, 8, 64]), st.sampled_from([1e-9, 1, 5e9]))
def test_products_in_single_precision_keep_their_outcomes(seed, dim, unit):
    rng = np.random.default_rng(seed)
    basis = np.complex64(stats.unitary_group.rvs(dim, random_state=rng))
    values = unit * (rng.choice([-1, 0, 0.001, 2], dim) + rng.choice([0, 100]))
    arms = arms_of((basis * np.float32(values)) @ basis.conj().T)
    np.testing.assert_allclose(arms.outcomes(0), np.unique(values), atol=1e-4 * unit)


def test_tolerances_follow_the_precision():
    weights = dict(zip(["ZI", "IZ", "ZZ"], np.float32([0.1, 0.2, 0.3])))
    assert arms_of(weights).outcomes(0) == pytest.approx([-0.4, -0.2, 0, 0.6], abs=1e-15)
    real = stats.ortho_group.rvs(4, random_state=0)
    for dtype in (torch.float16, torch.bfloat16):
        halved = torch.tensor((real * [1, -1, -1, 1]) @ real.T, dtype=dtype)
        assert arms_of(halved).outcomes(0) == pytest.approx([-1, 1])
    assert len(arms_of((real * [0, 1e-7, 1, 1]) @ real.T).outcomes(0)) == 3
    assert len(arms_of(np.diag([0, 1, 1 + 2**-22])).outcomes(0)) == 3
    assert len(arms_of(np.diag(np.float32([0, 1e7, 1e7 + 1]))).outcomes(0)) == 3
    with pytest.raises(InputError, match="float64"):
        arms_of(torch.linspace(0, 1, 200, dtype=torch.bfloat16).diag())


def test_a_run_of_the_first_release_keeps_its_split_outcomes(tmp_path):
    folder = shutil.copytree(RELEASE / "run", tmp_path / "run")
    jobs = [json.loads(line) for line in (folder / "jobs.jsonl").read_text().splitlines()]
    rewards = sorted({reward for job in jobs if job["action"] == 0 for reward in job["rewards"]})
    problem = make_problem("ObservablesMixed", observables=[ROTATED, "XI"], horizon=200)
    assert len(rewards) == 4 and len(problem.arms.outcomes(0)) == 2

    path = folder / "agent.npz"
    for agent in (Agent.load(path), Auto.load(path, problem), Auto(problem).load(path)):
        assert agent.problem.arms.outcomes(0) == pytest.approx(rewards, abs=1e-14)
        assert agent.rounds_left == 120
    with pytest.raises(InputError, match="horizon"):
        Auto(make_problem("ObservablesMixed", observables=[ROTATED, "XI"])).load(path)
    for more in (3, None):
        driver = Driver(Auto(problem), lambda seen, n: {1: n}, min_shots=10, folder=folder).run(
            more
        )
    assert driver.shots == 200 and len(driver.agent.problem.arms.outcomes(0)) == 4

    Auto(problem).save(path)
    for agent in (Agent.load(path), Auto(problem).load(path)):
        assert agent.problem.arms.outcomes(0).tolist() == [-1, 1]


def test_tensors_with_gradients_or_lazy_signs():
    ket = torch.tensor([1, -1j], requires_grad=True)
    action = torch.tensor([1.0, 0, 0, 1], requires_grad=True)
    for state in (ket.conj(), ket.detach().conj(), [ket[0], -ket[1]]):
        env = make("Rank1Pure", state=state)
        env.reset(seed=0)
        for form in (action, list(action), action.bfloat16()):
            assert env.step(form)[4]["gap"] == pytest.approx(0)
    envs = gym.make_vec("qbandit/Rank1Pure-v0", 2, state=ket.conj())
    envs.reset(seed=0)
    assert envs.step(action.repeat(2, 1))[1].tolist() == [1, 1]
    agent = UCB(make_problem("PauliPure", horizon=10))
    agent.update(action[0], action[3])
    agent.tell(0, action[[0, 3]])
    assert agent.rounds_left == 7
    with pytest.raises(InputError, match=r"shape \(4,\)"):
        agent.update(action, 1)


@pytest.mark.parametrize(
    "observable",
    [
        {"X0 Z2": 0.5, "y1": -1},
        {"X(0) @ Z(2)": 0.25, "Z_2*X_0": 0.25, "-Y1": torch.tensor(1.0, requires_grad=True), "": 0},
        [("XIZ", 0.5), ("IYI", -0.5), ("IYI", -0.5)],
        [[0.5, "X0Z2"], [-1, "IYI"]],
        qi.SparseObservable.from_list([("XIZ", 0.5), ("IlI", 1), ("IrI", -1)]),
        read_option("observables", "[[('X0 Z2', 0.5), ('Y1', -1)]]")[0],
    ],
)
def test_other_ways_to_write_a_sum(observable):
    expected = 0.5 * kron("XIZ") - kron("IYI")
    np.testing.assert_allclose(arms_of(observable, n_qubits=3).matrix(0), expected, atol=1e-12)


def test_labels_gates_and_lone_pairs():
    assert make_problem("PauliPure", paulis=["X0 Z1", "-Y2"], dim=8).arms.labels == ["XZI", "-IIY"]
    assert arms_of(*qi.PauliList(["XZ", "-YI"])).labels == ["XZ", "-YI"]
    np.testing.assert_array_equal(arms_of(XGate()).matrix(0), X)
    np.testing.assert_array_equal(arms_of(("YI", 2)).matrix(0), 2 * kron("YI"))


@pytest.mark.parametrize(
    ("text", "ket"),
    [
        ("0.7,0.7i", [1, 1j]),
        ("[1, -i]", [1, -1j]),
        ("(1+i, 2 - 1e-1*i)", [1 + 1j, 2 - 0.1j]),
        (["1", "0.5 − 2i"], [1, 0.5 - 2j]),
    ],
)
def test_the_imaginary_unit_in_text(text, ket):
    encode = make_problem("Rank1Pure").arms.encode
    np.testing.assert_allclose(encode(read_option("state", text)), encode(ket))
    np.testing.assert_allclose(encode(["1", "1 + 0.7i"]), encode([1, 1 + 0.7j]))
    assert read_option("observables", "i,-xi") == ["i", "-xi"]


def foreign(library):
    """Stand in for an operator that iterates over numbers, as Stim's does."""
    members = {"__module__": f"{library}.ops", "__len__": lambda _: 2}
    return type("Operator", (), members | {"__getitem__": lambda _, i: [1, 3][i]})()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *[({"observables": [c(qi.Operator(X))]}, "channel") for c in (qi.SuperOp, qi.Choi, qi.PTM)],
        ({"observables": [foreign("cirq")]}, r"\.matrix\(qubits\)"),
        ({"observables": foreign("pennylane")}, "qml.matrix"),
        ({"state": foreign("stim")}, "to_unitary_matrix"),
        ({"observables": ["X0 Z2"]}, "n_qubits"),
        ({"observables": ["X0 Z2"], "n_qubits": 2}, "from 0 .* to 1"),
        ({"observables": ["X0 Z0"], "n_qubits": 2}, "at most once"),
        ({"observables": [("X", 1), ("Z", 2)]}, "one sum or an arm each"),
        ({"observables": [1e308 * X, 1e308 * Z]}, "other units"),
        ({"observables": [1e-320 * X, 1e-320 * Z]}, "other units"),
        ({"observables": [X, Z, Y - 1e17 * I]}, "lost in rounding"),
        ({"observables": [I, I / 2, -1e17 * I]}, "lost in rounding"),
        ({"observables": [1e17 * Z, X, Y]}, "lost in rounding"),
        ({"observables": [X + 1e17 * I, Y + 1e17 * I]}, "Subtract"),
        ({"observables": [Z + 1e17 * I, -Z + 1e17 * I]}, "Subtract"),
    ],
)
def test_what_would_be_misread_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        make_problem("ObservablesMixed", **options)


@pytest.mark.parametrize(
    ("observables", "gap"),
    [
        ([1e139 * Z, 1e139 * X], 1e139),
        ([1e-139 * Z, 1e-139 * X], 1e-139),
        ([Z + 1e11 * I, X + 1e11 * I], 1),
        ([Z, X, Y - 1e8 * I], 1),
        ([Z, np.cos(np.pi / 2) * X, 0 * Y], 1),
        ([I, I], 0),
    ],
)
def test_what_float64_resolves_has_the_right_gap(observables, gap):
    env = make("ObservablesPure", observables=observables, state=[1, 0])
    env.reset(seed=0)
    assert env.step(1)[4]["gap"] == pytest.approx(gap, rel=1e-6, abs=0)
