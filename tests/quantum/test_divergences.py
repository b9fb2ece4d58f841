import math

import numpy as np
import pytest
import qutip
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import DensityMatrix, Statevector, random_density_matrix, state_fidelity

from qbandit_gym import InputError
from qbandit_gym.theory import fidelity, relative_entropy, renyi_half, trace_distance

ALL = fidelity, trace_distance, relative_entropy, renyi_half


@given(st.integers(2, 6), st.integers(1, 6), st.integers(0, 10**6))
def test_agrees_with_qutip_and_qiskit(dim, rank, seed):
    rho = random_density_matrix(dim, min(rank, dim), seed=seed)
    sigma = random_density_matrix(dim, seed=seed + 1)
    first, second = qutip.Qobj(rho.data), qutip.Qobj(sigma.data)
    assert fidelity(first, second) == pytest.approx(qutip.fidelity(first, second) ** 2, abs=1e-6)
    assert fidelity(rho, sigma) == pytest.approx(state_fidelity(rho, sigma), abs=1e-6)
    assert trace_distance(rho, second) == pytest.approx(qutip.tracedist(first, second), abs=1e-7)
    assert relative_entropy(first, sigma) == pytest.approx(qutip.entropy_relative(first, second))
    assert renyi_half(rho, sigma) == pytest.approx(-math.log(fidelity(rho, sigma)))
    assert renyi_half(rho, sigma) <= relative_entropy(rho, sigma)


@pytest.mark.parametrize("divergence", ALL)
def test_a_ket_counts_as_its_projector(divergence):
    ket, other, mixed = Statevector([0.6, 0.8j]), qutip.basis(2, 0), np.diag([0.3, 0.7])
    for sigma in other, mixed:
        assert divergence(ket, sigma) == pytest.approx(divergence(DensityMatrix(ket), sigma))


def test_closed_forms():
    zero, one, plus = [1, 0], [0, 1], [1, 1]
    assert trace_distance(zero, plus) == pytest.approx(math.sqrt(0.5))
    assert trace_distance(zero, [1, 1e-12]) == pytest.approx(1e-12, abs=0)
    assert [f(zero, one) for f in ALL] == [0, 1, math.inf, math.inf]
    assert [f(plus, plus) for f in ALL] == pytest.approx([1, 0, 0, 0])
    assert relative_entropy(zero, np.eye(2) / 2) == pytest.approx(math.log(2))
    assert relative_entropy(np.eye(2) / 2, zero) == relative_entropy(zero, plus) == math.inf


def test_large_kets_never_become_matrices():
    flat, peak = np.ones(2**18), np.eye(1, 2**18)[0]
    assert fidelity(flat, peak) == pytest.approx(2.0**-18)
    assert trace_distance(flat, peak) == pytest.approx(math.sqrt(1 - 2.0**-18))


def test_mistakes_are_refused():
    with pytest.raises(InputError, match="dimension 2 and sigma has dimension 4"):
        fidelity([1, 0], [1, 0, 0, 0])
    with pytest.raises(InputError, match="sigma has trace 2"):
        trace_distance([1, 0], np.eye(2))
    with pytest.raises(InputError, match="ambiguous"):
        fidelity([0, 0, 1], [1, 0, 0])
    assert fidelity([0, 0, 1], [1, 0, 0], dim=3) == 0
