"""What other libraries expect of an environment. tests/rl_tools/ runs the libraries themselves."""

import gymnasium as gym
import numpy as np
import pytest

from plain import make
from qbandit_gym import InputError, make_problem, make_sb3_vec
from qbandit_gym.lab import LabEnv
from vector_play import make_vec

NAMES = ["PauliMixed", "Rank1Pure"]
ADDED_AT_THE_END = {"final_obs", "final_info", "_final_obs", "_final_info"}
ADDED_BY_SB3 = {"episode", "terminal_observation", "TimeLimit.truncated"}


def layout(info):
    """TorchRL asks each value for its dtype and shape, and Minari stacks them."""
    return {k: (v.dtype, v.shape) for k, v in info.items() if k not in ADDED_AT_THE_END}


def lab_env(name, horizon, **options):
    problem = make_problem(name, horizon=horizon)
    return LabEnv(problem, lambda arm, shots: [1] * shots, reference_state=[1, 0], **options)


@pytest.mark.parametrize("per_arm_info", [False, True])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("build", [make, lab_env])
def test_info_has_one_layout_from_reset_to_the_end(build, name, per_arm_info):
    env = build(name, horizon=3, per_arm_info=per_arm_info)
    first = layout(env.reset(seed=0)[1])
    assert {"gap", "regret", "optimal_value", "optimal_action"} <= first.keys()
    assert ("counts" in first) == (per_arm_info and name == "PauliMixed")
    assert [layout(env.step(env.action_space.sample())[4]) for _ in range(3)] == [first] * 3


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("name", NAMES)
def test_a_vectors_info_has_one_layout_across_episodes(name, mode):
    envs = make_vec(name, 2, horizon=2, autoreset_mode=mode, per_arm_info=True)
    first = layout(envs.reset(seed=0)[1])
    envs.step(envs.action_space.sample())
    assert layout(envs.reset(options={"reset_mask": [True, False]})[1]) == first
    for _ in range(6):
        info = envs.step(envs.action_space.sample())[4]
        assert layout(info) == layout(info.get("final_info", info)) == first
        assert all(info[key].all() for key in first if key.startswith("_"))


@pytest.mark.parametrize("name", NAMES)
def test_an_sb3_vectors_info_has_the_same_keys_across_episodes(name):
    envs = make_sb3_vec(name, 1, horizon=2, per_arm_info=True)
    envs.reset()
    for _ in range(3):
        (info,) = envs.step(np.array([envs.action_space.sample()]))[3]
        assert info.keys() - ADDED_BY_SB3 == envs.reset_infos[0].keys() > {"regret"}


@pytest.mark.parametrize("build", [make, lambda name, **options: make_vec(name, 2, **options)])
def test_an_unknown_option_is_an_unexpected_keyword_too(build):
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        build("PauliPure", frameskip=1)
    with pytest.raises(InputError, match="Did you mean 'horizon'"):
        build("PauliPure", horizont=1)


def test_a_time_limit_at_the_horizon_lets_time_be_added_to_observations():
    env = gym.wrappers.TimeAwareObservation(make("PauliPure", horizon=2, max_episode_steps=2))
    env.reset(seed=0)
    assert [(step[0][-1], step[2]) for step in (env.step(0), env.step(0))] == [(1, 0), (2, 1)]
