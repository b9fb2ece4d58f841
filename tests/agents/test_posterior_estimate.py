"""The sampler against plain importance sampling, and the coverage of the error bar."""

import numpy as np
import pytest
from scipy import special, stats

from plain import density, random_ket, random_mixed
from qbandit_agents import Posterior
from qbandit_gym import make_problem


def prior_states(rng, count, dim, rank):
    factors = rng.normal(size=(count, dim, rank)) + 1j * rng.normal(size=(count, dim, rank))
    states = factors @ factors.conj().swapaxes(1, 2)
    return states / np.einsum("nii->n", states)[:, None, None]


def born_chances(problem, states, action):
    """The chance of each outcome in each of a stack of states, from the observable's matrix."""
    values, vectors = np.linalg.eigh(problem.arms.matrix(action))
    is_outcome = np.isclose(values[:, None], problem.arms.outcomes(action), atol=1e-6)
    weights = np.einsum("ik,nij,jk->nk", vectors.conj(), states, vectors).real.clip(0)
    noisy = (1 - problem.depolarizing) * weights + problem.depolarizing / problem.dim
    return noisy @ is_outcome / noisy.sum(axis=1, keepdims=True)


def measure(agent, state, action, shots, rng, flips=0.0):
    chances = born_chances(agent.problem, state[None], action)[0]
    counts = rng.multinomial(shots, (1 - flips) * chances + flips * chances[::-1])
    agent.tell(action, counts=dict(zip(agent.problem.arms.outcomes(action), counts)))
    return counts


def pooled_estimates(agent, data, repeats=4):
    estimates = []
    for seed in range(repeats):
        agent.reset(seed=seed)
        for action, counts in data:
            agent.tell(action, counts=dict(zip(agent.problem.arms.outcomes(action), counts)))
        estimates.append(agent.estimate())
    return estimates


def trace_distance(first, second):
    return np.abs(np.linalg.eigvalsh(first - second)).sum(axis=-1) / 2


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Rank1Pure", {}),
        ("Rank1Mixed", {"depolarizing": 0.2}),
        ("Rank1Mixed", {"dim": 3, "rank": 2}),
        ("PauliPure", {"n_qubits": 2}),
        ("ObservablesMixed", {"dim": 3, "depolarizing": 0.1}),
    ],
)
def test_draws_have_the_moments_of_the_exact_posterior(env_id, options):
    problem, rng = make_problem(env_id, **options), np.random.default_rng(5)
    agent = Posterior(problem, doubt=0)
    problem.action_space.seed(5)
    states = prior_states(rng, 100_000, problem.dim, problem.rank)
    actions = [problem.action_space.sample() for _ in range(4)]
    data = [(action, measure(agent, states[0], action, 8, rng)) for action in actions]
    weights = np.prod([born_chances(problem, states, a) ** counts for a, counts in data], (0, 2))
    mean = np.average(states, axis=0, weights=weights)
    samples = np.concatenate([estimate.samples for estimate in pooled_estimates(agent, data)])
    np.testing.assert_allclose(samples.mean(axis=0), mean, atol=0.015)
    for statistic, tolerance in (
        (lambda rho: np.linalg.norm(rho - mean, axis=(1, 2)), 0.015),
        (lambda rho: np.linalg.norm(rho, axis=(1, 2)) ** 2, 0.008),
    ):
        exact = np.average(statistic(states), weights=weights)
        assert statistic(samples).mean() == pytest.approx(exact, abs=tolerance)


def test_the_chance_of_undeclared_noise_is_that_of_bayes_rule():
    problem, rng = make_problem("PauliPure"), np.random.default_rng(6)
    data = [(0, [14, 16]), (1, [12, 18]), (2, [4, 26])]  # a Bloch vector somewhat too short
    states = prior_states(rng, 200_000, 2, 1)
    lost, false = special.expit(rng.normal(-5, 3, size=(2, len(states))))
    evidence = np.ones((2, len(states)))
    for arm, (misses, hits) in data:
        born = born_chances(problem, states, arm)[:, 1]
        seen = np.array([born, (1 - lost) * (born + false * (1 - born))])
        evidence *= seen**hits * (1 - seen) ** misses
    odds = 0.1 / 0.9 * evidence[1].mean() / evidence[0].mean()
    found = [estimate.undeclared_noise for estimate in pooled_estimates(Posterior(problem), data)]
    assert odds / (1 + odds) > 0.2
    assert np.mean(found) == pytest.approx(odds / (1 + odds), abs=0.05)


@pytest.mark.parametrize(
    ("env_id", "flips"),
    [("Rank1Pure", 0), ("Rank1Pure", 0.03), ("Rank1Mixed", 0), ("PauliPure", 0)],
)
def test_the_error_bar_covers_the_state_as_often_as_it_says(env_id, flips):
    agent, rng = Posterior(make_problem(env_id, horizon=4000)), np.random.default_rng(7)
    runs, covered, ranks = 60, 0, []
    for seed in range(runs):
        state = density(random_ket(rng, 2)) if "Pure" in env_id else random_mixed(rng, 2)
        agent.reset(seed=seed)
        while agent.rounds_left:
            measure(agent, state, *agent.ask(min_shots=100), rng, flips)
        estimate = agent.estimate(0.8)
        distance = trace_distance(estimate.state, state)
        covered += distance <= estimate.error
        ranks.append(np.mean(trace_distance(estimate.state, estimate.samples) < distance))
    assert stats.binomtest(covered, runs, 0.8).pvalue > 0.005
    assert stats.kstest(ranks, "uniform").pvalue > 0.005  # every other level of confidence too


def test_the_error_bar_spans_mirror_images_that_the_data_cannot_tell_apart():
    agent = Posterior(make_problem("PauliPure"), doubt=0)
    agent.reset(seed=0)
    for arm in (0, 2):  # x = z = 0.5, so y = ±0.707
        agent.tell(arm, counts={1: 75_000, -1: 25_000})
    estimate = agent.estimate()
    y = 2 * estimate.samples[:, 1, 0].imag
    np.testing.assert_allclose(np.abs(y), 0.5**0.5, atol=0.02)
    assert 0.15 < np.mean(y > 0) < 0.85 and estimate.error > 0.35
