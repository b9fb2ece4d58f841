"""`predict`, against the plain loop of `act` and `update`."""

import copy
import functools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

from plain import make, play_episode
from qbandit_agents import PLS, UCB, LinUCB, Random
from qbandit_gym import InputError, make_sb3_vec
from qbandit_gym._compiled.random import words
from qbandit_gym.seeds import Salt, seed_array
from vector_play import make_vec


def regrets_under_evaluate_policy(agent, envs, episodes):
    """Return the final regret of each episode, in a list for each environment."""
    regrets = {}

    def note(variables, _):
        if variables["done"]:
            regrets.setdefault(variables["i"], []).append(variables["info"]["regret"])

    evaluate_policy(agent, envs, episodes, callback=note)
    return regrets


def plain_regret(agent_class, env, seed, agent_seed=None):
    return play_episode(env, agent_class(env), seed, agent_seed)[2][-1]["regret"]


@pytest.mark.parametrize(
    ("agent_class", "name", "options"),
    [
        (UCB, "PauliMixed", {"n_qubits": 2}),
        (UCB, "ProjectorsPure", {"observation": "last"}),
        (
            UCB,
            "ObservablesMixed",
            {"observables": [np.diag([1e9, 1e9 + 1]), np.diag([1e9 + 3, 1e9])]},
        ),
        (PLS, "Rank1Pure", {}),
    ],
)
def test_evaluate_policy_plays_each_row_like_the_plain_loop(agent_class, name, options):
    envs, env = make_sb3_vec(name, 4, horizon=60, **options), make(name, horizon=60, **options)
    seeds = envs.seed(0)
    # Six episodes on four environments leave `episode_start` set in two of them.
    agent = agent_class(envs)
    agent.reset(seed=0)
    regrets = regrets_under_evaluate_policy(agent, envs, 6)
    own_seeds = [0, *words(seed_array(0), Salt.NEXT_EPISODE, 4)[0, 1:].tolist()]
    assert [regrets[run][0] for run in range(4)] == [
        plain_regret(agent_class, env, *pair) for pair in zip(seeds, own_seeds)
    ]


def test_evaluate_policy_learns_anew_in_each_episode_of_one_environment():
    env = Monitor(make("PauliPure", horizon=300, draw_from=[[1, 0], [1, 1], [1, 1j]]))
    env.reset(seed=0)
    rewards, _ = evaluate_policy(UCB(env), env, 8, return_episode_rewards=True)
    assert min(rewards) > 220  # of 300; random play gets 100


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_gymnasium_loop_that_drops_the_state(mode):
    envs = make_vec("PauliPure", 2, horizon=30, state=[1, 0], autoreset_mode=mode)
    agent, (observations, _), regrets = UCB(envs), envs.reset(seed=0), []
    agent.reset(seed=0)
    for step in range(100):
        if step == 10:
            observations, _ = envs.reset(seed=[None, 3], options={"reset_mask": [False, True]})
        observations, _, terminated, _, info = envs.step(agent.predict(observations)[0])
        if terminated[1]:
            regrets.append(info.get("final_info", info)["regret"][1])
    third_seed = words(seed_array(0), Salt.NEXT_EPISODE, 3)[0, 2].item()
    env = make("PauliPure", horizon=30, state=[1, 0])
    assert regrets[0] == plain_regret(UCB, env, 3, third_seed)
    assert 2 <= min(regrets) <= max(regrets) < 16


def test_one_observation_replays_act_and_update_even_if_asked_twice():
    env = make("PauliPure", horizon=40)
    agent = Random(env)
    expected = play_episode(env, agent, seed=4)[0]
    agent.reset(seed=4)
    observation, state = env.reset(seed=4)[0], None
    for played, arm in enumerate(expected):
        for _ in range(2 if played else 1):
            action, state = agent.predict(observation, state, np.array([True]), True)
            assert action.shape == () and action == arm
        observation = env.step(action)[0]


def test_rows_and_episodes_get_randomness_of_their_own():
    envs = make_vec("PauliPure", 3, horizon=20, autoreset_mode="same_step")
    agent, (observations, _), actions = Random(envs), envs.reset(seed=0), []
    agent.reset(seed=0)
    for _ in range(40):
        actions.append(agent.predict(observations, deterministic=True)[0])
        observations = envs.step(actions[-1])[0]
    assert len({tuple(episode) for episode in np.array(actions).T.reshape(6, 20)}) == 6


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair))])
def test_a_copy_goes_on_with_the_episode(clone):
    def play(agent, envs, observations):
        for _ in range(15):
            observations = envs.step(agent.predict(observations)[0])[0]
        return agent, envs, observations

    envs = make_vec("PauliMixed", 3, horizon=40)
    halfway = play(UCB(envs), envs, envs.reset(seed=0)[0])
    np.testing.assert_array_equal(play(*clone(halfway))[2], play(*halfway)[2])


@pytest.mark.parametrize(("agent_class", "name"), [(UCB, "PauliPure"), (PLS, "Rank1Pure")])
def test_a_reward_from_another_action_is_refused_and_changes_nothing(agent_class, name):
    envs = make_vec(name, 2, horizon=50)
    agent = agent_class(envs)
    actions = agent.predict(envs.reset(seed=0)[0])[0]
    other = actions.copy()
    other[1] += 1
    twin = copy.deepcopy(agent)
    with pytest.raises(InputError, match="Observation 1 does not follow"):
        agent.predict(copy.deepcopy(envs).step(other)[0])
    for _ in range(20):
        observations = envs.step(actions)[0]
        actions = agent.predict(observations)[0]
        np.testing.assert_array_equal(actions, twin.predict(observations)[0])


def test_observations_that_cannot_be_learned_from_are_refused():
    envs = make_sb3_vec("PauliPure", 2, horizon=50)
    for agent, wrapped, message in [
        (UCB(envs), VecNormalize(envs), "VecNormalize"),
        (UCB(make("PauliPure", horizon=51)), envs, "51 rounds"),
        (UCB(make("PauliPure", n_qubits=2)), envs, r"not \(10,\)"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_policy(agent, wrapped, 2)
    with pytest.raises(InputError, match="shape"):
        UCB(envs).predict(np.zeros((2, 10, 10)))
    envs.reset()
    with pytest.raises(InputError, match="from the reset on"):
        UCB(envs).predict(envs.step(np.array([0, 0]))[0], episode_start=np.ones(2, bool))


def test_a_batch_too_large_for_memory_is_refused():
    env = make("ProjectorsPure", dim=16, n_arms=300, observation="last")
    observations = np.tile(env.reset(seed=0)[0], (100_000, 1))
    with pytest.raises(InputError, match="100,000 agents .* fewer environments"):
        LinUCB(env).predict(observations)


def test_a_replaced_method_is_never_skipped():
    class Stubborn(UCB):
        def act(self):
            return 0

    env = make("PauliPure")
    with pytest.raises(InputError, match="would skip"):
        Stubborn(env).predict(env.reset(seed=0)[0])


def test_an_agent_is_built_from_environments_that_gymnasium_batches():
    batch = functools.partial(gym.make_vec, "qbandit/PauliPure-v0", 2, "sync", n_qubits=2)
    assert UCB(batch()).problem.dim == 4
    with pytest.raises(InputError, match="ClipReward"):
        UCB(batch(wrappers=[lambda env: gym.wrappers.ClipReward(env, 0, 1)]))
