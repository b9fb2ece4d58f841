import itertools
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import Pauli, state_fidelity
from scipy import stats

from plain import HARD_THEOREMS
from qbandit_gym import InputError, bloch_state
from qbandit_gym.quantum.states import bloch_vector, density_matrix
from qbandit_gym.tasks.hard import opposed_arms
from qbandit_gym.tasks.ids import full_id
from qbandit_gym.tasks.options import make_task

SEEDS = np.arange(3000, dtype=np.uint64)
Z = np.diag([1.0, -1.0])


def members(task):
    return np.unique(task.source.draw(SEEDS[:64]), axis=0)


def means(task, states):
    matrices = [task.problem.arms.matrix(arm) for arm in range(task.problem.arms.n_arms)]
    return np.einsum("sij,aji->sa", np.array([density_matrix(s) for s in states]), matrices).real


def gaps(task, states):
    table = means(task, states)
    return table.max(axis=1, keepdims=True) - table


def in_plane(*degrees):
    return [bloch_state(math.sin(a), 0, math.cos(a)) for a in np.radians(degrees)]


@pytest.mark.parametrize("name", HARD_THEOREMS)
def test_draws_are_states_that_depend_on_their_seed_alone(name):
    task = make_task(name)
    states = task.source.draw(SEEDS[:50])
    assert states.shape == (50, *task.state_class.shape)
    assert states.dtype == np.complex128 and states.flags.c_contiguous
    copy = pickle.loads(pickle.dumps(task)).source
    assert np.array_equal(copy.draw(SEEDS[[31, 7]]), states[[31, 7]])
    for rho in map(density_matrix, states):
        assert np.allclose(rho, rho.conj().T) and np.isclose(rho.trace(), 1)
        assert np.linalg.eigvalsh(rho)[0] > -1e-12


@pytest.mark.parametrize("name", HARD_THEOREMS)
def test_single_and_vector_environments_hide_the_family(name):
    env = gym.make(full_id(name), horizon=20)
    _, info = env.reset(seed=5)
    expected = env.unwrapped.task.source.draw(SEEDS[5:6])[0]
    assert np.allclose(density_matrix(env.unwrapped.hidden_state), density_matrix(expected))
    _, infos = gym.make_vec(full_id(name), 2, horizon=20).reset(seed=[5, 6])
    assert infos["optimal_value"][0] == pytest.approx(info["optimal_value"])


@pytest.mark.parametrize("name", HARD_THEOREMS)
def test_another_horizon_builds_another_family(name):
    moved, built = make_task(name).with_horizon(50), make_task(name, horizon=50)
    assert np.array_equal(moved.source.draw(SEEDS[:9]), built.source.draw(SEEDS[:9]))
    assert not np.allclose(moved.source.draw(SEEDS[:9]), make_task(name).source.draw(SEEDS[:9]))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ObservablesMixedHard", {"dim": 3}),
        ("ObservablesMixedHard", {"observables": ["ZI", "IZ", "XX"]}),
        ("ProjectorsMixedHard", {}),
        ("PauliPureHard", {}),
    ],
)
@pytest.mark.parametrize("horizon", [1, 30])
def test_pairs_are_even_and_described_truly(name, options, horizon):
    task = make_task(name, horizon=horizon, **options)
    pair, counts = np.unique(task.source.draw(SEEDS), axis=0, return_counts=True)
    assert len(pair) == 2 and stats.binomtest(counts[0], len(SEEDS)).pvalue > 0.001
    assert task.source.pair.infidelity == pytest.approx(1 - state_fidelity(*pair), rel=1e-6)
    assert task.source.pair.separation == pytest.approx(gaps(task, pair).sum(axis=0).min())
    assert task.source.pair.separation > 0


def test_theorem_10_on_x_y_and_z():
    task = make_task("ObservablesMixedHard", observables=["X", "Y", "Z"], horizon=100)
    assert task.source.constants == pytest.approx({"margin": 1, "overlap": 0.5, "dim": 2})
    assert np.allclose(np.sort(means(task, members(task))), [0, 0, 0.05])


def test_theorem_10_searches_a_degenerate_top_eigenspace():
    # |00⟩ is a top eigenvector of both arms, with margin 0; |01⟩ has margin 2.
    task = make_task("ObservablesMixedHard", observables=["ZI", "IZ"])
    assert task.source.constants["margin"] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(("scale", "shift"), [(1e-20, 0), (1e6, 0), (1, 1000)])
def test_theorem_10_does_not_depend_on_units(scale, shift):
    arms = [Pauli(label).to_matrix() for label in ("ZI", "XY", "IZ", "YY")]
    moved = [scale * arm + shift * np.eye(4) for arm in arms]
    first, second = (make_task("ObservablesMixedHard", observables=o) for o in (arms, moved))
    assert np.allclose(first.source.draw(SEEDS[:8]), second.source.draw(SEEDS[:8]))


@given(st.integers(2, 12), st.integers(2, 5), st.integers(0, 1000))
def test_theorem_10_margin_is_the_least_lead(n_arms, dim, seed):
    task = make_task("ObservablesMixedHard", n_arms=n_arms, dim=dim, arm_seed=seed, horizon=4)
    table = gaps(task, members(task))
    assert len(set(table.argmin(axis=1))) == 2
    assert np.sort(table)[:, 1].min() == pytest.approx(task.source.constants["margin"] / 4)


@given(st.integers(2, 30), st.integers(0, 1000))
def test_theorem_12_takes_the_squarest_pair_and_each_is_best_in_one_state(n_arms, seed):
    task = make_task("ProjectorsMixedHard", n_arms=n_arms, arm_seed=seed, horizon=25)
    vectors = [bloch_vector(ket) for ket in task.problem.arms.kets]
    pairs = itertools.combinations(range(n_arms), 2)
    a, b = min(pairs, key=lambda pair: abs(vectors[pair[0]] @ vectors[pair[1]]))
    assert task.source.constants["overlap"] == pytest.approx((1 + vectors[a] @ vectors[b]) / 2)
    assert sorted(gaps(task, members(task)).argmin(axis=1)) == [a, b]
    first, second = map(bloch_vector, members(task))
    assert [first @ first, second @ second, first @ second] == pytest.approx([0.01, 0.01, 0])


def test_theorem_12_breaks_ties_for_the_larger_constant():
    task = make_task("ProjectorsMixedHard", projectors=in_plane(0, 120, 60))
    assert task.source.constants["overlap"] == pytest.approx(0.75)


def test_theorem_12_with_too_many_arms_to_compare_all_pairs(monkeypatch):
    monkeypatch.setattr(opposed_arms, "_PAIRS_COMPARED", 1)
    for seed in range(20):
        task = make_task("ProjectorsMixedHard", n_arms=12, arm_seed=seed)
        a, b = task.problem.arms.kets[gaps(task, members(task)).argmin(axis=1)]
        assert task.source.constants["overlap"] == pytest.approx(abs(np.vdot(a, b)) ** 2)


def test_theorem_13_relabels_the_arms_evenly():
    task = make_task("PauliMixedHard", paulis=["XY", "-ZI", "YY", "IY"], horizon=100)
    delta = math.sqrt(1 - math.exp(-3 / 100)) / 2
    levels, counts = np.unique(
        (means(task, task.source.draw(SEEDS)) / delta).round(9) + 0.0, axis=0, return_counts=True
    )
    patterns = [sorted(row) for row in levels]
    assert (
        patterns.count([0, 0, 0, 1]) == 4 and patterns.count([0, 0, 1, 2]) == 12 == len(levels) - 4
    )
    expected = np.where(levels.max(axis=1) == 1, 1 / 8, 1 / 24) * len(SEEDS)
    assert stats.chisquare(counts, expected).pvalue > 0.001


def test_theorem_13_at_its_fewest_rounds_still_gives_states():
    states = make_task("PauliMixedHard", n_qubits=2, horizon=28).source.draw(SEEDS)
    assert np.linalg.eigvalsh(states).min() > 0
    assert make_task("PauliMixedHard", n_qubits=2).source.delta == pytest.approx(0.058954, abs=1e-6)


def test_theorem_14_has_the_gaps_of_equations_111_and_112():
    task = make_task("PauliPureHard", horizon=4)
    expected = [[0, 0.813826, 0.232717], [0.383219, 0.872260, 0]]
    assert np.allclose(gaps(task, members(task)), expected, atol=1e-6)


def test_theorem_15_is_rotated_so_that_no_fixed_guess_helps():
    task = make_task("Rank1MixedHard", dim=3, horizon=25)
    values, vectors = np.linalg.eigh(task.source.draw(SEEDS))
    assert np.allclose(values, [0.3, 0.3, 0.4])
    for guess in np.eye(3)[0], np.ones(3) / math.sqrt(3):
        assert (
            stats.kstest(abs(vectors[:, :, -1] @ guess) ** 2, stats.beta(1, 2).cdf).pvalue > 0.001
        )
    pair = [0.3 * np.eye(3) + 0.1 * spike for spike in (np.diag([1, 0, 0]), np.ones((3, 3)) / 3)]
    assert task.source.pair.infidelity == pytest.approx(1 - state_fidelity(*pair))
    assert task.source.pair.separation == pytest.approx(0.8 - np.linalg.eigvalsh(sum(pair))[-1])


def test_theorem_16_in_a_larger_dimension():
    task = make_task("Rank1PureHard", dim=5, horizon=99)
    assert state_fidelity(*members(task)) == pytest.approx(0.99)
    assert task.source.pair == pytest.approx((0.1, 0.01))


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("ObservablesMixedHard", {"observables": [Z, Z + np.eye(2)]}, "Arm 1 is dominant"),
        ("ObservablesMixedHard", {"observables": [Z]}, "dominant"),
        ("ObservablesMixedHard", {"observables": [Z, Z / 2]}, "only one does"),
        ("ObservablesMixedHard", {"observables": [Z, Z]}, "none does"),
        ("ObservablesMixedHard", {"observables": [Z, np.diag([0, 1])]}, "equal trace"),
        ("ProjectorsMixedHard", {"projectors": in_plane(30, 210, 30)}, "collinear"),
        ("ProjectorsMixedHard", {"n_arms": 1}, "collinear"),
        ("ProjectorsMixedHard", {"dim": 3}, "one qubit"),
        ("PauliMixedHard", {"n_qubits": 2, "horizon": 27}, "too few rounds.*28"),
        ("PauliMixedHard", {"paulis": ["X", "-X"]}, "distinct"),
        ("PauliMixedHard", {"paulis": ["X"]}, "two or more"),
        ("PauliPureHard", {"n_qubits": 2}, "one qubit"),
        ("PauliPureHard", {"paulis": ["X", "Z"]}, "exactly the arms"),
        ("Rank1PureHard", {"depolarizing": 0.1}, "no option"),
    ],
)
def test_what_a_theorem_leaves_out_is_refused_with_the_reason(name, options, reason):
    with pytest.raises(InputError, match=reason):
        make_task(name, **options)
