"""The JAX environments against the Gymnasium ones, and against closed forms."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from plain import GENERAL_IDS, density, kron, make, random_ket, random_mixed
from qbandit_gym import InputError, compare, simulate
from qbandit_gym import jax as qjax
from qbandit_gym.jax.environment import SALTS
from qbandit_gym.jax.tracing import bits_of
from qbandit_gym.lab import LabEnv

RNG = np.random.default_rng(0)
KEY = jax.random.key(0)
NOISE = {"depolarizing": 0.1, "readout_error": (0.05, 0.02)}
UNLIKE = ["ZZ", {"ZI": 1, "IY": 1}, {"ZZ": 1.0, "XI": 0.5, "IY": 0.3}, 3 * np.eye(4)]
PATH = [random_mixed(RNG, 2) for _ in range(7)]
CASES = [
    ("PauliPure", {"n_qubits": 3, "drift": 0.01, "jumps": 0.05, **NOISE}),
    ("PauliMixed", {"paulis": ["-XY", "ZI", "YY"], "rank": 2, "observation": "last"}),
    ("ProjectorsPure", {"dim": 3, "draw_from": [random_ket(RNG, 3) for _ in range(3)], **NOISE}),
    ("ProjectorsMixed", {"trajectory": PATH}),
    ("ObservablesPure", {"jumps": 0.2, "depolarizing": 0.2, "declare": False}),
    ("ObservablesMixed", {"observables": UNLIKE, "depolarizing": 0.1}),
    ("Rank1Pure", {}),
    ("Rank1Pure", {"dim": 9, "drift": 0.001}),
    ("Rank1Mixed", {"dim": 3, "drift": 0.001, **NOISE}),
    ("Rank1Mixed", {"observation": "last"}),
]


def play(env, actions, runs, params=None):
    """Play `actions` in each run. Returns arrays of shape (runs, rounds, ...)."""

    def episode(key):
        def step(state, inputs):
            seen, state, reward, _, _, info = env.step(inputs[0], state, inputs[1], params)
            return state, info | {"seen": seen, "reward": reward, "state": state.hidden_state}

        keys = jax.random.split(key, len(actions) + 1)
        first, state = env.reset(keys[0], params)
        return jax.lax.scan(step, state, (keys[1:], jnp.asarray(actions)))[1] | {"first": first}

    return jax.tree.map(np.asarray, jax.jit(jax.vmap(episode))(jax.random.split(KEY, runs)))


def test_the_cases_cover_the_general_ids():
    assert {name for name, _ in CASES} == set(GENERAL_IDS)


@pytest.mark.parametrize(("name", "options"), CASES)
def test_parity(name, options):
    horizon, runs = 30, 300
    env, _ = qjax.make(name, horizon=horizon, per_arm_info=True, **options)
    space = env.problem.action_space
    space.seed(0)
    actions = [space.sample() for _ in range(horizon)]
    played = play(env, np.array(actions), runs)
    assert {array.dtype.name for array in played.values()} <= {
        "float32", "complex64", "int32", "bool"
    }  # fmt: skip
    assert np.abs(played["final_observation"]).max() <= 1
    ours = {key: array[0] for key, array in played.items()}

    # The same outcomes give the same observations.
    rewards, observation = iter(ours["reward"].tolist()), options.get("observation", "statistics")
    lab = LabEnv(env.problem, lambda *_: [next(rewards)], max_shots=1, observation=observation)
    np.testing.assert_array_equal(lab.reset()[0], ours["first"])
    expected = [lab.step(action)[0] for action in actions]
    np.testing.assert_allclose(ours["final_observation"], expected, atol=2e-6)
    np.testing.assert_array_equal(ours["seen"], [*ours["final_observation"][:-1], ours["first"]])
    assert ours["terminated"].tolist() == [False] * (horizon - 1) + [True]

    # The same states give the same info. The state after the last round is the next episode's.
    still = {k: v for k, v in options.items() if k not in ("drift", "jumps", "trajectory")}
    twin, sums = make(name, horizon=horizon, per_arm_info=True, **still), {}
    for time, action in enumerate(actions[:-1]):
        twin.reset(options={"state": ours["state"][time]})
        info = twin.step(action)[4]
        for key in info.keys() & {"regret", "trace_regret", "counts"}:
            info[key] = sums[key] = sums.get(key, 0) + info[key]
        mine = {key: ours[key][time] for key in info}
        for each in (info, mine):  # a ket's phase is free
            each["optimal_action"] = env.problem.arms.matrix(each["optimal_action"])
        for key in info:
            np.testing.assert_allclose(mine[key], info[key], rtol=1e-5, atol=1e-5, err_msg=key)
    gymnax_keys = {"terminated", "truncated", "final_observation"}
    assert ours.keys() - {"seen", "reward", "state", "first"} == info.keys() | gymnax_keys

    # States follow the same law, and rewards have the mean that info implies.
    if "trajectory" not in options:
        twin.reset(seed=0)
        gaps = [(twin.reset(), twin.step(actions[-1]))[1][4]["gap"] for _ in range(runs)]
        pair = played["gap"][:, -1].round(3), np.float32(gaps).round(3)
        assert stats.ks_2samp(*pair, method="asymp").pvalue > 1e-3
    surprise = played["reward"] - (played["optimal_value"] - played["gap"])
    assert abs(surprise.mean()) < 4 * surprise.std() / np.sqrt(surprise.size)
    assert abs(np.corrcoef(surprise.ravel(), played["gap"].ravel())[0, 1]) < 0.045


def test_each_outcome_has_its_born_chance():
    rho = random_mixed(np.random.default_rng(1), 4)
    env, _ = qjax.make("ObservablesMixed", observables=UNLIKE, state=rho, depolarizing=0.3)
    rewards = play(env, np.array([2, 3]), 20_000)["reward"]
    values, vectors = np.linalg.eigh(env.problem.arms.matrix(2))
    chances = 0.7 * np.diag(vectors.conj().T @ rho @ vectors).real + 0.3 / 4
    counts = np.isclose(rewards[:, :1], values).sum(axis=0)
    assert stats.chisquare(counts, 20_000 * chances).pvalue > 1e-3
    assert (rewards[:, 1] == 3).all()


@pytest.mark.parametrize("name", ["ProjectorsPure", "ProjectorsMixed"])
def test_motion_has_the_declared_rate(name):
    options = {"state": [1, 0, 0], "drift": 2e-4, "jumps": 0.01, "observation": "last"}
    env, _ = qjax.make(name, dim=3, **options)
    states = play(env, np.zeros(61, int), 4000)["state"][:, [0, -1]]
    fidelity = np.array([[density(state)[0, 0].real for state in run] for run in states])
    assert (fidelity[:, 0] > 1 - 1e-6).all()
    expected = 1 / 3 + 2 / 3 * (1 - env.problem.change_rate) ** 60
    assert abs(fidelity[:, 1].mean() - expected) < 4 * stats.sem(fidelity[:, 1])
    walked = fidelity[fidelity[:, 1] > 0.92, 1]  # nearly all of those that never jumped
    assert 1 - walked.mean() == pytest.approx(60 * 2e-4, rel=0.1)


def test_a_million_rounds_lose_no_small_terms():
    env, _ = qjax.make("Rank1Pure", state=[1, 0], horizon=10**6)
    actions = np.float32([[0, 1, 0, 0]] * 1000 + [[1, 1e-3, 0, 0]]).repeat(
        [1] * 1000 + [999_000], 0
    )

    def step(state, inputs):
        _, state, reward, _, _, info = env.step(inputs[0], state, inputs[1])
        return state, (reward, info["regret"], info["final_observation"])

    inputs = jax.random.split(KEY, len(actions)), actions
    rewards, regret, seen = jax.lax.scan(step, env.reset(KEY)[1], inputs)[1]
    assert float(regret[-1]) == pytest.approx(1000 + 999_000 * 1e-6, abs=2e-4)
    design = np.array([env.problem.arms.features(actions[at])[1:] for at in (0, -1)]) * 2**0.5
    covariance = np.linalg.inv(np.eye(3) + design.T * [1000, 999_000] @ design)
    totals = [(2 * np.float64(part) - 1).sum() for part in (rewards[:1000], rewards[1000:])]
    expected = [*covariance @ design.T @ totals, *np.sqrt(covariance.diagonal())]
    np.testing.assert_allclose(seen[-1, 6:], expected, atol=1e-4)


def test_a_ket_of_any_length_is_normalised():
    env, _ = qjax.make("Rank1Pure", state=[1, 0], observation="last")
    scales = np.float32([1e-30, 0.3, 7, 1e38, 0])[:, None]
    played = play(env, np.concatenate([scales * [1, 0, 0, 3], scales * [-3, 0, 0, 0]]), 1)
    assert played["gap"][0].tolist() == pytest.approx([0.9] * 4 + [0] * 6)
    assert np.abs(played["seen"]).max() <= 1


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("PauliPure", 1.0, [-1, 3, 0.5, np.nan, 1e30]),
        ("Rank1Pure", [0, 0, 0, 0], [[np.nan, 0, 0, 1], [np.inf, 0, 0, 0]]),
    ],
)
def test_a_bad_action_gives_nan_and_teaches_nothing(name, good, bad):
    env, _ = qjax.make(name, horizon=len(bad) + 2)
    played = play(env, np.float32([good, *bad, good, good]), 1)
    is_bad = [False, *[True] * len(bad), False, False]
    assert np.isnan(played["reward"][0]).tolist() == np.isnan(played["gap"][0]).tolist() == is_bad
    assert np.isnan(played["regret"][0]).tolist() == [*is_bad[:-2], True, False]
    estimates = played["seen"][0, : len(bad) + 1, env.observation_slices["estimate"].start :]
    assert (estimates == estimates[0]).all() and np.isfinite(played["seen"]).all()
    with pytest.raises(InputError, match="jax.vmap"):
        env.step(KEY, env.reset(KEY)[1], np.float32([good, good]))


def test_episodes_of_unlike_lengths_reset_alone_under_two_vmaps():
    env, params = qjax.make("PauliPure", observation="last")

    def episode(key, horizon):
        own = params.replace(max_steps_in_episode=horizon)

        def step(state, key):
            state = env.step(key, state, 0, own)[1]
            return state, (state.time, state.hidden_state)

        return jax.lax.scan(step, env.reset(key, own)[1], jax.random.split(key, 6))[1]

    both = jax.vmap(jax.vmap(episode, (0, None)), (None, 0))
    times, states = both(jax.random.split(KEY, 2), jnp.array([2, 3]))
    assert times[:, 0].tolist() == [[1, 0, 1, 0, 1, 0], [1, 2, 0, 1, 2, 0]]
    np.testing.assert_array_equal(np.diff(states, axis=2).any(axis=3), times[:, :, 1:] == 0)
    np.testing.assert_allclose(states[1, 1], episode(jax.random.split(KEY)[1], 3)[1], atol=1e-6)


def test_a_trajectory_is_spread_over_the_horizon():
    for horizon in (3, 10):
        env, _ = qjax.make("PauliMixed", trajectory=PATH, horizon=horizon, observation="last")
        gaps = play(env, np.zeros(2 * horizon, int), 1)["gap"][0]
        means = np.array([[np.trace(rho @ kron(p)).real for p in "XYZ"] for rho in PATH])
        expected = (means.max(axis=1) - means[:, 0])[np.arange(horizon) * 7 // horizon]
        np.testing.assert_allclose(gaps, np.tile(expected, 2), atol=1e-6)


def test_spaces_of_an_environment_that_was_pickled():
    env, params = pickle.loads(pickle.dumps(qjax.make("Rank1Pure")))
    actions, seen = env.action_space(params), env.observation_space(params)
    assert actions.contains(actions.sample(KEY)) and not actions.contains(jnp.full(4, 2.0))
    assert seen.shape == make("Rank1Pure").observation_space.shape
    arms = qjax.make("PauliPure")[0].action_space()
    assert arms.n == 3 and arms.contains(arms.sample(KEY)) and not arms.contains(3)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("PauliPure", {"draw_from": lambda rng: rng.normal(size=2)}, "function in draw_from"),
        ("PauliPure", {"render_mode": "human"}, "render_mode"),
        ("PauliPureHard", {}, "no JAX form"),
        ("PauliPure", {"horizon": 10**9}, "horizon"),
        ("PauliPure", {"horizont": 5}, "Did you mean 'horizon'"),
        ("PauliPure", {"dtype": "float64"}, "jax_enable_x64"),
        ("ObservablesPure", {"observables": [np.diag([1e7, 1e7 + 0.3])]}, "cannot tell"),
        ("ObservablesPure", {"observables": [1e-40 * kron("Z")]}, "cannot tell"),
    ],
)
def test_what_cannot_work_is_refused_by_name(name, options, message):
    with pytest.raises(InputError, match=message):
        qjax.make(name, **options)


def test_a_jax_policy_is_a_contestant_and_repeats():
    estimate = make("PauliPure").observation_slices["estimate"]

    def soft_greedy(key, observation):
        return jax.random.categorical(key, 8 * observation[estimate])

    policy, options = qjax.to_policy(soft_greedy, "mine"), {"horizon": 50, "workers": 1}
    study = compare("PauliPure", [policy, "random"], 200, **options)
    assert study["mine"].mean() < 0.5 * study["random"].mean()
    again = simulate("PauliPure", policy, 20, **options)
    np.testing.assert_array_equal(again.regret, study["mine"].regret[:20])


def test_64_bit_mode_changes_nothing_unless_asked(request):
    request.addfinalizer(lambda: jax.config.update("jax_enable_x64", False))
    jax.config.update("jax_enable_x64", True)
    for name, action in ("ObservablesMixed", 1), ("Rank1Pure", [1, 0.5, 0, 0.1]):
        for dtype in np.float32, np.float64:
            env, _ = qjax.make(name, dtype=dtype, drift=0.01)
            _, start = jax.eval_shape(env.reset, KEY)
            seen, state, reward, _, _, info = jax.eval_shape(env.step, KEY, start, np.array(action))
            assert (seen.dtype, reward.dtype, info["regret"].dtype) == (np.float32, dtype, dtype)
            assert jax.tree.leaves(state) == jax.tree.leaves(start)


def test_the_draws_of_keys_in_a_row_are_uniform_and_independent():
    keys = jax.vmap(jax.random.key)(jnp.arange(100_000))
    first, second = (np.asarray(jax.vmap(bits_of, (0, None))(keys, s)) >> 29 for s in SALTS)
    for pair in (first[1:], first[:-1]), (first, second):
        assert stats.chisquare(np.bincount(8 * pair[0] + pair[1])).pvalue > 1e-3
