"""Real processes: killed, interrupted, short of disk space, and in each other's way."""

import os
import signal

import pytest

import qbandit_gym
from qbandit_gym import InputError, load
from qbandit_gym.sweeps.account import SweepWarning

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and process groups")

STUDY = """
env = "PauliPure"
horizons = [30, 31, 32, 33, 34, 35]
runs = 210
agents = ["ucb", {name = "dice:Dice", pause = 0.01}]
"""
SWEEP = ("sweep", "study.toml", "--out", "out", "--workers")


@pytest.fixture(autouse=True)
def uninterrupted(desk):
    qbandit_gym.sweep(desk.write("study.toml", STUDY), "whole", workers=1)
    desk.write("slow", "")


def assert_resumes(desk):
    (desk.path / "slow").unlink()
    saved = desk.pieces()
    outcome = qbandit_gym.sweep("study.toml", "out", workers=1)
    assert 0 < outcome.new_runs < outcome.runs and not outcome.damaged
    assert saved.items() <= desk.pieces().items()
    desk.assert_same("out", "whole")


def test_a_killed_sweep_leaves_no_workers_and_no_lock(desk):
    process = desk.start(*SWEEP, "2")
    desk.wait_for(lambda: len(desk.players()) == 2 and len(desk.pieces()) > 3, process)
    with pytest.raises(InputError, match="Another sweep is writing"):
        qbandit_gym.sweep("study.toml", "out", workers=1)
    process.kill()
    process.communicate(timeout=60)  # the pipes close only when the workers have gone too
    assert_resumes(desk)


KILL_AT_RENAME = """
import itertools, os
calls, replace = itertools.count(1), os.replace
def dying(source, target):
    if {wanted!r} in str(target) and next(calls) == {nth}:
        os.truncate(source, os.path.getsize(source) // 2)
        os.kill(os.getpid(), 9)
    replace(source, target)
os.replace = dying
"""


def test_a_sweep_killed_in_the_middle_of_a_write(desk):
    for wanted, nth in [("format.json", 1), ("cells.jsonl", 1), (".npz", 3)]:
        process = desk.start(*SWEEP, "1", before=KILL_AT_RENAME.format(wanted=wanted, nth=nth))
        assert process.wait() == -signal.SIGKILL
    assert_resumes(desk)


def test_ctrl_c(desk):
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = desk.start(*SWEEP, "2", before=listen)
    desk.wait_for(lambda: len(desk.players()) == 2 and desk.pieces(), process)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors.strip()) == (130, "qbandit: interrupted")
    assert_resumes(desk)


def test_a_full_disk(desk):
    (desk.path / "slow").rename("not-yet")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (57_000, 57_000))"
    process = desk.start(*SWEEP, "1", before=limit)
    _, errors = process.communicate()
    assert (process.returncode, errors.count("\n")) == (1, 1)
    assert "Finished results are safe" in errors
    desk.write("slow", "")
    assert_resumes(desk)


def test_workers_give_the_same_numbers_and_outlive_an_agent_that_crashes(desk):
    (desk.path / "slow").unlink()
    dice = qbandit_gym.registry.find("dice:Dice")
    study = {"agents": {"local": lambda problem: dice(problem), "ucb": "ucb"}}
    desk.sweep("here", **study)
    study["agents"]["crash"] = "dice:Crashes"
    with pytest.warns(SweepWarning, match="FAILED crash on .*worker process died"):
        outcome = desk.sweep(workers=2, **study)
    assert [group.agent for group in outcome.failed] == ["crash"]
    assert load("out", agent=["local", "ucb"]).regret.tolist() == load("here").regret.tolist()


NO_FLOCK = """
import errno, fcntl
def refusing(*args):
    raise OSError(errno.{}, "no locks here")
fcntl.flock = refusing
"""


@pytest.mark.parametrize("error", ["ENOSYS", "ENOLCK"])
def test_a_lock_that_a_killed_sweep_left_on_a_disk_without_flock(desk, monkeypatch, error):
    process = desk.start(*SWEEP, "1", before=NO_FLOCK.format(error))
    desk.wait_for(lambda: desk.players() and desk.pieces(), process)
    monkeypatch.setattr("fcntl.flock", None)
    exec(NO_FLOCK.format(error), {})
    with pytest.raises(InputError, match="Another sweep is writing") as refusal:
        qbandit_gym.sweep("study.toml", "out", workers=1)
    process.kill()
    process.communicate()
    os.remove(str(refusal.value).partition(", delete ")[2].removesuffix("."))
    assert_resumes(desk)
