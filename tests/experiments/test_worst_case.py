import math

import gymnasium as gym
import numpy as np
import pytest

from qbandit_gym import InputError, simulate, worst_case
from qbandit_gym.quantum.states import rank_of

QUICK = {"workers": 1, "candidates": 60, "search_runs": 4, "runs": 20}


class AlwaysFirst:
    def __init__(self, problem):
        self.action = problem.arms.empty_actions(1)[0]

    def reset(self, seed=None):
        pass

    def act(self):
        return self.action

    def update(self, action, reward):
        pass


@pytest.mark.parametrize(
    ("name", "metric", "supremum"),
    [
        ("PauliPure", "regret", math.sqrt(2)),  # the Bloch vector (-1, 0, 1)/√2
        ("PauliMixed", "regret", math.sqrt(2)),
        ("Rank1Pure", "trace_regret", 1),
    ],
)
def test_finds_the_known_worst_state_of_a_fixed_arm(name, metric, supremum):
    found = worst_case(name, AlwaysFirst, 2, metric=metric, search_runs=1, horizon=10, workers=1)
    assert 0.99 * supremum < found.regret / 10 <= supremum + 1e-9


def test_finds_the_small_gap_that_troubles_ucb():
    options = {"horizon": 30_000, "workers": 1}
    found = worst_case("PauliMixed", "ucb", 50, candidates=100, search_runs=8, **options)
    states = [np.diag([1 + gap, 1 - gap]) / 2 for gap in np.geomspace(0.02, 1, 10)]
    ladder = max(simulate("PauliMixed", "ucb", 50, state=s, **options).mean() for s in states)
    assert found.regret > 0.9 * ladder > 1.5 * simulate("PauliMixed", "ucb", 50, **options).mean()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PauliPure", {"paulis": ["XYZXYZXYZX", "-YYZIXZIYXZ"]}),
        ("ProjectorsPure", {"dim": 1000, "n_arms": 2}),
    ],
)
def test_finds_large_gaps_in_a_large_system_where_random_states_have_none(name, options):
    found = worst_case(name, AlwaysFirst, horizon=1, **options, **QUICK)
    assert found.regret > 0.9 > 10 * simulate(name, AlwaysFirst, horizon=1, **options).mean()


def test_the_score_is_fresh_and_can_be_replayed():
    found = worst_case(gym.make("qbandit/PauliMixedHard-v0", horizon=50), "ucb", seed=3, **QUICK)
    again = simulate("PauliMixed", "ucb", 20, seed=3, state=found.state, horizon=50)
    assert (found.regret, found.sem) == pytest.approx((again.mean(), again.sem()))
    assert "ucb" in repr(found) and np.array_equal(found.result.seeds, again.seeds)


def test_the_score_is_unbiased_even_when_the_search_is_all_luck():
    # One random pull of Z or -Z costs 0 or twice the gap, so a single run is all luck.
    settings = QUICK | {"search_runs": 1, "runs": 200, "paulis": ["Z", "-Z"], "horizon": 1}
    errors = []
    for seed in range(12):
        found = worst_case("PauliPure", "random", seed=seed, **settings)
        truth = abs(abs(found.state) ** 2 @ [1, -1])
        errors.append((found.regret - truth) / found.sem)
    assert abs(np.mean(errors)) < 3 / math.sqrt(12)


def test_the_search_stays_in_the_class_and_repeats():
    first, second = (
        worst_case("PauliMixed", "ucb", n_qubits=2, rank=2, horizon=40, **QUICK | {"workers": w})
        for w in (1, 2)
    )
    assert rank_of(first.state) <= 2 and np.trace(first.state) == pytest.approx(1)
    assert np.array_equal(first.state, second.state) and first.regret == second.regret


def test_a_learner_is_trained_once_and_not_on_the_candidates(monkeypatch):
    trained_on = []

    class Model:
        def predict(self, observations, state=None, episode_start=None, deterministic=False):
            return np.zeros(len(observations), int), state

    def train(build, task, *budget):
        trained_on.append(task)
        return Model()

    monkeypatch.setattr("qbandit_gym.rl.training.train_across_states", train)
    found = worst_case("PauliPure", "ppo(train_on='env')", horizon=3, **QUICK)
    assert [task.source for task in trained_on] == [trained_on[0].state_class]
    assert found.regret > 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "trace_regret"}, "no trace_regret"),
        ({"metric": "loss"}, "Unknown metric"),
        ({"candidates": 3}, "candidates must be at least"),
        ({"search_runs": 0}, "search_runs must be at least"),
        ({"n_qubits": 12, "n_arms": 2}, "candidate states would take"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        worst_case("PauliMixed", "ucb", **options)
