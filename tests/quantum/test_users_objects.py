"""States and observables as users bring them."""

import subprocess
import sys

import numpy as np
import pytest
import qutip
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit import quantum_info as qi
from scipy import sparse

from plain import density, kron, make, random_ket, random_mixed
from qbandit_gym import bloch_state, make_problem

KET = np.array([1, 2j, -1 + 1j, 0.5]) / np.sqrt(7.25)
RHO = density(KET)
STATES = {
    "list": KET.tolist(),
    "tuple": tuple(KET),
    "row": KET[None],
    "column": KET[:, None],
    "strided": np.repeat(KET, 2)[::2],
    "huge": KET * 1e200,
    "tiny": KET * 1e-200,
    "matrix": RHO,
    "nested list": RHO.tolist(),
    "fortran": np.asfortranarray(RHO),
    "sparse": sparse.csr_array(RHO),
    "sparse column": sparse.csc_matrix(KET[:, None]),
    "qutip ket": qutip.Qobj(KET),
    "qutip bra": qutip.Qobj(KET).dag(),
    "qutip matrix": qutip.Qobj(RHO),
    "qiskit ket": qi.Statevector(3 * KET),
    "qiskit matrix": qi.DensityMatrix(RHO),
    "qiskit operator": qi.Operator(RHO),
}
MINUS_XY = {
    "label": "-XY",
    "lower case": " -xy ",
    "typeset minus": "−XY",
    "sum": {"xy": -0.25, "-XY": 0.75},
    "list": (-kron("XY")).tolist(),
    "sparse": sparse.csr_matrix(-kron("XY")),
    "qutip": -qutip.tensor(qutip.sigmax(), qutip.sigmay()),
    "pauli": qi.Pauli("-XY"),
    "sparse pauli": qi.SparsePauliOp(["XY"], [-1]),
    "operator": qi.Operator(-kron("XY")),
}


def hidden(name, **options):
    env = make(name, **options)
    env.reset(seed=0)
    return density(env.unwrapped.hidden_state)


@pytest.mark.parametrize("form", STATES)
def test_every_form_of_a_state_means_the_same(form):
    state = STATES[form]
    np.testing.assert_allclose(hidden("PauliPure", state=state), RHO, atol=1e-12)
    np.testing.assert_allclose(hidden("PauliMixed", draw_from=[state]), RHO, atol=1e-12)
    projector = make_problem("ProjectorsPure", projectors=[state]).arms.matrix(0)
    np.testing.assert_allclose(projector, RHO, atol=1e-12)


@pytest.mark.parametrize("form", MINUS_XY)
def test_every_form_of_an_observable_means_the_same(form):
    arms = make_problem("ObservablesMixed", observables=[MINUS_XY[form]]).arms
    np.testing.assert_allclose(arms.matrix(0), -kron("XY"))
    assert arms.outcomes(0).tolist() == [-1, 1]


@pytest.mark.parametrize(
    "paulis", [["-xy", "+ZI"], qi.PauliList(["-XY", "ZI"]), np.array(["-XY", "zi"])]
)
def test_pauli_labels(paulis):
    env = make("PauliPure", paulis=paulis, state=KET, per_arm_info=True)
    means = np.array([-np.vdot(kron("XY"), RHO).real, np.vdot(kron("ZI"), RHO).real])
    assert env.unwrapped.problem.arms.labels == ["-XY", "ZI"]
    np.testing.assert_allclose(env.reset(seed=0)[1]["gaps"], means.max() - means, atol=1e-12)


@given(st.integers(0, 2**32).map(np.random.default_rng), st.integers(2, 16))
def test_a_state_typed_to_three_decimals_means_the_nearest_state(rng, dim):
    pure, mixed = density(random_ket(rng, dim)), random_mixed(rng, dim)
    for name, exact in [("Rank1Pure", pure), ("Rank1Mixed", pure), ("Rank1Mixed", mixed)]:
        typed = exact.round(3)
        state = hidden(name, state=typed, observation="last")
        assert state.trace() == pytest.approx(1) and np.linalg.eigvalsh(state)[0] > -1e-12
        assert np.linalg.norm(state - typed) <= np.linalg.norm(exact - typed) + 1e-9


def test_bloch_state_has_those_means():
    rho = bloch_state(0.1, -0.2, 0.3)
    assert [np.vdot(kron(axis), rho).real for axis in "XYZ"] == pytest.approx([0.1, -0.2, 0.3])
    assert hidden("PauliPure", state=bloch_state(0.578, 0.577, 0.578)).trace() == pytest.approx(1)
    with pytest.raises(ValueError, match="length 1.414"):
        bloch_state(1, 1, 0)


def test_three_real_numbers_need_something_to_fix_the_dimension():
    for options in ({}, {"n_qubits": 1}):
        with pytest.raises(ValueError, match="bloch_state.*dim=3"):
            make("Rank1Pure", state=[0, 0, 1], **options)
    assert hidden("Rank1Pure", state=[0, 0, 1], dim=3)[2, 2] == 1
    assert hidden("Rank1Pure", state=qutip.basis(3, 2))[2, 2] == 1
    assert hidden("ObservablesPure", state=[0, 0, 1], observables=[qutip.jmat(1, "z")])[2, 2] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"state": qutip.spre(qutip.sigmax())}, "super"),
        ({"state": qutip.operator_to_vector(qutip.sigmax())}, "operator-ket"),
        ({"state": QuantumCircuit(1)}, "Statevector"),
        ({"state": qi.DensityMatrix(np.diag([1.5, -0.5]))}, "negative eigenvalue"),
        ({"draw_from": qutip.basis(2, 0)}, "must be a list"),
        ({"observables": qutip.sigmax()}, "must be a list"),
        ({"observables": qi.Pauli("XZ")}, "must be a list"),
        ({"observables": qi.SparsePauliOp(["X", "Z"])}, "must be a list"),
        ({"observables": {"X": 1, "Z": 1}}, "must be a list"),
        ({"observables": sparse.eye(2)}, "must be a list"),
        ({"observables": [qi.Pauli("-iX")]}, "not Hermitian"),
        ({"observables": ["-iX"]}, "not Hermitian"),
        ({"observables": [{"X": 1j}]}, "not Hermitian"),
        ({"observables": [{"X": 1, "ZZ": 1}]}, "same size"),
        ({"observables": [qi.Pauli("X" * 30)]}, "past the limit"),
        ({"observables": [sparse.eye(2**20)]}, "past the limit"),
        ({"observables": ["X" * 20]}, "past the limit"),
    ],
)
def test_objects_that_would_be_misread_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        make("ObservablesMixed", **options)


def test_nothing_heavy_or_foreign_is_imported():
    code = """
import sys, qbandit_gym
assert not {"numba", "scipy", "matplotlib", "pandas", "joblib"} & set(sys.modules)
qbandit_gym.make_problem("ObservablesPure", observables=[{"ZZ": 1}, "xi"], state=[1, 0, 0, 1])
import agents
assert not {"qutip", "qiskit", "torch", "matplotlib", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
