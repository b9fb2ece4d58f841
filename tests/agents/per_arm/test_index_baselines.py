"""MOSS, KL-UCB and ε-greedy against their textbook formulas."""

import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import chisquare

from qbandit_agents import KLUCB, MOSS, EpsilonGreedy
from qbandit_agents.per_arm.kl_ucb import kl_upper_bound
from qbandit_gym import make_problem
from qbandit_gym.checks import InputError

HORIZON, N_ARMS = 400, 6


def plain_kl_bound(p, budget):
    def excess(q):
        return rel_entr(p, q) + rel_entr(1 - p, 1 - q) - budget

    return 1.0 if p == 1 or excess(1 - 1e-15) < 0 else brentq(excess, p, 1 - 1e-15, xtol=1e-14)


def moss_bonus(pulls):
    return math.sqrt(max(math.log(HORIZON / (N_ARMS * pulls)), 0) / pulls)


# Each index is written for rewards in [0, 1].
CASES = [
    (MOSS, {}, lambda mean, pulls: mean + moss_bonus(pulls)),
    (MOSS, {"sigma": 0.3}, lambda mean, pulls: mean + 0.3 * moss_bonus(pulls)),
    (KLUCB, {}, lambda mean, pulls: plain_kl_bound(mean, math.log(HORIZON) / pulls)),
    (KLUCB, {"delta": 0.2}, lambda mean, pulls: plain_kl_bound(mean, math.log(5) / pulls)),
    (EpsilonGreedy, {"epsilon": 0}, lambda mean, pulls: mean),
]


@pytest.mark.parametrize("arms", ["Pauli", "Observables"])
@pytest.mark.parametrize(("agent_class", "options", "index"), CASES)
def test_plays_the_first_arm_with_the_largest_index(arms, agent_class, options, index):
    env = gym.make(f"qbandit_gym:qbandit/{arms}Pure-v0", dim=4, n_arms=N_ARMS, horizon=HORIZON)
    agent = agent_class(env, **options)
    low, high = agent.problem.arms.reward_range
    env.reset(seed=3)
    agent.reset(seed=3)
    seen, indices = [[] for _ in range(N_ARMS)], np.full(N_ARMS, 1e9)
    order = getattr(agent.state, "greedy", agent.state).indices.ties.order[0].tolist()
    for _ in range(HORIZON):
        arm = agent.act()
        assert indices[arm] >= indices.max() - 1e-8
        assert not any(
            sorted(seen[other]) == sorted(seen[arm]) for other in order[: order.index(arm)]
        )
        reward = env.step(arm)[1]
        agent.update(arm, reward)
        seen[arm].append((reward - low) / (high - low))
        indices[arm] = index(np.mean(seen[arm]), len(seen[arm]))


@given(st.integers(1, 10**7), st.floats(0, 1), st.floats(0.01, 40))
def test_kl_bound_solves_its_equation(pulls, share, level):
    p = round(share * pulls) / pulls
    expected = plain_kl_bound(p, level / pulls)
    assert kl_upper_bound(p, level / pulls) == pytest.approx(expected, abs=1e-9)


def test_epsilon_greedy_explores_uniformly_with_chance_epsilon():
    agent = EpsilonGreedy(make_problem("PauliMixed", horizon=10**5), epsilon=0.3)
    agent.reset(seed=0)
    rewards, counts = (-1, 1, -1), np.zeros(3)
    for arm, reward in enumerate(rewards):
        agent.update(arm, reward)
    for _ in range(20_000):
        arm = agent.act()
        agent.update(arm, rewards[arm])
        counts[arm] += 1
    assert chisquare(counts, 20_000 * np.array([0.1, 0.8, 0.1])).pvalue > 1e-3


@pytest.mark.parametrize("agent_class", [MOSS, KLUCB, EpsilonGreedy])
def test_learns_from_totals_of_any_arm(agent_class):
    agent = agent_class(make_problem("PauliMixed", horizon=10**12))
    agent.reset(seed=1)
    for arm, wins in ((2, 7), (0, 4), (1, 6)):
        agent.tell(arm, counts={1: wins * 10**9, -1: (10 - wins) * 10**9})
    assert agent.act() == agent.best_action() == 2


@pytest.mark.parametrize(
    ("agent_class", "option", "value"),
    [(MOSS, "sigma", -1), (KLUCB, "delta", 1), (EpsilonGreedy, "epsilon", 10)],
)
def test_refuses_bad_options_and_rank1_arms(agent_class, option, value):
    with pytest.raises(InputError, match=option):
        agent_class(make_problem("PauliMixed"), **{option: value})
    with pytest.raises(InputError, match="finite list of arms"):
        agent_class(make_problem("Rank1Pure"))
