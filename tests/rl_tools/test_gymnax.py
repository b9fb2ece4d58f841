"""gymnax's wrappers on the JAX environments. Run it with `make test-rl-tools`."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax import wrappers
from gymnax.experimental import RolloutWrapper

import qbandit_gym

KEY = jax.random.key(0)


@pytest.fixture(params=["PauliPure", "Rank1Mixed"])
def env(request):
    return qbandit_gym.jax.make(request.param, horizon=5)[0]


def test_the_wrappers_of_a_training_loop(env):
    params = env.default_params.replace(max_steps_in_episode=3)
    if env.name == "PauliPure":
        env = wrappers.StickyActionWrapper(env, 0.3)
    env = wrappers.LogWrapper(wrappers.FlattenObservationWrapper(env))
    env = wrappers.LegacyStepAPIWrapper(env)

    def episodes(key):
        def step(state, key):
            action = env.action_space(params).sample(jax.random.fold_in(key, 9))
            seen, state, reward, done, info = env.step(key, state, action, params)
            return state, (env.observation_space(params).contains(seen), reward, done, info)

        return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, 6))[1]

    is_inside, rewards, done, info = jax.vmap(episodes)(jax.random.split(KEY, 4))
    assert is_inside.all() and (done == (jnp.arange(6) % 3 == 2)).all()
    assert (info["returned_episode_returns"][:, -1] == rewards[:, 3:].sum(axis=1)).all()
    np.testing.assert_allclose(info["regret"][:, -1], info["gap"][:, 3:].sum(axis=1), atol=1e-6)


def test_as_gymnasium_environments(env):
    theirs = gym.make(f"qbandit/{env.name}-v0")
    single = wrappers.GymnaxToGymWrapper(env)
    assert single.observation_space == theirs.observation_space
    assert single.action_space == theirs.action_space
    for each in single, wrappers.GymnaxToVectorGymWrapper(env, 3):
        each.reset(seed=0)
        ends = [bool(each.step(each.action_space.sample())[2].all()) for _ in range(5)]
        assert ends == [False] * 4 + [True]


def test_as_a_dm_env(env):
    wrapped = wrappers.GymnaxToDmEnvWrapper(env)
    step, action = wrapped.reset(KEY), env.action_space().sample(KEY)
    assert [(step := wrapped.step(KEY, step, action)).discount for _ in range(5)] == [1, 1, 1, 1, 0]


def test_rollouts(env):
    _, _, rewards, _, done, returns = RolloutWrapper(env=env).batch_rollout(
        jax.random.split(KEY, 4), None
    )
    assert done[:, -1].all() and (returns[:, 0] == rewards.sum(axis=1)).all()
