import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plain import GENERAL_IDS, density, kron, make, random_mixed
from qbandit_gym import InputError, make_problem

X, Z = kron("X"), kron("Z")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("PauliMixed", {"n_qbits": 2}, "Did you mean 'n_qubits'"),
        ("PauliMixed", {"observation": "stats"}, "Did you mean 'statistics'"),
        ("PauliMixed", {"arm_seed": -1}, "arm_seed"),
        ("PauliMixed", {"observables": [X]}, "belongs to the Observables ids"),
        ("PauliPure", {"rank": 1}, "belongs to the Mixed ids"),
        ("Rank1Pure", {"n_arms": 3}, "finite arms"),
        ("PauliMixedHard", {"state": [1, 0]}, "do not end in Hard"),
        ("PauliMixed", {"horizon": 0}, "at least 1"),
        ("PauliMixed", {"horizon": 10.5}, "whole number"),
        ("PauliMixed", {"horizon": "10"}, "whole number"),
        ("PauliMixed", {"dim": 3}, "power of 2"),
        ("PauliMixed", {"dim": 4, "n_qubits": 1}, "clashes"),
        ("PauliMixed", {"paulis": ["X"], "n_qubits": 2}, "clashes"),
        ("PauliMixed", {"paulis": ["X"], "n_arms": 2}, "clashes"),
        ("PauliMixed", {"state": [1, 0], "draw_from": [[0, 1]]}, "clashes"),
        ("PauliMixed", {"n_arms": 4}, "at most 3"),
        ("PauliMixed", {"n_arms": 0}, "at least 1"),
        ("PauliMixed", {"paulis": []}, "empty"),
        ("PauliMixed", {"paulis": "XZ"}, "must be a list"),
        ("PauliMixed", {"paulis": {"X", "Z"}}, "order"),
        ("PauliMixed", {"paulis": ["XA"]}, "not a Pauli label"),
        ("PauliMixed", {"paulis": ["X", "ZZ"]}, "same size"),
        ("PauliMixed", {"paulis": ["X", "I"]}, "identity"),
        ("PauliMixed", {"rank": 3}, "at most 2"),
        ("PauliMixed", {"rank": 1, "state": np.eye(2) / 2}, "has rank 2"),
        ("PauliPure", {"state": np.diag([0.99, 0.01])}, "mixed state"),
        ("PauliPure", {"draw_from": lambda rng: np.eye(2) / 2}, "mixed state"),
        ("PauliMixed", {"state": [0, 0]}, "zero vector"),
        ("PauliMixed", {"state": [1, np.nan]}, "NaN"),
        ("PauliMixed", {"state": "0"}, "not a vector or matrix"),
        ("PauliMixed", {"state": [[1, 0], [0]]}, "equal length"),
        ("PauliMixed", {"state": np.eye(2)}, "trace 2"),
        ("PauliMixed", {"state": [[0.5, 0.5j], [0.5j, 0.5]]}, "not Hermitian"),
        ("PauliMixed", {"state": np.diag([1.01, -0.01])}, "negative eigenvalue"),
        ("PauliMixed", {"state": np.ones((2, 3))}, "shape"),
        ("PauliMixed", {"state": [1, 0], "n_qubits": 2}, "dimension 2"),
        ("PauliMixed", {"draw_from": np.eye(2)}, "bare square array"),
        ("PauliMixed", {"draw_from": [[1, 0], [1, 0, 0, 0]]}, r"draw_from\[1\] has dimension 4"),
        ("ProjectorsMixed", {"projectors": np.eye(2)}, "bare square array"),
        ("ProjectorsMixed", {"projectors": [np.eye(2)]}, "not a rank-1 projector"),
        ("ProjectorsMixed", {"projectors": [np.eye(2) / 2]}, "not a rank-1 projector"),
        ("ObservablesMixed", {"observables": X}, "bare square array"),
        ("ObservablesMixed", {"observables": X.tolist()}, "list around it"),
        ("ObservablesMixed", {"observables": [1e-24 * np.triu(X)]}, "not Hermitian"),
        ("ObservablesMixed", {"observables": [np.triu(X) + 1e9 * np.eye(2)]}, "not Hermitian"),
        ("ObservablesMixed", {"observables": [X, np.diag([np.inf, 0])]}, r"observables\[1\].*NaN"),
        ("ObservablesMixed", {"observables": [X, np.eye(3)]}, "same size"),
    ],
)
def test_bad_options_name_their_cause(name, options, cause):
    with pytest.raises(InputError, match=cause):
        make(name, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {"n_qubits": 40}) for name in GENERAL_IDS],
        ("Rank1Mixed", {"dim": 10**6}),
        ("PauliPure", {"n_qubits": 12}),
        ("PauliPure", {"paulis": ["X" * 40]}),
        ("PauliMixed", {"paulis": ["X" * 20]}),
        ("ProjectorsPure", {"n_arms": 10**9}),
        ("ProjectorsPure", {"n_arms": 10**6, "n_qubits": 20}),
        ("ObservablesPure", {"n_qubits": 20}),
        ("ObservablesPure", {"n_arms": 1000, "dim": 4096}),
        ("PauliPure", {"horizon": 10**18}),
    ],
)
def test_sizes_past_the_limits_are_refused_before_memory_is_taken(name, options):
    make_problem("Rank1Pure")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            (make if "paulis" in options else make_problem)(name, **options)  # a lab's may be long
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_default_arms():
    assert make_problem("PauliMixed").arms.labels == ["X", "Y", "Z"]
    assert make_problem("PauliMixed", dim=4).arms.labels[:5] == ["IX", "IY", "IZ", "XI", "XX"]
    assert make_problem("ProjectorsPure").action_space.n == 10
    arms = make_problem("ObservablesMixed", dim=3).arms
    for arm in range(10):
        assert arms.matrix(arm).trace() == pytest.approx(0, abs=1e-12)
        assert np.linalg.norm(arms.matrix(arm), 2) == pytest.approx(1)


@given(st.integers(2, 20), st.integers(1, 15), st.integers(0, 99))
def test_a_subset_of_pauli_strings_is_distinct_and_ordered(n_qubits, n_arms, arm_seed):
    labels = make_problem(
        "PauliPure", n_qubits=n_qubits, n_arms=n_arms, arm_seed=arm_seed
    ).arms.labels
    assert len(labels) == n_arms and labels == sorted(set(labels) - {"I" * n_qubits})


@pytest.mark.parametrize("name", ["PauliMixed", "ProjectorsMixed", "ObservablesMixed"])
def test_random_arms_depend_on_arm_seed_alone(name):
    def features(**options):
        env = make(name, n_qubits=2, n_arms=5, **options)
        env.reset()
        return env.unwrapped.problem.arms.features()

    assert (features() == features(arm_seed=0, horizon=7)).all()
    assert (features() != features(arm_seed=1)).any()


@pytest.mark.parametrize("name", [name for name in GENERAL_IDS if "Mixed" in name])
def test_features_and_argmax_describe_the_observables(name):
    problem = make_problem(name, dim=4)
    arms, rho = problem.arms, random_mixed(np.random.default_rng(0), 4)
    state_arms = make_problem("ObservablesMixed", observables=[rho]).arms
    theta = state_arms.features(0)
    problem.action_space.seed(0)
    best = arms.features(arms.argmax(theta)) @ theta
    for action in [problem.action_space.sample() for _ in range(60)]:
        matrix = arms.matrix(action)
        assert arms.features(action) @ theta == pytest.approx(np.trace(rho @ matrix).real)
        assert arms.features(action) @ theta <= best + 1e-12
        assert set(arms.outcomes(action).round(9)) == set(np.linalg.eigvalsh(matrix).round(9))
    if name == "Rank1Mixed":
        assert best == pytest.approx(np.linalg.eigvalsh(rho)[-1])


def test_encode_and_decode():
    arms = make_problem("Rank1Pure").arms
    assert arms.encode([3, 4j]).tolist() == pytest.approx([0.6, 0, 0, 0.8])
    assert arms.encode([3, 4j]).dtype == np.float32
    np.testing.assert_allclose(arms.decode([30, 0, 0, 40]), [0.6, 0.8j])
    assert arms.decode([0, 0, 0, 0]).tolist() == [1, 0]


def test_the_problem_holds_no_hidden_state():
    ket = np.array([0.6, 0.8j])
    for options in ({"state": ket}, {"draw_from": [ket]}, {"draw_from": lambda rng: ket}):
        with_state = pickle.dumps(make_problem("PauliPure", **options))
        assert with_state == pickle.dumps(make_problem("PauliPure"))


def test_editing_arrays_changes_nothing():
    rho, observables = density(np.array([0.6, 0.8 + 0j])), np.array([X, Z], complex)
    env = make("ObservablesMixed", state=rho, observables=observables, per_arm_info=True)
    arms = env.unwrapped.problem.arms
    observation, info = env.reset(seed=0)
    gaps, features = info["gaps"].copy(), arms.features().copy()
    returned = [arms.matrix(0), arms.features(), arms.outcomes(0), env.unwrapped.hidden_state]
    for array in (rho, observables, observation, info["gaps"], *returned):
        array[...] = 7
    assert env.step(1)[4]["gap"] == gaps[1] == pytest.approx(0.96 + 0.28)
    assert env.step(1)[0] in env.observation_space
    assert (env.reset(seed=0)[1]["gaps"] == gaps).all() and (arms.features() == features).all()
    assert (arms.matrix(0) == X).all() and arms.outcomes(0).tolist() == [-1, 1]


def test_one_density_matrix_as_nested_lists_is_not_taken_for_kets():
    with pytest.raises(InputError, match="one density matrix"):
        make("PauliMixed", draw_from=[[0.9, 0], [0, 0.1]])
    with pytest.raises(InputError, match="one density matrix"):
        make_problem("ProjectorsPure", projectors=[[0.5, 0.5], [0.5, 0.5]])
    assert make_problem("ProjectorsPure", projectors=[[1, 0], [0, 1]]).arms.n_arms == 2


def test_a_draw_that_ignores_the_seed_is_refused():
    with pytest.raises(InputError, match="lambda rng"):
        make("PauliPure", draw_from=lambda: [1, 0])
