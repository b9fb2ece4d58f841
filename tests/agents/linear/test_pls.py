import itertools

import numpy as np
import pytest

from plain import density, make, play_episode, random_ket
from plain_linear import action_along, as_matrix, bloch, fidelity
from qbandit_agents import PLS
from qbandit_gym import make_problem, simulate
from qbandit_gym.checks import InputError


@pytest.mark.parametrize(
    ("horizon", "budget", "shots"),
    [
        (1000, "trace", 100),
        (1001, "trace", 101),
        (1, "trace", 1),
        (10**12, "trace", 10**8),
        (10_000, "regret", 100),
        (10_001, "regret", 101),
        (1, "regret", 1),
        (50, 7.0, 7),
    ],
)
def test_budgets_are_rounded_up_exactly(horizon, budget, shots):
    assert PLS(make_problem("Rank1Pure", horizon=horizon), budget=budget).budget == shots


@pytest.mark.parametrize("name", ["Rank1Pure", "Rank1Mixed"])
def test_a_qubit_gets_34_shots_an_axis_and_then_the_estimate(name):
    env = make(name)
    agent = PLS(env)
    actions, rewards, _ = play_episode(env, agent, 5)
    estimate = 2 * np.reshape(rewards[:102], (3, 34)).mean(axis=1) - 1
    expected = np.repeat([*np.eye(3), estimate / np.linalg.norm(estimate)], [34, 34, 34, 898], 0)
    np.testing.assert_allclose([bloch(agent.problem, a) for a in actions], expected, atol=1e-6)


@pytest.mark.parametrize("dim", [3, 4, 7])
def test_larger_dimensions_commit_to_the_plain_least_squares_fit(dim):
    env, eye = make("Rank1Mixed", dim=dim, horizon=600), np.eye(dim)
    agent = PLS(env, budget=5 * (2 * dim**2 - dim) - 1)
    actions, rewards, _ = play_episode(env, agent, 1)
    pairs = itertools.product(itertools.combinations(eye, 2), [1, -1, 1j, -1j])
    kets = [*eye, *((i + z * j) / 2**0.5 for (i, j), z in pairs)]
    played = np.array([agent.problem.arms.matrix(action) for action in actions[: 5 * len(kets)]])
    for ket in kets:
        assert (abs(played - density(ket)).max(axis=(1, 2)) < 1e-6).sum() == 5
    rows = (played.real + played.imag).reshape(len(played), -1)
    fit = as_matrix(np.linalg.lstsq(rows, rewards[: len(rows)], rcond=None)[0])
    for action in actions[len(rows)], actions[-1], agent.best_action():
        assert fidelity(agent.problem, action, np.linalg.eigh(fit)[1][:, -1]) > 1 - 1e-9


@pytest.mark.parametrize(
    ("budget", "regret", "trace_regret"), [("regret", 165, 1008), ("trace", 257, 738)]
)
def test_mean_regret_on_haar_qubits(budget, regret, trace_regret):
    result = simulate("Rank1Pure", f"pls(budget={budget})", 3000, workers=1, horizon=10_000)
    assert result.mean() == pytest.approx(regret, rel=0.04)
    assert result.mean("trace_regret") == pytest.approx(trace_regret, rel=0.04)


def test_a_log_can_be_told_to_a_new_agent():
    env = make("Rank1Pure", horizon=100)
    actions, rewards, _ = play_episode(env, PLS(env), 0)
    agent = PLS(env)
    for action, reward in zip(actions[:50], rewards):
        agent.update(action, reward)
    np.testing.assert_array_equal(agent.act(), actions[-1])


def test_a_horizon_shorter_than_the_list_is_all_exploration():
    env = make("Rank1Pure", dim=8, horizon=20)
    actions, _, _ = play_episode(env, PLS(env), 0)
    assert len({action.tobytes() for action in actions}) == 20


@pytest.mark.parametrize("dim", [2, 3])
def test_rounded_actions_and_uneven_shots_are_used(dim):
    problem, rng = make_problem("Rank1Pure", dim=dim, horizon=10**9), np.random.default_rng(0)
    agent, ket = PLS(problem), random_ket(rng, dim)
    action, shots = agent.ask()
    while shots < agent.rounds_left:
        set_up = 1j * problem.arms.decode(action) + 0.01 * random_ket(rng, dim)
        action, shots = problem.arms.encode(set_up), rng.integers(1, 2 * agent.shots_each)
        hits = rng.binomial(shots, fidelity(problem, action, ket))
        agent.tell(action, counts={0: shots - hits, 1: hits})
        action, shots = agent.ask()
    assert fidelity(problem, action, ket) > 0.999
    agent.tell(action.round(2), [1, 1, 0])
    with pytest.raises(InputError, match="finished exploring"):
        agent.tell(problem.arms.encode(np.eye(dim)[abs(ket).argmin()]), [1])


def test_earlier_data_counts_or_is_refused():
    problem = make_problem("Rank1Pure")
    agent = PLS(problem)
    agent.tell(action_along(problem, [1, 0, 0]), counts={1: 8, 0: 2})
    agent.tell(action_along(problem, [0, 0, -1]), counts={1: 9, 0: 1})
    with pytest.raises(InputError, match="near none of them"):
        agent.tell(action_along(problem, [1, 1, 0]), [1])
    assert agent.ask()[1] == 24 and agent.rounds_left == 980
    np.testing.assert_allclose(bloch(problem, agent.best_action()), [0.6, 0, -0.8], atol=1e-6)


def test_refuses_finite_arms_large_dimensions_and_bad_budgets():
    with pytest.raises(InputError, match="every rank-1 projector"):
        PLS(make_problem("ProjectorsPure"))
    with pytest.raises(InputError, match="past its limit"):
        PLS(make_problem("Rank1Pure", dim=2048))
    for budget in "trase", 0, 2.5, None:
        with pytest.raises(InputError, match="budget"):
            PLS(make_problem("Rank1Pure"), budget=budget)
