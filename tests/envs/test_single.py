import warnings

import gymnasium as gym
import numpy as np
import pytest
import qutip
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from qutip.measurement import measurement_statistics_observable
from scipy import stats
from stable_baselines3.common.env_checker import check_env as check_env_sb3

from plain import GENERAL_IDS, IDS, density, kron, make, random_ket, random_mixed
from qbandit_gym import InputError


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("observation", ["statistics", "last"])
def test_both_checkers_pass_without_a_warning(name, observation):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        env = make(name, observation=observation)
        check_env(env.unwrapped, skip_render_check=observation == "last")
        check_env_sb3(env)
    assert env.spec.max_episode_steps is None and env.spec.to_json()


def assert_follows_born_rule(env, action, shots=20_000):
    env.reset(seed=1)
    rho = qutip.Qobj(density(env.unwrapped.hidden_state))
    observable = qutip.Qobj(env.unwrapped.problem.arms.matrix(action))
    values, _, chances = measurement_statistics_observable(rho, observable, tol=1e-9)
    rewards = np.array([env.step(action)[1] for _ in range(shots)])
    counts = [np.isclose(rewards, value.real, atol=1e-8).sum() for value in values]
    assert sum(counts) == shots
    assert stats.chisquare(counts, np.real(chances) / np.sum(chances).real * shots).pvalue > 1e-4


@pytest.mark.parametrize("name", GENERAL_IDS)
@pytest.mark.parametrize("size", [0, 1])
def test_rewards_follow_qutips_measurement_statistics(name, size):
    env = make(name, dim=(2, 8 if "Pauli" in name else 5)[size], horizon=20_000)
    env.action_space.seed(0)
    for _ in range(2):
        assert_follows_born_rule(env, env.action_space.sample())


def test_degenerate_spectra_and_arms_with_unlike_numbers_of_outcomes():
    observables = ["ZZ", {"ZI": 1, "IY": 1}, {"ZZ": 1.0, "XI": 0.5, "IY": 0.3}, 3 * np.eye(4)]
    env = make("ObservablesMixed", observables=observables, horizon=20_000)
    assert [len(env.unwrapped.problem.arms.outcomes(arm)) for arm in range(4)] == [2, 3, 4, 1]
    for arm in range(3):
        assert_follows_born_rule(env, arm)
    env.reset()
    assert {env.step(3)[1] for _ in range(100)} == {3.0}


@given(st.sampled_from(GENERAL_IDS), st.sampled_from([2, 4]), st.integers(0, 2**64))
def test_info_is_exact(name, dim, seed):
    env = make(name, dim=dim, horizon=6, per_arm_info=True)
    arms, first = env.unwrapped.problem.arms, env.reset(seed=seed)[1]
    rho = density(env.unwrapped.hidden_state)

    def mean(action):
        return np.trace(rho @ arms.matrix(action)).real

    is_finite = "Rank1" not in name
    means = np.array([mean(arm) for arm in range(arms.n_arms)]) if is_finite else None
    best = means.max() if is_finite else np.linalg.eigvalsh(rho)[-1]
    env.action_space.seed(seed)
    actions = [env.action_space.sample() for _ in range(6)]
    gaps = np.array([best - mean(action) for action in actions])
    for played, action in enumerate(actions, 1):
        observation, reward, terminated, truncated, info = env.step(action)
        assert observation in env.observation_space and type(reward) is float
        assert (terminated, truncated) == (played == 6, False)
        assert (info["gap"], info["regret"]) == pytest.approx(
            (gaps[played - 1], gaps[:played].sum())
        )
        assert ("trace_regret" in info) == (name == "Rank1Pure")
        assert info.keys() == first.keys()
    assert first["gap"] == first["regret"] == 0
    for shown in (first, info):
        assert shown["optimal_value"] == pytest.approx(best) == mean(shown["optimal_action"])
        assert shown["optimal_action"] in env.action_space
        assert not is_finite or shown["gaps"] == pytest.approx(best - means)
    if is_finite:
        assert info["counts"].tolist() == np.bincount(actions, minlength=len(means)).tolist()
    if name == "Rank1Pure":
        distances = [qutip.tracedist(qutip.Qobj(rho), qutip.Qobj(arms.matrix(a))) for a in actions]
        assert info["trace_regret"] == pytest.approx(sum(distances))


def test_an_eigenstate_always_gives_its_eigenvalue():
    ket = random_ket(np.random.default_rng(0), 4)
    for name, action in [("ProjectorsPure", 0), ("Rank1Pure", np.r_[ket.real, ket.imag])]:
        env = make(name, state=ket, **({"projectors": [ket]} if name == "ProjectorsPure" else {}))
        env.reset(seed=0)
        steps = [env.step(action) for _ in range(1000)]
        assert {step[1] for step in steps} == {1.0} and 0 <= steps[-1][4]["regret"] < 1e-10


def test_stepping_outside_an_episode_is_an_error():
    env = make("PauliPure", horizon=1)
    with pytest.raises(ResetNeeded, match="reset"):
        env.step(0)
    env.reset()
    assert env.step(0)[2] is True
    with pytest.raises(ResetNeeded, match="horizon"):
        env.step(0)


BAD_ARMS = [-1, 3, 2**70, 0.5, np.nan, np.inf, None, "1", [1], np.array([1]), np.ones(3), 1j]
BAD_KETS = [
    0,
    [1, 0],
    [1, 1j, 0, 0],
    [[1, 0, 0, 0]],
    [[1, 0], [0]],
    np.float32([np.nan, 0, 0, 1]),
    np.float32([np.inf, -np.inf, 0, 1]),
    np.float32([1, 0, 0]),
    "1000",
]


@pytest.mark.parametrize(
    ("name", "bad"), [*(("PauliMixed", a) for a in BAD_ARMS), *(("Rank1Pure", a) for a in BAD_KETS)]
)
def test_a_bad_action_or_reset_leaves_the_episode_as_it_was(name, bad):
    env, twin = make(name), make(name)
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        env.step(bad)
    with pytest.raises(InputError, match="NaN"):
        env.reset(seed=1, options={"state": [np.nan, 1]})
    with pytest.raises(InputError, match="Did you mean 'state'"):
        env.reset(options={"sate": [0, 1]})
    for _ in range(10):
        action = env.action_space.sample()
        np.testing.assert_equal(env.step(action), twin.step(action))


@pytest.mark.parametrize("arm", [2, 2.0, np.int8(2), np.uint64(2), np.array(2), np.float32(2)])
def test_arms_of_any_number_type(arm):
    env = make("PauliPure", state=[0, 1])
    env.reset(seed=np.int64(0))
    assert env.step(arm)[1] == -1


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 1, 50, 1e38, 1e300])
def test_a_ket_of_any_length_is_normalised_and_never_clipped(scale):
    env = make("Rank1Pure", state=[1, 0])
    env.reset(seed=0)
    action = scale * np.array([1.0, 0, 0, 3])
    forms = [action, action.tolist()]
    if 1e-35 < scale < 1e39:
        forms += [np.float32(action), np.float32(np.repeat(action, 2))[::2]]
    assert [env.step(form)[4]["gap"] for form in forms] == pytest.approx([0.9] * len(forms))
    assert env.step(np.zeros(4, np.float32))[4]["gap"] == 0


def test_where_hidden_states_come_from():
    def drawn(env, seed=None, **options):
        env.reset(seed=seed, options=options)
        return tuple(env.unwrapped.hidden_state.tolist())

    env, twin = make("PauliPure"), make("PauliPure")
    sequence = [drawn(env, 0), drawn(env), drawn(env)]
    assert len(set(sequence)) == 3 and sequence == [drawn(twin, 0), drawn(twin), drawn(twin)]
    assert drawn(env, state=[0, 2]) == (0, 1) != drawn(env)

    listed = make("PauliPure", draw_from=[[1, 0], [0, 1]])
    firsts = sum(drawn(listed, seed) == (1, 0) for seed in range(1000))
    assert stats.binomtest(firsts, 1000).pvalue > 0.001

    by_function = make("PauliPure", draw_from=lambda rng: random_ket(rng, 4))
    assert drawn(by_function, 5) == drawn(by_function, 5) != drawn(by_function, 6)
    assert by_function.action_space.n == 15


def test_a_generator_with_the_same_seed_does_not_reveal_the_state():
    env = make("PauliPure", draw_from=lambda rng: random_ket(rng, 2))
    env.reset(seed=3)
    assert abs(np.vdot(env.unwrapped.hidden_state, random_ket(np.random.default_rng(3), 2))) < 0.999


def observed(env, rounds):
    env.reset(seed=0)
    env.step(env.action_space.sample())
    env.reset(seed=1)  # nothing of the first episode may remain
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(rounds)]
    steps = [env.step(action) for action in actions]
    parts = {name: steps[-1][0][part] for name, part in env.unwrapped.observation_slices.items()}
    return actions, np.array([step[1] for step in steps]), parts


def test_observations_of_finite_arms():
    observables = [5 * np.eye(2) + scale * kron("X") for scale in (1, 2, 3, 4, 4)]
    arms, rewards, parts = observed(
        make("ObservablesMixed", observables=observables, horizon=50), 20
    )
    scaled, pulls = (rewards - 5) / 4, np.bincount(arms, minlength=5)
    assert parts["last_action"].tolist() == [1 if arms[-1] >> i & 1 else -1 for i in range(3)]
    assert [*parts["last_reward"], *parts["time_left"]] == pytest.approx([scaled[-1], 0.6])
    assert parts["estimate"] == pytest.approx(np.bincount(arms, scaled, 5) / (1 + pulls))
    assert parts["uncertainty"] == pytest.approx((1 + pulls) ** -0.5)


@pytest.mark.parametrize("dim", [2, 3])
def test_rank1_shows_the_ridge_estimate(dim):
    env = make("Rank1Mixed", dim=dim)
    actions, rewards, parts = observed(env, 40)
    arms, stretch = env.unwrapped.problem.arms, dim / (dim - 1)
    design = np.array([arms.features(action)[1:] for action in actions]) * np.sqrt(stretch)
    covariance = np.linalg.inv(np.eye(dim**2 - 1) + design.T @ design)
    estimate = covariance @ design.T @ (rewards - 1 / dim) * stretch
    assert parts["estimate"] == pytest.approx(estimate.clip(-1, 1), abs=1e-6)
    assert parts["uncertainty"] == pytest.approx(np.sqrt(covariance.diagonal()), abs=1e-6)
    assert parts["last_action"] == pytest.approx(arms.encode(arms.decode(actions[-1])), abs=1e-6)


def test_the_running_ket_of_a_large_system_nears_the_state():
    env = make("Rank1Pure", dim=10, horizon=20_000)
    *_, parts = observed(env, 20_000)
    estimate = env.unwrapped.problem.arms.decode(parts["estimate"])
    assert abs(np.vdot(estimate, env.unwrapped.hidden_state)) ** 2 > 0.6  # a guess has 0.1


@pytest.mark.parametrize("name", GENERAL_IDS)
def test_observations_depend_on_actions_and_rewards_only(name):
    seen = {}
    env = make(name)
    action = env.action_space.sample()
    for seed in range(60):
        history = [env.reset(seed=seed)[0], *(env.step(action)[:2] for _ in range(2))]
        rewards = (history[1][1], history[2][1])
        np.testing.assert_equal(seen.setdefault(rewards, history), history)
    assert len(seen) <= 4


def test_spaces_do_not_depend_on_the_horizon_and_time_limits_work():
    assert make("Rank1Pure", horizon=5).observation_space == make("Rank1Pure").observation_space
    env = gym.make(
        "qbandit/PauliMixed-v0",
        max_episode_steps=2,
        state=random_mixed(np.random.default_rng(0), 2),
    )
    env.reset()
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_large_systems_step_with_default_options():
    for name, options in [("PauliPure", {"n_arms": 20}), ("Rank1Pure", {}), ("ProjectorsPure", {})]:
        env = make(name, n_qubits=16, **options)
        env.reset(seed=0)
        assert env.step(env.action_space.sample())[0] in env.observation_space
