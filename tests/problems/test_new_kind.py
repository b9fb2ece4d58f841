"""Follow the recipe "Add a kind of arms" of docs/design.md to the letter."""

import re
import subprocess
import sys
from pathlib import Path

RECIPE = (Path(__file__).parents[2] / "docs/design.md").read_text("utf-8")
RECIPE = RECIPE.partition("## Add a kind of arms")[2]

# A process of its own, in which the row is there before anything but the table of ids reads it.
USE = """
import gymnasium as gym, numpy as np, qbandit_gym
from qbandit_gym.problems import arms
from qbandit_gym.problems.kinds import KINDS, Kind
from qbandit_gym.tasks.ids import register_ids
arms.__path__.append(".")
KINDS.update({ROW})
gym.registry.clear()
register_ids()

from gymnasium.utils.env_checker import check_env
from qbandit_agents import UCB, Agent
from qbandit_gym import make_problem, registry, simulate, theory
from qbandit_gym.cli import main

# Spin 1, up along z, gives -1, 0 and 1 along x with chances 1/4, 1/2 and 1/4.
options = dict(axes=[[1, 0, 0], [0, 0, 1]], state=[1 + 0j, 0, 0], depolarizing=0.3)
envs = gym.make_vec("qbandit/SpinMixed-v0", 20_000, **options)
envs.reset(seed=0)
_, rewards, _, _, info = envs.step(np.zeros(20_000, int))
chances = np.unique(rewards, return_counts=True)[1] / 20_000
assert np.allclose(chances, 0.7 * np.array([0.25, 0.5, 0.25]) + 0.1, atol=0.015), chances
assert np.allclose(info["gap"], 0.7)
check_env(gym.make("qbandit/SpinMixed-v0", dim=3, drift=0.01).unwrapped, skip_render_check=True)

# Every agent plays as it does on the same matrices, listed as observables.
spins = make_problem("SpinMixed", dim=3).arms
matrices = [spins.matrix(arm) for arm in range(6)]
for name in registry.names_that_can_play(make_problem("SpinMixed", dim=3)):
    ours = simulate("SpinMixed", name, 2, dim=3, horizon=300)
    listed = simulate("ObservablesMixed", name, 2, observables=matrices, horizon=300)
    assert np.allclose(ours.regret, listed.regret), name
assert theory.upper_bound(make_problem("SpinMixed", dim=3), "ucb") > 0

UCB(make_problem("SpinMixed", dim=3)).save("agent.npz")
assert (Agent.load("agent.npz").problem.arms.matrix(4) == matrices[4]).all()

study = dict(env="SpinMixed", agents="ucb", runs=2, axes=np.eye(3).tolist())
qbandit_gym.sweep(study, "out", workers=1)
assert set(qbandit_gym.load("out").env) == {"SpinMixed"}
main(["list"])

from qbandit_gym.lab.backend import Observable
assert len(Observable(spins, 0).outcomes) == 3
"""


def test_the_recipe_is_complete(tmp_path):
    (tmp_path / "spin.py").write_text(re.search(r"```python\n(.*?)```", RECIPE, re.DOTALL)[1])
    row = re.search(r'`("Spin": Kind\(.*\))`', RECIPE)[1]
    command = [sys.executable, "-c", USE.replace("ROW", row)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "SpinPure" in done.stdout
