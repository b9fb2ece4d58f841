"""The wheel, and how its `agents` module lives beside other people's."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def run(code, folder, site):
    environment = os.environ | {"PYTHONPATH": str(site)}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_holds_the_packages_and_no_folder_named_agents(site):
    top = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert top - {"__pycache__"} == {"agents.py", "qbandit_agents", "qbandit_gym"}
    assert (site / "qbandit_gym/py.typed").exists() and (site / "qbandit_agents/py.typed").exists()
    assert next(site.glob("*.dist-info/licenses/LICENSE")).read_text().startswith("MIT")


def test_the_wheel_runs_the_main_job_without_pytorch(site, tmp_path):
    code = """
import sys
sys.modules["torch"] = sys.modules["stable_baselines3"] = None
import qbandit_gym
from qbandit_gym.cli import main
print(qbandit_gym.__file__)
sys.exit(main(["list"]) or main("run PauliPure --agents ucb --plot regret.png".split()))
"""
    output = run(code, tmp_path, site)
    assert str(site) in output and "mean of 100 runs" in output and "cannot be loaded" not in output


@pytest.mark.parametrize("has_init", [True, False])
def test_a_users_own_agents_folder_keeps_working(site, tmp_path, has_init):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents/mine.py").write_text("NAME = 'mine'")
    if has_init:
        (tmp_path / "agents/__init__.py").touch()
    code = """
import agents.mine
from qbandit_gym import registry
print(agents.mine.NAME, registry.find("ucb").__name__, registry.find("agents.mine:NAME"))
"""
    assert run(code, tmp_path, site) == "mine UCB mine\n"


def test_both_import_names_give_the_same_classes():
    import agents
    import qbandit_agents

    assert all(getattr(agents, n) is getattr(qbandit_agents, n) for n in qbandit_agents.__all__)
