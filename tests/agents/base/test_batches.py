"""ask, tell and best_action, for every built-in agent."""

import copy
from collections import Counter

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch_play import AGENTS_ON_PROBLEMS, Source, assert_same_state, play, started
from qbandit_agents import UCB, Auto, Random
from qbandit_gym import InputError, make_problem

every_agent = pytest.mark.parametrize(("name", "env_id"), AGENTS_ON_PROBLEMS)
every_learner = pytest.mark.parametrize(
    ("name", "env_id"), [pair for pair in AGENTS_ON_PROBLEMS if pair != ("random", "Rank1Pure")]
)
# A few batches that are far longer than their memory leave the baselines for drift with little.
FORGETFUL = ("dither", "discounted-thompson", "sliding-window-ucb")
every_learner_that_remembers = pytest.mark.parametrize(
    ("name", "env_id"), [pair for pair in every_learner.args[1] if pair[0] not in FORGETFUL]
)


@every_agent
def test_batches_as_asked_are_the_same_play_as_single_rounds(name, env_id):
    one_by_one, in_batches = started(name, env_id, 300), started(name, env_id, 300)
    source = Source(one_by_one.problem)
    while in_batches.rounds_left:
        action, shots = in_batches.ask()
        rewards = source(action, shots)
        in_batches.tell(action, rewards)
        for reward in rewards:
            np.testing.assert_array_equal(one_by_one.act(), action)
            one_by_one.update(action, reward)
    assert one_by_one.rounds_left == 0
    with pytest.raises(InputError, match="reset"):
        in_batches.ask()


@every_agent
def test_totals_teach_what_the_rewards_do(name, env_id):
    by_rewards, by_counts = started(name, env_id), started(name, env_id)
    source = Source(by_rewards.problem)
    for _ in range(20):
        action, shots = by_rewards.ask(min_shots=30, max_shots=60)
        assert 30 <= shots <= 60 and by_counts.ask(30, 60)[1] == shots
        rewards = source(action, shots)
        by_rewards.tell(action, rewards)
        by_counts.tell(action, counts=Counter(rewards.tolist()))
    assert_same_state(by_rewards, by_counts)


@every_learner
def test_uneven_batches_and_rounded_settings_still_find_the_best_action(name, env_id):
    agent = started(name, env_id, 30_000)
    source, generator = Source(agent.problem), np.random.default_rng(1)
    while agent.rounds_left:
        action, shots = agent.ask(min_shots=200)
        assert agent.problem.action_space.contains(action) and 1 <= shots <= agent.rounds_left
        action, left = np.round(action, 2), agent.rounds_left
        rewards = source(action, generator.integers(shots // 2, 2 * shots))
        agent.tell(action, rewards)
        assert agent.rounds_left == max(left - len(rewards), 0)
    assert source.gap(agent.best_action()) < 0.01


@every_learner_that_remembers
def test_data_taken_earlier_are_used_or_refused_whole(name, env_id):
    agent = started(name, env_id, 10**7)
    source, arms = Source(agent.problem), agent.problem.arms
    kets = np.random.default_rng(0).normal(size=(12, 4))
    actions = kets if env_id == "Rank1Pure" else range(arms.n_arms)
    try:
        for action in actions:
            untold = copy.deepcopy(agent)
            agent.tell(action, source(action, 20_000))
    except InputError as error:
        assert "ask()" in str(error)  # noqa: PT017
        assert play(agent, Source(agent.problem), 9) == play(untold, Source(agent.problem), 9)
    else:
        assert agent.rounds_left == 10**7 - 20_000 * len(actions)
        assert source.gap(agent.best_action()) < 0.01


@every_agent
def test_an_impossible_reward_leaves_the_agent_unchanged(name, env_id):
    agent = started(name, env_id)
    play(agent, Source(agent.problem), 5)
    action, _ = agent.ask()
    before, good = copy.deepcopy(agent), agent.problem.arms.outcomes(action)[0]
    for attempt in (
        lambda: agent.tell(action, [good, good, 7.0]),
        lambda: agent.tell(action, [good, np.nan]),
        lambda: agent.tell(action, counts={good: 5, 7: 1}),
        lambda: agent.update(action, 0.37),
    ):
        with pytest.raises(InputError, match="cannot give the reward"):
            attempt()
        assert_same_state(agent, before)


@every_learner
def test_looking_at_the_recommendation_changes_no_choice(name, env_id):
    curious, plain = started(name, env_id), started(name, env_id)
    source = Source(plain.problem)
    for _ in range(15):
        assert curious.problem.action_space.contains(curious.best_action())
        action, shots = curious.ask(20)
        curious.best_action()
        np.testing.assert_array_equal(plain.ask(20)[0], action)
        rewards = source(action, shots // 2)
        for agent in (curious, plain):
            agent.tell(action, rewards)


@every_learner_that_remembers
def test_a_counter_may_report_trillions_of_shots(name, env_id):
    agent = started(name, env_id, 10**12)
    source = Source(agent.problem)
    for _ in range(30):
        action, shots = agent.ask(10**10, 3 * 10**10)
        assert agent.problem.action_space.contains(action) and shots >= 10**10
        agent.tell(action, counts=source.counts(action, shots))
    assert source.gap(agent.best_action()) < 0.01


def test_random_kets_come_with_no_recommendation():
    with pytest.raises(InputError, match="no estimate"):
        started("random", "Rank1Pure").best_action()


def test_an_unfinished_batch_is_asked_for_again():
    agent = started("pls", "Rank1Pure", 27_000)
    action, shots = agent.ask()
    assert shots == 300
    agent.tell(action, counts={0: 60, 1: 40})
    again, rest = agent.ask()
    assert rest == 200 and (again == action).all()
    assert agent.ask(max_shots=50)[1] == 50 and agent.ask(min_shots=500)[1] == 500


def test_no_batch_passes_the_horizon():
    assert UCB(make_problem("PauliMixed", horizon=7)).ask(min_shots=100)[1] == 7


@pytest.mark.parametrize(
    "told",
    [
        {"rewards": [1, 0, 1]},
        {"rewards": (reward for reward in (1, 0, 1))},
        {"rewards": np.array([True, False, True])},
        {"rewards": np.array([[1], [0], [1]], np.uint8)},
        {"rewards": pd.Series([1.0, 0.0, 1.0])},
        {"rewards": Counter([1, 0, 1])},
        {"counts": {True: 2, False: 1}},
        {"counts": {np.float32(1): 2.0, 0: np.int64(1)}},
        {"counts": pd.Series([1, 0, 1]).value_counts()},
    ],
)
def test_data_may_come_in_any_usual_form(told):
    agent = UCB(make_problem("ProjectorsMixed"))
    agent.tell(4, **told)
    assert agent.state.tallies.table[0, 4].tolist() == [3, 1]


@pytest.mark.parametrize(
    ("told", "message"),
    [
        ({}, "either"),
        ({"rewards": [1], "counts": {1: 1}}, "not both"),
        ({"rewards": "0101"}, "real numbers"),
        ({"rewards": [1, None]}, "real numbers"),
        ({"rewards": [[1], [1, 1]]}, "real numbers"),
        ({"rewards": 97}, "totals go in"),
        ({"counts": [3, 97]}, "map each reward"),
        ({"counts": {"1": 97}}, "bit string"),
        ({"counts": {1: 5, -1: -1}}, "at least 0"),
        ({"counts": {1: 0.97, -1: 0.03}}, "whole number"),
    ],
)
def test_unclear_data_are_refused(told, message):
    agent = UCB(make_problem("PauliMixed"))
    with pytest.raises(InputError, match=message):
        agent.tell(0, **told)
    assert agent.rounds_left == 1000


@pytest.mark.parametrize("sizes", [(0, None), (1.5, None), (10, 5)])
def test_bad_batch_sizes_are_refused(sizes):
    with pytest.raises(InputError, match="_shots"):
        UCB(make_problem("PauliMixed")).ask(*sizes)


def test_an_empty_batch_changes_nothing():
    agent = started("ucb", "PauliMixed")
    action, _ = agent.ask()
    before = copy.deepcopy(agent)
    agent.tell(action, [])
    agent.tell(action, counts={1: 0})
    assert_same_state(agent, before)


def test_rewards_typed_to_three_decimals_mean_the_eigenvalues():
    agent = UCB(make_problem("ObservablesMixed", observables=[{"X": 1, "Z": 1}]))
    agent.tell(0, counts={1.414: 2, 2**0.5: 1, -1.414: 1})
    assert agent.state.tallies.table[0, 0].tolist() == [4, 2]


def test_update_checks_every_ket_but_its_own():
    agent = Random(gym.make("qbandit/Rank1Pure-v0"))
    action = agent.act()
    for bad in (action[:2], action.reshape(1, 4), action.view(np.int16), action * np.nan):
        with pytest.raises(InputError):
            agent.update(bad, 1.0)
    agent.update(action, 1.0)
    assert agent.rounds_left == 999


@given(st.lists(st.tuples(st.integers(0, 2), st.lists(st.sampled_from([-1, 1]), max_size=9))))
def test_any_telling_adds_up(batches):
    agent, expected = started("ucb", "PauliMixed"), np.zeros((3, 2))
    for arm, rewards in batches:
        agent.tell(arm, rewards)
        expected[arm] += len(rewards), sum(rewards)
    np.testing.assert_array_equal(agent.state.tallies.table[0], expected)


def test_auto_takes_its_own_actions_in_large_dimensions_too():
    agent = Auto(make_problem("Rank1Pure", dim=33, horizon=3000))
    while agent.rounds_left:
        action, shots = agent.ask()
        agent.tell(action, counts={int(agent.rounds_left % 7 == 0): shots})
    assert agent.problem.action_space.contains(agent.best_action())
