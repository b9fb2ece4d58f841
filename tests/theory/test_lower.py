import functools
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import qbandit_gym
from plain import HARD_THEOREMS
from qbandit_gym import InputError, bloch_state, make_problem, theory
from qbandit_gym.quantum.states import density_matrix
from qbandit_gym.tasks.options import make_task
from qbandit_gym.theory import formulas

SEEDS = np.arange(2000, dtype=np.uint64)
QUBITS = [bloch_state(0.3, 0, 0.1), bloch_state(0.1, 0, 0.3), bloch_state(0, 0.4, 0)]


def by_source(task, metric="regret"):
    return {bound.source: bound.value for bound in theory.lower_bounds(task, metric)}


def least_average_regret(task, states, prior):
    """The regret of the Bayes-optimal policy, by recursion over all counts of two outcomes."""
    arms = task.problem.arms
    matrices = [arms.matrix(arm) for arm in range(arms.n_arms)]
    means = np.einsum("sij,aji->sa", np.array([density_matrix(s) for s in states]), matrices).real
    low, high = arms.reward_range
    ups = (means - low) / (high - low)
    chances, gaps = np.stack([1 - ups, ups], axis=2), means.max(axis=1, keepdims=True) - means

    @functools.cache
    def to_come(seen):
        if len(seen) == task.problem.horizon:
            return 0.0
        weights = prior * np.prod([chances[:, arm, x] for arm, x in seen], axis=0)
        return min(
            weights @ gaps[:, arm] + sum(to_come(tuple(sorted((*seen, (arm, x))))) for x in (0, 1))
            for arm in range(arms.n_arms)
        )

    return to_come(())


@pytest.mark.parametrize(
    ("name", "options", "looseness"),
    [
        ("ObservablesMixedHard", {"observables": ["X", "Y", "Z"]}, 2.5),
        ("ProjectorsMixedHard", {"n_arms": 3}, 2.5),
        ("PauliPureHard", {}, 2.5),
        ("PauliMixedHard", {}, 15),
        ("PauliMixed", {"draw_from": QUBITS[:2]}, 2.5),
        ("PauliMixed", {"draw_from": QUBITS}, 4),
    ],
)
def test_the_best_possible_policy_is_above_the_bound_and_near_it(name, options, looseness):
    task = make_task(name, horizon=6, **options)
    states, counts = np.unique(task.source.draw(SEEDS), axis=0, return_counts=True)
    if name == "PauliMixedHard":
        prior = np.where(counts > len(SEEDS) / 8, 1 / 6, 1 / 12)
    else:
        prior = np.full(len(states), 1 / len(states))
    assert 1 <= least_average_regret(task, states, prior) / theory.lower_bound(task) <= looseness


@pytest.mark.parametrize(
    ("name", "options", "constant"),
    [
        ("ObservablesMixedHard", {"observables": ["X", "Y", "Z"]}, math.exp(-4 / 9) / 16),
        ("ProjectorsMixedHard", {"projectors": [[1, 0], [3, 1]]}, (math.sqrt(0.1) - 0.1) / 30),
        ("PauliMixedHard", {"n_qubits": 2}, 0.03 * math.sqrt(14)),
        ("PauliPureHard", {}, 3 / 200),
        ("Rank1MixedHard", {"dim": 2}, 0.013402),
        ("Rank1MixedHard", {"dim": 8}, 0.008900),
        ("Rank1PureHard", {}, 3 / 160),
    ],
)
def test_each_hard_id_has_its_theorem(name, options, constant):
    metric = "trace_regret" if name == "Rank1PureHard" else "regret"
    first = theory.lower_bounds(make_task(name, horizon=10_000, **options), metric)[0]
    assert first.source == f"Theorem {HARD_THEOREMS[name]}"
    assert first.value / 100 == pytest.approx(constant, abs=1e-6)


@given(st.sampled_from(sorted(HARD_THEOREMS.keys() - {"PauliMixedHard"})), st.integers(0, 12))
def test_the_pair_floor_proves_each_theorem_at_every_horizon(name, power):
    task = make_task(name, horizon=10**power)
    theorem, pair_floor = theory.lower_bounds(task, task.source.metric)
    assert theorem.value < pair_floor.value < math.sqrt(10**power)


@pytest.mark.parametrize("dim", [2, 3, 6])
def test_theorem_10_uses_the_largest_curvature_of_the_relative_entropy(dim):
    spikes = np.diag(np.eye(dim)[0]), np.ones((dim, dim)) / dim
    deltas, step = np.linspace(-0.002, 0.502, 253, retstep=True)
    entropies = [
        theory.relative_entropy(*((1 - x) * np.eye(dim) / dim + x * spike for spike in spikes))
        for x in deltas
    ]
    curvature = np.diff(entropies, 2).max() / step**2
    expected = math.exp(-curvature / 8) / 16
    assert formulas.theorem_10(1, 1, 1 / dim, dim) == pytest.approx(expected, rel=1e-3)


@given(st.integers(1, 300), st.integers(2, 40), st.floats(0, 1))
def test_closed_forms_equal_their_sums(n, dim, infidelity):
    copies = np.arange(n)
    pair = ((1 - infidelity) ** copies).sum() / 4
    assert formulas.pair_floor(n, 1, infidelity) == pytest.approx(pair)
    assert formulas.haar_floor(n, dim) == pytest.approx(((dim - 1) / (copies + dim)).sum())


@pytest.mark.parametrize("dim", [2, 3])
def test_haar_floors_are_the_least_eigenvalues_of_the_cost_of_a_guess(dim):
    # Guess |0⟩ after any outcome on t copies: the mean loss is at least the least generalised
    # eigenvalue of E[loss·ψ^⊗t] against E[ψ^⊗t]. Both are diagonal in products of amplitudes.
    weights = stats.dirichlet(np.ones(dim)).rvs(400_000, random_state=0)
    floors = np.zeros(2)
    for copies in range(3):
        likelihoods = [
            weights[:, 0] ** (copies - j) * weights[:, 1] ** j for j in range(copies + 1)
        ]
        for i, loss in enumerate([1 - weights[:, 0], np.sqrt(1 - weights[:, 0])]):
            floors[i] += min(np.average(loss, weights=each) for each in likelihoods)
    task = make_task("Rank1Pure", dim=dim, horizon=3)
    found = [theory.lower_bound(task, metric) for metric in ("regret", "trace_regret")]
    assert found == pytest.approx(floors, rel=0.003)


def test_haar_floor_of_a_made_environment():
    env = gym.make("qbandit/Rank1Pure-v0", dim=4)
    assert theory.lower_bound(env) == pytest.approx(16.965395)
    assert theory.lower_bound(gym.make_vec("qbandit/Rank1Pure-v0", 2)) == pytest.approx(6.486470)
    assert theory.lower_bound(make_task("Rank1Mixed", rank=1)) == pytest.approx(6.486470)
    assert formulas.haar_trace_floor(10**12, 2) == pytest.approx(
        math.sqrt(math.pi * 1e12), rel=1e-5
    )


def test_a_listed_pair_has_the_floor_of_the_same_hard_pair():
    hard = make_task("Rank1PureHard", horizon=99)
    listed = make_task("Rank1Pure", horizon=99, draw_from=list(hard.source.kets))
    floor = by_source(listed, "trace_regret")["pair floor"]
    assert floor == pytest.approx(by_source(hard, "trace_regret")["pair floor"])
    as_matrices = make_task("Rank1Mixed", horizon=99, draw_from=list(hard.source.kets))
    assert theory.lower_bound(listed) == pytest.approx(theory.lower_bound(as_matrices))
    assert 0 < theory.lower_bound(listed) < 99 * 0.01 / 2  # the cost of always playing |0⟩


@pytest.mark.parametrize(
    ("name", "options", "metric"),
    [
        ("PauliMixed", {}, "regret"),
        ("Rank1Mixed", {}, "regret"),
        ("Rank1Pure", {"state": [1, 0]}, "regret"),
        ("Rank1Pure", {"draw_from": lambda rng: [1, 0]}, "regret"),
        ("Rank1Pure", {"draw_from": [[1, 1j], [1, 1j]]}, "trace_regret"),
        ("PauliPure", {"draw_from": [[1, 0], [9, 1]]}, "regret"),
        ("Rank1Pure", {"depolarizing": 0.5}, "regret"),
        ("Rank1Pure", {"readout_error": 0.01}, "trace_regret"),
        ("Rank1PureHard", {}, "regret"),
        ("PauliPureHard", {}, "trace_regret"),
    ],
)
def test_no_bound_where_none_holds(name, options, metric):
    assert theory.lower_bound(make_task(name, **options), metric) is None


def test_minimax_takes_the_best_family_within_the_class():
    def minimax(name, **options):
        return theory.minimax_bound(make_problem(name, **options))

    assert minimax("PauliMixed", n_qubits=5, horizon=10**4) == pytest.approx(3 * math.sqrt(1022))
    assert minimax("PauliPure") == theory.lower_bound(make_task("PauliPureHard"))
    assert minimax("Rank1Pure", state=[1, 0]) == pytest.approx(6.486470)
    assert minimax("Rank1Mixed", horizon=10**6) > minimax("Rank1Pure", horizon=10**6)
    assert minimax("Rank1Mixed", dim=3, rank=2) == minimax("Rank1Pure", dim=3)
    assert minimax("ProjectorsMixed", projectors=[[1, 0], [0, 1]]) > 0  # by Theorem 10
    assert minimax("PauliMixed", n_qubits=2, rank=2) is None
    assert minimax("PauliMixed", depolarizing=0.9) is None
    assert minimax("ObservablesMixed", observables=[np.eye(2), "Z"]) is None


@pytest.mark.parametrize("name", ["ObservablesMixedHard", "ProjectorsMixedHard", "PauliMixedHard"])
def test_no_fixed_arm_games_a_family(name):
    task = make_task(name)
    arms, states = task.problem.arms, task.source.draw(SEEDS)
    means = np.einsum("sij,aji->sa", states, [arms.matrix(a) for a in range(arms.n_arms)]).real
    assert 1000 * (means.max(axis=1).mean() - means.mean(axis=0).max()) > theory.lower_bound(task)


def test_bounds_are_in_the_units_of_the_rewards():
    small, large = (
        make_task("ObservablesMixedHard", observables=[{"X": scale}, {"Z": scale}])
        for scale in (1e-20, 5.0)
    )
    assert theory.lower_bound(large) == pytest.approx(5e20 * theory.lower_bound(small))


def test_mistakes_are_refused():
    with pytest.raises(InputError, match="minimax_bound"):
        theory.lower_bound(make_problem("Rank1Pure"))
    with pytest.raises(InputError, match="Unknown metric 'trace'"):
        qbandit_gym.theory.lower_bound(make_task("Rank1Pure"), "trace")
    with pytest.raises(InputError, match="TimeLimit"):
        theory.lower_bound(gym.make("qbandit/Rank1Pure-v0", max_episode_steps=5))
