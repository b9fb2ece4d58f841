import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plain import make, play_episode
from qbandit_agents import UCB, Random
from qbandit_gym import InputError, make_problem, simulate


class PlainUCB:
    def __init__(self, problem, order, delta=None, sigma=1.0):
        self.n_arms, self.sigma = problem.action_space.n, sigma
        self.order = order
        self.delta = delta or 1 / problem.horizon**2
        self.low, self.high = problem.arms.reward_range

    def reset(self, seed):
        self.rewards = [[] for _ in range(self.n_arms)]

    def index(self, rewards):
        if not rewards:
            return math.inf
        bonus = self.sigma * math.sqrt(2 * math.log(1 / self.delta) / len(rewards))
        return round(math.fsum(rewards) / len(rewards) + bonus, 9)

    def act(self):
        return max(self.order, key=lambda arm: self.index(self.rewards[arm]))

    def update(self, arm, reward):
        self.rewards[arm].append(2 * (reward - self.low) / (self.high - self.low) - 1)


@given(
    st.sampled_from(["PauliMixed", "ProjectorsPure", "ObservablesMixed"]),
    st.integers(1, 15),
    st.sampled_from([{}, {"sigma": 0.5}, {"delta": 0.3}]),
    st.integers(0, 1000),
)
def test_ucb_plays_like_its_plain_version(name, n_arms, options, seed):
    env = make(name, n_qubits=2, n_arms=n_arms, horizon=200)
    actions = play_episode(env, UCB(env, **options), seed)[0]
    plain = PlainUCB(env.unwrapped.problem, actions[:n_arms], **options)
    assert actions == play_episode(env, plain, seed)[0]


@pytest.mark.parametrize("options", [{"delta": 0}, {"delta": 2}, {"sigma": -1}, {"sigma": "1"}])
def test_bad_constants_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        UCB(make_problem("PauliPure"), **options)


def test_an_agent_that_cannot_play_names_those_that_can():
    with pytest.raises(InputError, match="finite list of arms.*linucb.*pls"):
        UCB(make_problem("Rank1Pure"))


def test_random_arms_are_uniform():
    env = make("PauliMixed", n_qubits=2, horizon=6000, per_arm_info=True)
    counts = play_episode(env, Random(env), 0)[2][-1]["counts"]
    assert stats.chisquare(counts).pvalue > 0.001


def test_random_projectors_are_haar_and_unrelated_to_a_state_with_the_same_seed():
    gaps = simulate("Rank1Pure", "random", runs=5000, horizon=1, dim=3).regret[:, 0]
    assert stats.kstest(1 - gaps, stats.beta(1, 2).cdf).pvalue > 0.001


@pytest.mark.parametrize("n_arms", [2, 3, 8, 9, 16, 17])
def test_runs_that_take_turns_choose_as_they_do_alone(n_arms):
    options = {"n_qubits": 3, "n_arms": n_arms, "horizon": 300, "record": ["actions"]}
    together, alone = (
        simulate("PauliMixed", "ucb", 4, workers=workers, **options).actions for workers in (1, 4)
    )
    np.testing.assert_array_equal(together, alone)
