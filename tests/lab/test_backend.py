import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from qbandit_gym import InputError, make_problem
from qbandit_gym.lab import Observable
from qbandit_gym.lab.backend import take_shots

PAULIS = make_problem("PauliMixed", paulis=["Z", "-Y"]).arms


def test_an_observable_describes_itself():
    pauli = Observable(PAULIS, 1)
    assert (pauli.label, pauli.outcomes.tolist()) == ("-Y", [-1, 1])
    np.testing.assert_array_equal(np.asarray(pauli), [[0, 1j], [-1j, 0]])
    with pytest.raises(InputError, match="no single ket"):
        pauli.ket  # noqa: B018
    listed = Observable(make_problem("ProjectorsPure", projectors=[[3, 4j]]).arms, 0)
    free = Observable(make_problem("Rank1Pure").arms, [3, 0, 0, 4])
    np.testing.assert_allclose([listed.ket, free.ket], [[0.6, 0.8j]] * 2)
    assert free.label is None


@pytest.mark.parametrize(
    ("result", "order"),
    [
        ([1, -1, 1], [1, 0, 1]),
        (iter([1.0, -1.0, 0.9999]), [1, 0, 1]),
        (np.array([[-1], [1], [1]], np.int8), [0, 1, 1]),
        ({1: 2, -1: 1}, None),
        (Counter([1.0, 0.9999, -1]), None),
    ],
)
def test_results_come_in_order_or_as_totals(result, order):
    shots = take_shots(lambda observable, shots: result, PAULIS, 0, 3)
    assert shots.totals.tolist() == [1, 2]
    assert order == (None if shots.order is None else shots.order.tolist())


@pytest.mark.parametrize(
    "result", [None, 1, "0101", [0, 1], [np.nan], {"1": 5}, {1: -2}, {1: 0.5}, np.ones((2, 2))]
)
def test_other_results_are_refused(result):
    with pytest.raises(InputError, match="back end returned|count of"):
        take_shots(lambda observable, shots: result, PAULIS, 0, 4)


def test_an_empty_job_is_repeated_but_not_for_ever():
    results = iter([[], {}, {1: 0}, [1]])
    assert take_shots(lambda *_: next(results), PAULIS, 0, 1).totals.tolist() == [0, 1]
    with pytest.raises(InputError, match="no shots 100 times"):
        take_shots(lambda *_: [], PAULIS, 0, 1)


def test_a_back_end_that_edits_its_action_changes_nothing():
    def measure(observable, shots):
        observable.action[:] = 0
        return [1]

    action = np.ones(4, np.float32)
    take_shots(measure, make_problem("Rank1Pure").arms, action, 1)
    assert action.all()


def test_the_package_imports_without_qiskit():
    script = "import sys; sys.modules['qiskit'] = None; from qbandit_gym.lab import *"
    subprocess.run([sys.executable, "-c", script], check=True)
