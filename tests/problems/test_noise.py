"""Noise in the single, vector and compiled forms, against QuTiP's channels and closed forms."""

import gymnasium as gym
import numpy as np
import pytest
import qutip
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qbandit_agents import UCB, Random
from qbandit_gym import InputError, bloch_state, make_problem, simulate, theory

NOISE = {"depolarizing": 0.2, "readout_error": (0.15, 0.03)}
# Two outcomes of ranks 1 and 3, so that I/d favours one of them.
LOPSIDED = [np.diag([2.0, 2, 2, -1]), 3 * qutip.rand_ket(4, seed=1).proj().full()]
CASES = [
    (f"{arms}{states}", options)
    for states in ("Mixed", "Pure")
    for arms, options in [
        ("Pauli", {"paulis": ["XY", "-ZI", "YY"]} | NOISE),
        ("Projectors", {"dim": 3, "n_arms": 3} | NOISE),
        ("Observables", {"observables": LOPSIDED} | NOISE),
        ("Observables", {"observables": [*LOPSIDED, np.diag([0, 1, 1, 5])], "depolarizing": 0.4}),
        ("Rank1", {"dim": 3 if states == "Mixed" else 2} | NOISE),
    ]
]


def law(state, matrix, depolarizing=0.0, readout_error=(0.0, 0.0)):
    """Return the rewards and their chances, with the channel as a sum over Weyl operators."""
    rho, dim = qutip.Qobj(state), len(matrix)
    rho = rho.proj() if rho.isket else rho
    shift = qutip.Qobj(np.roll(np.eye(dim), 1, axis=0))
    clock = qutip.Qobj(np.diag(np.exp(2j * np.pi * np.arange(dim) / dim)))
    weyls = [shift**a * clock**b for a in range(dim) for b in range(dim)]
    rho = (1 - depolarizing) * rho + depolarizing * sum(w * rho * w.dag() for w in weyls) / dim**2
    values, kets = qutip.Qobj(matrix).eigenstates()
    rewards, outcome_of = np.unique(values.real.round(6), return_inverse=True)
    chances = np.bincount(outcome_of, [qutip.expect(rho, ket).real for ket in kets])
    if any(readout_error):
        low, high = readout_error
        chances = np.array([[1 - low, high], [low, 1 - high]]) @ chances
    return rewards, chances


def oracle(problem, state, options):
    """Return some actions, the law of each, and the best mean of all."""
    noise = {key: options[key] for key in NOISE if key in options}
    arms = problem.arms
    if arms.kind == "Rank1":
        top = state if state.ndim == 1 else np.linalg.eigh(state)[1][:, -1]
        actions = [arms.encode(top), np.linspace(-1, 0.5, 2 * arms.dim, dtype=np.float32)]
    else:
        actions = range(arms.n_arms)
    laws = [law(state, arms.matrix(action), **noise) for action in actions]
    return actions, laws, max(rewards @ chances for rewards, chances in laws)


def assert_follows(samples, rewards, chances):
    counts = np.isclose(np.asarray(samples)[:, None], rewards, atol=1e-5).sum(axis=0)
    assert counts.sum() == len(samples)
    assert stats.chisquare(counts, chances * len(samples)).pvalue > 1e-4


@pytest.mark.parametrize(("name", "options"), CASES)
def test_single_rewards_and_gaps_follow_the_channel(name, options):
    env = gym.make(f"qbandit/{name}-v0", horizon=10**6, **options)
    info = env.reset(seed=0)[1]
    actions, laws, best = oracle(env.unwrapped.problem, env.unwrapped.hidden_state, options)
    assert info["optimal_value"] == pytest.approx(best, abs=1e-6)
    for action, (rewards, chances) in zip(actions, laws):
        steps = [env.step(action) for _ in range(10_000)]
        assert_follows([step[1] for step in steps], rewards, chances)
        assert steps[0][4]["gap"] == pytest.approx(best - rewards @ chances, abs=1e-6)


@pytest.mark.parametrize(("name", "options"), CASES)
def test_vector_rewards_and_gaps_follow_the_channel(name, options):
    envs = gym.make_vec(f"qbandit/{name}-v0", 5000, observation="last", **options)
    envs.reset(seed=1)
    state = envs.hidden_states[0]
    envs.reset(seed=2, options={"state": state})
    actions, laws, best = oracle(envs.problem, state, options)
    for action, (rewards, chances) in zip(actions, laws):
        steps = [envs.step(np.array([action] * 5000)) for _ in range(10)]
        assert_follows(np.concatenate([step[1] for step in steps]), rewards, chances)
        np.testing.assert_allclose(steps[0][4]["gap"], best - rewards @ chances, atol=1e-6)


@pytest.mark.parametrize(("name", "options"), CASES)
def test_compiled_runs_are_the_noisy_environments(name, options):
    env = gym.make(f"qbandit/{name}-v0", horizon=500, **options)
    agent = (Random if "Rank1" in name else UCB)(env)
    result = simulate(env, agent, runs=2, workers=1)
    for seed, regret in zip(result.seeds.tolist(), result.regret[:, -1]):
        env.reset(seed=seed)
        agent.reset(seed=seed)
        for _ in range(500):
            action = agent.act()
            _, reward, _, _, info = env.step(action)
            agent.update(action, reward)
        assert regret == pytest.approx(info["regret"], abs=1e-9)


def test_random_play_has_its_closed_form_regret():
    # A Haar-random projector overlaps a pure qubit by 1/2 on average; noise shrinks each gap alike.
    result = simulate("Rank1Pure", "random", runs=50, horizon=2000, workers=1, **NOISE)
    assert result.regret[:, -1].mean() / 2000 == pytest.approx(0.8 * 0.82 / 2, abs=0.003)
    assert result.trace_regret[:, -1].mean() / 2000 == pytest.approx(2 / 3, abs=0.003)


def test_noise_can_change_which_arm_is_best():
    options = {"observables": [np.diag([1, -1]), np.diag([0.8, 0.7])], "state": [1, 0]}
    options["per_arm_info"] = True
    clean = gym.make("qbandit/ObservablesPure-v0", **options).reset()[1]
    noisy = gym.make("qbandit/ObservablesPure-v0", depolarizing=0.5, **options).reset()[1]
    assert (clean["optimal_action"], noisy["optimal_action"]) == (0, 1)
    assert noisy["gaps"] == pytest.approx([0.275, 0])


@given(st.floats(0, 1), st.floats(0, 0.49), st.floats(0, 0.49), st.floats(-1, 1))
def test_a_qubit_has_its_closed_form_mean(p, e0, e1, z):
    options = {"depolarizing": p, "readout_error": [e0, e1], "state": bloch_state(0, 0, z)}
    info = gym.make("qbandit/PauliMixed-v0", paulis=["Z"], **options).reset()[1]
    assert info["optimal_value"] == pytest.approx((1 - p) * (1 - e0 - e1) * z + e0 - e1, abs=1e-9)


def test_one_readout_error_stands_for_both():
    assert make_problem("Rank1Pure", readout_error=np.float32(0.25)).readout_error == (0.25, 0.25)


def test_bounds_that_noise_breaks_are_not_shown():
    assert theory.upper_bound(make_problem("Rank1Pure"), "pls", metric="trace_regret") is not None
    noisy = make_problem("Rank1Pure", readout_error=0.01)
    assert theory.upper_bound(noisy, "pls", metric="trace_regret") is None
    assert theory.minimax_bound(make_problem("PauliMixed", depolarizing=1.0)) in (None, 0)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("PauliMixed", {"depolarizing": 1.5}, "at most 1"),
        ("PauliMixed", {"depolarizing": float("nan")}, "finite"),
        ("PauliMixed", {"readout_error": -0.1}, "at least 0"),
        ("PauliMixed", {"readout_error": 1}, "write 0.01 for 1%"),
        ("PauliMixed", {"readout_error": (0.1, 0.1, 0.1)}, "pair"),
        ("PauliMixed", {"readout_error": "1%"}, "readout_error"),
        ("ObservablesMixed", {"dim": 3, "readout_error": 0.1}, "two outcomes"),
        ("PauliMixedHard", {"depolarizing": 0.1}, "do not end in Hard"),
    ],
)
def test_bad_noise_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        make_problem(name, **options)
