"""A user's compiled code is played as it stands, or refused in one line."""

import pickle
import random
import sys
import types
from typing import NamedTuple

import cloudpickle
import numba
import numpy as np
import pytest

from qbandit_gym import InputError
from qbandit_gym._compiled import compiled, kernel, shortcuts

ONES, TENS, HUNDREDS = 1, np.array([10]), 100
config = types.ModuleType("config")
config.THOUSANDS = 1000


@kernel
def value_of(state):
    return state.value()


@compiled
def tens():
    return TENS[0]


@numba.njit
def hundreds():
    return HUNDREDS


@compiled
class Digits(NamedTuple):
    zero: int = 0

    def value(self):
        return self.zero + ONES + tens() + hundreds() + config.THOUSANDS


def state_with(method, field=None):
    state = types.new_class("Mine", (NamedTuple("Fields", [("row", object)]),))
    state.value = method
    return compiled(state)(np.array([3.0, 5.0, 4.0]) if field is None else field)


def test_whatever_it_reads_may_change(monkeypatch):
    assert value_of(Digits()) == 1111
    assert value_of.bind(Digits()) is value_of.bind(Digits())
    monkeypatch.setitem(globals(), "ONES", 2)
    assert value_of(Digits()) == 1112
    monkeypatch.setitem(globals(), "TENS", np.array([20]))
    assert value_of(Digits()) == 1122
    TENS[0] = 30
    assert value_of(Digits()) == 1132
    monkeypatch.setitem(globals(), "HUNDREDS", 200)
    assert value_of(Digits()) == 1232
    monkeypatch.setattr(config, "THOUSANDS", 2000)
    assert value_of(Digits()) == 2232
    monkeypatch.setitem(globals(), "tens", compiled(lambda: 40))
    assert value_of(Digits()) == 2242

    monkeypatch.setattr(shortcuts, "forget", lambda functions: False)
    monkeypatch.setitem(globals(), "ONES", 3)
    with pytest.raises(InputError, match="ONES has changed"):
        value_of(Digits())


def test_it_may_make_arrays_and_its_indices_are_checked():
    assert value_of(state_with(lambda self: np.argmax(self.row + 1.0))) == 1
    with pytest.raises(IndexError):
        value_of(state_with(lambda self: self.row[3]))


def test_it_survives_the_trip_to_a_worker(monkeypatch):
    @compiled
    def twice(number):
        return 2 * number

    copy = pickle.loads(cloudpickle.dumps(twice))
    assert copy is not twice
    assert value_of(state_with(lambda self: copy(self.row[0]))) == 6


def not_marked():
    return 1


@pytest.mark.parametrize(
    ("method", "field", "message"),
    [
        (lambda self: np.random.rand(), None, "no seed can replay. Keep the key"),  # noqa: NPY002
        (lambda self: random.random(), None, "no seed can replay"),
        (lambda self: 0, np.random.default_rng(), "not a Generator. Keep the key"),
        (lambda self: 0, {"arm": 1}, "not a dict. Keep that in an array"),
        (lambda self: not_marked(), None, r"test_guests.py, line \d+: .*'not_marked'.*@compiled"),
        (lambda self: self.column, None, r"line \d+: Unknown attribute 'column'"),
        (lambda self: sys.getsizeof(self.row), None, r"line \d+: .*getsizeof"),
    ],
)
def test_what_cannot_work_gets_one_line(method, field, message):
    with pytest.raises(InputError, match=message) as refusal:
        value_of(state_with(method, field))
    assert "\n" not in str(refusal.value) and len(str(refusal.value)) < 500
