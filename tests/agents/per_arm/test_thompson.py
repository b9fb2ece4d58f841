"""The winner must follow the law of plain Thompson sampling, although most arms never draw."""

import numpy as np
import pytest
from scipy import stats

from qbandit_agents import Thompson
from qbandit_agents.per_arm.dirichlet_arms import gamma
from qbandit_gym import make_problem, simulate
from qbandit_gym._compiled import kernel
from qbandit_gym.checks import InputError

DRAWS = 200_000


@kernel
def fill_gamma(streams, shape, out):
    for i in range(len(out)):
        out[i] = gamma(streams, 0, shape)


@kernel
def count_winners(state, bar, wins):
    """Choose again and again without learning. With a NaN `bar` the agent moves its own."""
    if bar == bar:
        state.lowest_winner[0] = bar
        state.set_bar(0, 0)
    for draw in range(DRAWS):
        wins[state.choose(0, 0 if bar == bar else draw)[0]] += 1


def taught(problem, counts, prior):
    agent = Thompson(problem, prior=prior)
    agent.reset(seed=1)
    for arm, row in enumerate(counts):
        agent.tell(arm, counts=dict(zip(problem.arms.outcomes(arm), row)))
    return agent


def assert_plain_law(agent, counts, bar):
    wins = np.zeros(len(counts), np.int64)
    count_winners(agent.state, float(bar), wins)
    rng, outcomes = np.random.default_rng(0), agent.problem.arms.outcomes
    means = [
        rng.dirichlet(np.add(row, agent.prior), DRAWS) @ outcomes(arm)
        for arm, row in enumerate(counts)
    ]
    plain = np.bincount(np.argmax(means, axis=0), minlength=len(counts))
    table = np.array([wins, plain])[:, wins + plain > 0]
    assert stats.chi2_contingency(table).pvalue > 1e-3


@pytest.mark.parametrize("shape", [0.25, 0.5, 1.0, 1.5, 7.0, 1e9])
def test_gamma_draws(shape):
    out = np.empty(DRAWS)
    fill_gamma(np.array([7], np.uint64), shape, out)
    assert stats.kstest(out, stats.gamma(shape).cdf).pvalue > 1e-3


@pytest.mark.parametrize("prior", [1.0, 0.5])
@pytest.mark.parametrize("bar", [np.nan, 0.3, 0.55, 0.8, 1.5])
def test_winner_has_the_plain_law_wherever_the_bar_is(bar, prior):
    counts = [(1, 0), (3, 0), (2, 2), (6, 5), (9, 14), (300, 700), (40, 70), (0, 0), (20, 3)]
    problem = make_problem("PauliMixed", n_qubits=2, n_arms=len(counts), horizon=10**6)
    assert_plain_law(taught(problem, counts, prior), counts, bar)


@pytest.mark.parametrize("bar", [np.nan, 0.1, 0.4])
def test_arms_with_one_two_and_three_outcomes_and_their_own_ranges(bar):
    spectra = [(-1, 0.2, 1), (0.25, 0.25, 0.25), (-0.5, -0.5, 0.7), (0.2, 0.6, 0.6), (-1, -1, 0)]
    counts = [(2, 5, 3), (4,), (6, 4), (12, 1), (0, 9)]
    problem = make_problem("ObservablesMixed", observables=[np.diag(s) for s in spectra])
    assert_plain_law(taught(problem, counts, 1.0), counts, bar)


def test_whole_runs_match_a_plain_loop():
    bloch, runs, horizon = np.array([0.5, 0.2, -0.4]), 4000, 300
    rng, rows = np.random.default_rng(0), np.arange(runs)
    weights, regret = np.ones((runs, 3, 2)), np.zeros(runs)
    for _ in range(horizon):
        arms = rng.beta(weights[..., 1], weights[..., 0]).argmax(axis=1)
        weights[rows, arms, (rng.random(runs) < (1 + bloch[arms]) / 2).astype(int)] += 1
        regret += bloch.max() - bloch[arms]
    state = np.array([[1 + bloch[2], bloch[0] - 0.2j], [bloch[0] + 0.2j, 1 - bloch[2]]]) / 2
    result = simulate("PauliMixed", "thompson", runs, workers=1, horizon=horizon, state=state)
    assert stats.mannwhitneyu(result.regret[:, -1].round(6), regret.round(6)).pvalue > 1e-3


def test_recommends_the_surest_arm_and_checks_its_prior():
    problem = make_problem("PauliMixed", horizon=10**4)
    assert taught(problem, [(0, 1), (200, 800), (500, 500)], 0.5).best_action() == 1
    with pytest.raises(InputError, match="prior"):
        Thompson(problem, prior=0)
