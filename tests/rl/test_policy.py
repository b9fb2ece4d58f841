"""Functions, trained models and saved models as contestants."""

import random
import zipfile

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from gymnasium.wrappers import TransformObservation
from scipy.stats import ks_2samp
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from plain import make
from qbandit_gym import InputError, Policy, compare, make_sb3_vec, simulate

SMALL = {"horizon": 12, "workers": 1}


def optimist(observations):
    return (observations[..., 4:7] + observations[..., 7:10]).argmax(axis=-1)


def replay(name, act, seed, metric="regret", horizon=12):
    env = make(name, horizon=horizon)
    observation, curve = env.reset(seed=int(seed))[0], []
    for _ in range(horizon):
        observation, _, _, _, info = env.step(act(observation))
        curve.append(info[metric])
    return np.array(curve)


def untrained(algorithm, name, wrap=lambda envs: envs, **settings):
    """A model with large random weights, so that its actions depend on what it sees."""
    network = "MlpLstmPolicy" if algorithm is sb3_contrib.RecurrentPPO else "MlpPolicy"
    settings["policy_kwargs"] = {"net_arch": [8]} | settings.get("policy_kwargs", {})
    if hasattr(algorithm, "load_replay_buffer"):
        settings["buffer_size"] = 100
    model = algorithm(network, wrap(make_sb3_vec(name, 2, horizon=12)), seed=0, **settings)
    for key, weights in model.policy.named_parameters():
        if "log_std" not in key and "bias" not in key:
            torch.nn.init.normal_(weights, std=0.5)
    return model


def test_a_function_plays_the_runs_that_a_single_environment_would():
    result = simulate("PauliMixed", Policy(optimist, batch_size=2), runs=5, horizon=400)
    assert result.agent == "optimist"
    for seed, curve in zip(result.seeds, result.regret):
        expected = replay("PauliMixed", optimist, seed, horizon=400)
        np.testing.assert_array_equal(curve, expected[result.rounds - 1])


def test_trace_regret_and_tensors():
    follow = Policy(lambda rows: torch.tensor(rows[:, 6:10], requires_grad=True))
    result = simulate("Rank1Pure", follow, runs=2, **SMALL)
    expected = replay("Rank1Pure", lambda row: row[6:10], result.seeds[1], "trace_regret")
    np.testing.assert_array_equal(result.trace_regret[1], expected)


@pytest.mark.parametrize("draw", [np.random.rand, torch.rand])
def test_global_randomness_repeats_whatever_the_runs_and_is_put_back(draw):
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    policy, before = Policy(lambda rows: draw(len(rows), 3).argmax(1), batch_size=4), generators()
    few, many = (simulate("PauliPure", policy, runs, state=[1, 0], **SMALL) for runs in (6, 9))
    assert generators() == before
    np.testing.assert_array_equal(few.regret, many.regret[:6])
    assert len(np.unique(many.regret, axis=0)) == 9


def test_mistakes_are_named():
    for build, message in [
        (lambda: Policy("model.zip"), "from_model"),
        (lambda: Policy(optimist, batch_size=0), "batch_size"),
        (lambda: Policy.from_model(optimist), r"Policy\(fn\)"),
        (lambda: simulate("PauliPure", Policy(lambda rows: 0)), r"policy returned .*\(128,\)"),
    ]:
        with pytest.raises(InputError, match=message):
            build()


def test_any_predict_gets_its_state_back_and_hears_of_new_episodes():
    class Cycle:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            assert (episode_start == (state is None)).all()
            return np.full(len(observation), (state or 0) % 3), (state or 0) + 1

    result = simulate("PauliPure", Cycle(), runs=130, state=[1, 0], horizon=4)
    assert (result.regret == [1, 2, 2, 3]).all()


MODELS = [
    (sb3.PPO, "PauliPure", {}),
    (sb3.PPO, "Rank1Pure", {}),
    (sb3.A2C, "Rank1Pure", {"use_sde": True}),
    (sb3.DQN, "PauliPure", {}),
    (sb3.SAC, "Rank1Pure", {}),
    (sb3.TD3, "Rank1Pure", {}),
    (sb3_contrib.RecurrentPPO, "PauliPure", {"policy_kwargs": {"lstm_hidden_size": 8}}),
    (sb3_contrib.ARS, "Rank1Pure", {}),
]


@pytest.mark.parametrize(("algorithm", "name", "settings"), MODELS)
def test_a_model_and_its_zip_play_as_its_own_predict_does(algorithm, name, settings, tmp_path):
    model, state = untrained(algorithm, name, **settings), None
    model.save(tmp_path / "model")

    def act(observation):
        nonlocal state
        action, state = model.predict(observation, state, deterministic=True)
        return action

    greedy = simulate(name, Policy.from_model(tmp_path / "model", deterministic=True), 2, **SMALL)
    np.testing.assert_allclose(greedy.regret[1], replay(name, act, greedy.seeds[1]), atol=1e-4)
    live = simulate(name, model, runs=130, **SMALL)
    saved = simulate(name, str(tmp_path / "model.zip"), runs=3, **SMALL)
    np.testing.assert_array_equal(saved.regret, live.regret[:3])


@pytest.mark.parametrize(("algorithm", "name", "settings"), [MODELS[0], MODELS[1], MODELS[4]])
def test_sampled_actions_follow_the_models_own_law(algorithm, name, settings):
    model, options = untrained(algorithm, name, **settings), {"state": [2, 1 + 0.5j], "horizon": 2}
    ours = simulate(name, model, runs=4000, **options).regret
    theirs = simulate(name, Policy(lambda rows: model.predict(rows)[0]), 4000, **options).regret
    assert ours[:, 0].std() > 0.01
    assert ks_2samp(ours[:, 0], theirs[:, 0]).pvalue > 1e-3
    assert ks_2samp(ours[:, 1], theirs[:, 1]).pvalue > 1e-3


@pytest.mark.parametrize(
    ("algorithm", "name", "settings"),
    [(sb3.A2C, "PauliPure", {}), (sb3.SAC, "Rank1Pure", {"learning_starts": 100})],
)
def test_vec_normalize_is_applied_frozen_and_never_dropped(algorithm, name, settings, tmp_path):
    model, path = untrained(algorithm, name, VecNormalize, **settings).learn(30), tmp_path / "a.zip"
    statistics = model.get_vec_normalize_env()
    count = statistics.obs_rms.count
    model.save(path)

    def score(contestant, **options):
        policy = Policy.from_model(contestant, deterministic=True, **options)
        return simulate(name, policy, runs=8, **SMALL).regret

    def by_hand(normalise):
        policy = Policy(lambda rows: model.predict(normalise(rows), deterministic=True)[0])
        return simulate(name, policy, runs=8, **SMALL).regret

    expected = by_hand(statistics.normalize_obs)
    assert not np.allclose(expected, by_hand(lambda rows: rows))
    np.testing.assert_array_equal(score(model), expected)
    assert statistics.obs_rms.count == count
    for bare in (path, algorithm.load(path)):
        with pytest.raises(InputError, match="trained with VecNormalize"):
            score(bare)
    statistics.save(tmp_path / "other.pkl")
    np.testing.assert_array_equal(score(path, vec_normalize=tmp_path / "other.pkl"), expected)
    statistics.save(tmp_path / "vec_normalize.pkl")
    np.testing.assert_array_equal(score(path), expected)
    statistics.save(tmp_path / "m_vecnormalize_30_steps.pkl")
    (tmp_path / "vec_normalize.pkl").write_bytes(b"")  # the checkpoint's own file must win
    np.testing.assert_array_equal(score(path.rename(tmp_path / "m_30_steps.zip")), expected)
    (zoo := tmp_path / "qbandit-PauliPure-v0").mkdir()  # the RL Zoo's layout
    (zoo / "args.yml").touch()
    statistics.save(zoo / "vecnormalize.pkl")
    model.save(tmp_path / "best_model")
    np.testing.assert_array_equal(score(tmp_path / "best_model.zip"), expected)


def test_normalising_shows_in_a_model_that_has_kept_only_first_observations(tmp_path):
    envs = VecNormalize(make_sb3_vec("PauliPure", horizon=3))
    sb3_contrib.ARS("LinearPolicy", envs, n_delta=2).learn(10).save(tmp_path / "ars")
    with pytest.raises(InputError, match="trained with VecNormalize"):
        Policy.from_model(tmp_path / "ars")


@pytest.mark.parametrize("saved", ["lr_0.001", "lr_0.001.zip"])
def test_a_name_with_a_dot_is_found(saved, tmp_path):
    untrained(sb3.PPO, "PauliPure").save(tmp_path / saved)
    assert Policy.from_model(tmp_path / "lr_0.001").name == "lr_0.001"


@pytest.mark.parametrize(("algorithm", "name"), [(sb3.A2C, "PauliPure"), (sb3.SAC, "Rank1Pure")])
@pytest.mark.parametrize("wrap", [lambda e: e, lambda e: VecNormalize(e, norm_obs=False)])
def test_a_model_that_saw_raw_observations_ignores_a_stray_pickle(algorithm, name, wrap, tmp_path):
    model = untrained(algorithm, name, wrap).learn(30)
    model.save(tmp_path / "model")
    (tmp_path / "vec_normalize.pkl").write_bytes(b"")
    study = compare(name, {"live": model, "saved": tmp_path / "model.zip"}, runs=3, **SMALL)
    np.testing.assert_array_equal(study["live"].regret, study["saved"].regret)


def test_a_model_that_needs_another_wrapper_is_refused():
    env = TransformObservation(make("PauliPure"), lambda row: row / 2, None)
    with pytest.raises(InputError, match="behind a wrapper"):
        simulate("PauliPure", sb3.A2C("MlpPolicy", env).learn(5))


def test_a_predict_of_ones_own_around_a_network_is_not_bypassed():
    class AlwaysZ(sb3.PPO):
        def predict(self, observation, **options):
            return 0 * super().predict(observation, **options)[0] + 2, None

    assert simulate("PauliPure", untrained(AlwaysZ, "PauliPure"), state=[1, 0], **SMALL).mean() == 0


def test_a_model_for_something_else_is_refused(tmp_path):
    model = untrained(sb3.PPO, "PauliPure")
    stacked = untrained(sb3.PPO, "PauliPure", lambda envs: VecFrameStack(envs, 2))
    (tmp_path / "text.zip").write_text("not a zip")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    for contestant, options, message in [
        (model, {"n_qubits": 2}, r"acts in Discrete\(3\)"),
        (model, {"observation": "last"}, "Pass observation='statistics'"),
        (stacked, {}, r"shape \(20,\)"),
        (tmp_path / "missing.zip", {}, "no file"),
        (tmp_path / "text.zip", {}, "not a Stable-Baselines3 model"),
        (tmp_path / "empty.zip", {}, "not a Stable-Baselines3 model"),
    ]:
        with pytest.raises(InputError, match=message):
            simulate("PauliPure", contestant, **options)
    with pytest.raises(InputError, match="Cannot read"):
        Policy.from_model(model, vec_normalize=tmp_path / "text.zip")
