import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import Pauli, Statevector
from scipy import stats

from plain import density, kron, random_ket, random_mixed
from qbandit_gym.quantum import states
from qbandit_gym.quantum.basis import coordinates, matrix_from
from qbandit_gym.quantum.born import overlaps
from qbandit_gym.quantum.eigen import top_eigenpairs
from qbandit_gym.quantum.observables import spectrum_of
from qbandit_gym.quantum.pauli import label_of, parse_label, pauli_matrix
from qbandit_gym.quantum.pauli_means import PauliMeans

seeds = st.integers(0, 2**32).map(np.random.default_rng)
SEEDS = np.arange(20_000, dtype=np.uint64)


def test_codes_list_the_strings_in_order_and_give_kronecker_products():
    for code, letters in enumerate(itertools.product("IXYZ", repeat=3)):
        label = "".join(letters)
        assert (label_of(code, 3), parse_label(label, "label")) == (label, (1, code, 3))
        assert (pauli_matrix(code, 3) == kron(label)).all()


@given(seeds, st.integers(1, 6), st.floats(0, 1))
def test_pauli_means_are_traces_by_every_method(rng, n_qubits, share):
    total = 4**n_qubits - 1
    codes = rng.choice(total, max(1, int(min(total, 300) * share**2)), replace=False) + 1
    matrices = [kron(label_of(code, n_qubits)) for code in codes]
    for state in (random_ket(rng, 2**n_qubits), random_mixed(rng, 2**n_qubits)):
        expected = [np.vdot(matrix, density(state)).real for matrix in matrices]
        means = PauliMeans(codes, n_qubits)(np.array([state, state]))
        np.testing.assert_allclose(means, [expected, expected], atol=1e-13)


def test_pauli_means_of_a_ket_of_many_tiles_match_qiskit():
    rng = np.random.default_rng(0)
    ket, codes = random_ket(rng, 2**14), np.array([1, 2, 3, 6, *rng.integers(1, 4**14, 60)])
    expected = [Statevector(ket).expectation_value(Pauli(label_of(c, 14))).real for c in codes]
    np.testing.assert_allclose(PauliMeans(codes, 14)(ket[None])[0], expected, atol=1e-13)


@given(seeds, st.integers(2, 7))
def test_coordinates_turn_traces_into_dot_products(rng, dim):
    rho, ket = random_mixed(rng, dim), random_ket(rng, dim)
    theta = coordinates(rho[None])[0]
    expected = np.vdot(ket, rho @ ket).real
    assert theta @ coordinates(ket[None])[0] == pytest.approx(expected)
    assert overlaps(rho[None], ket[None])[0, 0] == pytest.approx(expected)
    np.testing.assert_allclose(matrix_from(theta), rho, atol=1e-14)


def test_the_qubit_basis_is_the_pauli_matrices():
    basis = [matrix_from(axis) * np.sqrt(2) for axis in np.eye(4)]
    np.testing.assert_allclose(basis, [kron(letter) for letter in "IXYZ"], atol=1e-15)


@given(seeds, st.sampled_from([2, 2, 3]))
def test_top_eigenpairs(rng, dim):
    special = [np.eye(dim), np.diag(np.arange(dim)), np.diag(-np.arange(dim))]
    matrices = np.array([random_mixed(rng, dim) - 0.4 * np.eye(dim), *special], complex)
    for matrix, value, ket in zip(matrices, *top_eigenpairs(matrices)):
        assert value == pytest.approx(np.linalg.eigvalsh(matrix)[-1])
        assert np.linalg.norm(ket) == pytest.approx(1)
        np.testing.assert_allclose(matrix @ ket, value * ket, atol=1e-14)


@given(seeds, st.sampled_from([1e-24, 1.0, 1e9]), st.sampled_from([0.0, -7.0, 1e9]))
def test_degenerate_eigenvalues_merge_in_any_units(rng, scale, shift):
    unitary = stats.unitary_group.rvs(5, random_state=rng)
    matrix = unitary @ np.diag([-1.0, 0.5, 0.5, 2.0, 2.0]) @ unitary.conj().T
    spectrum = spectrum_of(scale * (matrix + shift * np.eye(5)))
    assert spectrum.multiplicities.tolist() == [1, 2, 2]
    np.testing.assert_allclose(spectrum.outcomes / scale - shift, [-1, 0.5, 2], atol=1e-5)


@pytest.mark.parametrize("dim", [2, 5])
def test_kets_are_haar_random(dim):
    target = random_ket(np.random.default_rng(1), dim)
    fidelities = np.abs(states.random_kets(SEEDS, dim) @ target.conj()) ** 2
    assert stats.kstest(fidelities, stats.beta(1, dim - 1).cdf).pvalue > 0.001


@pytest.mark.parametrize(("dim", "rank"), [(2, 2), (4, 2), (4, 4), (9, 3)])
def test_mixed_states_have_the_mean_purity_of_the_induced_measure(dim, rank):
    drawn = states.random_density_matrices(SEEDS, dim, rank)
    purities = np.einsum("nij,nji->n", drawn, drawn).real
    assert abs(purities.mean() - (dim + rank) / (dim * rank + 1)) < 4 * stats.sem(purities)
    assert np.linalg.matrix_rank(drawn[0], tol=1e-12) == rank
