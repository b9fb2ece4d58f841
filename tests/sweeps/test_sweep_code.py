"""A score is of the code as it stands, whatever a program has changed since it was imported."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import qbandit_gym
from qbandit_gym import InputError, load, simulate
from qbandit_gym.play import plain_loop
from qbandit_gym.play.workers.identity import code_of
from qbandit_gym.play.workers.parcels import Codebase, OtherValues, Parcel
from qbandit_gym.registry import Named

CFG = """
import time
PARAMS = {"arm": 0}
BY_NAME = 0
class Box: pass
BOX = Box()
BOX.arm = 0
STARTED = time.time()
def elapsed(): return time.time() - STARTED
"""
FIXED = """
import pathlib, random, threading
import cfg, dice
from cfg import BOX
SHIFT = 0
UNSEEDED = random.Random()
LOCK, DATA = threading.Lock(), pathlib.Path(__file__).parent / "data"

class Fixed(dice.Dice):
    ARM = 0

    def act(self):
        import late
        with LOCK:
            assert DATA and UNSEEDED.random() < 1
            parts = cfg.PARAMS["arm"], getattr(cfg, "BY_NAME"), BOX.arm, late.ARMS[0]
        return self.ARM + SHIFT + sum(parts)
"""
Z = {"state": [1, 0], "horizon": 9}  # where arm 2 has no regret, and arm 0 has 9


@pytest.fixture
def fixed(desk, monkeypatch):
    desk.write("cfg.py", CFG)
    desk.write("late.py", "ARMS = [0]")
    desk.write("fixed.py", FIXED)
    monkeypatch.syspath_prepend(desk.path)
    monkeypatch.setattr(plain_loop, "_SECONDS_WORTH_PROCESSES", 0)
    return importlib.import_module("fixed")


@pytest.mark.parametrize(
    "change",
    [
        "SHIFT = 2",
        "Fixed.ARM = 2",
        "Fixed.act = lambda self: 2",
        "cfg.PARAMS['arm'] = 2",
        "cfg.BY_NAME = 2",
        "BOX.arm = 2",
        "import late; late.ARMS[0] = 2",
    ],
)
def test_a_changed_value_is_other_code(desk, fixed, change):
    desk.sweep(agents=["fixed:Fixed"], **Z)
    fixed.cfg.STARTED += 1  # which the agent does not read
    assert desk.sweep(agents=["fixed:Fixed"], **Z).new_runs == 0
    exec(change, vars(fixed))
    desk.sweep(agents=["fixed:Fixed"], **Z)
    assert set(load("out").regret) == {0}
    assert set(load("out", earlier=True).regret) == {0, 9}


def test_a_module_that_is_read_whole_counts_whole(fixed):
    def factory(problem):
        return vars(fixed.cfg)

    before = code_of(factory).digest
    fixed.cfg.STARTED += 1
    assert code_of(factory).digest != before


def test_workers_play_only_what_they_would_play_alike(desk, fixed, recwarn):
    fixed.cfg.PARAMS["arm"] = 2
    result = simulate("PauliPure", fixed.Fixed, 6, workers=2, record=["counts"], **Z)
    assert result.counts.tolist() == [[0, 0, 9]] * 6
    desk.sweep(agents=["fixed:Fixed", "dice:Dice"], workers=2, **Z)
    assert set(load("out", agent="fixed:Fixed").regret) == {0}
    assert {str(each.message).split()[0] for each in recwarn} == {"cfg.PARAMS"}


def test_a_change_inside_a_library_shows_when_a_worker_replays_a_run(desk, fixed, monkeypatch):
    class Meddled(fixed.Fixed):
        def act(self):
            return getattr(json, "ARM", 0)

    monkeypatch.setattr(json, "ARM", 2, raising=False)
    with pytest.warns(UserWarning, match="plays in this one"):
        assert simulate("PauliPure", Meddled, 6, workers=2, **Z).mean() == 0


def test_a_new_process_agrees_with_this_one_even_in_another_folder(desk, fixed):
    simulate("PauliPure", fixed.Fixed, 1, **Z)
    shutil.copytree(desk.path, moved := desk.path / "moved")
    script = (
        "from qbandit_gym.play.workers.identity import code_of; import fixed; "
        "print(code_of(fixed.Fixed).digest)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=moved, text=True)
    assert printed.strip() == code_of(fixed.Fixed).digest


def test_a_worker_that_outlives_an_experiment_drops_its_imports(desk, fixed):
    def parcel():
        codes = [code_of(Named("fixed:Fixed"))]
        return Parcel.of(lambda: sys.modules["fixed"].SHIFT, codes, Codebase.of(codes))

    first, stale = parcel(), sys.modules["fixed"]
    assert first.call() == 0
    desk.write("fixed.py", FIXED.replace("SHIFT = 0", "SHIFT = 1 + 1"))
    importlib.reload(sys.modules["fixed"])
    second = parcel()
    sys.modules["fixed"] = stale
    assert second.call() == 2
    sys.modules["fixed"].SHIFT = 1
    assert parcel().call() == OtherValues("fixed.SHIFT")


def test_a_library_that_pip_put_in_a_folder_of_its_own_is_not_the_users(desk, monkeypatch):
    desk.write("target/library/part.py", "")
    desk.write("target/library-1.0.dist-info/METADATA", "")
    desk.write("user.py", "import dice, library.part\nclass Agent(dice.Dice): pass")
    monkeypatch.syspath_prepend(desk.path / "target")
    assert code_of(Named("user:Agent")).files.keys() == {"dice", "user"}


def test_an_object_that_cannot_be_told_from_another_is_refused(desk, fixed):
    agent = fixed.Fixed(qbandit_gym.make_problem("PauliPure"))
    agent.lock = threading.Lock()
    with pytest.raises(InputError, match="Cannot tell whether this changes"):
        desk.sweep(agents=[agent])


def test_an_edit_to_the_simulator_is_other_code(desk, monkeypatch):
    home = Path(qbandit_gym.__file__).parent
    clone = shutil.copytree(home, desk.path / "clone", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(qbandit_gym.__spec__, "origin", str(clone / "__init__.py"))
    desk.sweep(agents=["ucb"])
    engine = clone / "tasks/engines/finite.py"
    engine.write_text(engine.read_text("utf-8").replace("+= gap", "+= 2 * gap"), "utf-8")
    with pytest.raises(InputError, match=r"finite\.py was edited after Python imported it"):
        desk.sweep(agents=["ucb"])
    os.utime(engine, (0, 0))  # as it looks after a restart
    assert desk.sweep(agents=["ucb"]).new_runs == 6


def test_a_folder_of_the_first_release_opens_and_is_not_taken_for_this_code(desk):
    shutil.copytree(Path(__file__).with_name("folder_of_0.1.0"), "out")
    before, old = desk.pieces(), load("out", earlier=True)
    with np.load(next(path for path in before if "6cebb" in str(path))) as piece:
        about, raw = json.loads(piece["about.json"]), piece["regret"]
    own = old[old.cell == about["cell"]]
    np.testing.assert_array_equal(np.stack(own.regret_curve), raw)
    assert len(old) == 12 and old.current.sum() == 9
    assert old.trace_regret.notna().tolist() == (old.env == "Rank1Pure").tolist()
    written = [line.split(",") for line in Path("out/summary.csv").read_text().splitlines()]
    assert load("out", per="cell").regret_mean.tolist() == [float(row[4]) for row in written[1:]]
    assert "Written by 0.1.0" in qbandit_gym.report("out", max_problems=1).read_text("utf-8")

    account = desk.sweep(env="Rank1Pure", horizon=8, runs=3, agents=["random"])
    assert (account.new_runs, account.earlier_cells) == (3, 4)
    assert before.items() <= desk.pieces().items()
    assert len(load("out", earlier=True, current=False)) == 12
    assert json.loads(Path("out/format.json").read_text())["version"] == 2
