"""`intervals` and `is_sure`, against a plain version and against exact chances."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, gmean

from qbandit_agents import UCB, TopTwo
from qbandit_gym import InputError, make_problem, registry
from qbandit_gym.problems import confidence

FINITE_AGENTS = registry.names_that_can_play(make_problem("PauliMixed"))


def plain_lower(rewards, counts, level):
    x, shots = (rewards - rewards[0]) / np.ptp(rewards), counts.sum()
    bounds = [
        (weight * math.exp(-level)) ** (1 / shots) * gmean(x + shift, weights=counts) - shift
        for shift, weight in zip(confidence.SHIFTS, confidence.WEIGHTS)
    ]
    return rewards[0] + np.ptp(rewards) * max(0, *bounds)


def told(rewards, counts):
    agent = UCB(make_problem("ObservablesMixed", observables=[np.diag(rewards)], horizon=10**12))
    agent.tell(0, counts=dict(zip(rewards, counts)))
    return agent


@given(st.lists(st.integers(0, 10**5), min_size=4, max_size=4).filter(any))
def test_intervals_follow_their_formula(counts):
    rewards, counts = np.array([-3.0, 0.5, 1.0, 7.0]), np.array(counts)
    (low, high), mean = told(rewards, counts).intervals(0.9)[0], rewards @ counts / counts.sum()
    least = plain_lower(rewards, counts, math.log(20))
    most = -plain_lower(-rewards[::-1], counts[::-1], math.log(20))
    assert 1 - 1e-4 < (mean - low + 1e-9) / (mean - least + 1e-9) < 1.05
    assert 1 - 1e-4 < (high - mean + 1e-9) / (most - mean + 1e-9) < 1.05


@pytest.mark.parametrize("p", [0.02, 0.5, 0.9])
def test_the_exact_chance_that_a_bound_ever_fails_is_below_its_level_and_near_it(p):
    shots, level = 1500, 3.0
    table, alive, failed = make_problem("PauliMixed").arms.outcome_table, np.ones(1), 0.0
    for n in range(1, shots + 1):
        alive = np.convolve(alive, [1 - p, p])
        hits = np.flatnonzero(alive > 1e-12)
        evidence = confidence.Evidence(np.stack([n - hits, hits], axis=1)[None], table)
        confidence._fill_bounds(evidence, level, level, bounds := np.zeros((len(hits), 2)))
        too_high = hits[bounds[:, 0] > 2 * p - 1]
        failed, alive[too_high] = failed + alive[too_high].sum(), 0.0
    assert math.exp(-level) / 12 < failed < math.exp(-level)


@given(st.floats(0.01, 0.9999), st.integers(2, 10**6))
def test_the_levels_spend_exactly_the_chance_allowed(sure, n_arms):
    lower, upper = confidence.certificate_levels(sure, n_arms)
    assert (n_arms - 1) * math.exp(-lower) + math.exp(-upper) == pytest.approx(1 - sure)
    each = math.exp(-confidence.interval_level(sure, n_arms))
    assert 2 * n_arms * each == pytest.approx(1 - sure) and confidence.WEIGHTS.sum() <= 1 + 1e-12


@pytest.mark.parametrize("shots", [100, 10**4, 10**12])
@pytest.mark.parametrize("share", [0.05, 0.5])
def test_intervals_contain_clopper_pearsons_and_are_not_much_wider(shots, share):
    hits = int(share * shots)
    low, high = told([0.0, 1.0], [shots - hits, hits]).intervals()[0]
    least, most = beta.ppf([0.025, 0.975], [hits, hits + 1], [shots - hits + 1, shots - hits])
    assert low < least < most < high < low + 2.7 * (most - least)


def test_many_outcomes_use_their_variance():
    calm, wild = ([100, 9800, 100], [5000, 0, 5000])
    calm, wild = (np.ptp(told([-1.0, 0.0, 1.0], counts).intervals()) for counts in (calm, wild))
    assert calm < 0.2 * wild


@pytest.mark.parametrize("name", FINITE_AGENTS)
def test_every_agent_becomes_sure_and_knows_what_is_open(name):
    agent = registry.find(name)(make_problem("PauliMixed", horizon=10**6))
    assert agent.intervals().tolist() == [[-1, 1]] * 3 and not agent.is_sure()
    for arm, ups in enumerate([500, 800, 790]):
        agent.tell(arm, counts={1: ups, -1: 1000 - ups})
    assert not agent.is_sure() and agent.open_arms() == [3 - agent.best_action()]
    assert agent.is_sure(tolerance=0.25) and not agent.is_sure(1 - 1e-12, tolerance=0.25)
    low, high = agent.intervals().T
    assert ((low < [0, 0.6, 0.58]) & (high > [0, 0.6, 0.58]) & (high - low < 0.27)).all()


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-24, 0), (1, 1e6)])
def test_intervals_and_tolerances_are_in_the_units_of_the_rewards(unit, shift):
    diagonals = [[0, 10], [7, 7]]
    matrices = [np.diag(unit * np.array(diagonal) + shift) for diagonal in diagonals]
    agent = TopTwo(make_problem("ObservablesMixed", observables=matrices))
    agent.tell(0, counts={shift: 300, 10 * unit + shift: 700})
    low, high = (agent.intervals().T - shift) / unit
    assert 6.3 < low[0] < 7 < high[0] < 7.7 and [low[1], high[1]] == pytest.approx([7, 7])
    assert agent.is_sure(tolerance=0.6 * unit) and not agent.is_sure(tolerance=0.3 * unit)


@pytest.mark.parametrize(
    ("env_id", "options", "arguments", "message"),
    [
        *[("PauliPure", {}, (c,), "confidence") for c in (0, 1, 95, "95%", math.nan)],
        ("PauliPure", {}, (0.95, -0.1), "tolerance must be at least 0"),
        ("Rank1Pure", {}, (), "finite list of arms"),
        ("PauliPure", {"drift": 1e-5}, (), "state moves"),
        ("PauliPure", {"jumps": 1e-5}, (), "state moves"),
    ],
)
def test_what_cannot_be_certified_is_refused(env_id, options, arguments, message):
    agent = registry.find("random")(make_problem(env_id, **options))
    with pytest.raises(InputError, match=message):
        agent.is_sure(*arguments)
    if len(arguments) < 2:
        with pytest.raises(InputError, match=message):
            agent.intervals(*arguments)
