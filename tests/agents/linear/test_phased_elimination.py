import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plain import make, play_episode
from plain_linear import all_scaled, random_hermitians, scaled_reward
from qbandit_agents import PhasedElimination
from qbandit_gym import make_problem
from qbandit_gym.checks import InputError


def assert_near_optimal(rows, shares):
    """Kiefer and Wolfowitz: no design has γ below the rank, and the best attains it."""
    rank, weights = np.linalg.matrix_rank(rows, 1e-8), shares / shares.sum()
    design = rows.T * weights @ rows
    assert weights.min() >= 0 and np.linalg.matrix_rank(design, 1e-9) == rank
    gamma = (rows @ np.linalg.pinv(design, 1e-11) * rows).sum(axis=1).max()
    assert gamma == pytest.approx(shares.sum()) and gamma <= 1.01 * rank + 1e-9


def order_of(agent):
    return agent.state.ranked.ties.order[0].tolist()


@pytest.mark.parametrize(
    ("name", "options"), [("PauliMixed", {}), ("ObservablesMixed", {"observables": list("XYZ")})]
)
def test_first_phase_on_x_y_z_is_70_pulls_each(name, options):
    agent = PhasedElimination(make_problem(name, **options))
    for arm in order_of(agent):
        assert agent.ask() == (arm, 70)
        agent.tell(arm, counts={1: 35, -1: 35})
    assert agent.ask() == (order_of(agent)[0], math.ceil(2 * 16 * math.log(3 * 6 * 1000)))


@given(st.integers(2, 5), st.integers(2, 60), st.integers(0, 99))
def test_design_is_g_optimal(dim, n_arms, seed):
    problem = make_problem("ProjectorsPure", dim=dim, n_arms=n_arms, arm_seed=seed)
    agent = PhasedElimination(problem)
    agent.act()
    assert_near_optimal(all_scaled(problem), agent.state.shares[0, :n_arms])


def test_design_on_many_arms_is_sparse():
    agent = PhasedElimination(make_problem("ProjectorsPure", n_arms=2000))
    agent.act()
    assert np.count_nonzero(agent.state.shares[0]) <= 12


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PauliPure", {"n_qubits": 2}),
        ("ProjectorsPure", {"dim": 3, "n_arms": 25}),
        ("ObservablesPure", {"observables": random_hermitians(12, 3)}),
    ],
)
def test_phases_follow_the_plain_algorithm(name, options):
    env = make(name, horizon=10**12, **options)
    env.reset(seed=4)
    agent, rng, ket = PhasedElimination(env), np.random.default_rng(0), env.unwrapped.hidden_state
    problem, rows = agent.problem, all_scaled(agent.problem)
    alive, phase = np.ones(len(rows), bool), 0
    while alive.sum() > 1:
        phase += 1
        agent.act()
        shares = agent.state.shares[0, : len(rows)].copy()
        assert not shares[~alive].any()
        assert_near_optimal(rows[alive], shares[alive])
        pulls = np.ceil(2 * shares * 4**phase * np.log(len(rows) * phase * (phase + 1) * 1e12))
        totals = np.zeros(len(rows))
        for arm in [arm for arm in order_of(agent) if pulls[arm]]:
            assert agent.ask() == (arm, pulls[arm])
            rewards, kets = np.linalg.eigh(problem.arms.matrix(arm))
            counts = rng.multinomial(pulls[arm], abs(ket.conj() @ kets) ** 2)
            for reward, count in zip(rewards, counts):
                agent.tell(arm, counts={reward: count})
            totals[arm] = counts @ scaled_reward(problem, rewards)
        means = rows @ np.linalg.pinv(rows.T * pulls @ rows, 1e-11) @ (totals @ rows)
        alive &= means >= means[alive].max() - 2 * 2.0**-phase
    best = np.argmax([(ket.conj() @ problem.arms.matrix(a) @ ket).real for a in range(len(rows))])
    assert phase > 2 and alive[best]
    assert agent.ask() == (best, agent.rounds_left) and agent.best_action() == best


def test_copies_of_the_best_arm_are_played_to_the_end():
    env = make("PauliPure", paulis=["X", "Z", "-Z", "Z"], state=[1, 0], horizon=3000)
    agent = PhasedElimination(env)
    actions, _, _ = play_episode(env, agent, 0)
    assert set(actions[-1500:]) in ({1}, {3}) and agent.state.shares[0, actions[-1]] == math.inf


def test_fewer_shots_are_asked_for_again_and_earlier_ones_count():
    agent = PhasedElimination(make_problem("PauliMixed"))
    first, second, _ = order_of(agent)
    agent.tell(second, counts={1: 30})
    assert agent.ask() == (first, 70)
    agent.tell(first, counts={1: 50})
    assert agent.ask() == (first, 20)
    agent.tell(first, counts={1: 90})
    assert agent.ask() == (second, 40)


def test_plentiful_data_skips_phases():
    agent = PhasedElimination(make_problem("PauliMixed", horizon=10**8))
    for arm, ups in enumerate([500_000, 540_000, 510_000]):
        agent.tell(arm, counts={1: ups, -1: 10**6 - ups})
    assert agent.ask() == (1, agent.rounds_left)


def test_refuses_what_it_cannot_design_for():
    with pytest.raises(InputError, match="finite list"):
        PhasedElimination(make_problem("Rank1Pure"))
    with pytest.raises(InputError, match="past its limit"):
        PhasedElimination(make_problem("ProjectorsPure", dim=32, n_arms=1000))
