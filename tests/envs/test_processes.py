"""Other libraries' vector environments give the native one's rewards and regret, seed for seed."""

import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from vector_play import assert_same, make_vec

HORIZON = 20


def native_episode(name):
    envs = make_vec(name, 2, horizon=HORIZON)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(HORIZON)]
    return actions, envs.reset(seed=[5, 6]), [envs.step(action) for action in actions]


@pytest.mark.parametrize(("name", "context"), [("Rank1Pure", "fork"), ("PauliMixed", "spawn")])
def test_async_vector_env(name, context):
    actions, first, steps = native_episode(name)  # so a fork comes after kernels have run
    envs = make_vec(
        name, 2, horizon=HORIZON, vectorization_mode="async", vector_kwargs={"context": context}
    )
    try:
        assert_same(envs.reset(seed=5), first)
        assert_same([envs.step(action) for action in actions], steps)
        assert envs.step(actions[0])[4]["_optimal_value"].all()
    finally:
        envs.close()


@pytest.mark.parametrize("vec_env_cls", [DummyVecEnv, SubprocVecEnv])
def test_make_vec_env(vec_env_cls):
    actions, first, steps = native_episode("PauliMixed")
    envs = make_vec_env(
        "qbandit_gym:qbandit/PauliMixed-v0",
        2,
        seed=5,
        env_kwargs={"horizon": HORIZON},
        vec_env_cls=vec_env_cls,
        monitor_kwargs={"info_keywords": ("regret",)},
    )
    try:
        assert_same(envs.reset(), first[0])
        for action, expected in zip(actions, steps):
            _, rewards, dones, infos = envs.step(action)
            np.testing.assert_array_equal([rewards, dones], expected[1:3])
            assert [info["regret"] for info in infos] == expected[4]["regret"].tolist()
        assert [info["episode"]["regret"] for info in infos] == steps[-1][4]["regret"].tolist()
        assert not any(info["TimeLimit.truncated"] for info in infos)
    finally:
        envs.close()
