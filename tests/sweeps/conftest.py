import os
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest

import qbandit_gym
from qbandit_gym.cli import main

AGENTS = '''
import os, pathlib, time
import numpy as np

class Dice:
    """Plays at random. Files in the folder $SIGNALS make it slow, or make it report itself."""

    def __init__(self, problem, pause=0.0):
        self.arms, self.pause = problem.action_space.n, pause

    def reset(self, seed=None):
        self.generator = np.random.default_rng(seed)
        signals = pathlib.Path(os.environ["SIGNALS"])
        if self.pause and (signals / "slow").exists():
            (signals / f"pid-{os.getpid()}").write_text(__file__)
            time.sleep(self.pause)

    def act(self):
        return int(self.generator.integers(self.arms))

    def update(self, action, reward):
        pass

class Raises(Dice):
    def act(self):
        if not pathlib.Path(os.environ["SIGNALS"], "mended").exists():
            raise ZeroDivisionError("no <b>luck</b>")
        return 0

class Crashes(Dice):
    def act(self):
        os._exit(3)
'''


class Desk:
    """A user's working folder, which holds the module `dice`."""

    def __init__(self, path):
        self.path = path
        self.processes = []
        self.write("dice.py", AGENTS)

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def sweep(self, out="out", workers=1, **study):
        small = {"env": "PauliPure", "horizon": 20, "runs": 6, "agents": ["dice:Dice"]}
        return qbandit_gym.sweep(small | study, out, workers=workers)

    def start(self, *args, before="", **options):
        """Start the command in a process, and a process group, of its own."""
        code = f"{before}\nimport sys, qbandit_gym.cli as cli; sys.exit(cli.main())"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", code, *args]
        self.processes.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return self.processes[-1]

    def wait_for(self, condition, process=None):
        deadline = time.monotonic() + 300
        while not (found := condition()):
            assert process is None or process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    def pieces(self, out="out"):
        return {path: path.read_bytes() for path in sorted((self.path / out).glob("*/*/*.npz"))}

    def players(self):
        """Return the processes in which a slow agent has played."""
        return [int(path.name[4:]) for path in self.path.glob("pid-*")]

    def forget_modules(self):
        """Do to the user's modules what restarting Python does."""
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(self.path)):
                del sys.modules[name]

    def assert_same(self, out, other):
        assert (self.path / out / "summary.csv").read_text() == (
            self.path / other / "summary.csv"
        ).read_text()
        frames = [qbandit_gym.load(folder, per="round") for folder in (out, other)]
        for column in ("run", "seed", "round", "regret"):
            np.testing.assert_array_equal(frames[0][column], frames[1][column])


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("SIGNALS", str(tmp_path))
    desk = Desk(tmp_path)
    yield desk
    for process in desk.processes:
        if process.poll() is None:
            os.killpg(process.pid, 9)
        process.communicate()
    desk.forget_modules()


@pytest.fixture
def command(desk, capsys):
    """Give a command in this process, and return its status, output and errors."""
    return lambda *args: (main(list(args)), *capsys.readouterr())
