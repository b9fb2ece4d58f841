"""`auto` stays within twice Thompson sampling's regret, plus 3, where its prior misleads it."""

import dataclasses

import numpy as np
import pytest

from qbandit_agents import Auto
from qbandit_gym import make_problem, simulate


def basis(dim, count):
    return [np.diag(row) for row in np.eye(dim)[:count]]


def assert_safe(env, agent="auto", runs=300, **options):
    ours, theirs = (
        simulate(env, each, runs, seed=5, workers=1, **options) for each in (agent, "thompson")
    )
    unit = ours.task.problem.arms.outcome_table.half_range
    assert ours.mean() <= 2 * theirs.mean() + 3 * unit


@pytest.mark.parametrize(
    ("observables", "state", "horizon"),
    [
        ([0.8 * np.eye(8), *basis(8, 1)], np.eye(8)[0], 1000),
        ([{"IIII": 0.6, "ZZZZ": 0.1}, *basis(16, 10)], np.eye(16)[5], 1000),
        ([0.5 * np.eye(64), *basis(64, 40)], np.eye(64)[39], 1000),
        ([0.8 * np.eye(16), *basis(16, 1)], np.sqrt([0.95, 0.05] + [0] * 14), 1000),
        ([0.8 * np.eye(16), *basis(16, 1)], np.sqrt([0.95, 0.05] + [0] * 14), 10_000),
        ([0.8 * np.eye(16), np.diag(np.linspace(0, 1, 16))], np.eye(16)[0], 10_000),
    ],
)
def test_against_a_constant_arm(observables, state, horizon):
    assert_safe("ObservablesPure", observables=observables, state=state, horizon=horizon)


def test_on_two_paulis_far_above_what_the_class_expects():
    state = np.kron(np.kron(np.diag([0.9, 0.1]), np.diag([0.96, 0.04])), np.eye(4) / 4)
    assert_safe("PauliMixed", paulis=["ZIII", "IZII"], state=state, horizon=1000)


def test_on_a_device_whose_worst_arm_is_really_the_best():
    means = np.linspace(0.9, 0, 10)
    kets = [np.sqrt([mean, 1 - mean]) * [1, np.exp(2.4j * i)] for i, mean in enumerate(means)]
    declared = make_problem("ProjectorsPure", projectors=kets).arms

    def misled(problem):
        return Auto(dataclasses.replace(problem, arms=declared))

    real = [*kets[:-1], [1, 0]]
    assert_safe("ProjectorsPure", misled, projectors=real, state=[1, 0], horizon=10_000)


def test_it_finds_a_many_valued_arm_that_thompsons_prior_hides():
    arms = [0.8 * np.eye(16), np.diag(np.linspace(0, 1, 16))]
    result = simulate("ObservablesPure", "auto", 50, observables=arms, state=np.eye(16)[15])
    assert result.mean() < 10  # the constant arm alone would lose 200
