"""The native vector environment, mostly against Gymnasium's own loop over single ones."""

import copy
import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as wrappers
from hypothesis import given
from hypothesis import strategies as st

from plain import IDS
from qbandit_gym import InputError, simulate
from qbandit_gym.envs.vector import QuantumBanditVectorEnv
from vector_play import arrays_in, assert_same, chained, make_vec, true_mean

MODES = list(AutoresetMode)


def native_and_sync(name, mode, size=3, **options):
    native = make_vec(name, size, autoreset_mode=mode, **options)
    return native, SyncVectorEnv([chained(name, **options)] * size, autoreset_mode=mode)


def play_alike(ours, theirs, script, mode):
    """Step both, or where `script` has a mask, reset those environments of both."""

    def reset(mask):
        assert_same(
            *(envs.reset(options={"reset_mask": np.array(mask)}) for envs in (ours, theirs))
        )

    seeds = [11 * run for run in range(ours.num_envs)]
    ours.action_space.seed(0)
    assert_same(ours.reset(seed=seeds), theirs.reset(seed=seeds))
    for mask in script:
        if mask is not None:
            reset(mask)
            continue
        actions = ours.action_space.sample()
        step = ours.step(actions)
        assert_same(step, theirs.step(actions))
        if mode is AutoresetMode.DISABLED and (step[2] | step[3]).any():
            reset(step[2] | step[3])


STAGGERED = [None, [True, False, False], None, [False, True, False], *[None] * 9]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", IDS)
def test_every_id_steps_like_single_environments(name, mode):
    ours, theirs = native_and_sync(name, mode, horizon=5)
    assert isinstance(ours, QuantumBanditVectorEnv)
    assert ours.metadata["autoreset_mode"] is mode
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    play_alike(ours, theirs, [None] * 13 + STAGGERED, mode)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PauliMixed", {"n_qubits": 2, "depolarizing": 0.2, "readout_error": (0.1, 0.05)}),
        ("PauliPure", {"state": [1, 1j], "observation": "last"}),
        ("PauliPure", {"draw_from": lambda rng: rng.normal(size=2)}),
        ("Rank1Pure", {"draw_from": [[1, 0], [1, 1]], "readout_error": 0.1}),
        ("PauliMixed", {"max_episode_steps": 3}),
        ("ObservablesMixed", {"per_arm_info": True}),
        ("Rank1Mixed", {"max_episode_steps": 50}),
    ],
)
def test_options_act_as_in_single_environments(name, options):
    for mode in MODES:
        play_alike(*native_and_sync(name, mode, horizon=4, **options), STAGGERED, mode)


@pytest.mark.parametrize("name", ["PauliMixed", "Rank1Pure"])
def test_a_batch_longer_than_the_look_ahead(name):
    mode = AutoresetMode.NEXT_STEP
    script = [None, np.arange(130) % 3 == 0, *[None] * 4]
    play_alike(*native_and_sync(name, mode, 130, horizon=3), script, mode)


@given(
    mode=st.sampled_from(MODES),
    horizon=st.integers(1, 3),
    script=st.lists(
        st.none() | st.lists(st.booleans(), min_size=3, max_size=3).filter(any), min_size=8
    ),
)
def test_any_mix_of_steps_and_partial_resets(mode, horizon, script):
    play_alike(*native_and_sync("PauliMixed", mode, horizon=horizon), script, mode)


@pytest.mark.parametrize("name", ["PauliMixed", "ObservablesPure", "Rank1Pure"])
def test_rewards_and_regret_follow_the_born_rule(name):
    envs = make_vec(name, 4, horizon=2500)
    _, first = envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = envs.action_space.sample()
    steps = [envs.step(actions) for _ in range(2500)]
    means = [true_mean(envs.problem, *pair) for pair in zip(envs.hidden_states, actions)]
    rewards = np.array([step[1] for step in steps])
    assert (np.abs(rewards.mean(axis=0) - means) < 4 * rewards.std(axis=0) / 50 + 1e-3).all()
    expected = 2500 * (first["optimal_value"] - means)
    np.testing.assert_allclose(steps[-1][4]["regret"], expected, atol=1e-8)


def test_one_seed_repeats_and_shares_no_state_with_others_or_with_experiments():
    def states(seed):
        envs = make_vec("PauliPure", 50, horizon=1, autoreset_mode="same_step")
        envs.reset(seed=seed)
        first = envs.hidden_states
        envs.step(np.zeros(50, int))
        return {state.tobytes() for state in [*first, *envs.hidden_states]}

    evaluated = make_vec("PauliPure", 50)
    evaluated.reset(seed=simulate("PauliPure", "ucb", runs=50, seed=0, horizon=1, workers=1).seeds)
    assert len(states(0)) == 100
    assert states(0) == states(np.int64(0))
    assert not states(0) & states(1)
    assert not states(None) & states(None)
    assert not states(0) & {state.tobytes() for state in evaluated.hidden_states}


def test_a_partial_reset_leaves_the_others_and_the_options_alone():
    envs = make_vec("PauliPure", 3, per_arm_info=True)
    envs.reset(seed=0)
    before, states = envs.step([0, 1, 2])[0], envs.hidden_states
    options = {"reset_mask": [False, True, False], "state": [0, 1]}
    after, info = envs.reset(seed=5, options=options)
    assert "reset_mask" in options
    assert_same(after[[0, 2]], before[[0, 2]])
    np.testing.assert_array_equal(envs.hidden_states, [states[0], [0, 1], states[2]])
    assert info["_gaps"].tolist() == [False, True, False]
    assert info["gaps"][1].tolist() == [0, 0, 1]


def test_each_environment_may_get_a_state_of_its_own():
    envs = make_vec("PauliPure", 3)
    envs.reset(seed=0)
    drawn = envs.hidden_states
    _, info = envs.reset(seed=0, options={"states": [[1, 1], None, [1, 0]]})
    assert info["optimal_action"][[0, 2]].tolist() == [0, 2]
    assert_same(envs.hidden_states[1], drawn[1])


@pytest.mark.parametrize("mode", MODES)
def test_no_returned_array_shares_memory_with_another_but_the_masks_of_one_info(mode):
    envs = make_vec("PauliMixed", 2, horizon=3, autoreset_mode=mode)
    returned = [envs.reset(seed=0)]
    returned += [envs.step([0, 1]) for _ in range(3 if mode is AutoresetMode.DISABLED else 7)]
    arrays = [array for call in returned for array in {id(a): a for a in arrays_in(call)}.values()]
    for first, second in itertools.combinations(arrays, 2):
        assert not np.shares_memory(first, second)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
@pytest.mark.parametrize("name", ["PauliMixed", "Rank1Pure", "PauliMixedHard"])
@pytest.mark.parametrize("steps", [2, 4])
def test_a_copy_goes_on_with_the_episode(name, clone, steps):
    envs = make_vec(name, 3, horizon=4)
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    for _ in range(steps):
        envs.step(actions)
    twin = clone(envs)
    assert_same([twin.step(actions) for _ in range(9)], [envs.step(actions) for _ in range(9)])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.DictInfoToList,
        wrappers.NormalizeReward,
        lambda envs: wrappers.ClipReward(envs, 0.0, 0.5),
        wrappers.ClipAction,
    ],
)
def test_wrappers_act_as_on_single_environments(wrap, mode):
    ours, theirs = native_and_sync("Rank1Pure", mode, horizon=4)
    play_alike(wrap(ours), wrap(theirs), [None] * 10, mode)


def test_observation_wrappers():
    mode = AutoresetMode.NEXT_STEP
    pair = native_and_sync("PauliMixed", mode, horizon=4)
    play_alike(*map(wrappers.NormalizeObservation, pair), [None] * 10, mode)


@pytest.mark.parametrize("mode", MODES)
def test_episode_statistics_survive_a_partial_reset(mode):
    envs = make_vec("PauliPure", 2, horizon=3, state=[1, 0], autoreset_mode=mode)
    envs = wrappers.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    envs.step([2, 2])
    envs.reset(options={"reset_mask": np.array([False, True])})
    envs.step([2, 2])
    info = envs.step([2, 2])[4]
    assert info["_episode"].tolist() == [True, False]
    assert (info["episode"]["r"][0], info["episode"]["l"][0]) == (3, 3)


def test_actions_as_users_pass_them():
    def step(name, actions):
        envs = make_vec(name, 2)
        envs.reset(seed=0)
        return envs.step(actions)

    arms = np.array([2, 1])
    forms = [[2, 1], (2.0, 1.0), arms.astype(np.uint8), arms.astype(">i8"), np.array([1, 2])[::-1]]
    for form in forms:
        assert_same(step("PauliPure", form), step("PauliPure", arms))
    kets = np.array([[1, 2, 3, 4], [0, 0, 0, 0]], np.float32)
    for form in [
        kets.tolist(),
        np.asfortranarray(kets),
        kets.astype(int),
        kets.astype(float) * 2.0**200,
    ]:
        assert_same(step("Rank1Pure", form), step("Rank1Pure", kets))


@pytest.mark.parametrize(
    ("name", "actions", "message"),
    [
        ("PauliPure", np.array([0, 3]), "Environment 1: Cannot pull arm 3"),
        ("PauliPure", np.array([-1, 0]), "Environment 0: Cannot pull arm -1"),
        ("PauliPure", [0, 0.5], "Environment 1"),
        ("PauliPure", [0, np.nan], "Environment 1"),
        ("PauliPure", 1, r"shape \(2,\)"),
        ("PauliPure", np.zeros((2, 1), int), r"shape \(2, 1\)"),
        ("PauliPure", [0, [1]], r"shape \(2,\)"),
        ("PauliPure", ["X", "Z"], "an arm's number"),
        ("Rank1Pure", np.array([[1] * 4, [np.nan] * 4], np.float32), "Environment 1: .*NaN"),
        ("Rank1Pure", np.full((2, 4), -np.inf, np.float32), "Environment 0: .*infinity"),
        ("Rank1Pure", np.ones((2, 2), complex), "real, then imaginary"),
    ],
)
def test_bad_actions_are_refused_and_change_nothing(name, actions, message):
    envs = make_vec(name, 2)
    envs.reset(seed=0)
    twin, good = copy.deepcopy(envs), envs.action_space.sample()
    with pytest.raises(InputError, match=message):
        envs.step(actions)
    assert_same(envs.step(good), twin.step(good))


def test_the_step_after_the_end_ignores_even_a_bad_action():
    envs = make_vec("PauliPure", 2, horizon=1)
    envs.reset(seed=0)
    envs.step([0, 0])
    actions = np.array([99, -1])
    _, rewards, terminated, _, info = envs.step(actions)
    assert not rewards.any() and not terminated.any() and not info["regret"].any()
    assert actions.tolist() == [99, -1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": [1, 2, 3]}, "3 seeds for 2"),
        ({"seed": -1}, "at least 0"),
        ({"seed": [0, 1.5]}, "whole number"),
        ({"options": {"reset_mask": [0, 1]}}, "boolean"),
        ({"options": {"mask": [True, False]}}, "reset_mask"),
        ({"options": {"state": np.eye(2) / 2}}, "mixed state"),
        ({"options": {"states": [[1, 0], [0, 0]]}}, r"states\[1\]"),
        ({"options": {"states": [[1, 0]]}}, "1 states for 2"),
        ({"options": {"states": np.eye(2)}}, "square array"),
        ({"options": {"states": [None, None], "state": [1, 0]}}, "not both"),
    ],
)
def test_a_bad_reset_is_refused_and_changes_nothing(arguments, message):
    envs = make_vec("PauliPure", 2)
    envs.reset(seed=0)
    envs.step([0, 1])
    twin = copy.deepcopy(envs)
    with pytest.raises(InputError, match=message):
        envs.reset(**arguments)
    assert_same((envs.step([0, 1]), envs.reset()), (twin.step([0, 1]), twin.reset()))


def test_stepping_needs_a_reset():
    envs = make_vec("PauliPure", 2, horizon=1, autoreset_mode="Disabled")
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    with pytest.raises(ResetNeeded):
        envs.reset(options={"reset_mask": [True, False]})
    envs.reset()
    envs.step([0, 0])
    envs.reset(options={"reset_mask": [True, False]})
    with pytest.raises(ResetNeeded, match="Environment 1"):
        envs.step([0, 0])


def test_a_failed_draw_does_not_leave_dead_episodes_running():
    states = [[1, 0], [1, 0], [0, 0]]  # a trial draw, the first episode, and then no state
    envs = make_vec(
        "PauliPure", 1, horizon=1, draw_from=lambda rng: states.pop(0), autoreset_mode="same_step"
    )
    envs.reset()
    with pytest.raises(InputError, match="zero vector"):
        envs.step([0])
    with pytest.raises(ResetNeeded):
        envs.step([0])


def test_construction():
    envs = make_vec("PauliPure", 2, autoreset_mode="SameStep", disable_env_checker=True)
    assert make_vec("PauliPure", 2).metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    again = gym.make_vec(gym.envs.registration.EnvSpec.from_json(envs.spec.to_json()))
    assert (again.num_envs, again.metadata["autoreset_mode"]) == (2, AutoresetMode.SAME_STEP)
    for size, options, message in [
        (0, {}, "num_envs"),
        (10**9, {}, "GiB"),
        (2, {"autoreset_mode": "later"}, "autoreset_mode"),
        (2, {"horizont": 5}, "horizon"),
    ]:
        with pytest.raises(InputError, match=message):
            make_vec("PauliPure", size, **options)


def test_render_gives_a_frame_for_each_environment():
    ours, theirs = native_and_sync("PauliPure", MODES[0], render_mode="ansi", horizon=9)
    play_alike(ours, theirs, [None] * 3, MODES[0])
    assert ours.render() == theirs.render()
    assert len(set(ours.render())) == 3
