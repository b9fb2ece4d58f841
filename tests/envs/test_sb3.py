"""`make_sb3_vec`, against Stable-Baselines3's own loop over monitored single environments."""

import copy
import pickle

import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import DummyVecEnv, VecCheckNan, VecFrameStack, VecNormalize

from plain import IDS, make
from qbandit_gym import InputError, make_sb3_vec
from qbandit_gym.rl.callbacks import LogRegret
from vector_play import assert_same, chained


def native_and_dummy(name, **options):
    native = make_sb3_vec(name, 3, **options)
    keywords = ("regret", "trace_regret") if "Rank1Pure" in name else ("regret",)
    dummy = DummyVecEnv([lambda: Monitor(chained(name, **options)(), info_keywords=keywords)] * 3)
    dummy._seeds = native.seed(7)
    return native, dummy


def play_alike(ours, theirs, steps):
    assert_same(ours.reset(), theirs.reset())
    ours.action_space.seed(0)
    for _ in range(steps):
        actions = np.array([ours.action_space.sample() for _ in range(3)])
        observations, rewards, dones, infos = ours.step(actions)
        expected = theirs.step(actions)
        for info in infos + expected[3]:
            if "episode" in info:
                assert info["episode"].pop("t") >= 0
                info["episode"]["r"] = round(info["episode"]["r"], 6)  # as Monitor does
        assert_same((observations, rewards.astype(np.float32), dones, infos), expected)
        assert_same(ours.unwrapped.reset_infos, theirs.unwrapped.reset_infos)


@pytest.mark.parametrize("name", IDS)
def test_every_id_steps_like_monitored_single_environments(name):
    play_alike(*native_and_dummy(name, horizon=5), steps=12)


def test_a_time_limit_is_reported_as_one():
    play_alike(*native_and_dummy("PauliMixed", horizon=5, max_episode_steps=3), steps=7)


@pytest.mark.parametrize(
    "wrap",
    [
        VecCheckNan,
        lambda envs: VecFrameStack(envs, 2),
        lambda e: VecNormalize(e, norm_reward=False),
    ],
)
def test_wrappers(wrap):
    play_alike(*map(wrap, native_and_dummy("Rank1Pure", horizon=3)), steps=7)


def test_seeds_are_used_once_and_share_no_state():
    def states(envs):
        envs.reset()
        return {state.tobytes() for state in envs.get_attr("hidden_state")}

    envs = make_sb3_vec("PauliPure", 20, seed=0)
    first = states(envs)
    assert len(first) == 20
    assert not first & states(envs)
    assert not first & states(make_sb3_vec("PauliPure", 20, seed=1))
    envs.seed(0)
    assert states(envs) == first


def test_options_are_used_once():
    envs = make_sb3_vec("PauliPure", 3, seed=0)
    envs.set_options([{"state": [1, 1]}, {}, {"state": [1, 0]}])
    envs.reset()
    assert [envs.reset_infos[run]["optimal_action"] for run in (0, 2)] == [0, 2]
    envs.set_options({"state": [0, 1]})
    envs.reset()
    assert np.array_equal(envs.get_attr("hidden_state"), [[0, 1]] * 3)
    envs.reset()
    assert abs(envs.get_attr("hidden_state", 1)[0][0]) > 0
    for options, message in [({"stat": [1, 0]}, "'state'"), ([{}], "1 sets of options")]:
        envs.set_options(options)
        with pytest.raises(InputError, match=message):
            envs.reset()


def test_returned_arrays_are_the_callers_own():
    envs, twin = (make_sb3_vec("PauliPure", 2, seed=0, horizon=3) for _ in range(2))
    envs.reset()[:] = 9
    twin.reset()
    for _ in range(7):
        step, expected = envs.step(np.array([0, 1])), twin.step(np.array([0, 1]))
        assert_same(step[:3], expected[:3])
        assert step[3][0].get("episode", {}).get("r") == expected[3][0].get("episode", {}).get("r")
        for array in step[:3]:
            array[:] = 1


def test_returns_and_regret_are_added_in_float64():
    arms = [np.eye(2) * 0.7, np.eye(2) * 0.8]
    envs = make_sb3_vec("ObservablesMixed", observables=arms, horizon=5000)
    envs.reset()
    for _ in range(5000):
        (info,) = envs.step(np.array([0]))[3]
    assert info["episode"]["r"] == pytest.approx(3500, abs=1e-8)
    assert info["episode"]["regret"] == pytest.approx(500, abs=1e-8)


def test_attributes():
    envs = make_sb3_vec(make("PauliPure", horizon=9), 2, render_mode=None)
    assert envs.get_attr("action_space") == [envs.action_space] * 2
    assert envs.env_method("get_wrapper_attr", "problem", indices=1)[0].horizon == 9
    assert envs.env_is_wrapped(Monitor) == [True, True]
    assert not envs.has_attr("compute_reward")
    with pytest.raises(InputError, match="set_options"):
        envs.set_attr("horizon", 5)
    with pytest.raises(AttributeError, match="make_vec_env"):
        envs.env_method("step", 0)
    with pytest.raises(InputError, match="same step"):
        make_sb3_vec("PauliPure", 2, autoreset_mode="NextStep")


def test_images_are_tiled():
    envs = make_sb3_vec("PauliPure", 2, render_mode="rgb_array")
    envs.reset()
    first, second = envs.get_images()
    assert envs.render().size == first.size + second.size
    assert envs.metadata["render_fps"] > 0


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_goes_on_with_the_episode(clone, tmp_path):
    envs, actions = make_sb3_vec("PauliMixed", 2, 0, tmp_path, horizon=3), np.array([0, 1])
    envs.reset()
    envs.step(actions)
    twin = clone(envs)
    for _ in range(5):
        assert_same(twin.step(actions)[:3], envs.step(actions)[:3])
    envs.close()
    assert len(load_results(tmp_path)) == 4


def test_monitor_files_hold_the_regret_and_are_never_overwritten(tmp_path):
    for _ in range(2):
        envs = make_sb3_vec("PauliPure", 2, monitor_dir=tmp_path / "new", state=[1, 0], horizon=3)
        envs.reset()
        for _ in range(3):
            envs.step(np.array([0, 2]))
        envs.close()
    assert sorted(load_results(tmp_path / "new")["regret"]) == [0, 0, 3, 3]


@pytest.mark.parametrize("is_native", [True, False])
def test_regret_reaches_the_log(is_native, tmp_path):
    options = {"horizon": 8, "state": [1, 0]}
    if is_native:
        envs = make_sb3_vec("Rank1Pure", 2, **options)
    else:
        envs = make_vec_env("qbandit_gym:qbandit/Rank1Pure-v0", 2, env_kwargs=options)
    model = PPO("MlpPolicy", envs, n_steps=8, batch_size=16, n_epochs=1, seed=0)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    regrets = []
    step_wait = envs.step_wait

    def watched():
        step = step_wait()
        regrets.extend(info["regret"] for info in step[3] if "episode" in info)
        return step

    envs.step_wait = watched
    model.learn(32, LogRegret())
    log = np.genfromtxt(tmp_path / "progress.csv", delimiter=",", names=True)
    assert log["rolloutep_regret_mean"] == pytest.approx([np.mean(regrets[:2]), np.mean(regrets)])
    assert (log["rolloutep_trace_regret_mean"] > log["rolloutep_regret_mean"]).all()
