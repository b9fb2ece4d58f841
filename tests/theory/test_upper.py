import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qbandit_agents import PLS, LinUCB
from qbandit_gym import InputError, make_problem, simulate, theory
from qbandit_gym.tasks.options import make_task
from qbandit_gym.theory import formulas

AGENTS = "ucb", "linucb", "phased-elimination", "pls"


def covered(name, metric="regret", **options):
    problem = make_problem(name, horizon=10**6, **options)
    return [agent for agent in AGENTS if theory.upper_bound(problem, agent, metric) is not None]


def test_formulas_by_hand():
    assert formulas.ucb(1000, 3) == pytest.approx(8 * math.sqrt(3000 * 6.907755) + 3 * 2 * 2)
    capacity = 4 * math.log(251)
    assert formulas.linucb(1000, 4, 1) == pytest.approx(6.993106 * math.sqrt(8000 * capacity) + 2)
    # Three arms at n = 2,000: phases of 231, 1,021 and the remaining 748 rounds.
    assert formulas.phased_elimination(2000, 3, 3) == 2 + 2 * 231 + 2 * 1021 + 748
    assert (formulas.pls(800, 8), formulas.pls_trace(800, 8)) == (224, 424)


@pytest.mark.parametrize(
    ("name", "options"),
    [("PauliMixed", {"n_qubits": 2}), ("ObservablesMixed", {"dim": 3}), ("Rank1Pure", {})],
)
def test_linucb_bound_uses_the_agent_s_own_width(name, options):
    problem = make_problem(name, horizon=10**8, **options)
    arms, size = problem.arms, problem.dim**2
    actions = [arms.encode([1, 0])] if name == "Rank1Pure" else range(arms.n_arms)
    longest = max(np.linalg.norm(arms.scaled_features(action)) for action in actions)
    scaled = LinUCB(problem).width * math.sqrt(8e8 * size * math.log1p(1e8 * longest**2 / size)) + 2
    expected = scaled * np.ptp(arms.reward_range) / 2
    assert theory.upper_bound(problem, "linucb") == pytest.approx(expected)


@given(st.integers(1, 10**9) | st.sampled_from([27, 216_000, 27 * 10**9]), st.booleans())
def test_pls_bound_uses_the_agent_s_own_shots(horizon, for_regret):
    problem, budget = make_problem("Rank1Pure", horizon=horizon), ("trace", "regret")[for_regret]
    expected = min(horizon, formulas.pls(horizon, PLS(problem, budget=budget).shots_each))
    assert theory.upper_bound(problem, f"pls(budget={budget})") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("agent", "name", "metric", "looseness"),
    [
        ("ucb", "PauliMixed", "regret", 100),
        ("phased-elimination", "ProjectorsMixed", "regret", 10),
        ("pls", "Rank1Pure", "regret", 3),
        ("pls", "Rank1Pure", "trace_regret", 3),
    ],
)
def test_agents_keep_to_bounds_that_a_random_one_breaks(agent, name, metric, looseness):
    task = make_task(name, horizon=200_000)
    measured = simulate(task, agent, runs=30, workers=1).mean(metric)
    blind = 200 * simulate(task.with_horizon(1000), "random", runs=30, workers=1).mean(metric)
    assert measured < theory.upper_bound(task, agent, metric) < min(looseness * measured, blind)


def test_which_bounds_hold_where():
    finite = ["ucb", "linucb", "phased-elimination"]
    assert covered("PauliPure") == covered("PauliMixed", depolarizing=0.1) == finite
    assert covered("PauliMixed", readout_error=(0.1, 0)) == ["ucb"]
    assert covered("PauliPure", "trace_regret") == []
    assert covered("Rank1Pure") == covered("Rank1Pure", "trace_regret") == ["linucb", "pls"]
    assert covered("Rank1Mixed") == covered("Rank1Pure", depolarizing=0.1) == ["linucb"]
    assert covered("Rank1Pure", "trace_regret", depolarizing=0.1) == []
    assert covered("Rank1Pure", readout_error=0.01) == covered("Rank1Pure", dim=3) == []


@pytest.mark.parametrize("agent", AGENTS[:3])
def test_bounds_scale_with_the_rewards_and_stop_at_the_trivial_one(agent):
    def bound(scale, shift, horizon):
        arms = [{label: scale, "I": shift} for label in "XYZ"]
        problem = make_problem("ObservablesMixed", observables=arms, horizon=horizon)
        return theory.upper_bound(problem, agent)

    on_paulis = theory.upper_bound(make_problem("PauliMixed", horizon=10**6), agent)
    assert bound(7, 100, 10**6) == pytest.approx(7 * on_paulis)
    assert [bound(7, 100, horizon) for horizon in (1, 10)] == pytest.approx([14, 140])


def test_other_agents_and_constants_have_no_bound():
    problem = make_problem("PauliMixed")
    for agent in "thompson", "ucb(sigma=0.1)", "my_module:UCB":
        assert theory.upper_bound(problem, agent) is None
    assert theory.upper_bound(make_problem("Rank1Pure"), "pls(budget=30)") is None
    assert theory.upper_bound(problem, "UCB") == theory.upper_bound(problem, "ucb")
    with pytest.raises(InputError, match="Did you mean 'ucb'"):
        theory.upper_bound(problem, "ucbb")
    with pytest.raises(InputError, match="a name such as"):
        theory.upper_bound(problem, LinUCB)


def test_only_bounds_that_hold_and_bite_are_shown():
    def shown(name, labels, **options):
        bounds = theory.bounds_to_show(make_task(name, **options), labels, "regret")
        assert all(bound.label.startswith(f"{bound.kind} bound") for bound in bounds)
        return [bound.source for bound in bounds]

    labels = ["ucb", "linucb", "mine", "phased-elimination(sigma=0.1)", "PLS"]
    assert shown("PauliMixedHard", labels) == ["Theorem 13", "Theorem 21"]
    assert shown("PauliMixed", labels, horizon=10**5) == ["Theorem 21", "Theorem 20"]
    assert shown("Rank1Pure", labels) == ["Haar floor"]
    assert shown("Rank1Pure", ["pls"], state=[1, 0]) == ["Theorem 24"]
    assert shown("Rank1Pure", ["pls"], readout_error=0.01) == []
