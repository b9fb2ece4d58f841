"""TorchRL, Minari and the RL Zoo on the environments. Run it with `make test-rl-tools`."""

import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
import torch
from torchrl.envs import GymEnv, GymWrapper
from torchrl.envs.utils import check_env_specs

from plain import make
from qbandit_gym import Policy, make_problem, simulate
from qbandit_gym.lab import LabEnv
from vector_play import make_vec

NAMES = ["PauliPure", "ObservablesMixed", "Rank1Pure"]
TORCHRL_FORMS = {
    "GymEnv": lambda name: GymEnv(f"qbandit_gym:qbandit/{name}-v0", horizon=5),
    "single": lambda name: GymWrapper(make(name, horizon=5, per_arm_info=True)),
    "vector": lambda name: GymWrapper(make_vec(name, 3, horizon=5, autoreset_mode="same_step")),
    "sync": lambda name: GymWrapper(
        make_vec(
            name,
            3,
            vectorization_mode="sync",
            vector_kwargs={"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP},
            horizon=5,
        )
    ),
}


@pytest.mark.parametrize("reads_info", [False, True])
@pytest.mark.parametrize("form", TORCHRL_FORMS)
@pytest.mark.parametrize("name", NAMES)
def test_torchrl(name, form, reads_info):
    env = TORCHRL_FORMS[form](name)
    if reads_info and not env.batch_size:  # a vector's info is read in any case
        env = env.auto_register_info_dict()
    check_env_specs(env)
    after = env.rollout(12, break_when_any_done=False)["next"]
    assert (after["terminated"][..., 0] == (torch.arange(12) % 5 == 4)).all()
    if reads_info:
        gaps, regret = (after[key].reshape(-1, 12)[:, 5:10] for key in ("gap", "regret"))
        np.testing.assert_allclose(regret, gaps.cumsum(1), atol=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and the like
@pytest.mark.parametrize("name", NAMES)
def test_minari_records_infos(name, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(make(name, horizon=5, per_arm_info=True), record_infos=True)
    for seed in range(2):
        env.reset(seed=seed)
        actions = [env.action_space.sample() for _ in range(5)]
        regrets = [env.step(action)[4]["regret"] for action in actions]
    env.create_dataset("qbandit/random-v0")
    dataset = minari.load_dataset("qbandit/random-v0")
    assert dataset[1].infos["regret"].tolist() == [0, *regrets]
    again = dataset.recover_environment()
    again.reset(seed=1)
    assert [again.step(action)[1] for action in actions] == dataset[1].rewards.tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_manuals_minari_data_set(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    page = (Path(__file__).parents[2] / "docs/recording.md").read_text("utf-8")
    exec(page.partition("```py\n")[2].partition("```")[0], {})
    dataset = minari.load_dataset("qbandit/pauli-pure/auto-v0")
    result = simulate("PauliPure", "auto", 20, horizon=30, record=["rewards", "observations"])
    assert [episode.rewards.tolist() for episode in dataset] == result.rewards.tolist()
    np.testing.assert_array_equal(dataset[7].observations[:-1], result.observations[7])


def test_torchrl_on_a_back_end():
    problem = make_problem("PauliPure", horizon=5)
    env = GymWrapper(LabEnv(problem, lambda arm, shots: [1] * shots, reference_state=[1, 0]))
    after = env.auto_register_info_dict().rollout(9)["next"]
    assert after["regret"][-1] == after["gap"].sum() and len(after) == 5


ZOO_SETTINGS = {
    "ppo": "{policy: MlpPolicy, n_envs: 2, n_steps: 20, batch_size: 40, ",
    "ars": "{policy: LinearPolicy, n_envs: 1, n_delta: 2, ",
}


@pytest.mark.parametrize("algorithm", ZOO_SETTINGS)
def test_every_model_that_the_rl_zoo_saves_plays_with_its_statistics(algorithm, tmp_path):
    env_id = "qbandit/PauliPure-v0"
    settings = f"{env_id}: {ZOO_SETTINGS[algorithm]}n_timesteps: 200, normalize: true}}"
    (tmp_path / "settings.yml").write_text(settings)
    command = (
        f"-m rl_zoo3.train --algo {algorithm} --env {env_id} --gym-packages qbandit_gym --seed 0 "
        "--conf-file settings.yml --env-kwargs horizon:10 --eval-freq 80 --save-freq 80"
    )
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, check=True)
    (statistics,), models = tmp_path.rglob("vecnormalize.pkl"), list(tmp_path.rglob("*.zip"))
    assert len(models) > 2 and "best_model" in [model.stem for model in models]
    for model in models:
        told = Policy.from_model(model, vec_normalize=statistics)
        found, expected = (simulate("PauliPure", p, 20, horizon=10) for p in (model, told))
        np.testing.assert_array_equal(found.regret, expected.regret)
