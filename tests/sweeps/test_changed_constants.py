"""Constants of a user's module that a script changes, which other processes would not see."""

import importlib

import pytest

from qbandit_gym import InputError, simulate
from qbandit_gym.play import plain_loop

FIXED = """
import dice
SHIFT: int = 0
calls = 0
SIZE = 1
if True:
    SIZE = 2

class Fixed(dice.Dice):
    ARM = 0

    def act(self):
        global calls
        calls += 1
        return self.ARM + SHIFT
"""


@pytest.fixture
def fixed(desk):
    desk.write("fixed.py", FIXED)
    desk.sweep(agents=["fixed:Fixed"])
    return importlib.import_module("fixed")


def test_a_sweep_refuses_them_but_not_what_the_file_changes_itself(desk, fixed):
    assert fixed.calls > 0
    for owner, name in ((fixed, "SHIFT"), (fixed.Fixed, "ARM")):
        setattr(owner, name, 2)
        with pytest.raises(InputError, match=f"{name} is 2, but 0 in"):
            desk.sweep(agents=["fixed:Fixed"])
        setattr(owner, name, 0)
    before = desk.pieces()
    desk.sweep(agents=["fixed:Fixed"])
    assert desk.pieces() == before


def test_simulate_plays_with_them_whatever_the_workers(fixed, monkeypatch):
    monkeypatch.setattr(plain_loop, "_SECONDS_WORTH_PROCESSES", 0)
    fixed.Fixed.ARM = 2  # Z, the best arm of this state
    assert simulate("PauliPure", fixed.Fixed, 6, workers=2, horizon=9, state=[1, 0]).mean() == 0
